//! The records of the metadata partition. They are stored data: add variants at the end, and change none.

use std::collections::BTreeMap;

use kohort_log::batch::Builder;
use kohort_log::{Partition, PartitionId, Rolling, ShardId, Store, encode};
use kohort_security::sasl::scram::Hash;
use kohort_settings::Overrides;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::access::Acl;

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
    /// To `true`.
    Acl(Acl),
    /// To a SCRAM credential.
    ScramUser(String, Hash),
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
    pub created_at_ms: i64,
}

/// `None` deletes the key.
pub fn put(batch: &mut Builder, key: &Key, value: Option<&impl Serialize>) {
    batch.push(&encode(key), value.map(encode).as_deref());
}

/// The last value of each key in a stretch of the partition.
#[derive(Default)]
pub struct Latest {
    /// `None` is a deleted topic.
    pub topics: BTreeMap<Uuid, Option<StoredTopic>>,
    pub configs: BTreeMap<Owner, Overrides>,
    /// `false` is a deleted ACL.
    pub acls: BTreeMap<Acl, bool>,
    pub(super) scram_users: super::scram_users::Changes,
    pub next_producer_id: Option<i64>,
    /// The offset after the last record.
    pub end: i64,
}

impl Latest {
    pub fn read(partition: &Partition, from: i64) -> kohort_log::Result<Self> {
        // The log can end in records that compaction has removed.
        let mut latest = Self { end: partition.bounds().end, ..Self::default() };
        partition.scan_from(from, |header, record| {
            let value = record.value;
            match postcard::from_bytes(record.key.unwrap_or_default())? {
                Key::Topic(id) => _ = latest.topics.insert(id, value.map(postcard::from_bytes).transpose()?),
                Key::Configs(owner) => {
                    _ = latest.configs.insert(owner, value.map(postcard::from_bytes).transpose()?.unwrap_or_default())
                }
                Key::Acl(acl) => _ = latest.acls.insert(acl, value.is_some()),
                Key::ScramUser(name, hash) => {
                    _ = latest.scram_users.insert((name, hash), value.map(postcard::from_bytes).transpose()?)
                }
                Key::ProducerIds => latest.next_producer_id = value.map(postcard::from_bytes).transpose()?,
            }
            latest.end = latest.end.max(header.end_offset());
            Ok::<_, postcard::Error>(())
        })?;
        Ok(latest)
    }
}

/// The id of a topic in a store that no broker is running on.
pub fn stored_topic(store: &Store, name: &str) -> kohort_log::Result<Option<Uuid>> {
    let Some(partition) = store.shard(ShardId::METADATA).partition(PARTITION) else { return Ok(None) };
    let is_named = |topic: &Option<StoredTopic>| topic.as_ref().is_some_and(|topic| topic.name == name);
    Ok(Latest::read(&partition, 0)?.topics.into_iter().find(|(_, topic)| is_named(topic)).map(|(id, _)| id))
}
