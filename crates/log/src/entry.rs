//! What a shard's log is made of. These types are the journal's format: add variants at the end, and change none.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::replica::ReplicaChange;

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
    /// As `Append`, if the log ends at `offset`. For a writer that decided on what it had read up to there.
    AppendAt {
        partition: PartitionId,
        offset: i64,
        #[serde(with = "serde_bytes")]
        batch: &'a [u8],
    },
    /// As `Append`, but a producer that the partition does not know must start at sequence 0. For the batches behind
    /// a first one that was refused, which would otherwise overtake it.
    AppendInSequence {
        partition: PartitionId,
        #[serde(with = "serde_bytes")]
        batch: &'a [u8],
    },
    /// Appends a batch of a transaction, unless that has ended. `markers` is the count in the producer's
    /// [`Fence`](crate::Fence) at a time when the transaction was known to be under way, and to include the partition.
    AppendInTransaction {
        partition: PartitionId,
        markers: u32,
        sequencing: Sequencing,
        #[serde(with = "serde_bytes")]
        batch: &'a [u8],
    },
    /// Ends a producer's transaction. It has a result, as an append does.
    Mark { partition: PartitionId, marker: Marker },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sequencing {
    /// A producer that the partition does not know may start anywhere.
    Lenient,
    /// It must start at 0.
    Strict,
    /// The broker made the batch for the producer, and it has no sequence.
    Unchecked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub is_commit: bool,
    pub coordinator_epoch: i32,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// Within a coordinator epoch, `serial` rises with each decision. So a marker may be sent any number of times, and
    /// arrive at any time. One that is sent again after a load is written only where its transaction is still open.
    Coordinator { serial: u64, is_resent: bool },
    /// By WriteTxnMarkers. One that `raises_epoch` ends only a transaction of an earlier epoch.
    Operator { raises_epoch: bool },
}

/// One item in a journal frame.
#[derive(Serialize, Deserialize)]
pub(crate) enum JournalRecord<'a> {
    /// On a single node, where an entry in the journal is committed. Followed by a proposal.
    Entry { shard: u16, term: i32, index: u64 },
    /// In a cluster. `serial` counts the changes to the shard's replica.
    Replica {
        shard: u16,
        serial: u64,
        #[serde(borrow)]
        change: ReplicaChange<'a>,
    },
}

pub(crate) fn put(value: &impl Serialize, output: &mut Vec<u8>) {
    postcard::to_io(value, output).expect("writing to memory cannot fail");
}

/// Appends commands that are applied all at once. `time_ms` is the leader's wall clock, so that applying reads no
/// clock of its own.
pub fn encode_proposal(time_ms: i64, commands: &[Command], output: &mut Vec<u8>) {
    put(&(time_ms, commands), output);
}

/// Takes one proposal off the front of `input`. Returns its time, and leaves its commands in `commands`.
pub(crate) fn decode_proposal<'a>(input: &mut &'a [u8], commands: &mut Vec<Command<'a>>) -> postcard::Result<i64> {
    let (time_ms, count): (i64, usize) = take(input)?;
    commands.clear();
    for _ in 0..count {
        commands.push(take(input)?);
    }
    Ok(time_ms)
}

pub(crate) fn take<'a, T: Deserialize<'a>>(input: &mut &'a [u8]) -> postcard::Result<T> {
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
    #[error("The log has grown since it was read.")]
    Overtaken,
    #[error("The batch starts at sequence {sequence}, but the producer's next is {expected}.")]
    OutOfOrderSequence { sequence: i32, expected: i32 },
    #[error("The batch has producer epoch {epoch}, but the producer is at epoch {current}.")]
    StaleProducerEpoch { epoch: i16, current: i16 },
    #[error("A later coordinator has written a marker for this producer.")]
    StaleCoordinatorEpoch,
    #[error("The batch's transaction has ended.")]
    TransactionEnded,
    #[error("The batch is not transactional, but its producer has an open transaction.")]
    TransactionOpen,
    #[error("The producer expired while its batch was on its way. The batch may be sent again.")]
    ProducerExpired,
}
