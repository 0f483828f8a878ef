//! The keys and values that a step writes.

use crate::codec::Writer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub key: &'a [u8],
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record {0}")]
pub struct BadRecord(pub &'static str);

/// Records end to end in one buffer.
#[derive(Clone, Debug, Default)]
pub struct Records {
    bytes: Vec<u8>,
    /// Where each key and value ends. No value is empty, so an empty one stands for a tombstone.
    ends: Vec<(usize, usize)>,
}

impl Records {
    /// What a cleared buffer keeps, so that one huge write does not pin its memory.
    const KEPT_BYTES: usize = 64 << 10;

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The size of all keys and values.
    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        let mut start = 0;
        self.ends.iter().map(move |&(key_end, end)| {
            let key = &self.bytes[std::mem::replace(&mut start, end)..key_end];
            Record { key, value: (end > key_end).then(|| &self.bytes[key_end..end]) }
        })
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(Self::KEPT_BYTES);
        self.ends.clear();
        self.ends.shrink_to(Self::KEPT_BYTES / 64);
    }

    /// A `value` that writes nothing makes a tombstone.
    pub fn push(&mut self, key: impl FnOnce(&mut Writer), value: impl FnOnce(&mut Writer)) {
        key(&mut Writer::new(&mut self.bytes, false));
        let key_end = self.bytes.len();
        value(&mut Writer::new(&mut self.bytes, false));
        self.ends.push((key_end, self.bytes.len()));
    }
}
