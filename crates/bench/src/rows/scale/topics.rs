//! Many topics and partitions, all of them written to.

use anyhow::{Result, ensure};
use kafka_protocol::messages::*;

use super::topic_apis::{self, PARTITIONS_EACH, Topics};
use super::world::{Form, World};
use super::{Plan, group_apis, singles};
use crate::bench::Bench;
use crate::figure::Figure;
use crate::wire::records::{self, Batch};
use crate::wire::{self, swarm};

const ALL: &str = "of all";
/// Several times what the broker writes between two checkpoints.
const STREAMED_MB: usize = 400;

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let plan = Plan {
        size: 10_000,
        items: "topics of 10 partitions",
        settings: &[],
        shown: &["creation in bulk", "Produce of all", "Fetch of all", "Metadata of all", "a restart"],
        compared: &["creation in bulk", "Produce of all", "Fetch of all", "Metadata of all"],
        compared_size: 200,
    };
    super::run(bench, plan, explore).await
}

async fn explore(world: &mut World<'_, '_>, count: usize) -> Result<()> {
    let topics = Topics::numbered("topic", count);
    let start = world.begin();
    topics.create_in_bulk(world).await?;
    world.end(start, "creation in bulk");
    topic_apis::records(world, ALL, &topics).await?;
    world.note_memory()?;
    topic_apis::placement(world, ALL, &topics).await?;
    if world.is_compared() {
        return Ok(());
    }
    topic_apis::configs(world, ALL, &topics).await?;
    group_apis::offsets(world, ALL, "reader", &topics).await?;
    lists(world, count).await?;
    singles::run(world).await?;
    stream(world).await?;
    let latest = topics.list_offsets(-1);
    world.restart(async |bench| wire::call(&mut bench.connect().await?, &latest).await.map(drop)).await?;
    world.note_idling().await?;
    topic_apis::transaction(world, ALL, &topics).await?;
    churn(world, &topics).await
}

async fn lists(world: &mut World<'_, '_>, count: usize) -> Result<()> {
    world.read("of all, unnamed", &MetadataRequest::default().with_topics(None)).await?;
    world.read(ALL, &ListConfigResourcesRequest::default().with_resource_types(vec![2])).await?;
    let (start, mut request, mut listed) = (world.begin(), DescribeTopicPartitionsRequest::default(), 0);
    loop {
        let reply = wire::call(&mut world.admin, &request).await?;
        listed += reply.topics.iter().map(|topic| topic.partitions.len()).sum::<usize>();
        let Some(next) = reply.next_cursor else { break };
        let cursor = describe_topic_partitions_request::Cursor::default().with_topic_name(next.topic_name);
        request.cursor = Some(cursor.with_partition_index(next.partition_index));
    }
    world.end(start, "DescribeTopicPartitions of all, page by page");
    ensure!(listed >= count * PARTITIONS_EACH as usize, "the pages have only {listed} partitions");
    for path in ["/api/v1/topics", "/api/v1/topics?search=9&limit=100", "/api/v1/groups?limit=100", "/metrics"] {
        world.get(path, "").await?;
    }
    world.look_at_group("reader").await?;
    for words in [
        "topics",
        "kafka kafka-topics --bootstrap-server {broker} --list",
        "kafka kafka-topics --bootstrap-server {broker} --describe",
        "group reset reader --to-datetime 2020-01-01T00:00:00",
    ] {
        world.look(words, "").await?;
    }
    Ok(())
}

/// One busy partition should not pay for the idle ones.
async fn stream(world: &mut World<'_, '_>) -> Result<()> {
    let topic = wire::topics::create(&mut world.admin, 1).await?;
    let frame = wire::encode(&records::produce(&topic, 0, &Batch::random(1_000_000)?))?;
    world.form = Form::One;
    let start = world.begin();
    for _ in 0..world.bench.options.scaled(STREAMED_MB) {
        world.admin.send_bytes(&frame).await?;
        wire::decode::<ProduceRequest>(world.admin.receive_frame().await?)?;
    }
    world.end(start, "a stream of records to one partition");
    world.form = Form::All;
    wire::topics::delete(&mut world.admin, &topic).await
}

/// The group `reader` loses its offsets topic by topic, and then a member's pattern gains the topics one by one.
async fn churn(world: &mut World<'_, '_>, topics: &Topics) -> Result<()> {
    let start = world.begin();
    for topic in topics.one_by_one() {
        wire::call(&mut world.admin, &topic.delete()).await?;
    }
    world.end(start, "deletion, one request at a time");

    let (start, mut follower) = (world.begin(), swarm::Member::new("follower", [], Some("topic-.*")));
    let connection = &mut world.bench.connect().await?;
    let partitions = topics.0.len() * PARTITIONS_EACH as usize;
    let create = async {
        for topic in topics.one_by_one() {
            wire::call(&mut world.admin, &topic.create()).await?;
        }
        Ok(())
    };
    let follow = async {
        while follower.held < partitions {
            tokio::time::sleep(follower.heartbeat(connection).await?).await;
        }
        anyhow::Ok(())
    };
    tokio::try_join!(create, follow)?;
    world.end(start, "creation, one request at a time, under a member's pattern");
    world.call(ALL, &topics.delete()).await.map(drop)
}
