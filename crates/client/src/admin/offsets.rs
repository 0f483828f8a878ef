//! A partition's offsets, and a group's.

use std::collections::BTreeMap;

use anyhow::Result;
use futures_util::future::try_join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_delete_request::{OffsetDeleteRequestPartition, OffsetDeleteRequestTopic};
use kafka_protocol::messages::*;

use crate::errors::{check, refusal, refused};
use crate::{Broker, Client, TopicPartition, by_topic, text};

pub type Offsets = BTreeMap<TopicPartition, i64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Start,
    End,
    /// Before the first transaction that is still open.
    StableEnd,
    /// The first record at or after this time, in milliseconds since the Unix epoch.
    Time(i64),
}

impl Client {
    /// A partition with no record as late as a [`Position::Time`] is left out.
    pub async fn offsets(&self, partitions: &[TopicPartition], position: Position) -> Result<Offsets> {
        let timestamp = match position {
            Position::Start => -2,
            Position::End | Position::StableEnd => -1,
            Position::Time(at_ms) => at_ms.max(0),
        };
        let ask = |(leader, share): (Broker, Vec<TopicPartition>)| async move {
            let topics = by_topic(
                share.iter().map(|partition| (partition, ())),
                |number, ()| ListOffsetsPartition::default().with_partition_index(number).with_timestamp(timestamp),
                |name, partitions| ListOffsetsTopic::default().with_name(text(name)).with_partitions(partitions),
            );
            let request = ListOffsetsRequest::default()
                .with_replica_id(BrokerId(-1))
                .with_isolation_level((position == Position::StableEnd).into())
                .with_timeout_ms(self.timeout_ms());
            self.call_at(&leader.address, &request.with_topics(topics)).await
        };
        self.retry(|| async {
            let (shares, is_partial) = self.try_leaders(partitions).await?;
            if is_partial {
                return Err(refused(ResponseError::LeaderNotAvailable));
            }
            let mut offsets = Offsets::new();
            for topic in try_join_all(shares.into_iter().map(ask)).await?.iter().flat_map(|reply| &reply.topics) {
                for found in &topic.partitions {
                    check(found.error_code)?;
                    if found.offset >= 0 {
                        offsets.insert((topic.name.to_string(), found.partition_index), found.offset);
                    }
                }
            }
            Ok(offsets)
        })
        .await
    }

    /// All that a group has committed.
    pub async fn committed(&self, group: &str) -> Result<Offsets> {
        self.fetch_offsets(group, false).await
    }

    /// With `is_stable`, it waits for commits in open transactions, as a member must before it starts to read.
    pub(crate) async fn fetch_offsets(&self, group: &str, is_stable: bool) -> Result<Offsets> {
        let request =
            OffsetFetchRequest::default().with_group_id(text(group)).with_topics(None).with_require_stable(is_stable);
        let fetched = self.call_coordinator(group, &request, |reply| {
            check(reply.error_code)?;
            let mut offsets = Offsets::new();
            for topic in &reply.topics {
                for found in &topic.partitions {
                    check(found.error_code)?;
                    if found.committed_offset >= 0 {
                        offsets.insert((topic.name.to_string(), found.partition_index), found.committed_offset);
                    }
                }
            }
            Ok(offsets)
        });
        match fetched.await {
            Err(error) if refusal(&error) == Some(ResponseError::GroupIdNotFound) => Ok(Offsets::new()),
            outcome => outcome,
        }
    }

    /// Commits as no member, which only a group without members allows.
    pub async fn commit(&self, group: &str, offsets: &Offsets) -> Result<()> {
        self.commit_as(OffsetCommitRequest::default().with_group_id(text(group)), offsets).await
    }

    pub(crate) async fn commit_as(&self, committer: OffsetCommitRequest, offsets: &Offsets) -> Result<()> {
        let request = committer.with_topics(by_topic(
            offsets,
            |number, offset| {
                OffsetCommitRequestPartition::default().with_partition_index(number).with_committed_offset(*offset)
            },
            |name, partitions| OffsetCommitRequestTopic::default().with_name(text(name)).with_partitions(partitions),
        ));
        self.call_coordinator(&request.group_id, &request, |reply| {
            reply.topics.iter().flat_map(|topic| &topic.partitions).try_for_each(|found| check(found.error_code))
        })
        .await
    }

    /// Returns each partition's error code.
    pub async fn delete_offsets(
        &self,
        group: &str,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, i16>> {
        let request = OffsetDeleteRequest::default().with_group_id(text(group)).with_topics(by_topic(
            partitions.iter().map(|partition| (partition, ())),
            |number, ()| OffsetDeleteRequestPartition::default().with_partition_index(number),
            |name, partitions| OffsetDeleteRequestTopic::default().with_name(text(name)).with_partitions(partitions),
        ));
        self.call_coordinator(group, &request, |reply| {
            check(reply.error_code)?;
            let codes = reply.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|found| ((topic.name.to_string(), found.partition_index), found.error_code))
            });
            Ok(codes.collect())
        })
        .await
    }
}
