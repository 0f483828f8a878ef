use anyhow::{Result, ensure};
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetFetchRequest};
use kohort_client::{Connection, text};

use super::call;
use super::groups::Member;

/// Commits `offset` for the first `partitions` of `topic`.
pub fn commit(member: &Member, topic: &str, partitions: usize, offset: i64) -> OffsetCommitRequest {
    let partition =
        |index| OffsetCommitRequestPartition::default().with_partition_index(index).with_committed_offset(offset);
    let partitions = (0..partitions as i32).map(partition).collect();
    OffsetCommitRequest::default()
        .with_group_id(text(&member.group))
        .with_member_id(text(&member.id))
        .with_generation_id_or_member_epoch(member.generation)
        .with_topics(vec![OffsetCommitRequestTopic::default().with_name(text(topic)).with_partitions(partitions)])
}

pub fn fetch_all(group: &str) -> OffsetFetchRequest {
    OffsetFetchRequest::default().with_group_id(text(group)).with_topics(None)
}

/// What a group must hold after its last acknowledged commit.
pub struct Committed {
    pub group: String,
    pub partitions: usize,
    pub offset: i64,
}

impl Committed {
    pub async fn read_back(&self, connection: &mut Connection) -> Result<()> {
        let Self { group, partitions, offset } = self;
        let reply = call(connection, &fetch_all(group)).await?;
        let held = reply.topics.iter().flat_map(|topic| &topic.partitions);
        let right = held.filter(|partition| partition.committed_offset == *offset).count();
        ensure!(right == *partitions, "{group} has offset {offset} for {right} of its {partitions} partitions");
        Ok(())
    }
}
