//! The records of the metadata partition. They are stored data: add variants at the end, and change none.

use kohort_log::batch::Builder;
use kohort_log::{PartitionId, Rolling, ShardId};
use kohort_settings::Overrides;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The one partition of the metadata shard, under the id that Kafka gives its own.
pub const PARTITION: PartitionId = PartitionId { topic: Uuid::from_u128(1), index: 0 };
pub const ROLLING: Rolling = Rolling { segment_bytes: 1 << 30, segment_ms: i64::MAX };

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    /// To a [`StoredTopic`].
    Topic(Uuid),
    /// To [`Overrides`].
    Configs(Owner),
    /// To the first producer id that has not been handed to a broker.
    ProducerIds,
}

/// Who has configs, besides topics.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Owner {
    ClusterDefault,
    Broker(i32),
    Group(String),
}

#[derive(Serialize, Deserialize)]
pub struct StoredTopic {
    pub name: String,
    pub shards: Vec<ShardId>,
    pub overrides: Overrides,
}

/// `None` deletes the key.
pub fn put(batch: &mut Builder, key: &Key, value: Option<&impl Serialize>) {
    fn encode(value: &impl Serialize) -> Vec<u8> {
        postcard::to_stdvec(value).expect("writing to memory cannot fail")
    }
    batch.push(&encode(key), value.map(encode).as_deref());
}
