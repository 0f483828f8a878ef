//! Many groups, each with a hundred offsets that lag. Every tenth has a member.

use anyhow::{Result, ensure};
use kafka_protocol::messages::*;
use kohort_client::text;

use super::topic_apis::{PARTITIONS_EACH, Topics};
use super::world::World;
use super::{Plan, group_apis, singles};
use crate::bench::Bench;
use crate::figure::Figure;
use crate::wire::groups::Member;
use crate::wire::offsets;
use crate::{load, wire};

const ALL: &str = "of all";
const TOPICS: usize = 100;
const TOPICS_EACH: usize = 10;
const CONNECTIONS: usize = 64;
/// The last at which a commit may say when its offsets expire.
const RETENTION_VERSION: i16 = 4;

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let plan = Plan {
        size: 100_000,
        items: "groups of 100 offsets",
        settings: &[],
        shown: &[
            "commits of all",
            "`GET /api/v1/groups?limit=100`",
            "`GET /metrics`",
            "a restart",
            "DeleteGroups of all",
        ],
        compared: &["commits of all", "ListGroups of all", "DescribeGroups of all", "DeleteGroups of all"],
        compared_size: 5_000,
    };
    super::run(bench, plan, explore).await
}

async fn explore(world: &mut World<'_, '_>, count: usize) -> Result<()> {
    let topics = Topics::numbered("topic", TOPICS);
    topics.create_in_bulk(world).await?;
    wire::call(&mut world.admin, &topics.produce()?).await?;
    let ids: Vec<_> = (0..count).map(|number| format!("group-{number}")).collect();
    let shares: Vec<_> = topics.0.chunks(TOPICS_EACH).map(|names| Topics(names.to_vec())).collect();
    let commit = |number: usize| group_apis::commit(&ids[number], &shares[number % shares.len()]);

    let start = world.begin();
    each(world.bench, count, async |connection, number| wire::call(connection, &commit(number)).await.map(drop))
        .await?;
    world.end(start, "commits of all");
    let start = world.begin();
    let members = each(world.bench, count / 10, async |connection, number| {
        Member::found_group(connection, ids[number * 10].clone(), &topics.0[0], PARTITIONS_EACH as usize).await
    });
    let members = members.await?;
    world.end(start, "a member for every tenth");
    world.note_memory()?;

    let names = || Vec::from_iter(ids.iter().map(text));
    ensure!(world.read(ALL, &ListGroupsRequest::default()).await?.groups.len() == count, "groups are missing");
    world.read(ALL, &DescribeGroupsRequest::default().with_groups(names())).await?;
    if !world.is_compared() {
        singles::run(world).await?;
        lists(world).await?;
        // These fall on every coordinator.
        let samples = &ids[..ids.len().min(wire::groups::GROUPS_ON_EVERY_PARTITION)];
        let is_back = async |bench: &Bench| {
            let connection = &mut bench.connect().await?;
            for id in samples {
                ensure!(wire::call(connection, &offsets::fetch_all(id)).await?.topics.len() == TOPICS_EACH);
            }
            Ok(())
        };
        world.restart(is_back).await?;
        world.note_idling().await?;
        world.call("of a topic that a tenth read", &Topics(vec![topics.0[TOPICS - 1].clone()]).delete()).await?;
    }
    let leave = |number: usize| group_apis::leave(&members[number].group, &members[number].id);
    each(world.bench, members.len(), async |connection, at| wire::call(connection, &leave(at)).await.map(drop)).await?;
    world.call(ALL, &DeleteGroupsRequest::default().with_groups_names(names())).await?;
    if world.is_compared() { Ok(()) } else { expiry(world, &ids).await }
}

async fn each<T>(
    bench: &Bench<'_>,
    count: usize,
    work: impl AsyncFn(&mut kohort_client::Connection, usize) -> Result<T>,
) -> Result<Vec<T>> {
    let lanes = (0..CONNECTIONS).map(async |lane| {
        let (mut connection, mut done) = (bench.connect().await?, Vec::new());
        for number in (lane..count).step_by(CONNECTIONS) {
            done.push(work(&mut connection, number).await?);
        }
        Ok(done)
    });
    Ok(load::all(lanes).await?.into_iter().flatten().collect())
}

async fn lists(world: &mut World<'_, '_>) -> Result<()> {
    // Only the first waits for a survey of the groups.
    world.get_once("/api/v1/groups?limit=100").await?;
    world.get("/api/v1/groups?limit=100&offset=100", "").await?;
    world.get("/api/v1/groups?limit=100&search=99", "").await?;
    world.look("groups", "").await?;
    world.look("kafka kafka-consumer-groups --bootstrap-server {broker} --list", "").await?;
    world.get_once("/metrics").await
}

/// On another broker, which looks for expired offsets often.
async fn expiry(world: &mut World<'_, '_>, ids: &[String]) -> Result<()> {
    world.replace_broker(&[("offsets.retention.check.interval.ms", "100")]).await?;
    let topics = Topics::numbered("topic", 1);
    topics.create_in_bulk(world).await?;
    let start = world.begin();
    let commit = |number: usize| group_apis::commit(&ids[number], &topics).with_retention_time_ms(1);
    let commits = each(world.bench, ids.len(), async |connection, number| {
        wire::checked::<OffsetCommitRequest>(connection.call(RETENTION_VERSION, &commit(number)).await?).map(drop)
    });
    commits.await?;
    let are_gone = async || Ok(wire::call(&mut world.admin, &ListGroupsRequest::default()).await?.groups.is_empty());
    wire::until("the groups have expired", are_gone).await?;
    world.end(start, "commits of ten offsets each, and their expiry");
    Ok(())
}
