//! Compaction: sealed segments are copied without their superseded records, and the copies take their place.
//!
//! A copy has a file name of its own, and the old files go only after the next checkpoint. A crash in between finds
//! the old segments, whole.

use std::io::ErrorKind;
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::offset_map::OffsetMap;
use crate::Partition;
use crate::batch::{Batch, Codec, NO_TIMESTAMP, rebuild};
use crate::disk::Wait;
use crate::error::{Error, Result};
use crate::partition::{Segment, State, Summary};

const MAX_TOMBSTONE_MARKS: usize = 32;

#[derive(Clone, Copy)]
pub struct Compaction {
    pub trigger: Trigger,
    pub min_lag_ms: i64,
    pub max_lag_ms: i64,
    pub delete_retention_ms: i64,
    /// The most memory for keys. A log with more keys takes several passes.
    pub map_bytes: usize,
}

#[derive(Clone, Copy)]
pub enum Trigger {
    /// Kafka's rule: this share of the sealed segments has never been compacted.
    DirtyRatio(f64),
    /// The part never compacted, active segment included, exceeds both this many bytes and the compacted part.
    /// For logs that are loaded into memory, where loading time should follow the live state.
    Outgrown(u64),
    /// Anything was never compacted, active segment included. A pass that is under way is waited for.
    Forced,
}

/// How far compaction has come. Part of the checkpoint's format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// No key appears twice before this offset.
    pub clean_until: i64,
    /// Offsets and times, in order: the tombstones before each offset were compacted by its time.
    tombstones: Vec<(i64, i64)>,
}

impl Progress {
    /// Tombstones before this offset have been kept long enough for consumers to see them.
    fn tombstones_expired_before(&self, policy: &Compaction, now_ms: i64) -> Option<i64> {
        let expired = self.tombstones.iter().take_while(|(_, ms)| now_ms - ms >= policy.delete_retention_ms);
        expired.last().map(|&(offset, _)| offset)
    }
}

impl Partition {
    /// Whether the last pass ran out of memory for keys, and stopped inside a segment.
    pub fn has_unfinished_compaction(&self) -> bool {
        let state = self.state.lock();
        let stop = state.ledger.cleaned.clean_until;
        state.segments.iter().any(|segment| segment.summary.base_offset < stop && stop < segment.summary.end_offset)
    }

    /// Runs one pass if `policy` calls for one, and says whether it did. It waits for the disk, and gives up once
    /// `go_on` says no. It does nothing while another thread compacts the partition.
    pub fn compact(&self, policy: &Compaction, now_ms: i64, go_on: &dyn Fn() -> bool) -> Result<bool> {
        let forced = matches!(policy.trigger, Trigger::Forced).then(|| self.compacting.lock());
        let Some(_alone) = forced.or_else(|| self.compacting.try_lock()) else { return Ok(false) };
        let Some(plan) = plan(&mut self.state.lock(), policy, now_ms) else { return Ok(false) };
        let Some(map) = plan.map_keys(policy, go_on)? else { return Ok(false) };
        let reached = plan.segments.partition_point(|segment| segment.summary.base_offset < map.covered.end);
        let mut rest = &plan.segments[..reached];
        let mut pass = Pass { partition: self, plan: &plan, map, go_on, kept_new_tombstone: false };
        // Oldest first, so that a tombstone never goes before the values that it deletes.
        while !rest.is_empty() {
            let mut bytes = 0;
            let fitting = rest.iter().take_while(|segment| {
                bytes += segment.log.bytes();
                bytes <= plan.segment_bytes
            });
            let (group, later) = rest.split_at(fitting.count().max(1));
            if !pass.replace(group, later.is_empty())? {
                return Ok(false);
            }
            rest = later;
        }
        let state = &mut *self.state.lock();
        if state.rewrites != plan.rewrites {
            return Ok(false);
        }
        let progress = &mut state.ledger.cleaned;
        progress.clean_until = pass.map.covered.end;
        progress.tombstones.retain(|&(offset, _)| offset > plan.tombstones_expired_before);
        if pass.kept_new_tombstone {
            if progress.tombstones.len() == MAX_TOMBSTONE_MARKS {
                // Its tombstones fall to the next mark, and so stay a little longer.
                progress.tombstones.remove(MAX_TOMBSTONE_MARKS / 2);
            }
            progress.tombstones.push((progress.clean_until, now_ms));
        }
        Ok(true)
    }
}

struct Plan {
    /// Sealed segments, from the log's start.
    segments: Vec<Segment>,
    dirty_from: i64,
    tombstones_expired_before: i64,
    /// Kept, even if empty, because they carry their producer's last sequence.
    producers_last_batches: HashSet<i64>,
    segment_bytes: u64,
    rewrites: u64,
}

fn plan(state: &mut State, policy: &Compaction, now_ms: i64) -> Option<Plan> {
    if state.is_pinned() {
        return None;
    }
    let State { ledger, segments, rewrites, .. } = state;
    let dirty_from = ledger.cleaned.clean_until.max(ledger.bounds.start);
    let clean = segments.partition_point(|segment| segment.summary.end_offset <= dirty_from);
    let bytes = |segments: &[Segment]| segments.iter().map(|segment| segment.log.bytes()).sum::<u64>();
    let age_ms = |ms: i64| now_ms.saturating_sub(ms);
    let is_overdue = |segment: &Segment| age_ms(segment.summary.oldest_ms()) > policy.max_lag_ms;
    let clean_bytes = bytes(&segments[..clean]);
    let outgrown = match policy.trigger {
        Trigger::Outgrown(min) => bytes(&segments[clean..]) > min.max(clean_bytes),
        Trigger::Forced => bytes(&segments[clean..]) > 0,
        Trigger::DirtyRatio(_) => false,
    };
    if let Some(active) = segments.last_mut().filter(|active| outgrown || is_overdue(active)) {
        active.summary.sealed = true;
    }

    let is_ripe = |segment: &&Segment| {
        segment.summary.sealed && (policy.min_lag_ms == 0 || age_ms(segment.summary.newest_ms()) >= policy.min_lag_ms)
    };
    let dirty = &segments[clean..clean + segments[clean..].iter().take_while(is_ripe).count()];
    let dirty_share = bytes(dirty) as f64 / (clean_bytes + bytes(dirty)) as f64;
    let is_dirty_enough = outgrown || matches!(policy.trigger, Trigger::DirtyRatio(ratio) if dirty_share > ratio);
    // A pass that ran out of memory for keys stopped inside a segment, and the next one goes on from there.
    let is_unfinished = |first: &Segment| first.summary.base_offset < ledger.cleaned.clean_until;
    let tombstones_expired_before = ledger.cleaned.tombstones_expired_before(policy, now_ms);
    let is_due = tombstones_expired_before.is_some()
        || dirty.first().is_some_and(|first| is_dirty_enough || is_overdue(first) || is_unfinished(first));
    // Expired tombstones may lie in the segment where the last pass stopped, ripe or not.
    let reach =
        (clean + dirty.len()).max(segments.partition_point(|s| s.summary.base_offset < ledger.cleaned.clean_until));
    (is_due && reach > 0).then(|| Plan {
        segments: segments[..reach].to_vec(),
        dirty_from,
        tombstones_expired_before: tombstones_expired_before.unwrap_or(0),
        producers_last_batches: ledger.producers.last_batches().collect(),
        segment_bytes: ledger.rolling.segment_bytes,
        rewrites: *rewrites,
    })
}

impl Plan {
    fn map_keys(&self, policy: &Compaction, go_on: &dyn Fn() -> bool) -> Result<Option<OffsetMap>> {
        let end = self.segments.last().map_or(self.dirty_from, |last| last.summary.end_offset);
        let mut map = OffsetMap::new(self.dirty_from..end, policy.map_bytes);
        let mut scratch = Vec::new();
        for segment in self.segments.iter().filter(|segment| segment.summary.end_offset > self.dirty_from) {
            let mut batches = segment.batches_from(segment.locate(self.dirty_from, Wait::Yes)?.0);
            while let Some(batch) = batches.next()? {
                if !go_on() {
                    return Ok(None);
                }
                for record in segment.records(batch, &mut scratch)? {
                    let record = record?;
                    let offset = batch.header.offset_of(&record);
                    if offset >= self.dirty_from && !map.insert(record.key, offset) {
                        map.skip_to(offset);
                        return Ok(Some(map));
                    }
                }
            }
        }
        map.skip_to(end);
        Ok(Some(map))
    }
}

struct Pass<'a> {
    partition: &'a Partition,
    plan: &'a Plan,
    map: OffsetMap,
    go_on: &'a dyn Fn() -> bool,
    kept_new_tombstone: bool,
}

impl Pass<'_> {
    /// Replaces `group` by one segment. Returns false if told to stop, or if retention took the group meanwhile.
    fn replace(&mut self, group: &[Segment], is_last: bool) -> Result<bool> {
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
                let (count, max_timestamp) = self.sift(segment, batch, &mut scratch, &mut kept)?;
                let is_needed = Some(header.end_offset()) == final_offset
                    || self.plan.producers_last_batches.contains(&header.base_offset());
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

    /// Puts the records of `batch` that stay into `kept`, and returns their count and greatest timestamp.
    fn sift(&mut self, from: &Segment, batch: Batch, scratch: &mut Vec<u8>, kept: &mut Vec<u8>) -> Result<(i32, i64)> {
        let (header, mut count, mut max_timestamp) = (batch.header, 0, NO_TIMESTAMP);
        kept.clear();
        if self.map.supersedes_all(header.base_offset()..header.end_offset()) {
            return Ok((count, max_timestamp));
        }
        for record in from.records(batch, scratch)? {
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
        Ok((count, max_timestamp))
    }
}
