//! Where groups' history is kept: beside each partition of `__consumer_offsets`, on the same shard, in a compacted
//! partition that belongs to no topic. So no client can name it, and it is replicated and copied like any other.

use std::sync::Arc;

use kohort_log::{Partition, PartitionId, Rolling};
use uuid::Uuid;

use super::Host;

/// No topic has it, since theirs are random.
pub const HISTORY_ID: Uuid = Uuid::from_u128(2);
pub(super) const ROLLING: Rolling = Rolling { segment_bytes: 1 << 30, segment_ms: i64::MAX };

impl Host {
    pub(super) fn history_id(&self) -> PartitionId {
        PartitionId { topic: HISTORY_ID, index: self.partition.index }
    }

    /// It is opened with its first event, and exists on each replica of the shard.
    pub fn history(&self) -> Option<Arc<Partition>> {
        self.catalog.shards.store.shard(self.shard).partition(self.history_id())
    }
}
