use anyhow::{Context, Result};
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::*;
use kohort_client::{Connection, text};

use super::{PATIENCE, call, configs, unique_name, when_ready};

pub const LATEST: i64 = -1;

/// Creates a topic with a new name on a single node, and waits until all its partitions are served.
pub async fn create(connection: &mut Connection, partitions: usize) -> Result<String> {
    let name = request(connection, partitions, 1).await?;
    when_ready(async || probe(connection, &name, 0..partitions as i32).await).await?;
    Ok(name)
}

/// Asks for a topic with a new name.
pub async fn request(connection: &mut Connection, partitions: usize, replicas: usize) -> Result<String> {
    let name = unique_name();
    let topic = CreatableTopic::default()
        .with_name(text(&name))
        .with_num_partitions(partitions as i32)
        .with_replication_factor(replicas as i16);
    call(connection, &CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(timeout_ms())).await?;
    Ok(name)
}

/// Succeeds if this node serves all of `partitions`.
pub async fn probe(connection: &mut Connection, topic: &str, partitions: impl IntoIterator<Item = i32>) -> Result<()> {
    call(connection, &list_offsets(topic, partitions, LATEST)).await.map(drop)
}

/// In the first partition.
pub async fn offset_at(connection: &mut Connection, topic: &str, timestamp: i64) -> Result<i64> {
    let reply = call(connection, &list_offsets(topic, [0], timestamp)).await?;
    Ok(reply.topics.iter().flat_map(|topic| &topic.partitions).next().context("no partition is listed")?.offset)
}

fn list_offsets(topic: &str, partitions: impl IntoIterator<Item = i32>, timestamp: i64) -> ListOffsetsRequest {
    let partition = |index| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(timestamp);
    let partitions = partitions.into_iter().map(partition).collect();
    let topic = ListOffsetsTopic::default().with_name(text(topic)).with_partitions(partitions);
    ListOffsetsRequest::default().with_replica_id((-1).into()).with_topics(vec![topic])
}

/// Creates `partitions` in topics of a thousand, well within what Kafka takes in one request.
pub async fn create_many(connection: &mut Connection, partitions: usize) -> Result<Vec<(String, usize)>> {
    let mut topics = Vec::new();
    for first in (0..partitions).step_by(1000) {
        let count = (partitions - first).min(1000);
        topics.push((create(connection, count).await?, count));
    }
    Ok(topics)
}

pub async fn configure(connection: &mut Connection, topic: &str, settings: &[(&str, &str)]) -> Result<()> {
    configs::set(connection, configs::TOPIC, topic, settings).await
}

pub async fn delete(connection: &mut Connection, topic: &str) -> Result<()> {
    let request = DeleteTopicsRequest::default().with_topic_names(vec![text(topic)]).with_timeout_ms(timeout_ms());
    call(connection, &request).await.map(drop)
}

fn timeout_ms() -> i32 {
    PATIENCE.as_millis() as i32
}
