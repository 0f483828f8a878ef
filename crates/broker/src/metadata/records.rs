//! The records of the metadata partition. They are stored data, as are the types in them: an enum is stored by its
//! variant's position, so add variants at the end, and change none.

use std::collections::BTreeMap;

use kohort_log::batch::Builder;
use kohort_log::{Partition, PartitionId, Rolling, ShardId, Store, decode, encode};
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
            match decode(record.key.unwrap_or_default())? {
                Key::Topic(id) => _ = latest.topics.insert(id, value.map(decode).transpose()?),
                Key::Configs(owner) => {
                    _ = latest.configs.insert(owner, value.map(decode).transpose()?.unwrap_or_default())
                }
                Key::Acl(acl) => _ = latest.acls.insert(acl, value.is_some()),
                Key::ScramUser(name, hash) => {
                    _ = latest.scram_users.insert((name, hash), value.map(decode).transpose()?)
                }
                Key::ProducerIds => latest.next_producer_id = value.map(decode).transpose()?,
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

/// These bytes are in data directories: a change that fails here needs a new format version.
#[cfg(test)]
mod tests {
    use kohort_security::sasl::scram::Credential;

    use super::*;
    use crate::access::{Operation, Pattern, Permission, Resource};

    #[test]
    fn keys_and_values_keep_their_bytes() {
        assert_eq!(encode(&Key::Topic(Uuid::from_bytes([7; 16]))), [&[0, 16][..], &[7; 16]].concat());
        let owners = [Owner::ClusterDefault, Owner::Broker(3), Owner::Group("g".into())];
        assert_eq!(
            owners.map(|owner| encode(&Key::Configs(owner))),
            [&b"\x01\0"[..], b"\x01\x01\x06", b"\x01\x02\x01g"]
        );
        assert_eq!(encode(&Key::ProducerIds), [2]);
        assert_eq!(Hash::ALL.map(|hash| encode(&Key::ScramUser("u".into(), hash))), [b"\x04\x01u\0", b"\x04\x01u\x01"]);

        let (shards, overrides) = (vec![ShardId(2), ShardId(300)], [("k".into(), "v".into())].into());
        let topic = StoredTopic { name: "t".into(), shards, overrides, created_at_ms: 5 };
        assert_eq!(encode(&topic), b"\x01t\x02\x02\xac\x02\x01\x01k\x01v\x0a");
        let credential = encode(&Credential::from_salted(Hash::Sha256, b"p", b"s", 4096));
        assert_eq!((&credential[..5], credential[37], credential.len()), (&b"\x80\x20\x01s\x20"[..], 32, 70));
    }

    #[test]
    fn an_acl_keeps_its_bytes_and_each_of_its_terms_its_number() {
        let [name, principal, host] = ["n", "p", "h"].map(String::from);
        let (resource, pattern) = (Resource::Cluster, Pattern::Prefixed);
        let acl = Acl {
            resource,
            name,
            pattern,
            principal,
            host,
            operation: Operation::Delete,
            permission: Permission::Deny,
        };
        assert_eq!(encode(&Key::Acl(acl)), b"\x03\x02\x01n\x01\x01p\x01h\x04\0");

        fn assert_counted<T: Serialize>(from_code: fn(i8) -> Option<T>, codes: std::ops::RangeInclusive<i8>) {
            (0..).zip(codes).for_each(|(stored, code)| assert_eq!(encode(&from_code(code).unwrap()), [stored]));
        }
        assert_counted(Resource::from_code, 2..=7);
        assert_counted(Pattern::from_code, 3..=4);
        assert_counted(Operation::from_code, 2..=15);
        assert_counted(Permission::from_code, 2..=3);
    }

    #[test]
    fn an_unknown_kind_or_field_is_an_error() {
        assert!(decode::<Key>(&[2]).is_ok() && decode::<Key>(&[2, 0]).is_err() && decode::<Key>(&[5]).is_err());
    }
}
