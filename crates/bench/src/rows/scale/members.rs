//! One large group under each protocol, with ten partitions for each member.
//!
//! Members answer at once and never wait for a heartbeat's interval, so the times are those of the work alone.

use std::collections::HashMap;

use anyhow::{Context, Result};
use kafka_protocol::messages::*;
use kohort_client::{Connection, text};

use super::topic_apis::PARTITIONS_EACH;
use super::world::{Form, World};
use super::{Plan, group_apis};
use crate::bench::Bench;
use crate::figure::Figure;
use crate::load;
use crate::wire::groups::{self, Member};
use crate::wire::{self, swarm, topics};

const CONNECTIONS: usize = 32;
const CLASSIC: &str = "classic";
const CONSUMER: &str = "consumer";

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    const BOTH: &[&str] = &[
        "a classic group forms",
        "one more joins the classic group",
        "a KIP-848 group forms",
        "one more joins the KIP-848 group",
    ];
    // No member expires while the row attends to something else.
    let settings =
        &[("group.consumer.session.timeout.ms", "600000"), ("group.consumer.max.session.timeout.ms", "600000")];
    super::run(
        bench,
        Plan { size: 10_000, items: "members", settings, shown: BOTH, compared: BOTH, compared_size: 200 },
        explore,
    )
    .await
}

async fn explore(world: &mut World<'_, '_>, count: usize) -> Result<()> {
    let topics = topics::create_many(&mut world.admin, count * PARTITIONS_EACH as usize).await?;
    let member = classic(world, &topics, count).await?;
    consumer(world, &topics, count).await?;
    if world.is_compared() {
        return Ok(());
    }
    for group in [CLASSIC, CONSUMER] {
        world.look_at_group(group).await?;
    }
    world.get("/api/v1/groups", "").await?;
    world.get("/metrics", "").await?;
    world.look("groups -b {broker}", "").await?;
    world.look("assign --members {} --topic a:{}0 --join b", &count.to_string()).await?;
    let describe = ConsumerGroupDescribeRequest::default().with_group_ids(vec![text(CONSUMER)]);
    let is_back = async |bench: &Bench| {
        let connection = &mut bench.connect().await?;
        groups::probe(connection, CLASSIC).await?;
        wire::call(connection, &member.heartbeat()).await?;
        wire::call(connection, &describe).await.map(drop)
    };
    world.restart(is_back).await?;
    world.note_idling().await?;
    world.change("group evict {} --all", CLASSIC).await?;
    world.change("group evict {} --all", CONSUMER).await
}

/// A JoinGroup waits on its connection, so each member has its own.
type Seat = (Member, Connection);

/// Returns a member that stays.
async fn classic(world: &mut World<'_, '_>, topics: &[(String, usize)], count: usize) -> Result<Member> {
    let seat = async |bench: &Bench| {
        let mut connection = bench.connect().await?;
        anyhow::Ok((Member::take_id(&mut connection, CLASSIC.to_owned(), &topics[0].0).await?, connection))
    };
    // With a member in it, the group waits for all who have been given an id.
    let (start, mut connection) = (world.begin(), world.bench.connect().await?);
    let founder = Member::found_group(&mut connection, CLASSIC.to_owned(), &topics[0].0, 0).await?;
    let mut seats = vec![(founder, connection)];
    for _ in 1..count {
        seats.push(seat(world.bench).await?);
    }
    rebalance(&mut seats, topics).await?;
    world.end(start, "a classic group forms");
    world.note_memory()?;

    let start = world.begin();
    seats.push(seat(world.bench).await?);
    rebalance(&mut seats, topics).await?;
    world.end(start, "one more joins the classic group");
    let (start, (leaver, mut connection)) = (world.begin(), seats.swap_remove(count / 2));
    wire::call(&mut connection, &group_apis::leave(CLASSIC, &leaver.id)).await?;
    rebalance(&mut seats, topics).await?;
    world.end(start, "one leaves the classic group");

    world.read("of all members", &DescribeGroupsRequest::default().with_groups(vec![text(CLASSIC)])).await?;
    let (member, _) = seats.swap_remove(0);
    world.form = Form::One;
    world.read("of one member", &member.heartbeat()).await?;
    world.read("of one member", &wire::offsets::commit(&member, &topics[0].0, 1, 0)).await?;
    world.form = Form::All;
    Ok(member)
}

/// One round of joins and syncs.
/// The leader gives out ranges, so most partitions move each time.
async fn rebalance(seats: &mut [Seat], topics: &[(String, usize)]) -> Result<()> {
    for (member, connection) in &mut *seats {
        // It names one topic, so that a subscription has the same size in both worlds.
        connection.send_bytes(&wire::encode(&member.join(&topics[0].0, member.generation)?)?).await?;
    }
    let mut leader = None;
    for (at, (member, connection)) in seats.iter_mut().enumerate() {
        let reply = wire::decode::<JoinGroupRequest>(connection.receive_frame().await?)?;
        member.generation = reply.generation_id;
        leader = leader.or((reply.members.len() > 1).then_some(at));
    }
    let leader = leader.context("no member leads")?;
    let partitions = topics.iter().flat_map(|(name, count)| (0..*count as i32).map(move |index| (name, index)));
    let partitions: Vec<_> = partitions.collect();
    let share = |at: usize| {
        let mut owned = HashMap::<_, Vec<_>>::new();
        for (name, index) in &partitions[at * partitions.len() / seats.len()..(at + 1) * partitions.len() / seats.len()]
        {
            owned.entry(name.as_str()).or_default().push(*index);
        }
        Ok((&seats[at].0, groups::assignment_of(owned)?))
    };
    let plan = wire::encode(&seats[leader].0.sync((0..seats.len()).map(share).collect::<Result<Vec<_>>>()?))?;
    for (at, (member, connection)) in seats.iter_mut().enumerate() {
        connection.send_bytes(&if at == leader { plan.clone() } else { wire::encode(&member.sync([]))? }).await?;
    }
    for (_, connection) in seats {
        wire::decode::<SyncGroupRequest>(connection.receive_frame().await?)?;
    }
    Ok(())
}

async fn consumer(world: &mut World<'_, '_>, topics: &[(String, usize)], count: usize) -> Result<()> {
    let member = || swarm::Member::new(CONSUMER, [], Some("bench-.*"));
    let (mut members, mut connections) = (Vec::from_iter((0..count).map(|_| member())), Vec::new());
    for _ in 0..CONNECTIONS {
        connections.push(world.bench.connect().await?);
    }
    let partitions = topics.iter().map(|(_, count)| count).sum();
    let start = world.begin();
    settle(&mut members, &mut connections, partitions).await?;
    world.end(start, "a KIP-848 group forms");
    world.note_memory()?;

    let start = world.begin();
    members.push(member());
    settle(&mut members, &mut connections, partitions).await?;
    world.end(start, "one more joins the KIP-848 group");
    let start = world.begin();
    members.swap_remove(0).leave(&mut world.admin).await?;
    settle(&mut members, &mut connections, partitions).await?;
    world.end(start, "one leaves the KIP-848 group");

    world.read("of all members", &ConsumerGroupDescribeRequest::default().with_group_ids(vec![text(CONSUMER)])).await?;
    world.form = Form::One;
    world.read("of one member", &members[0].request).await?;
    world.form = Form::All;
    Ok(())
}

/// Rounds of heartbeats, until the shares are even and every member has the same epoch.
async fn settle(members: &mut [swarm::Member], connections: &mut [Connection], partitions: usize) -> Result<()> {
    let each = members.len().div_ceil(connections.len());
    let is_settled = async || {
        let lanes = members.chunks_mut(each).zip(&mut *connections).map(async |(members, connection)| {
            for member in members {
                while member.heartbeat(connection).await?.is_zero() {}
            }
            Ok(())
        });
        load::all(lanes).await?;
        let (share, epoch) = (partitions / members.len(), members[0].request.member_epoch);
        let is_even = members.iter().all(|member| member.held >= share && member.request.member_epoch == epoch);
        Ok(is_even && members.iter().map(|member| member.held).sum::<usize>() == partitions)
    };
    wire::until("the group settles", is_settled).await
}
