//! Builders for requests, and readers for what comes back. Partitions are `(topic, index)` pairs.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{Buf, Bytes};
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_delete_request::{OffsetDeleteRequestPartition, OffsetDeleteRequestTopic};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::offset_fetch_response::OffsetFetchResponseGroup;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, StrBytes};
use kohort_groups::Metadata;

use crate::world::World;

pub type Partition = (String, i32);
pub type Partitions = BTreeSet<Partition>;

pub fn text<T: From<StrBytes>>(text: &str) -> T {
    StrBytes::from_string(text.to_owned()).into()
}

pub fn partitions(topic: &str, indices: impl IntoIterator<Item = i32>) -> Partitions {
    indices.into_iter().map(|index| (topic.to_owned(), index)).collect()
}

fn by_topic(partitions: &Partitions) -> BTreeMap<&str, Vec<i32>> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    partitions.iter().for_each(|(topic, index)| topics.entry(topic.as_str()).or_default().push(*index));
    topics
}

fn flatten<'a>(topics: impl Iterator<Item = (&'a TopicName, &'a Vec<i32>)>) -> Partitions {
    topics.flat_map(|(topic, indices)| partitions(topic, indices.iter().copied())).collect()
}

/// A message of the consumer protocol, behind its version.
pub fn embed(message: &impl Encodable) -> Bytes {
    let mut bytes = vec![0, 3];
    message.encode(&mut bytes, 3).unwrap();
    bytes.into()
}

fn extract<T: Decodable>(mut bytes: Bytes) -> T {
    let version = bytes.get_i16();
    T::decode(&mut bytes, version).unwrap()
}

pub fn subscription(topics: &[&str], owned: &Partitions) -> ConsumerProtocolSubscription {
    let owned = by_topic(owned).into_iter().map(|(topic, indices)| {
        consumer_protocol_subscription::TopicPartition::default().with_topic(text(topic)).with_partitions(indices)
    });
    ConsumerProtocolSubscription::default()
        .with_topics(topics.iter().map(|t| text(t)).collect())
        .with_owned_partitions(owned.collect())
}

/// The topics, and the partitions owned.
pub fn read_subscription(bytes: &Bytes) -> (Vec<StrBytes>, Partitions) {
    let subscription: ConsumerProtocolSubscription = extract(bytes.clone());
    let owned = flatten(subscription.owned_partitions.iter().map(|owned| (&owned.topic, &owned.partitions)));
    (subscription.topics, owned)
}

pub fn assignment(partitions: &Partitions) -> ConsumerProtocolAssignment {
    let topics = by_topic(partitions).into_iter().map(|(topic, indices)| {
        consumer_protocol_assignment::TopicPartition::default().with_topic(text(topic)).with_partitions(indices)
    });
    ConsumerProtocolAssignment::default().with_assigned_partitions(topics.collect())
}

pub fn read_assignment(bytes: &Bytes) -> Partitions {
    if bytes.is_empty() {
        return Partitions::new();
    }
    let assignment: ConsumerProtocolAssignment = extract(bytes.clone());
    flatten(assignment.assigned_partitions.iter().map(|topic| (&topic.topic, &topic.partitions)))
}

pub fn offer(names: &[&str], metadata: Bytes) -> Vec<JoinGroupRequestProtocol> {
    names
        .iter()
        .map(|name| JoinGroupRequestProtocol::default().with_name(text(name)).with_metadata(metadata.clone()))
        .collect()
}

pub const GROUP: &str = "g";
pub const SESSION_MS: u64 = 10_000;
pub const REBALANCE_MS: u64 = 30_000;

pub fn join(member_id: &str) -> JoinGroupRequest {
    join_with(member_id, &["a"], &Partitions::new())
}

pub fn join_with(member_id: &str, topics: &[&str], owned: &Partitions) -> JoinGroupRequest {
    JoinGroupRequest::default()
        .with_group_id(text(GROUP))
        .with_member_id(text(member_id))
        .with_session_timeout_ms(SESSION_MS as i32)
        .with_rebalance_timeout_ms(REBALANCE_MS as i32)
        .with_protocol_type(text("consumer"))
        .with_protocols(offer(&["range"], embed(&subscription(topics, owned))))
}

pub fn sync(member_id: &str, generation: i32, shares: &[(&str, Partitions)]) -> SyncGroupRequest {
    let shares = shares.iter().map(|(member_id, share)| {
        SyncGroupRequestAssignment::default().with_member_id(text(member_id)).with_assignment(embed(&assignment(share)))
    });
    SyncGroupRequest::default()
        .with_group_id(text(GROUP))
        .with_member_id(text(member_id))
        .with_generation_id(generation)
        .with_protocol_type(Some(text("consumer")))
        .with_protocol_name(Some(text("range")))
        .with_assignments(shares.collect())
}

pub fn heartbeat(member_id: &str, generation: i32) -> HeartbeatRequest {
    HeartbeatRequest::default()
        .with_group_id(text(GROUP))
        .with_member_id(text(member_id))
        .with_generation_id(generation)
}

pub fn leave(member_id: &str, instance_id: Option<&str>) -> LeaveGroupRequest {
    let member =
        MemberIdentity::default().with_member_id(text(member_id)).with_group_instance_id(instance_id.map(text));
    LeaveGroupRequest::default().with_group_id(text(GROUP)).with_member_id(text(member_id)).with_members(vec![member])
}

pub fn commit(member_id: &str, generation: i32, partitions: &Partitions, offset: i64) -> OffsetCommitRequest {
    let topics = by_topic(partitions).into_iter().map(|(topic, indices)| {
        let partition = OffsetCommitRequestPartition::default().with_committed_offset(offset);
        let partitions = indices.into_iter().map(|index| partition.clone().with_partition_index(index));
        OffsetCommitRequestTopic::default().with_name(text(topic)).with_partitions(partitions.collect())
    });
    OffsetCommitRequest::default()
        .with_group_id(text(GROUP))
        .with_member_id(text(member_id))
        .with_generation_id_or_member_epoch(generation)
        .with_topics(topics.collect())
}

pub fn fetch_all() -> OffsetFetchRequestGroup {
    OffsetFetchRequestGroup::default().with_group_id(text(GROUP)).with_topics(None)
}

pub fn read_offsets(response: &OffsetFetchResponseGroup) -> BTreeMap<Partition, i64> {
    let topics = response.topics.iter();
    topics
        .flat_map(|t| t.partitions.iter().map(|p| ((t.name.to_string(), p.partition_index), p.committed_offset)))
        .collect()
}

pub fn delete_offsets(partitions: &Partitions) -> OffsetDeleteRequest {
    let topics = by_topic(partitions).into_iter().map(|(topic, indices)| {
        let partitions =
            indices.into_iter().map(|index| OffsetDeleteRequestPartition::default().with_partition_index(index));
        OffsetDeleteRequestTopic::default().with_name(text(topic)).with_partitions(partitions.collect())
    });
    OffsetDeleteRequest::default().with_group_id(text(GROUP)).with_topics(topics.collect())
}

/// A KIP-848 heartbeat that changes nothing.
pub fn beat(member_id: &str, epoch: i32) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest::default()
        .with_group_id(text(GROUP))
        .with_member_id(text(member_id))
        .with_member_epoch(epoch)
}

pub fn topic_names(topics: &[&str]) -> Option<Vec<TopicName>> {
    Some(topics.iter().map(|topic| text(topic)).collect())
}

/// A KIP-848 member's first heartbeat.
pub fn enter(member_id: &str, topics: &[&str]) -> ConsumerGroupHeartbeatRequest {
    beat(member_id, 0)
        .with_rebalance_timeout_ms(REBALANCE_MS as i32)
        .with_subscribed_topic_names(topic_names(topics))
        .with_topic_partitions(Some(Vec::new()))
}

pub fn owned(world: &World, partitions: &Partitions) -> Option<Vec<consumer_group_heartbeat_request::TopicPartitions>> {
    let topics = by_topic(partitions).into_iter().filter_map(|(topic, indices)| {
        let entry = consumer_group_heartbeat_request::TopicPartitions::default();
        Some(entry.with_topic_id(world.topic(topic)?.id).with_partitions(indices))
    });
    Some(topics.collect())
}

/// Deleted topics are left out.
pub fn given(world: &World, response: &ConsumerGroupHeartbeatResponse) -> Option<Partitions> {
    let topics = response.assignment.as_ref()?.topic_partitions.iter();
    let named = topics.filter_map(|t| Some(partitions(&world.topic_name(t.topic_id)?, t.partitions.iter().copied())));
    Some(named.flatten().collect())
}
