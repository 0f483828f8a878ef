//! The consumer protocol: what consumers put inside a classic group's metadata and assignments.
//!
//! These bytes come from clients and need not be well formed. They are read in place, and no count in them is
//! trusted. Later versions only append fields.

use bytes::Bytes;
use kafka_protocol::protocol::StrBytes;

use crate::records::BadRecord;
use crate::records::codec::{Reader, Writer};

pub(crate) const PROTOCOL_TYPE: &str = "consumer";
const NEWEST_VERSION: i16 = 3;

pub type Partitions<'a> = Vec<(&'a str, Vec<i32>)>;

pub struct Subscription<'a> {
    /// Sorted and distinct.
    pub topics: Vec<&'a str>,
    pub user_data: &'a [u8],
    pub owned: Partitions<'a>,
    pub rack_id: Option<&'a str>,
}

pub struct Assignment<'a> {
    pub partitions: Partitions<'a>,
    pub user_data: &'a [u8],
}

fn open(bytes: &[u8]) -> Option<(i16, Reader<'_>)> {
    let mut reader = Reader::new(bytes, false);
    Some((reader.i16().ok().filter(|version| *version >= 0)?, reader))
}

fn partitions<'a>(reader: &mut Reader<'a>) -> Result<Partitions<'a>, BadRecord> {
    reader.array(|reader| Ok((reader.string()?, reader.array(Reader::i32)?)))
}

/// Reads the fields of version 0: the topics, sorted, and the user data.
fn read_topics<'a>(reader: &mut Reader<'a>) -> Option<(Vec<&'a str>, &'a [u8])> {
    let mut topics = reader.array(Reader::string).ok()?;
    topics.sort_unstable();
    topics.dedup();
    Some((topics, reader.bytes().ok()?))
}

/// The subscribed topics, sorted. Only the fields of version 0 need be sound.
pub fn topics(metadata: &[u8]) -> Option<Vec<&str>> {
    Some(read_topics(&mut open(metadata)?.1)?.0)
}

pub fn subscription(metadata: &[u8]) -> Option<Subscription<'_>> {
    let (version, mut reader) = open(metadata)?;
    let (topics, user_data) = read_topics(&mut reader)?;
    let owned = if version >= 1 { partitions(&mut reader).ok()? } else { Vec::new() };
    let rack_id = if version >= 3 { reader.i32().and_then(|_generation| reader.nullable_string()).ok()? } else { None };
    Some(Subscription { topics, user_data, owned, rack_id })
}

pub fn assignment(bytes: &[u8]) -> Option<Assignment<'_>> {
    if bytes.is_empty() {
        return Some(Assignment { partitions: Vec::new(), user_data: &[] });
    }
    let (_, mut reader) = open(bytes)?;
    Some(Assignment { partitions: partitions(&mut reader).ok()?, user_data: reader.bytes().ok()? })
}

/// An assignment at the version of the member's subscription, as far as that is known here.
pub fn write_assignment(subscription: &[u8], topics: &[(StrBytes, impl Iterator<Item = i32> + Clone)]) -> Bytes {
    let mut bytes = Vec::new();
    let mut out = Writer::new(&mut bytes, false);
    out.i16(open(subscription).map_or(0, |(version, _)| version.min(NEWEST_VERSION)));
    out.array(topics.iter(), |out, (name, partitions)| {
        out.string(name).array(partitions.clone(), |out, partition| _ = out.i32(partition));
    });
    out.i32(-1);
    bytes.into()
}

pub fn each<'a>(partitions: &Partitions<'a>) -> impl Iterator<Item = (&'a str, i32)> {
    partitions.iter().flat_map(|(topic, partitions)| partitions.iter().map(|partition| (*topic, *partition)))
}
