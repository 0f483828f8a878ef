//! The records of `__consumer_offsets`, in Kafka's formats.

pub(crate) mod classic;
pub(crate) mod codec;
pub(crate) mod consumer;
pub(crate) mod offsets;

use codec::{Reader, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub key: &'a [u8],
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record of __consumer_offsets {0}")]
pub struct BadRecord(pub(crate) &'static str);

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

    /// `value` writes what follows the version.
    fn put(&mut self, group_id: &str, key: Key, version: Version, value: impl FnOnce(&mut Writer)) {
        key.write(group_id, &mut Writer::new(&mut self.bytes, false));
        let key_end = self.bytes.len();
        value(Writer::new(&mut self.bytes, version.flexible).i16(version.number));
        self.ends.push((key_end, self.bytes.len()));
    }

    pub(crate) fn tombstone(&mut self, group_id: &str, key: Key) {
        key.write(group_id, &mut Writer::new(&mut self.bytes, false));
        self.ends.push((self.bytes.len(), self.bytes.len()));
    }
}

#[derive(Clone, Copy)]
struct Version {
    number: i16,
    flexible: bool,
}

impl Version {
    /// Offsets and classic groups both turned flexible at version 4.
    const fn classic(number: i16) -> Self {
        Self { number, flexible: number >= 4 }
    }

    /// Opens an offset's or a classic group's value. Later versions only add tagged fields, so they read as 4 does.
    fn open_classic(value: &[u8]) -> Result<(i16, Reader<'_>), BadRecord> {
        let mut reader = Reader::new(value, false);
        let version = Self::classic(reader.i16()?);
        reader.flexible = version.flexible;
        Ok((version.number, reader))
    }
}

/// What a key holds besides its group's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Key<'a> {
    Offset {
        topic: &'a str,
        partition: i32,
    },
    ClassicGroup,
    GroupEpoch,
    /// This and the other keys of one member hold its id.
    Profile(&'a str),
    AssignmentEpoch,
    Target(&'a str),
    Progress(&'a str),
    Regex(&'a str),
}

impl<'a> Key<'a> {
    fn write(self, group_id: &str, out: &mut Writer) {
        match self {
            Self::Offset { topic, partition } => out.i16(1).string(group_id).string(topic).i32(partition),
            Self::ClassicGroup => out.i16(2).string(group_id),
            Self::GroupEpoch => out.i16(3).string(group_id),
            Self::Profile(member_id) => out.i16(5).string(group_id).string(member_id),
            Self::AssignmentEpoch => out.i16(6).string(group_id),
            Self::Target(member_id) => out.i16(7).string(group_id).string(member_id),
            Self::Progress(member_id) => out.i16(8).string(group_id).string(member_id),
            Self::Regex(regex) => out.i16(16).string(group_id).string(regex),
        };
    }

    /// The group's id and the rest; `None` for a kind of record that this coordinator has no use for.
    pub fn read(key: &'a [u8]) -> Result<Option<(&'a str, Self)>, BadRecord> {
        let mut key = Reader::new(key, false);
        Ok(Some(match key.i16()? {
            0 | 1 => (key.string()?, Self::Offset { topic: key.string()?, partition: key.i32()? }),
            2 => (key.string()?, Self::ClassicGroup),
            3 => (key.string()?, Self::GroupEpoch),
            5 => (key.string()?, Self::Profile(key.string()?)),
            6 => (key.string()?, Self::AssignmentEpoch),
            7 => (key.string()?, Self::Target(key.string()?)),
            8 => (key.string()?, Self::Progress(key.string()?)),
            16 => (key.string()?, Self::Regex(key.string()?)),
            _ => return Ok(None),
        }))
    }
}
