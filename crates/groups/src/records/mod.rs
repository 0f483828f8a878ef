//! The records of `__consumer_offsets`, in Kafka's formats.

pub(crate) mod classic;
pub(crate) mod consumer;
pub(crate) mod offsets;

use std::ops::Deref;

use codec::{Reader, Writer};
pub(crate) use kohort_machine::codec;
pub use kohort_machine::{BadRecord, Record};

/// A step's records, with a method to write each kind.
#[derive(Clone, Debug, Default)]
pub struct Records(pub(crate) kohort_machine::Records);

impl Deref for Records {
    type Target = kohort_machine::Records;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Records {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// `value` writes what follows the version.
    fn put(&mut self, group_id: &str, key: Key, version: Version, value: impl FnOnce(&mut Writer)) {
        self.0.push(
            |out| key.write(group_id, out),
            |out| {
                out.flexible = version.flexible;
                value(out.i16(version.number));
            },
        );
    }

    pub(crate) fn tombstone(&mut self, group_id: &str, key: Key) {
        self.0.push(|out| key.write(group_id, out), |_| {});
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

    /// Opens an offset's or a classic group's value.
    fn open_classic(value: &[u8]) -> Result<(i16, Reader<'_>), BadRecord> {
        let mut reader = Reader::new(value, false);
        let version = Self::classic(reader.version(4)?);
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

    /// The group's id and the rest.
    pub fn read(key: &'a [u8]) -> Result<(&'a str, Self), BadRecord> {
        let mut key = Reader::new(key, false);
        Ok(match key.i16()? {
            0 | 1 => (key.string()?, Self::Offset { topic: key.string()?, partition: key.i32()? }),
            2 => (key.string()?, Self::ClassicGroup),
            3 => (key.string()?, Self::GroupEpoch),
            5 => (key.string()?, Self::Profile(key.string()?)),
            6 => (key.string()?, Self::AssignmentEpoch),
            7 => (key.string()?, Self::Target(key.string()?)),
            8 => (key.string()?, Self::Progress(key.string()?)),
            16 => (key.string()?, Self::Regex(key.string()?)),
            _ => return Err(BadRecord("is of an unknown kind")),
        })
    }
}
