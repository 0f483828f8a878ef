//! Copying the segments of one pass, without what is superseded or aborted.

use std::io::ErrorKind;
use std::sync::Arc;

use foldhash::HashSet;

use super::compaction::Plan;
use super::offset_map::OffsetMap;
use crate::Partition;
use crate::batch::{Batch, Codec, Header, NO_TIMESTAMP, rebuild};
use crate::error::{Error, Result};
use crate::partition::{Segment, Summary};

pub(super) struct Pass<'a> {
    partition: &'a Partition,
    plan: &'a Plan,
    pub map: OffsetMap,
    go_on: &'a dyn Fn() -> bool,
    /// Or a new marker, which is kept as long.
    pub kept_new_tombstone: bool,
    /// The producers of which a record was kept since their last marker.
    unmarked: HashSet<i64>,
}

impl<'a> Pass<'a> {
    pub fn new(partition: &'a Partition, plan: &'a Plan, map: OffsetMap, go_on: &'a dyn Fn() -> bool) -> Self {
        Self { partition, plan, map, go_on, kept_new_tombstone: false, unmarked: HashSet::default() }
    }

    /// Replaces `group` by one segment. Returns false if told to stop, or if retention took the group meanwhile.
    pub fn replace(&mut self, group: &[Segment], is_last: bool) -> Result<bool> {
        let (first, last) = (&group[0].summary, &group[group.len() - 1].summary);
        let volume = &*self.partition.volume;
        let mut summary = Summary::new(first.base_offset, first.generation + 1, first.created_ms);
        (summary.modified_ms, summary.sealed) = (last.modified_ms, true);
        let mut copy = Segment::empty(volume, self.partition.id(), summary);
        let copied = self.copy(group, &mut copy, is_last.then_some(last.end_offset));

        let state = &mut *self.partition.state.lock();
        let (is_pinned, segments) = (state.is_pinned(), &mut state.segments);
        let at = segments.partition_point(|segment| segment.summary.base_offset < first.base_offset);
        let is_there = segments.get(at).is_some_and(|segment| Arc::ptr_eq(&segment.log.file, &group[0].log.file));
        if is_pinned || !is_there || !matches!(copied, Ok(true)) {
            // No checkpoint names the copy, and the next try takes the same file names, so these go at once.
            copy.abandon(volume)?;
            return copied.map(|_| false);
        }
        let copy = Some(copy).filter(|copy| copy.log.bytes() > 0);
        segments.splice(at..at + group.len(), copy).for_each(|old| old.discard(volume));
        Ok(true)
    }

    /// The batch that ends at `final_offset` is kept even if empty, so that a consumer gets past the hole before it.
    fn copy(&mut self, group: &[Segment], copy: &mut Segment, final_offset: Option<i64>) -> Result<bool> {
        let volume = &*self.partition.volume;
        let (mut scratch, mut kept) = (Vec::new(), Vec::new());
        for segment in group {
            let mut batches = segment.batches_from(0);
            while let Some(batch) = batches.next()? {
                if !(self.go_on)() {
                    return Ok(false);
                }
                let header = batch.header;
                let is_needed = Some(header.end_offset()) == final_offset
                    || self.plan.producers_last_batches.contains(&header.base_offset());
                let (count, max_timestamp) = match header.is_control() {
                    true => ((self.keeps_marker(header) || is_needed).into(), header.max_timestamp()),
                    false => self.sift(segment, batch, &mut scratch, &mut kept)?,
                };
                let thinned = match count {
                    0 if !is_needed => continue,
                    _ if count == header.record_count() => None,
                    0 => Some(rebuild(header, Codec::None, 0, header.max_timestamp(), &[])),
                    _ => Some(rebuild(header, header.codec().unwrap_or(Codec::None), count, max_timestamp, &kept)),
                };
                let batch = thinned.as_deref().and_then(Batch::parse).unwrap_or(batch);
                if !volume.admit(batch.bytes.len() as u64) {
                    return Err(Error::Io { path: copy.log.file.path.clone(), cause: ErrorKind::StorageFull.into() });
                }
                copy.append(volume, batch, header.base_offset(), header.leader_epoch());
            }
        }
        Ok(true)
    }

    /// A marker outlives its transaction's records, and the note of its abort, by a pass at least.
    fn keeps_marker(&mut self, header: Header) -> bool {
        let has_records = self.unmarked.remove(&header.producer_id());
        self.kept_new_tombstone |= self.map.covered.contains(&header.base_offset());
        has_records || header.base_offset() >= self.plan.markers_expired_before || self.plan.aborted.contains(header)
    }

    /// Puts the records of `batch` that stay into `kept`, and returns their count and greatest timestamp.
    fn sift(&mut self, from: &Segment, batch: Batch, scratch: &mut Vec<u8>, kept: &mut Vec<u8>) -> Result<(i32, i64)> {
        let (header, mut count, mut max_timestamp) = (batch.header, 0, NO_TIMESTAMP);
        kept.clear();
        if self.map.supersedes_all(header.base_offset()..header.end_offset()) || self.plan.aborted.contains(header) {
            return Ok((count, max_timestamp));
        }
        let records = from.records(batch, scratch)?;
        if header.base_offset() < self.map.covered.start {
            self.map.expect(records.clone().filter_map(|record| record.ok()?.key));
        }
        for record in records {
            let record = record?;
            let (offset, is_tombstone) = (header.offset_of(&record), record.value.is_none());
            if self.map.is_superseded(record.key, offset)
                || is_tombstone && offset < self.plan.tombstones_expired_before
            {
                continue;
            }
            self.kept_new_tombstone |= is_tombstone && self.map.covered.contains(&offset);
            kept.extend_from_slice(record.encoded);
            count += 1;
            max_timestamp = max_timestamp.max(header.timestamp_of(&record));
        }
        if count > 0 && header.is_transactional() {
            self.unmarked.insert(header.producer_id());
        }
        Ok((count, max_timestamp))
    }
}
