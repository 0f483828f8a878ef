//! What a shard's log is made of. These types are the journal's format: add variants at the end, and change none.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Files and entries name a topic by id, so that a recreated topic shares nothing with its namesake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: Uuid,
    pub index: i32,
}

/// When a partition starts a new segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rolling {
    pub segment_bytes: u64,
    pub segment_ms: i64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Command<'a> {
    /// Appends one valid batch, unless its producer's sequence says otherwise.
    Append {
        partition: PartitionId,
        #[serde(with = "serde_bytes")]
        batch: &'a [u8],
    },
    /// Moves the log start forward, no further than the end.
    AdvanceStart { partition: PartitionId, offset: i64 },
    /// Creates a partition, or changes how an existing one rolls.
    Open { partition: PartitionId, rolling: Rolling },
    /// Removes a partition for good. Its id must not be opened again: the new files would take the old ones' names.
    Drop { partition: PartitionId },
    /// Makes a partition forget the producers that have not written since `before_ms`.
    ExpireProducers { partition: PartitionId, before_ms: i64 },
    /// Changes nothing. Once it is applied, so is every earlier entry.
    Barrier,
}

/// One item in a journal frame. Consensus adds its votes, truncations and memberships here.
#[derive(Serialize, Deserialize)]
pub(crate) enum JournalRecord {
    /// Followed by its commands.
    Entry(EntryHeader),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct EntryHeader {
    pub shard: u16,
    pub term: i32,
    pub index: u64,
    /// The leader's wall clock, so that applying reads no clock of its own.
    pub time_ms: i64,
    pub commands: usize,
}

impl EntryHeader {
    pub fn encode(self, commands: &[Command], output: &mut Vec<u8>) {
        postcard::to_io(&JournalRecord::Entry(self), &mut *output).expect("writing to memory cannot fail");
        for command in commands {
            postcard::to_io(command, &mut *output).expect("writing to memory cannot fail");
        }
    }

    /// Takes one entry off the front of `input`, leaving its commands in `commands`.
    pub fn decode<'a>(input: &mut &'a [u8], commands: &mut Vec<Command<'a>>) -> postcard::Result<Self> {
        let JournalRecord::Entry(header) = take(input)?;
        commands.clear();
        for _ in 0..header.commands {
            commands.push(take(input)?);
        }
        Ok(header)
    }
}

fn take<'a, T: Deserialize<'a>>(input: &mut &'a [u8]) -> postcard::Result<T> {
    let (value, rest) = postcard::take_from_bytes(input)?;
    *input = rest;
    Ok(value)
}

pub type AppendResult = Result<Appended, AppendError>;

/// Where a batch is in the log: the place that it got just now or, for a retry, the first time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: i64,
    pub max_timestamp: i64,
    pub log_start_offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AppendError {
    #[error("The partition does not exist.")]
    UnknownPartition,
    #[error("The record batch is not whole.")]
    NotABatch,
    #[error("The batch starts at sequence {sequence}, but the producer's next is {expected}.")]
    OutOfOrderSequence { sequence: i32, expected: i32 },
    #[error("The batch has producer epoch {epoch}, but the producer is at epoch {current}.")]
    StaleProducerEpoch { epoch: i16, current: i16 },
}
