//! What a consumer at some offset has yet to read.

use super::{Partition, Segment};
use crate::batch::{HEADER_BYTES, Header};
use crate::disk::Wait;
use crate::error::Result;

/// A batch whose records lie this close together in time is not opened to find the time of one.
const CLOSE_MS: i64 = 500;

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Backlog {
    /// Counted by offset, so those that retention or compaction has removed are among them.
    pub records: i64,
    /// Of the first that is still there, if it has one.
    pub timestamp: Option<i64>,
}

impl Partition {
    /// It may wait for the disk.
    pub fn backlog(&self, offset: i64) -> Result<Backlog> {
        let (records, from, segment) = {
            let state = self.state.lock();
            let (bounds, segments) = (state.ledger.bounds, &state.segments);
            let from = offset.max(bounds.start);
            let segment = segments.get(segments.partition_point(|segment| segment.summary.end_offset <= from));
            ((bounds.end - offset).max(0), from, segment.cloned())
        };
        let timestamp = segment.map(|segment| segment.timestamp_at(from)).transpose()?;
        Ok(Backlog { records, timestamp: timestamp.filter(|&timestamp| timestamp >= 0) })
    }
}

impl Segment {
    fn timestamp_at(&self, offset: i64) -> Result<i64> {
        let (position, _) = self.locate(offset, Wait::Yes)?;
        let mut bytes = [0; HEADER_BYTES];
        self.log.read(&mut bytes, position, Wait::Yes)?;
        let header = Header::parse(&bytes).ok_or_else(|| self.damaged(position))?;
        let (first, greatest) = (header.first_timestamp(), header.max_timestamp());
        if greatest.saturating_sub(first) <= CLOSE_MS {
            return Ok(first.min(greatest));
        }
        let (mut batches, mut scratch) = (self.batches_from(position), Vec::new());
        let batch = batches.next()?.ok_or_else(|| self.damaged(position))?;
        for record in self.records(batch, &mut scratch)? {
            let record = record?;
            if header.offset_of(&record) >= offset {
                return Ok(header.timestamp_of(&record));
            }
        }
        Ok(greatest)
    }
}
