//! Reading a partition by offset, for Fetch.

use std::io::ErrorKind;
use std::sync::Arc;

use bytes::Bytes;

use super::{Aborted, Bounds, FileRange, Partition};
use crate::disk::Wait;
use crate::error::Error;

/// Below this, a copy costs less than a `sendfile` of its own.
const MIN_FILE_RANGE_BYTES: u64 = 32 << 10;

#[derive(Clone, Copy)]
pub struct ReadLimit {
    pub max_bytes: usize,
    /// Returns the first batch whatever its size, so that a consumer always moves on.
    pub at_least_one: bool,
    pub wait: Wait,
}

/// Batches in wire format: first the part in a file, then the part in memory. The last may be cut short.
#[derive(Default)]
pub struct Read {
    pub bounds: Bounds,
    pub stable_offset: i64,
    /// For a reader of committed records: the aborted transactions that these batches may belong to.
    pub aborted: Vec<Aborted>,
    pub file: Option<FileRange>,
    pub memory: Bytes,
    /// Whether the partition has more batches for this reader.
    pub has_more: bool,
    /// What this reader will soon come to, if that is not in the page cache. It is worth warming meanwhile.
    pub cold_ahead: Option<FileRange>,
}

impl Read {
    pub fn bytes(&self) -> usize {
        self.file.as_ref().map_or(0, FileRange::bytes) + self.memory.len()
    }
}

#[derive(Debug)]
pub enum ReadError {
    OutOfRange,
    Dropped,
    /// The batches are not in the page cache. Read again with [`Wait::Yes`], on a thread that may block.
    Cold,
    Storage(Error),
}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        if error.is(ErrorKind::WouldBlock) { Self::Cold } else { Self::Storage(error) }
    }
}

impl Partition {
    /// Batches of one segment, from the first that ends after `offset`.
    pub fn read(&self, offset: i64, limit: ReadLimit) -> Result<Read, ReadError> {
        self.read_once(offset, limit, false).map(|read| read.expect("only a committed read can be overtaken"))
    }

    /// As [`read`](Self::read), but only up to the last stable offset.
    pub fn read_committed(&self, offset: i64, limit: ReadLimit) -> Result<Read, ReadError> {
        loop {
            if let Some(read) = self.read_once(offset, limit, true)? {
                return Ok(read);
            }
        }
    }

    /// `None` if the cleaner took the segment meanwhile, and may have forgotten what was aborted in it.
    fn read_once(&self, offset: i64, limit: ReadLimit, committed: bool) -> Result<Option<Read>, ReadError> {
        let (mut read, until, may_be_aborted, segment) = {
            let state = self.state.lock();
            let (bounds, stable_offset) = (state.ledger.bounds, state.ledger.stable_offset());
            if state.dropped {
                return Err(ReadError::Dropped);
            }
            if !(bounds.start..=bounds.end).contains(&offset) {
                return Err(ReadError::OutOfRange);
            }
            let until = if committed { stable_offset } else { bounds.end };
            let segment = state.segment_after(offset).filter(|_| offset < until).cloned();
            let read = Read { bounds, stable_offset, has_more: segment.is_some(), ..Read::default() };
            (read, until, committed && state.ledger.transactions.has_aborted_from(offset), segment)
        };
        let Some(segment) = segment.filter(|_| limit.max_bytes > 0 || limit.at_least_one) else {
            return Ok(Some(read));
        };
        let (mut start, first_bytes) = segment.locate(offset, limit.wait)?;
        if first_bytes > limit.max_bytes && !limit.at_least_one {
            return Ok(Some(read));
        }
        let (log, end_offset) = (&segment.log, segment.summary.end_offset);
        let visible_end = if until < end_offset { segment.locate(until, limit.wait)?.0 } else { log.bytes() };
        let end = visible_end.min(start.saturating_add(limit.max_bytes.max(first_bytes) as u64));
        read.has_more = end < visible_end || end_offset < until;
        if may_be_aborted && start < end {
            let reached =
                if end < visible_end { segment.end_offset_at(end - 1, limit.wait)? } else { end_offset.min(until) };
            let state = self.state.lock();
            let is_there = state.segment_after(offset).is_some_and(|now| Arc::ptr_eq(&now.log.file, &log.file));
            if !is_there || offset < state.ledger.bounds.start {
                return Ok(None);
            }
            read.aborted = state.ledger.transactions.aborted(offset..reached);
        }
        let file_end = end.min(log.written_bytes());
        if file_end >= start + MIN_FILE_RANGE_BYTES {
            let range = FileRange::new(log.file.clone(), start..file_end);
            range.warm(limit.wait)?;
            read.cold_ahead = range.ahead(log.written_bytes()).filter(|ahead| ahead.warm(Wait::No).is_err());
            read.file = Some(range);
            start = file_end;
        }
        if start < end {
            let mut memory = vec![0; (end - start) as usize];
            log.read(&mut memory, start, limit.wait)?;
            read.memory = memory.into();
        }
        Ok(Some(read))
    }
}
