//! What a consumer at some offset has yet to read.

use super::{AbortedSet, Open, Partition, Segment};
use crate::batch::{HEADER_BYTES, Header};
use crate::disk::Wait;
use crate::error::Result;

/// A batch whose records lie this close together in time is not opened to find the time of one.
const CLOSE_MS: i64 = 500;

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Backlog {
    /// Counted by offset, so those that retention has removed are among them, as are compaction's holes after the first.
    /// Markers and aborted records are not.
    pub records: i64,
    /// Of the first that is still there, if it has one.
    pub timestamp: Option<i64>,
    /// The oldest open transaction, if a reader of committed records gets nothing until it ends.
    pub waits_for: Option<Open>,
}

impl Partition {
    /// It may wait for the disk.
    pub fn backlog(&self, offset: i64) -> Result<Backlog> {
        let (bounds, segments, aborted, open) = {
            let state = self.state.lock();
            let (bounds, transactions) = (state.ledger.bounds, &state.ledger.transactions);
            let from = offset.max(bounds.start);
            let ahead = &state.segments[state.segments.partition_point(|segment| segment.summary.end_offset <= from)..];
            let aborted = transactions.aborted(from..bounds.end);
            (bounds, ahead.to_vec(), aborted, transactions.oldest_open())
        };
        let from = offset.max(bounds.start);
        let hidden = AbortedSet::new(aborted.iter().copied());
        let is_readable =
            |header: Header| header.record_count() > 0 && !header.is_control() && !hidden.contains(header);
        let mut first = None;
        for segment in &segments {
            first = segment.first_from(from, is_readable)?.map(|offset| (offset, segment));
            if first.is_some() {
                break;
            }
        }
        let removed = (bounds.start - offset).max(0);
        let Some((first, segment)) = first else { return Ok(Backlog { records: removed, ..Backlog::default() }) };
        let mut records = removed + bounds.end - first;
        for segment in segments.iter().filter(|segment| segment.summary.end_offset > first) {
            records -= segment.markers_from(first)? as i64;
        }
        // Of an aborted transaction that began earlier, it is not known how many records are left.
        records -=
            aborted.iter().filter(|each| each.first_offset >= first).map(|each| each.records as i64).sum::<i64>();
        Ok(Backlog {
            records,
            timestamp: Some(segment.timestamp_at(first)?).filter(|&timestamp| timestamp >= 0),
            waits_for: open.filter(|open| (from..=first).contains(&open.first_offset.max(bounds.start))),
        })
    }
}

impl Segment {
    /// The first offset from `offset` on whose batch is `wanted`.
    fn first_from(&self, offset: i64, wanted: impl Fn(Header) -> bool) -> Result<Option<i64>> {
        self.find(self.seek(Wait::Yes, |mark| mark.offset <= offset)?, Wait::Yes, |_, header| {
            let found = (header.end_offset() > offset && wanted(header)).then(|| offset.max(header.base_offset()));
            (found.is_some() || header.end_offset() == self.summary.end_offset).then_some(found)
        })
    }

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
