//! Many topics on three nodes.

use anyhow::Result;
use kafka_protocol::messages::MetadataRequest;
use kohort_client::{Client, Options, Position};

use super::Plan;
use super::topic_apis::{PARTITIONS_EACH, Topics};
use super::world::{Form, World};
use crate::bench::Bench;
use crate::figure::Figure;
use crate::wire::{self, PATIENCE};

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let shown = &["creation in bulk", "a restart", "the loss of a node"];
    super::run(
        bench,
        Plan { size: 10_000, items: "topics of 10 partitions", settings: &[], shown, compared: &[], compared_size: 0 },
        explore,
    )
    .await
}

async fn explore(world: &mut World<'_, '_>, count: usize) -> Result<()> {
    let topics = Topics::numbered("topic", count);
    let partitions = topics.0.iter().flat_map(|name| (0..PARTITIONS_EACH).map(move |index| (name.clone(), index)));
    let partitions: Vec<_> = partitions.collect();
    let are_served = async |bench: &Bench| {
        let client = Client::new(Options::new(bench.address(), "bench")).with_patience(PATIENCE);
        client.offsets(&partitions, Position::End).await.map(drop)
    };
    let start = world.begin();
    for topics in topics.in_requests() {
        wire::call(&mut world.admin, &topics.create()).await?;
    }
    are_served(world.bench).await?;
    world.end(start, "creation in bulk");
    world.note_memory()?;
    world.read("of all", &MetadataRequest::default().with_topics(None)).await?;
    world.look("topics", "").await?;
    world.note_idling().await?;

    world.form = Form::One;
    world.look("cluster status --bootstrap-server {broker}", "").await?;
    for topic in Topics::numbered("single", 5).one_by_one() {
        world.call("of one", &topic.create()).await?;
        world.call("of one", &topic.delete()).await?;
    }
    world.form = Form::All;
    world.restart(&are_served).await?;
    let start = world.begin();
    world.bench.broker().kill_node(1);
    are_served(world.bench).await?;
    world.end(start, "the loss of a node");
    world.call("of all", &topics.delete()).await.map(drop)
}
