//! Requests that commit, read and delete a group's offsets.

use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_delete_request::{OffsetDeleteRequestPartition, OffsetDeleteRequestTopic};
use kafka_protocol::messages::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use kafka_protocol::messages::{
    FindCoordinatorRequest, OffsetCommitRequest, OffsetCommitResponse, OffsetDeleteRequest, OffsetFetchRequest,
};
use kohort_client::text;

use super::Topic;

/// Serves from v4.
pub fn find_coordinators(groups: &[&str]) -> FindCoordinatorRequest {
    FindCoordinatorRequest::default().with_coordinator_keys(groups.iter().copied().map(text).collect())
}

/// Commits each `(partition, offset)` from outside the group: generation -1 and no member id.
pub fn offset_commit(group: &str, topic: &Topic, offsets: &[(i32, i64)]) -> OffsetCommitRequest {
    let partition = |&(index, offset)| {
        OffsetCommitRequestPartition::default().with_partition_index(index).with_committed_offset(offset)
    };
    let topic = OffsetCommitRequestTopic::default()
        .with_name(text(&topic.name))
        .with_topic_id(topic.id)
        .with_partitions(offsets.iter().map(partition).collect());
    OffsetCommitRequest::default().with_group_id(text(group)).with_topics(vec![topic])
}

/// Each partition's error code, in the reply's order.
pub fn commit_errors(reply: &OffsetCommitResponse) -> Vec<i16> {
    reply.topics.iter().flat_map(|topic| &topic.partitions).map(|partition| partition.error_code).collect()
}

/// Serves from v8.
pub fn offset_fetch(group: &str, topic: &Topic, partitions: &[i32]) -> OffsetFetchRequest {
    let topic = OffsetFetchRequestTopics::default()
        .with_name(text(&topic.name))
        .with_topic_id(topic.id)
        .with_partition_indexes(partitions.to_vec());
    let mut request = offset_fetch_all(group);
    request.groups[0].topics = Some(vec![topic]);
    request
}

/// Serves from v8.
pub fn offset_fetch_all(group: &str) -> OffsetFetchRequest {
    let group = OffsetFetchRequestGroup::default().with_group_id(text(group)).with_topics(None);
    OffsetFetchRequest::default().with_groups(vec![group])
}

pub fn offset_delete(group: &str, topic: &Topic, partitions: &[i32]) -> OffsetDeleteRequest {
    let partition = |&index| OffsetDeleteRequestPartition::default().with_partition_index(index);
    let topic = OffsetDeleteRequestTopic::default()
        .with_name(text(&topic.name))
        .with_partitions(partitions.iter().map(partition).collect());
    OffsetDeleteRequest::default().with_group_id(text(group)).with_topics(vec![topic])
}
