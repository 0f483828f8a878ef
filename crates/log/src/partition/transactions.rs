//! The open and the aborted transactions of a partition.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Bounds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Open {
    pub producer_id: i64,
    pub first_offset: i64,
    /// By the broker's clock.
    pub started_ms: i64,
    records: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aborted {
    pub producer_id: i64,
    pub first_offset: i64,
    pub marker_offset: i64,
    /// No transaction that ended later began before this, which tells a search where to stop.
    stable_offset: i64,
    pub(crate) records: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Transactions {
    /// By first offset.
    open: BTreeMap<i64, Open>,
    /// In the order of their markers. Each stays for as long as the log may hold its records.
    aborted: VecDeque<Aborted>,
}

impl Transactions {
    pub fn oldest_open(&self) -> Option<Open> {
        self.open.values().next().copied()
    }

    /// The last stable offset: all before it is decided.
    pub fn stable_offset(&self, bounds: Bounds) -> i64 {
        self.oldest_open().map_or(bounds.end, |open| open.first_offset.max(bounds.start))
    }

    pub fn note_batch(&mut self, producer_id: i64, first_offset: i64, records: i32, now_ms: i64) {
        let open = Open { producer_id, first_offset, started_ms: now_ms, records: 0 };
        self.open.entry(first_offset).or_insert(open).records += records as u64;
    }

    pub fn note_marker(&mut self, first_offset: i64, marker_offset: i64, is_commit: bool) {
        if let Some(Open { producer_id, records, .. }) = self.open.remove(&first_offset).filter(|_| !is_commit) {
            let stable_offset = self.oldest_open().map_or(marker_offset + 1, |open| open.first_offset);
            self.aborted.push_back(Aborted { producer_id, first_offset, marker_offset, stable_offset, records });
        }
    }

    fn ended_from(&self, offset: i64) -> impl Iterator<Item = &Aborted> {
        self.aborted.range(self.aborted.partition_point(|aborted| aborted.marker_offset < offset)..)
    }

    pub fn has_aborted_from(&self, offset: i64) -> bool {
        self.aborted.back().is_some_and(|last| last.marker_offset >= offset)
    }

    /// The aborted transactions that reach into `offsets`.
    pub fn aborted(&self, offsets: Range<i64>) -> Vec<Aborted> {
        let mut goes_on = true;
        let candidates = self
            .ended_from(offsets.start)
            .take_while(|aborted| std::mem::replace(&mut goes_on, aborted.stable_offset < offsets.end));
        candidates.filter(|aborted| aborted.first_offset < offsets.end).copied().collect()
    }

    /// For when no aborted record is left before `offset`.
    pub fn forget_before(&mut self, offset: i64) {
        self.aborted.drain(..self.aborted.partition_point(|aborted| aborted.marker_offset < offset));
        self.aborted.shrink_to(2 * self.aborted.len());
    }

    /// Takes the aborts before `offset` from `ours`. Each replica compacts by itself, and so forgets at its own time.
    pub fn keep_before(&mut self, offset: i64, ours: &Self) {
        self.forget_before(offset);
        let earlier = ours.aborted.iter().rev().filter(|aborted| aborted.marker_offset < offset);
        earlier.for_each(|&aborted| self.aborted.push_front(aborted));
    }
}

/// Tells whether a batch belongs to one of some aborted transactions.
pub(crate) struct AbortedSet(BTreeMap<(i64, i64), i64>);

impl AbortedSet {
    pub fn new(aborted: impl IntoIterator<Item = Aborted>) -> Self {
        Self(aborted.into_iter().map(|each| ((each.producer_id, each.marker_offset), each.first_offset)).collect())
    }

    /// A transaction's marker belongs to it.
    pub fn contains(&self, header: crate::batch::Header) -> bool {
        let (producer_id, offset) = (header.producer_id(), header.base_offset());
        let mut later = self.0.range((producer_id, offset)..=(producer_id, i64::MAX));
        header.is_transactional() && later.next().is_some_and(|(_, &first_offset)| first_offset <= offset)
    }
}
