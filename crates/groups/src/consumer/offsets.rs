//! Who may commit and fetch a consumer group's offsets.

use kafka_protocol::ResponseError;

use super::{ConsumerGroup, TopicPartition};
use crate::Caller;
use crate::group::Claim;

impl ConsumerGroup {
    /// An older epoch may still commit a partition that the member has held ever since.
    pub fn admit_commit(
        &self,
        caller: &Caller,
        claim: &Claim,
        mut partitions: impl Iterator<Item = TopicPartition>,
    ) -> Result<(), ResponseError> {
        let epoch = claim.generation;
        if epoch < 0 && self.members.is_empty() || claim.is_producer_alone() {
            return Ok(());
        }
        let member = self.members.get(claim.member_id.as_bytes()).ok_or(ResponseError::UnknownMemberId)?;
        if member.profile.classic.is_none() && caller.version < 9 {
            return Err(ResponseError::UnsupportedVersion);
        }
        let progress = &member.progress;
        let held_since = |partition| progress.held_since(partition).is_some_and(|since| since <= epoch);
        let admitted = epoch == progress.epoch || (epoch < progress.epoch && partitions.all(held_since));
        if admitted { Ok(()) } else { Err(member.stale()) }
    }

    pub fn admit_fetch(&self, member_id: Option<&str>, epoch: i32) -> Result<(), ResponseError> {
        if member_id.is_none() && epoch < 0 {
            return Ok(());
        }
        let member = self.members.get(member_id.unwrap_or("").as_bytes()).ok_or(ResponseError::UnknownMemberId)?;
        if epoch == member.progress.epoch { Ok(()) } else { Err(member.stale()) }
    }
}
