//! The consumer protocol: what consumers put inside a classic group's metadata and assignments.
//!
//! These bytes come from clients and need not be well formed. They are read in place, with no allocation beyond
//! their own size. Later versions only append fields.

use crate::records::BadRecord;
use crate::records::codec::Reader;

pub(crate) const PROTOCOL_TYPE: &str = "consumer";

pub(crate) type Partitions<'a> = Vec<(&'a str, Vec<i32>)>;

pub(crate) struct Subscription<'a> {
    pub owned: Partitions<'a>,
}

pub(crate) struct Assignment<'a> {
    pub partitions: Partitions<'a>,
}

fn open(bytes: &[u8]) -> Option<(i16, Reader<'_>)> {
    let mut reader = Reader::new(bytes, false);
    Some((reader.i16().ok().filter(|version| *version >= 0)?, reader))
}

fn partitions<'a>(reader: &mut Reader<'a>) -> Result<Partitions<'a>, BadRecord> {
    reader.array(|reader| Ok((reader.string()?, reader.array(Reader::i32)?)))
}

/// The subscribed topics, sorted. Only the fields of version 0 need be sound.
pub(crate) fn topics(metadata: &[u8]) -> Option<Vec<&str>> {
    let (_, mut reader) = open(metadata)?;
    let mut topics = reader.array(Reader::string).ok()?;
    reader.bytes().ok()?;
    topics.sort_unstable();
    topics.dedup();
    Some(topics)
}

pub(crate) fn subscription(metadata: &[u8]) -> Option<Subscription<'_>> {
    let (version, mut reader) = open(metadata)?;
    reader.array(|reader| reader.string().map(drop)).ok()?;
    reader.bytes().ok()?;
    let owned = if version >= 1 { partitions(&mut reader).ok()? } else { Vec::new() };
    Some(Subscription { owned })
}

pub(crate) fn assignment(bytes: &[u8]) -> Option<Assignment<'_>> {
    if bytes.is_empty() {
        return Some(Assignment { partitions: Vec::new() });
    }
    let (_, mut reader) = open(bytes)?;
    Some(Assignment { partitions: partitions(&mut reader).ok()? })
}

pub(crate) fn each<'a>(partitions: &Partitions<'a>) -> impl Iterator<Item = (&'a str, i32)> {
    partitions.iter().flat_map(|(topic, partitions)| partitions.iter().map(|partition| (*topic, *partition)))
}
