//! A consumer without a group: it reads the partitions that it is told to.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{FetchRequest, FetchResponse};

use super::Consumed;
use super::batches::decode;
use crate::errors::{check, refusal, refused};
use crate::{Client, Offsets, Position, TopicPartition, by_topic, text};

const FETCH_BYTES: i32 = 4 << 20;
const PARTITION_BYTES: i32 = 1 << 20;
/// Compressed batches may expand a thousandfold. What is left over is fetched again.
const DECODED_BYTES: usize = 64 << 20;
/// With several leaders, one that has nothing delays the others' records by this much.
const SHARED_WAIT: Duration = Duration::from_millis(50);

pub struct Reader {
    client: Client,
    /// The partitions to read, and the offset of the next record of each.
    pub positions: Offsets,
    pub is_read_committed: bool,
    /// The most to fetch of a partition at a time. The first batch comes whole in any case.
    pub partition_bytes: i32,
    is_flowing: bool,
    /// A broker fills its reply in the order asked, so another partition goes first each time.
    turn: usize,
}

impl Reader {
    pub fn new(client: &Client) -> Self {
        let (client, positions) = (client.clone(), Offsets::new());
        Self {
            client,
            positions,
            is_read_committed: false,
            partition_bytes: PARTITION_BYTES,
            is_flowing: true,
            turn: 0,
        }
    }

    /// Reads these partitions too, from `position`, or from their end if they have no record so late.
    pub async fn seek(&mut self, partitions: &[TopicPartition], position: Position) -> Result<()> {
        let end = if self.is_read_committed { Position::StableEnd } else { Position::End };
        // The end comes first, so that a record written in between is not passed over.
        let mut offsets =
            self.client.offsets(partitions, if position == Position::Start { position } else { end }).await?;
        if let Position::Time(_) = position {
            offsets.extend(self.client.offsets(partitions, position).await?);
        }
        self.positions.extend(offsets);
        Ok(())
    }

    /// The next records, or none after about `wait`. If it is cancelled, no record is passed over.
    pub async fn poll(&mut self, wait: Duration) -> Result<Vec<Consumed>> {
        if self.positions.is_empty() {
            tokio::time::sleep(wait).await;
            return Ok(Vec::new());
        }
        self.turn += 1;
        let (records, moved) = self.client.retry(|| self.fetch(wait)).await?;
        self.is_flowing = !moved.is_empty();
        self.positions.extend(moved);
        Ok(records)
    }

    /// It fails only if no partition moved, so one without a leader does not hold up the rest.
    async fn fetch(&self, wait: Duration) -> Result<(Vec<Consumed>, Offsets)> {
        let (shares, is_partial) = self.client.try_leaders(&Vec::from_iter(self.positions.keys().cloned())).await?;
        let wait = match shares.len() {
            1 => wait,
            _ if self.is_flowing => Duration::ZERO,
            _ => wait.min(SHARED_WAIT),
        };
        let requests: Vec<_> = shares.iter().map(|(leader, share)| (leader, self.request(share, wait))).collect();
        let calls: Vec<_> = requests.iter().map(|(to, request)| self.client.call_at(&to.address, request)).collect();
        let mut failure = is_partial.then(|| refused(ResponseError::LeaderNotAvailable));
        let (mut records, mut moved, mut out_of_range) = (Vec::new(), Offsets::new(), Vec::new());
        let mut budget_bytes = DECODED_BYTES;
        for reply in join_all(calls).await {
            let reply = reply.and_then(|reply: FetchResponse| check(reply.error_code).map(|()| reply));
            let Ok(reply) = reply.map_err(|error| failure = Some(error)) else { continue };
            for topic in &reply.responses {
                let name: Arc<str> = topic.topic.as_str().into();
                for fetched in &topic.partitions {
                    let partition = (name.to_string(), fetched.partition_index);
                    let Some(&from) = self.positions.get(&partition) else { continue };
                    match check(fetched.error_code) {
                        Ok(()) => {
                            let next = decode(&name, fetched, from, &mut budget_bytes, &mut records)?;
                            moved.extend((next != from).then_some((partition, next)));
                        }
                        Err(error) if refusal(&error) == Some(ResponseError::OffsetOutOfRange) => {
                            out_of_range.push(partition)
                        }
                        Err(error) => failure = Some(error.context(format!("topic {name:?}"))),
                    }
                }
            }
        }
        if !out_of_range.is_empty() {
            // The nearest offset that exists: retention has moved the start, or the offset was past the end.
            let starts = self.client.offsets(&out_of_range, Position::Start).await?;
            for (partition, end) in self.client.offsets(&out_of_range, Position::End).await? {
                let offset = self.positions[&partition].min(end).max(starts.get(&partition).copied().unwrap_or(0));
                moved.insert(partition, offset);
            }
        }
        match failure {
            Some(error) if moved.is_empty() => return Err(error),
            Some(_) => self.client.routes().forget(),
            None => {}
        }
        Ok((records, moved))
    }

    fn request(&self, share: &[TopicPartition], wait: Duration) -> FetchRequest {
        let from = FetchPartition::default().with_partition_max_bytes(self.partition_bytes);
        let mut topics = by_topic(
            share.iter().map(|partition| (partition, self.positions[partition])),
            |number, offset| from.clone().with_partition(number).with_fetch_offset(offset),
            |name, partitions| FetchTopic::default().with_topic(text(name)).with_partitions(partitions),
        );
        let topic_count = topics.len();
        topics.rotate_left(self.turn % topic_count);
        for FetchTopic { partitions, .. } in &mut topics {
            let first = self.turn / topic_count % partitions.len();
            partitions.rotate_left(first);
        }
        FetchRequest::default()
            .with_max_wait_ms(wait.as_millis() as i32)
            .with_min_bytes(1)
            .with_max_bytes(FETCH_BYTES)
            .with_isolation_level(self.is_read_committed.into())
            .with_topics(topics)
    }
}
