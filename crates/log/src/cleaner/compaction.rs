//! Compaction: sealed segments are copied without their superseded records, and the copies take their place.
//!
//! A copy has a file name of its own, and the old files go only after the next checkpoint. A crash in between finds
//! the old segments, whole.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::offset_map::OffsetMap;
use super::pass::Pass;
use crate::Partition;
use crate::disk::Wait;
use crate::error::Result;
use crate::partition::{AbortedSet, Segment, State};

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
        let mut pass = Pass::new(self, &plan, map, go_on);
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
        state.ledger.transactions.forget_before(pass.map.covered.end);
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

pub(super) struct Plan {
    /// Sealed segments, from the log's start.
    segments: Vec<Segment>,
    dirty_from: i64,
    /// The segment in which the last pass stopped may reach into an open transaction, whose keys must displace none.
    stable_offset: i64,
    pub tombstones_expired_before: i64,
    pub markers_expired_before: i64,
    pub aborted: AbortedSet,
    /// Kept, even if empty, because they carry their producer's last sequence.
    pub producers_last_batches: HashSet<i64>,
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
    let stable_offset = ledger.stable_offset();
    // Behind an open transaction, a new segment would bring compaction no nearer.
    let may_seal = |active: &&mut Segment| active.summary.base_offset <= stable_offset;
    if let Some(active) = segments.last_mut().filter(may_seal).filter(|active| outgrown || is_overdue(active)) {
        active.summary.sealed = true;
    }

    let is_ripe = |segment: &&Segment| {
        segment.summary.sealed
            && segment.summary.end_offset <= stable_offset
            && (policy.min_lag_ms == 0 || age_ms(segment.summary.newest_ms()) >= policy.min_lag_ms)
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
        stable_offset,
        tombstones_expired_before: tombstones_expired_before.unwrap_or(0),
        // No consumer of a log that is loaded into memory needs time to see a marker, and loading pays for each.
        markers_expired_before: if matches!(policy.trigger, Trigger::Outgrown(_)) {
            dirty_from
        } else {
            tombstones_expired_before.unwrap_or(0)
        },
        aborted: AbortedSet::new(ledger.transactions.aborted(0..segments[reach - 1].summary.end_offset)),
        producers_last_batches: ledger.producers.last_batches().collect(),
        segment_bytes: ledger.rolling.segment_bytes,
        rewrites: *rewrites,
    })
}

impl Plan {
    fn map_keys(&self, policy: &Compaction, go_on: &dyn Fn() -> bool) -> Result<Option<OffsetMap>> {
        let end = self.segments.last().map_or(self.dirty_from, |last| last.summary.end_offset.min(self.stable_offset));
        let mut map = OffsetMap::new(self.dirty_from..end, policy.map_bytes);
        let mut scratch = Vec::new();
        for segment in self.segments.iter().filter(|segment| segment.summary.end_offset > self.dirty_from) {
            let mut batches = segment.batches_from(segment.locate(self.dirty_from, Wait::Yes)?.0);
            while let Some(batch) = batches.next()? {
                if !go_on() {
                    return Ok(None);
                }
                if batch.header.end_offset() > end || batch.header.is_control() || self.aborted.contains(batch.header) {
                    continue;
                }
                for record in segment.records(batch, &mut scratch)? {
                    let record = record?;
                    let offset = batch.header.offset_of(&record);
                    if offset >= self.dirty_from && !map.insert(record.key, offset) {
                        return Ok(Some(map.finish(offset)));
                    }
                }
            }
        }
        Ok(Some(map.finish(end)))
    }
}
