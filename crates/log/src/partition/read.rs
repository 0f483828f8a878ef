//! Reading a partition: by offset for Fetch, by timestamp for ListOffsets, and whole for loading.

use std::io::ErrorKind;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::{Aborted, Bounds, Partition, Segment};
use crate::batch::{Header, MAX_DECOMPRESSED_BYTES, NO_TIMESTAMP, Record};
use crate::disk::{File, Wait};
use crate::error::{Error, Result};
use crate::volume::StoredFile;

/// Below this, a copy costs less than a `sendfile` of its own.
const MIN_FILE_RANGE_BYTES: u64 = 32 << 10;
const WARM_BYTES: usize = 256 << 10;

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
}

impl Read {
    pub fn bytes(&self) -> usize {
        self.file.as_ref().map_or(0, FileRange::bytes) + self.memory.len()
    }
}

/// Part of a segment. Its file stays on disk while this lives.
pub struct FileRange {
    file: Arc<StoredFile>,
    pub range: Range<u64>,
}

impl FileRange {
    pub fn open(&self) -> Result<Arc<dyn File>> {
        self.file.open(false)
    }

    pub fn bytes(&self) -> usize {
        (self.range.end - self.range.start) as usize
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub offset: i64,
    pub timestamp: i64,
    pub leader_epoch: i32,
}

impl Partition {
    /// Batches of one segment, from the first that ends after `offset`.
    pub fn read(&self, offset: i64, limit: ReadLimit) -> std::result::Result<Read, ReadError> {
        self.read_once(offset, limit, false).map(|read| read.expect("only a committed read can be overtaken"))
    }

    /// As [`read`](Self::read), but only up to the last stable offset.
    pub fn read_committed(&self, offset: i64, limit: ReadLimit) -> std::result::Result<Read, ReadError> {
        loop {
            if let Some(read) = self.read_once(offset, limit, true)? {
                return Ok(read);
            }
        }
    }

    /// `None` if the cleaner took the segment meanwhile, and may have forgotten what was aborted in it.
    fn read_once(
        &self,
        offset: i64,
        limit: ReadLimit,
        committed: bool,
    ) -> std::result::Result<Option<Read>, ReadError> {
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
            warm(&segment, start..file_end, limit.wait)?;
            read.file = Some(FileRange { file: log.file.clone(), range: start..file_end });
            start = file_end;
        }
        if start < end {
            let mut memory = vec![0; (end - start) as usize];
            log.read(&mut memory, start, limit.wait)?;
            read.memory = memory.into();
        }
        Ok(Some(read))
    }

    /// The first record at or after `timestamp`. It may wait for the disk.
    pub fn find_timestamp(&self, timestamp: i64) -> Result<Option<Found>> {
        let (start, segments) = self.snapshot(|segment| segment.summary.max_timestamp >= timestamp);
        let mut scratch = Vec::new();
        for segment in segments {
            let position = segment.seek(Wait::Yes, |mark| mark.timestamp_before < timestamp || mark.offset <= start)?;
            let mut batches = segment.batches_from(position);
            while let Some(batch) = batches.next()? {
                let header = batch.header;
                if header.max_timestamp() < timestamp {
                    continue;
                }
                for record in segment.records(batch, &mut scratch)? {
                    let record = record?;
                    let (offset, leader_epoch) = (header.offset_of(&record), header.leader_epoch());
                    if offset >= start && header.timestamp_of(&record) >= timestamp {
                        return Ok(Some(Found { offset, timestamp: header.timestamp_of(&record), leader_epoch }));
                    }
                }
            }
        }
        Ok(None)
    }

    /// The first record with the greatest timestamp. It may wait for the disk.
    pub fn find_max_timestamp(&self) -> Result<Option<Found>> {
        let Some(greatest) = self.max_timestamp().filter(|&timestamp| timestamp >= 0) else { return Ok(None) };
        if let Some(found) = self.find_timestamp(greatest)? {
            return Ok(Some(found));
        }
        // That record lies before the log start, or only its batch's header is left.
        let (start, mut segments) = self.snapshot(|_| true);
        segments.sort_by_key(|segment| std::cmp::Reverse(segment.summary.max_timestamp));
        let mut greatest = NO_TIMESTAMP;
        for segment in segments {
            if segment.summary.max_timestamp > greatest {
                segment.scan(start, |header, record| {
                    greatest = greatest.max(header.timestamp_of(record));
                    Ok(())
                })?;
            }
        }
        if greatest >= 0 { self.find_timestamp(greatest) } else { Ok(None) }
    }

    /// Shows `visit` every record, oldest first. What it cannot make sense of counts as damage to the file.
    pub fn scan<E: ToString>(&self, visit: impl FnMut(Header, &Record) -> std::result::Result<(), E>) -> Result<()> {
        self.scan_from(0, visit)
    }

    /// As [`scan`](Self::scan), leaving out the records before `offset`.
    pub fn scan_from<E: ToString>(
        &self,
        offset: i64,
        mut visit: impl FnMut(Header, &Record) -> std::result::Result<(), E>,
    ) -> Result<()> {
        let (start, segments) = self.snapshot(|segment| segment.summary.end_offset > offset);
        let start = start.max(offset);
        segments.iter().try_for_each(|segment| {
            let path = &segment.log.file.path;
            segment.scan(start, |header, record| visit(header, record).map_err(|error| Error::damaged(path, error)))
        })
    }

    /// The log start, and the segments that are `wanted`, as they are now.
    pub(crate) fn snapshot(&self, wanted: impl Fn(&Segment) -> bool) -> (i64, Vec<Segment>) {
        let state = self.state.lock();
        (state.ledger.bounds.start, state.segments.iter().filter(|segment| wanted(segment)).cloned().collect())
    }
}

impl Segment {
    /// Shows `visit` the records from offset `start` on.
    fn scan(&self, start: i64, mut visit: impl FnMut(Header, &Record) -> Result<()>) -> Result<()> {
        let (mut batches, mut scratch) =
            (self.batches_from(self.seek(Wait::Yes, |mark| mark.offset <= start)?), Vec::new());
        while let Some(batch) = batches.next()? {
            for record in self.records(batch, &mut scratch)? {
                let record = record?;
                if batch.header.offset_of(&record) >= start {
                    visit(batch.header, &record)?;
                }
            }
        }
        Ok(())
    }

    /// The records of one of this segment's batches.
    pub(crate) fn records<'a>(
        &'a self,
        batch: crate::batch::Batch<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<impl Iterator<Item = Result<Record<'a>>>> {
        let damaged = |invalid| Error::damaged(&self.log.file.path, invalid);
        Ok(batch.records(scratch, MAX_DECOMPRESSED_BYTES).map_err(damaged)?.map(move |record| record.map_err(damaged)))
    }
}

/// Brings `range` into the page cache, or makes sure that its end is there, so that sending it does not block.
fn warm(segment: &Segment, range: Range<u64>, wait: Wait) -> Result<()> {
    if wait == Wait::No {
        return segment.log.read(&mut [0], range.end - 1, wait);
    }
    let mut sink = vec![0; WARM_BYTES];
    range.clone().step_by(WARM_BYTES).try_for_each(|position| {
        segment.log.read(&mut sink[..WARM_BYTES.min((range.end - position) as usize)], position, wait)
    })
}
