//! Reading a group's records out of `__consumer_offsets`, field by field.

use std::collections::BTreeMap;

use bytes::Buf;

use super::*;

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// Where a group's records go: by Java's hash of its id.
pub fn offsets_partition(group: &str) -> i32 {
    let hash = group.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % 50
}

/// The unread part of a key or value. Numbers are read straight from `bytes`.
#[derive(Debug)]
pub struct Fields {
    pub bytes: Bytes,
    pub flexible: bool,
}

impl Fields {
    /// Checks the version that a value starts with.
    #[track_caller]
    pub fn versioned(mut bytes: Bytes, version: i16, flexible: bool) -> Self {
        assert_eq!(bytes.get_i16(), version);
        Self { bytes, flexible }
    }

    /// The length of an array or of bytes.
    pub fn count(&mut self) -> i64 {
        if self.flexible { get_unsigned_varint(&mut self.bytes) as i64 - 1 } else { self.bytes.get_i32().into() }
    }

    pub fn nullable_string(&mut self) -> Option<String> {
        let size = if self.flexible { self.count() } else { self.bytes.get_i16().into() };
        Some(String::from_utf8(self.bytes.split_to(size.try_into().ok()?).into()).unwrap())
    }

    pub fn string(&mut self) -> String {
        self.nullable_string().unwrap()
    }

    pub fn blob(&mut self) -> Bytes {
        let size = self.count();
        self.bytes.split_to(size as usize)
    }

    pub fn tags(&mut self) -> BTreeMap<u64, Bytes> {
        let bytes = &mut self.bytes;
        let count = if self.flexible { get_unsigned_varint(bytes) } else { 0 };
        let tag = |_| {
            let (tag, size) = (get_unsigned_varint(bytes), get_unsigned_varint(bytes));
            (tag, bytes.split_to(size as usize))
        };
        (0..count).map(tag).collect()
    }

    /// Reads the last tags, after which nothing may follow.
    #[track_caller]
    pub fn end(mut self) -> BTreeMap<u64, Bytes> {
        let tags = self.tags();
        assert_eq!(self.bytes, "");
        tags
    }
}

impl Group {
    /// The group's newest record of one type: what follows the group id in its key, and its value.
    #[track_caller]
    pub fn last_record(&self, record_type: i16) -> (Fields, Option<Bytes>) {
        let topic = Topic { name: OFFSETS_TOPIC.into(), id: self.client.metadata(OFFSETS_TOPIC).topic_id };
        let batches = self.client.read(&topic, offsets_partition(&self.id), 0);
        let newest_first = batches.into_iter().filter(|batch| batch.flags & CONTROL == 0).flat_map(|b| b.records).rev();
        let mut own = newest_first.filter_map(|record| {
            let mut key = Fields { bytes: record.key.unwrap(), flexible: false };
            (key.bytes.get_i16() == record_type && key.string() == self.id).then_some((key, record.value))
        });
        own.next().expect("the group's partition holds such a record")
    }
}
