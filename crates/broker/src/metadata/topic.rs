//! A topic, and the rules for its name.

use kafka_protocol::messages::TopicName;
use kohort_log::{PartitionId, Rolling, ShardId};
use kohort_settings::{Overrides, TopicConfig};
use uuid::Uuid;

use crate::wire::{ErrorCode, ResponseError};

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";
/// Kafka's other internal topics. No client may create one.
pub const RESERVED_NAMES: [&str; 3] = ["__cluster_metadata", TRANSACTIONS_TOPIC, "__share_group_state"];
pub const MAX_NAME_BYTES: usize = 249;

/// Never changed: a change publishes a new one in its place.
#[derive(Clone)]
pub struct Topic {
    pub id: Uuid,
    pub name: TopicName,
    pub created_at_ms: i64,
    /// The shard of each partition.
    pub shards: Vec<ShardId>,
    pub overrides: Overrides,
    /// The overrides over the broker's settings.
    pub config: TopicConfig,
}

impl Topic {
    pub fn is_internal(&self) -> bool {
        [OFFSETS_TOPIC, TRANSACTIONS_TOPIC].contains(&self.name.as_str())
    }

    pub fn partition_count(&self) -> i32 {
        self.shards.len() as i32
    }

    pub fn place(&self, index: i32) -> Option<(ShardId, PartitionId)> {
        Some((*self.shards.get(usize::try_from(index).ok()?)?, PartitionId { topic: self.id, index }))
    }

    pub fn places(&self) -> impl Iterator<Item = (ShardId, PartitionId)> {
        (0..self.partition_count()).filter_map(|index| self.place(index))
    }

    pub fn rolling(&self) -> Rolling {
        let TopicConfig { segment_bytes, segment_ms, compact, max_compaction_lag_ms, .. } = self.config;
        Rolling { segment_bytes, segment_ms: if compact { segment_ms.min(max_compaction_lag_ms) } else { segment_ms } }
    }
}

pub fn check_name(name: &str) -> Result<(), ErrorCode> {
    let fault = if matches!(name, "" | "." | "..") {
        "A topic's name cannot be empty, \".\" or \"..\".".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("A topic's name cannot be longer than {MAX_NAME_BYTES} characters.")
    } else if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
        format!("Topic name {name:?} has characters other than ASCII letters, digits, '.', '_' and '-'.")
    } else {
        return Ok(());
    };
    Err(ErrorCode::new(ResponseError::InvalidTopicException, fault))
}

/// Names with the same result cannot both exist, since Kafka's metrics cannot tell them apart.
pub fn collision_key(name: &str) -> String {
    name.replace('.', "_")
}

/// An id whose base64 form does not start with a dash, which Kafka's tools would take for a flag.
pub fn random_id() -> Uuid {
    std::iter::repeat_with(Uuid::new_v4).find(|id| id.as_bytes()[0] >> 2 != 62).expect("the iterator is endless")
}
