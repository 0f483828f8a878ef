//! A whole rebalance of one large classic group, each member on a connection of its own.

use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::Bytes;
use kafka_protocol::messages::{DescribeGroupsRequest, JoinGroupRequest, SyncGroupRequest};
use kohort_client::{Connection, text};

use crate::bench::Bench;
use crate::figure::{Figure, Target, Unit, commas, elapsed_ms, median};
use crate::floors::Floor;
use crate::wire::groups::{Member, assignment};
use crate::wire::{self, topics};

pub async fn run(bench: &mut Bench<'_>) -> Result<Figure> {
    let size = bench.options.scaled(1000);
    let admin = &mut bench.shared_broker().await?;
    let topic = topics::create(admin, 1).await?;
    let mut group = Group::form(bench, &topic, size).await?;
    let run = async |bench: &Bench<'_>| {
        let (meter, started) = (bench.meter()?, Instant::now());
        let mut times = Vec::new();
        while times.is_empty() || started.elapsed() < bench.options.run_time {
            times.push(group.rebalance(size).await?);
        }
        let usage = meter.stop((2 * size * times.len()) as u64)?;
        let work = format!("{} members of one group all rejoin and sync", commas(size));
        Ok(Figure::new(work, median(times), Unit::Milliseconds).usage(usage))
    };
    let figure = bench.best_run(run).await?;
    topics::delete(admin, &topic).await?;
    Ok(figure.target(Target::TimesKafka(2.0)).floor(Floor::Rebalance { members: size }))
}

/// The leader comes first.
struct Group<'a> {
    topic: &'a str,
    members: Vec<Member>,
    connections: Vec<Connection>,
    shares: Vec<Bytes>,
}

impl<'a> Group<'a> {
    async fn form(bench: &Bench<'_>, topic: &'a str, size: usize) -> Result<Self> {
        let name = wire::unique_name();
        let mut connections = vec![bench.connect().await?];
        let mut members = vec![Member::found_group(&mut connections[0], name.clone(), topic, 1).await?];
        for _ in 1..size {
            let mut connection = bench.connect().await?;
            let member = Member::take_id(&mut connection, name.clone(), topic).await?;
            connection.send_bytes(&wire::encode(&member.join(topic, 0)?)?).await?;
            members.push(member);
            connections.push(connection);
        }
        // The leader holds the join phase open until all the others are in it.
        let describe = DescribeGroupsRequest::default().with_groups(vec![text(&name)]);
        let all_in = async || {
            let reply = wire::call(&mut connections[0], &describe).await?;
            Ok(reply.groups.iter().any(|group| group.members.len() == size))
        };
        wire::until("every member has joined", all_in).await?;
        let shares = (0..size as i32).map(|partition| assignment(topic, [partition])).collect::<Result<_>>()?;
        let mut group = Self { topic, members, connections, shares };
        group.rebalance(1).await?;
        Ok(group)
    }

    /// The first `to_join` members send a join, and then all sync. Returns the milliseconds it took, encoding aside.
    async fn rebalance(&mut self, to_join: usize) -> Result<f64> {
        let generation = self.members[0].generation + 1;
        self.members.iter_mut().for_each(|member| member.generation = generation);
        let joins = self.members[..to_join].iter().map(|member| wire::encode(&member.join(self.topic, generation)?));
        let joins = joins.collect::<Result<Vec<_>>>()?;
        let mut shares = self.members.iter().zip(self.shares.iter().cloned());
        // The leader's request uses up the shares, which leaves none for the followers'.
        let syncs = self.members.iter().map(|member| wire::encode(&member.sync(&mut shares)));
        let syncs = syncs.collect::<Result<Vec<_>>>()?;

        let started = Instant::now();
        for (connection, join) in self.connections.iter_mut().zip(&joins) {
            connection.send_bytes(join).await?;
        }
        for (connection, sync) in self.connections.iter_mut().zip(&syncs) {
            let reply = wire::decode::<JoinGroupRequest>(connection.receive_frame().await?)?;
            ensure!(reply.generation_id == generation, "generation {} came, not {generation}", reply.generation_id);
            ensure!(reply.leader.as_str() == self.members[0].id, "the group changed its leader");
            connection.send_bytes(sync).await?;
        }
        for (connection, share) in self.connections.iter_mut().zip(&self.shares) {
            let reply = wire::decode::<SyncGroupRequest>(connection.receive_frame().await?)?;
            ensure!(reply.assignment == share, "a member got an assignment that was not its own");
        }
        Ok(elapsed_ms(started))
    }
}
