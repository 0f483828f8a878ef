//! The APIs that name groups and their offsets, for any number of them.

use anyhow::{Result, ensure};
use kafka_protocol::messages::*;
use kohort_client::text;

use super::topic_apis::{PARTITIONS_EACH, Topics};
use super::world::World;
use crate::wire::offsets;

/// As no member. With the record at offset 1 unread, every partition has a lag to work out.
pub fn commit(group: &str, topics: &Topics) -> OffsetCommitRequest {
    use offset_commit_request::*;
    let rows = topics.rows(
        |index| OffsetCommitRequestPartition::default().with_partition_index(index).with_committed_offset(1),
        |name, rows| OffsetCommitRequestTopic::default().with_name(name).with_partitions(rows),
    );
    OffsetCommitRequest::default().with_group_id(text(group)).with_topics(rows)
}

/// Commits and reads back.
pub async fn offsets(world: &mut World<'_, '_>, scope: &str, group: &str, topics: &Topics) -> Result<()> {
    world.call(scope, &commit(group, topics)).await?;
    let reply = world.read(scope, &offsets::fetch_all(group)).await?;
    let count: usize = reply.topics.iter().map(|topic| topic.partitions.len()).sum();
    ensure!(count == topics.0.len() * PARTITIONS_EACH as usize, "only {count} offsets came back");
    Ok(())
}

pub async fn delete_offsets(world: &mut World<'_, '_>, scope: &str, group: &str, topics: &Topics) -> Result<()> {
    use offset_delete_request::*;
    let rows = topics.rows(
        |index| OffsetDeleteRequestPartition::default().with_partition_index(index),
        |name, rows| OffsetDeleteRequestTopic::default().with_name(name).with_partitions(rows),
    );
    world.call(scope, &OffsetDeleteRequest::default().with_group_id(text(group)).with_topics(rows)).await.map(drop)
}

pub fn leave(group: &str, member_id: &str) -> LeaveGroupRequest {
    let member = leave_group_request::MemberIdentity::default().with_member_id(text(member_id));
    LeaveGroupRequest::default().with_group_id(text(group)).with_members(vec![member])
}
