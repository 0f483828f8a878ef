//! Bare-protocol questions to nodes that may be dead, frozen or deposed.

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::{AlterConfigsRequest, CreateTopicsRequest, MetadataResponse};
use kafka_protocol::protocol::Request;
use kohort_client::{Connection, text};
use tokio::runtime::{Builder, Runtime};

use crate::cluster::NodeId;
use crate::errors::{NONE, TOPIC_ALREADY_EXISTS};
use crate::records::{Batch, Record};
use crate::requests::{self, Topic};
use crate::{PATIENCE, wait_for};

/// An error code, or `None` if no reply came.
pub type Refusal = Option<i16>;

pub fn unless_refused<T>(error_code: i16, value: T) -> Result<T, Refusal> {
    if error_code == NONE { Ok(value) } else { Err(Some(error_code)) }
}

pub struct Visible {
    pub records: Vec<Record>,
    pub next_offset: i64,
    pub high_watermark: i64,
}

/// A connection to one node, which is opened again after any failure.
pub struct Line {
    address: String,
    timeout: Duration,
    connection: Option<Connection>,
    runtime: Runtime,
}

impl Line {
    pub fn to(address: String) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { address, timeout: PATIENCE, connection: None, runtime }
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn ask<R: Request>(&mut self, version: i16, request: &R) -> Option<R::Response> {
        self.send(version, request)?;
        self.receive::<R>()
    }

    pub fn send<R: Request>(&mut self, version: i16, request: &R) -> Option<()> {
        self.exchange(async |connection| connection.send(version, request).await)
    }

    pub fn receive<R: Request>(&mut self) -> Option<R::Response> {
        self.exchange(async |connection| connection.receive::<R>().await)
    }

    fn exchange<T>(&mut self, step: impl AsyncFnOnce(&mut Connection) -> anyhow::Result<T>) -> Option<T> {
        let work = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => Connection::open(&self.address, "bare").await.ok()?,
            };
            let value = step(&mut connection).await.ok()?;
            self.connection = Some(connection);
            Some(value)
        };
        self.runtime.block_on(async { tokio::time::timeout(self.timeout, work).await.ok().flatten() })
    }

    pub fn metadata(&mut self, topic: &str) -> Option<MetadataResponse> {
        self.ask(12, &requests::metadata(&[topic]))
    }

    /// Each partition's leader.
    pub fn leaders(&mut self, topic: &Topic) -> Option<Vec<NodeId>> {
        let topic = self.metadata(&topic.name)?.topics.pop().filter(|topic| topic.error_code == NONE)?;
        Some(topic.partitions.iter().map(|partition| partition.leader_id.0).collect())
    }

    pub fn coordinator(&mut self, group: &str) -> Option<NodeId> {
        let found = self.ask(4, &requests::find_coordinators(&[group]))?.coordinators.pop()?;
        (found.error_code == NONE).then_some(found.node_id.0)
    }

    /// A topic may exist already, since an earlier attempt may have been left in doubt.
    pub fn create_topics(&mut self, request: &CreateTopicsRequest) -> Result<(), Refusal> {
        let errors = self.ask(7, request).ok_or(None)?.topics.into_iter().map(|topic| topic.error_code);
        errors.filter(|&error| error != TOPIC_ALREADY_EXISTS).try_for_each(|error| unless_refused(error, ()))
    }

    pub fn delete_topic(&mut self, name: &str) -> Result<(), Refusal> {
        unless_refused(self.ask(5, &requests::delete_topics(&[name])).ok_or(None)?.responses[0].error_code, ())
    }

    /// Replaces the topic's configs, which is a write to the metadata shard.
    pub fn configure(&mut self, topic: &Topic, key: &str, value: &str) -> Result<(), Refusal> {
        let resource = AlterConfigsResource::default()
            .with_resource_type(2)
            .with_resource_name(text(&topic.name))
            .with_configs(vec![AlterableConfig::default().with_name(text(key)).with_value(Some(text(value)))]);
        let reply = self.ask(2, &AlterConfigsRequest::default().with_resources(vec![resource])).ok_or(None)?;
        unless_refused(reply.responses[0].error_code, ())
    }

    /// Gives the batch's offset.
    pub fn produce(&mut self, topic: &Topic, partition: i32, batch: Bytes) -> Result<i64, Refusal> {
        let reply = self.ask(12, &requests::produce(topic, [(partition, batch)])).ok_or(None)?;
        let reply = &reply.responses[0].partition_responses[0];
        unless_refused(reply.error_code, reply.base_offset)
    }

    /// Gives batches from `offset` on, and the high watermark.
    pub fn fetch(&mut self, topic: &Topic, partition: i32, offset: i64) -> Result<(Vec<Batch>, i64), Refusal> {
        let reply = self.ask(12, &requests::fetch(topic, &[(partition, offset)])).ok_or(None)?;
        let reply = &reply.responses[0].partitions[0];
        unless_refused(reply.error_code, (requests::batches(reply), reply.high_watermark))
    }

    /// What a `read_committed` consumer gets from `offset` on, which is a batch's first.
    pub fn fetch_committed(&mut self, topic: &Topic, partition: i32, offset: i64) -> Result<Visible, Refusal> {
        let request = requests::fetch(topic, &[(partition, offset)]).with_isolation_level(1);
        let reply = self.ask(12, &request).ok_or(None)?;
        let reply = &reply.responses[0].partitions[0];
        unless_refused(reply.error_code, ())?;
        let next_offset = requests::batches(reply).last().map_or(offset, Batch::next_offset);
        Ok(Visible { records: requests::committed_records(reply), next_offset, high_watermark: reply.high_watermark })
    }

    /// Commits from outside the group.
    pub fn commit(&mut self, group: &str, topic: &Topic, partition: i32, offset: i64) -> Result<(), Refusal> {
        let reply = self.ask(9, &requests::offset_commit(group, topic, &[(partition, offset)])).ok_or(None)?;
        unless_refused(requests::commit_errors(&reply)[0], ())
    }

    /// The group's offsets in the first `partitions` partitions.
    pub fn offsets(&mut self, group: &str, topic: &Topic, partitions: i32) -> Result<Vec<i64>, Refusal> {
        let request = requests::offset_fetch(group, topic, &Vec::from_iter(0..partitions));
        let reply = self.ask(9, &request).ok_or(None)?.groups.remove(0);
        unless_refused(reply.error_code, ())?;
        let partitions = reply.topics[0].partitions.iter();
        partitions.map(|partition| unless_refused(partition.error_code, partition.committed_offset)).collect()
    }
}

/// A line to each broker. It finds a leader by asking them all, so it shares no mistake of their metadata.
pub struct Lines(pub Vec<Line>);

impl Lines {
    /// Asks each broker in turn until one agrees.
    #[track_caller]
    pub fn insist<T>(&mut self, what: &str, mut ask: impl FnMut(&mut Line) -> Result<T, Refusal>) -> T {
        wait_for(what, || self.0.iter_mut().find_map(|line| ask(line).ok()))
    }

    /// A partition's committed records. It waits for the transactions that are open, and so fails on one that hangs.
    pub fn read_committed(&mut self, topic: &Topic, partition: i32) -> Vec<Record> {
        let (mut records, mut offset, mut end) = (Vec::new(), 0, None);
        while end.is_none_or(|end| offset < end) {
            let what = format!("the transaction at offset {offset} of {}-{partition} to end", topic.name);
            let visible = self.insist(&what, |line| {
                let visible = line.fetch_committed(topic, partition, offset)?;
                let is_last = offset >= *end.get_or_insert(visible.high_watermark);
                if is_last || visible.next_offset > offset { Ok(visible) } else { Err(None) }
            });
            records.extend(visible.records);
            offset = visible.next_offset;
        }
        records
    }

    /// The values in a partition that starts at offset 0 and has no holes.
    pub fn read(&mut self, topic: &Topic, partition: i32) -> Vec<Bytes> {
        let mut values = Vec::new();
        loop {
            let (batches, end) = self.insist("a fetch", |line| line.fetch(topic, partition, values.len() as i64));
            for record in batches.into_iter().flat_map(|batch| batch.records) {
                assert_eq!(record.offset, values.len() as i64, "an offset in {}-{partition}", topic.name);
                values.push(record.value.unwrap());
            }
            if values.len() as i64 >= end {
                return values;
            }
        }
    }
}
