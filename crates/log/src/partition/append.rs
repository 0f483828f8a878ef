//! Appending: each check is made together with the write that it guards.

use super::{Partition, Segment, State, Summary};
use crate::batch::{Batch, Builder};
use crate::entry::{AppendError, AppendResult, Appended, Marker, Sequencing};

/// What a batch is checked against.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub sequencing: Sequencing,
    /// Set for a batch of a transaction: see [`Fence::admit_write`](super::Fence::admit_write).
    pub markers: Option<u32>,
}

impl Partition {
    pub(crate) fn append(&self, batch: &[u8], terms: Terms, leader_epoch: i32, now_ms: i64) -> AppendResult {
        // One that would move the log's end backwards can only come from a damaged journal.
        let batch = Batch::parse(batch).filter(|batch| batch.header.last_offset_delta() >= 0);
        let batch = batch.ok_or(AppendError::NotABatch)?;
        let state = &mut *self.state.lock();
        let (ledger, header) = (&mut state.ledger, batch.header);
        if let Some(first) = ledger.producers.admit(header, terms, ledger.bounds.end, now_ms)? {
            let (base_offset, max_timestamp) = (first.base_offset, first.max_timestamp);
            return Ok(Appended { base_offset, max_timestamp, log_start_offset: ledger.bounds.start });
        }
        if let Some(first_offset) = terms.markers.and_then(|_| ledger.producers.first_offset(header.producer_id())) {
            ledger.transactions.note_batch(header.producer_id(), first_offset, header.record_count(), now_ms);
        }
        Ok(self.write(state, batch, leader_epoch, now_ms))
    }

    /// A marker that is not needed succeeds with offset -1.
    pub(crate) fn mark(&self, marker: &Marker, leader_epoch: i32, now_ms: i64) -> AppendResult {
        let state = &mut *self.state.lock();
        let ledger = &mut state.ledger;
        let first_offset = ledger.producers.first_offset(marker.producer_id);
        if !ledger.producers.admit_marker(marker, now_ms)? {
            return Ok(Appended { base_offset: -1, max_timestamp: now_ms, log_start_offset: ledger.bounds.start });
        }
        if let Some(first_offset) = first_offset {
            ledger.transactions.note_marker(first_offset, ledger.bounds.end, marker.is_commit);
        }
        let mut builder = Builder::default();
        let batch = Batch::parse(builder.marker(marker, now_ms)).expect("it was just built");
        Ok(self.write(state, batch, leader_epoch, now_ms))
    }

    fn write(&self, state: &mut State, batch: Batch, leader_epoch: i32, now_ms: i64) -> Appended {
        let State { ledger, segments, .. } = state;
        let (log_start_offset, base_offset) = (ledger.bounds.start, ledger.bounds.end);
        if let Some(full) = segments.last_mut().filter(|last| last.is_over(batch, ledger.rolling, now_ms)) {
            full.summary.sealed = true;
        }
        if segments.last().is_none_or(|last| last.summary.sealed) {
            // Most partitions never have a second segment.
            segments.reserve_exact(usize::from(segments.is_empty()));
            segments.push(Segment::empty(&self.volume, self.id, Summary::new(base_offset, 0, now_ms)));
        }
        let active = segments.last_mut().expect("one was just made if none was open");
        active.append(&self.volume, batch, base_offset, leader_epoch);
        active.summary.modified_ms = now_ms;
        ledger.bounds.end = active.summary.end_offset;
        ledger.epochs.note(leader_epoch, base_offset);
        self.notify(state);
        Appended { base_offset, max_timestamp: batch.header.max_timestamp(), log_start_offset }
    }
}
