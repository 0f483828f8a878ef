//! Reading a partition's records one by one: by timestamp for ListOffsets, and whole for loading.

use super::{Partition, Segment};
use crate::batch::{Batch, Header, MAX_DECOMPRESSED_BYTES, NO_TIMESTAMP, Record};
use crate::disk::Wait;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub offset: i64,
    pub timestamp: i64,
    pub leader_epoch: i32,
}

impl Partition {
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
        batch: Batch<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<impl Iterator<Item = Result<Record<'a>>> + Clone> {
        let damaged = |invalid| Error::damaged(&self.log.file.path, invalid);
        Ok(batch.records(scratch, MAX_DECOMPRESSED_BYTES).map_err(damaged)?.map(move |record| record.map_err(damaged)))
    }
}
