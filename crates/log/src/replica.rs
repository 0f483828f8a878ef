//! A shard's part in consensus: its vote and its Raft log. What they mean is the cluster's business.
//!
//! The log is read from memory, and the journal serves only to recover it. A follower that needs more than memory holds
//! gets a snapshot, which costs little since it carries only what that follower lacks.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// Counted for each entry besides its payload, so that many small ones are trimmed too.
const ENTRY_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LogId {
    pub term: u64,
    pub index: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Payload {
    Blank,
    /// What [`encode_proposal`](crate::encode_proposal) writes, any number of times.
    Proposals,
    Membership,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogEntry {
    pub id: LogId,
    pub payload: Payload,
    pub bytes: Bytes,
}

impl LogEntry {
    fn weight_bytes(&self) -> usize {
        ENTRY_BYTES + self.bytes.len()
    }
}

/// Part of the journal's format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum ReplicaChange<'a> {
    Vote(#[serde(with = "serde_bytes")] &'a [u8]),
    Append(LogId, Payload, #[serde(with = "serde_bytes")] &'a [u8]),
    /// Removes the entries from this index on.
    Truncate(u64),
}

/// Part of the checkpoint's format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Replica {
    /// Counts the changes, so that replay skips those that a checkpoint holds.
    pub(crate) serial: u64,
    pub vote: Option<Bytes>,
    pub applied: Option<LogId>,
    /// The last one applied.
    pub membership: Option<(LogId, Bytes)>,
    pub purged: Option<LogId>,
    /// The last entry that it held when it was erased. It may not vote for a candidate with less.
    pub erased: Option<LogId>,
    pub(crate) entries: VecDeque<LogEntry>,
}

impl Replica {
    /// Whether it has ever taken part.
    pub fn is_used(&self) -> bool {
        self.vote.is_some() || self.last_id().is_some() || self.erased.is_some()
    }

    pub fn last_id(&self) -> Option<LogId> {
        self.entries.back().map(|entry| entry.id).or(self.purged)
    }

    pub fn entries(&self, indexes: Range<u64>) -> impl Iterator<Item = &LogEntry> {
        let start = self.place_of(indexes.start);
        self.entries.range(start..self.place_of(indexes.end).max(start))
    }

    /// The last index to purge so that no more than `bytes` stay.
    pub fn last_beyond(&self, bytes: usize) -> Option<u64> {
        let mut kept_bytes = 0;
        let beyond = self.entries.iter().rfind(|entry| {
            kept_bytes += entry.weight_bytes();
            kept_bytes > bytes
        });
        beyond.map(|entry| entry.id.index)
    }

    fn place_of(&self, index: u64) -> usize {
        self.entries.partition_point(|entry| entry.id.index < index)
    }

    pub(crate) fn push(&mut self, entry: LogEntry) {
        self.truncate(entry.id.index);
        self.entries.push_back(entry);
    }

    pub(crate) fn truncate(&mut self, from_index: u64) {
        self.entries.truncate(self.place_of(from_index));
    }

    pub(crate) fn purge(&mut self, last: LogId) {
        self.entries.drain(..self.place_of(last.index + 1));
        self.purged = self.purged.max(Some(last));
    }

    /// A change is made in memory before it is journaled, so only recovery finds one that is new.
    pub(crate) fn replay(&mut self, serial: u64, change: ReplicaChange) {
        if serial <= self.serial {
            return;
        }
        self.serial = serial;
        match change {
            ReplicaChange::Vote(vote) => self.vote = Some(Bytes::copy_from_slice(vote)),
            ReplicaChange::Truncate(from_index) => self.truncate(from_index),
            // One behind a snapshot that never became durable was never acknowledged.
            ReplicaChange::Append(id, ..) if id.index > self.last_id().map_or(0, |last| last.index + 1) => {}
            ReplicaChange::Append(id, payload, bytes) => {
                self.push(LogEntry { id, payload, bytes: Bytes::copy_from_slice(bytes) })
            }
        }
    }

    /// What a checkpoint keeps: the applied entries are in its partitions.
    pub(crate) fn unapplied(&self) -> Self {
        let first = self.applied.map_or(0, |applied| applied.index + 1);
        let (vote, membership) = (self.vote.clone(), self.membership.clone());
        Self {
            vote,
            membership,
            purged: self.applied,
            entries: self.entries(first..u64::MAX).cloned().collect(),
            ..*self
        }
    }
}
