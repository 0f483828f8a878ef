//! OffsetFetch. Every version is served in the shape of the newest, which names several groups.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions, OffsetFetchResponseTopic,
    OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse, TopicName};

use super::{Offset, Offsets, TopicOffsets};
use crate::group::Membership;
use crate::{Coordinator, Metadata, Reply};

/// Splits a request of any version into its groups, for [`Coordinator::fetch_offsets`].
pub fn offset_fetch_groups(request: OffsetFetchRequest, version: i16) -> Vec<OffsetFetchRequestGroup> {
    if version >= 8 {
        return request.groups;
    }
    let topics = request.topics.map(|topics| {
        let topics = topics.into_iter();
        topics
            .map(|t| OffsetFetchRequestTopics::default().with_name(t.name).with_partition_indexes(t.partition_indexes))
            .collect()
    });
    vec![OffsetFetchRequestGroup::default().with_group_id(request.group_id).with_topics(topics)]
}

/// Puts the groups' answers together as a response of that version.
pub fn offset_fetch_response(mut groups: Vec<OffsetFetchResponseGroup>, version: i16) -> OffsetFetchResponse {
    if version >= 8 {
        return OffsetFetchResponse::default().with_groups(groups);
    }
    let group = groups.pop().unwrap_or_default();
    let topics = group.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|partition| {
            OffsetFetchResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_committed_offset(partition.committed_offset)
                .with_committed_leader_epoch(partition.committed_leader_epoch)
                .with_metadata(partition.metadata)
                .with_error_code(partition.error_code)
        });
        OffsetFetchResponseTopic::default().with_name(topic.name).with_partitions(partitions.collect())
    });
    OffsetFetchResponse::default().with_error_code(group.error_code).with_topics(topics.collect())
}

pub(crate) fn refuse_fetch(
    request: &OffsetFetchRequestGroup,
    version: i16,
    error: ResponseError,
) -> OffsetFetchResponseGroup {
    let response = OffsetFetchResponseGroup::default().with_group_id(request.group_id.clone());
    if version >= 2 {
        return response.with_error_code(error.code());
    }
    response.with_topics(request.topics.iter().flatten().map(|topic| refuse_topic(topic, error)).collect())
}

impl<W> Coordinator<W> {
    pub fn fetch_offsets(
        &self,
        metadata: &dyn Metadata,
        version: i16,
        request: &OffsetFetchRequestGroup,
    ) -> Reply<OffsetFetchResponseGroup> {
        self.fetch_offsets_if(metadata, version, request, false)
    }

    /// With `stable`, a partition for which a transaction has staged an offset gets UNSTABLE_OFFSET_COMMIT.
    pub fn fetch_offsets_if(
        &self,
        metadata: &dyn Metadata,
        version: i16,
        request: &OffsetFetchRequestGroup,
        stable: bool,
    ) -> Reply<OffsetFetchResponseGroup> {
        self.read(&request.group_id, |group| {
            if let Some(Membership::Consumer(group)) = group.map(|group| &group.membership)
                && let Err(error) = group.admit_fetch(request.member_id.as_deref(), request.member_epoch)
            {
                return refuse_fetch(request, version, error);
            }
            let offsets = group.map(|group| &group.offsets);
            let topics = match &request.topics {
                Some(topics) => {
                    topics.iter().map(|topic| fetch_topic(offsets, metadata, version, topic, stable)).collect()
                }
                None => offsets.map_or_else(Vec::new, |offsets| fetch_all(offsets, metadata, stable)),
            };
            OffsetFetchResponseGroup::default().with_group_id(request.group_id.clone()).with_topics(topics)
        })
    }
}

fn fetch_all(offsets: &Offsets, metadata: &dyn Metadata, stable: bool) -> Vec<OffsetFetchResponseTopics> {
    let topics = offsets.topics.iter().filter_map(|(name, stored)| {
        let topic = metadata.topic(name).filter(|topic| stored.belong_to(Some(*topic)) && !stored.pages.is_empty())?;
        let response = OffsetFetchResponseTopics::default().with_name(TopicName(name.clone())).with_topic_id(topic.id);
        Some(response.with_partitions(stored.iter().map(|offset| stored.answer(offset.partition, stable)).collect()))
    });
    topics.collect()
}

fn fetch_topic(
    offsets: Option<&Offsets>,
    metadata: &dyn Metadata,
    version: i16,
    request: &OffsetFetchRequestTopics,
    stable: bool,
) -> OffsetFetchResponseTopics {
    let name = if version < 10 { Some(request.name.0.clone()) } else { metadata.topic_name(request.topic_id) };
    let Some(name) = name else { return refuse_topic(request, ResponseError::UnknownTopicId) };
    let stored = offsets.and_then(|offsets| offsets.topics.get(&name));
    let stored = stored.filter(|stored| stored.belong_to(metadata.topic(&name)));
    respond(request, |partition| stored.map_or_else(|| absent(partition), |stored| stored.answer(partition, stable)))
}

impl TopicOffsets {
    fn answer(&self, partition: i32, stable: bool) -> OffsetFetchResponsePartitions {
        if stable && self.staged.contains_key(&partition) {
            return absent(partition).with_error_code(ResponseError::UnstableOffsetCommit.code());
        }
        self.get(partition).map_or_else(|| absent(partition), found)
    }
}

pub(crate) fn refuse_topic(request: &OffsetFetchRequestTopics, error: ResponseError) -> OffsetFetchResponseTopics {
    respond(request, |partition| absent(partition).with_error_code(error.code()))
}

fn respond(
    request: &OffsetFetchRequestTopics,
    answer: impl Fn(i32) -> OffsetFetchResponsePartitions,
) -> OffsetFetchResponseTopics {
    OffsetFetchResponseTopics::default()
        .with_name(request.name.clone())
        .with_topic_id(request.topic_id)
        .with_partitions(request.partition_indexes.iter().copied().map(answer).collect())
}

fn absent(partition: i32) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions::default().with_partition_index(partition).with_committed_offset(-1)
}

fn found(offset: &Offset) -> OffsetFetchResponsePartitions {
    absent(offset.partition)
        .with_committed_offset(offset.offset)
        .with_committed_leader_epoch(offset.leader_epoch)
        .with_metadata(Some(offset.metadata().clone()))
}
