//! A run of a partition's batches, in wire format, with its index.

use serde::{Deserialize, Serialize};

use super::index::{self, INTERVAL_BYTES, Mark};
use super::spool::Spool;
use crate::batch::{self, Batch, HEADER_BYTES, Header, NO_TIMESTAMP};
use crate::disk::Wait;
use crate::entry::{PartitionId, Rolling};
use crate::error::{Error, Result};
use crate::volume::Volume;

/// Batches are written to the file in pieces of this size.
const FLUSH_BYTES: usize = 256 << 10;
const SCAN_BYTES: u64 = 256 << 10;

/// All that is known of a segment without reading it. Part of the checkpoint's format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub base_offset: i64,
    /// How often these offsets have been rewritten by compaction. It keeps the file names apart.
    pub generation: u32,
    pub end_offset: i64,
    pub first_timestamp: i64,
    pub max_timestamp: i64,
    pub created_ms: i64,
    pub modified_ms: i64,
    /// A sealed segment takes no more batches.
    pub sealed: bool,
    /// How many of its batches are transaction markers.
    pub markers: u64,
    last_indexed: Mark,
    last_batch: Mark,
}

impl Summary {
    pub fn new(base_offset: i64, generation: u32, now_ms: i64) -> Self {
        Self {
            base_offset,
            generation,
            end_offset: base_offset,
            first_timestamp: NO_TIMESTAMP,
            max_timestamp: NO_TIMESTAMP,
            created_ms: now_ms,
            modified_ms: now_ms,
            sealed: false,
            markers: 0,
            last_indexed: Mark::START,
            last_batch: Mark::START,
        }
    }

    /// What retention counts a segment's age from.
    pub fn newest_ms(&self) -> i64 {
        if self.max_timestamp >= 0 { self.max_timestamp } else { self.modified_ms }
    }

    pub fn oldest_ms(&self) -> i64 {
        if self.first_timestamp >= 0 { self.first_timestamp } else { self.created_ms }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SegmentManifest {
    summary: Summary,
    log_bytes: u64,
    index_bytes: u64,
}

/// A clone is a snapshot, which readers use without the partition's lock.
#[derive(Clone)]
pub(crate) struct Segment {
    pub summary: Summary,
    pub log: Spool,
    pub index: Spool,
}

impl Segment {
    pub fn empty(volume: &Volume, partition: PartitionId, summary: Summary) -> Self {
        Self::restore(volume, partition, SegmentManifest { summary, log_bytes: 0, index_bytes: 0 })
    }

    pub fn restore(volume: &Volume, partition: PartitionId, manifest: SegmentManifest) -> Self {
        let Summary { base_offset, generation, .. } = manifest.summary;
        let stem = format!("{}-{}-{base_offset:020}-{generation}", partition.topic.simple(), partition.index);
        Self {
            summary: manifest.summary,
            log: Spool::new(volume.file(&format!("{stem}.log")), manifest.log_bytes),
            index: Spool::new(volume.file(&format!("{stem}.index")), manifest.index_bytes),
        }
    }

    pub fn manifest(&self) -> SegmentManifest {
        SegmentManifest { summary: self.summary.clone(), log_bytes: self.log.bytes(), index_bytes: self.index.bytes() }
    }

    /// Whether `batch` belongs in a new segment.
    pub fn is_over(&self, batch: Batch, rolling: Rolling, now_ms: i64) -> bool {
        let Summary { sealed, first_timestamp, created_ms, .. } = self.summary;
        let span_ms =
            if first_timestamp >= 0 { batch.header.max_timestamp().saturating_sub(first_timestamp) } else { 0 };
        sealed
            || self.log.bytes() + batch.bytes.len() as u64 > rolling.segment_bytes
            || span_ms.max(now_ms - created_ms) > rolling.segment_ms
    }

    /// Appends `batch` at `base_offset`. It cannot fail: what the file does not take stays in memory.
    pub fn append(&mut self, volume: &Volume, batch: Batch, base_offset: i64, leader_epoch: i32) {
        let summary = &mut self.summary;
        let mark = Mark {
            offset: base_offset,
            position: self.log.bytes(),
            timestamp_before: summary.max_timestamp,
            markers_before: summary.markers,
        };
        if mark.position >= summary.last_indexed.position + INTERVAL_BYTES {
            self.index.append(volume, &mark.encode());
            summary.last_indexed = mark;
        }
        if mark.position == 0 {
            summary.first_timestamp = batch.header.max_timestamp();
        }
        summary.last_batch = mark;
        summary.markers += u64::from(batch.header.is_control());
        summary.max_timestamp = summary.max_timestamp.max(batch.header.max_timestamp());
        summary.end_offset = base_offset + i64::from(batch.header.last_offset_delta()) + 1;
        batch::place(self.log.append(volume, batch.bytes), base_offset, leader_epoch);

        // The index is small enough to wait for a checkpoint.
        let outcome = match self.log.buffered().len() {
            _ if volume.buffers_are_full() => self.log.flush(volume),
            FLUSH_BYTES.. => self.log.hand_over(volume),
            _ => Ok(()),
        };
        if outcome.is_err() {
            volume.forget_space();
        }
    }

    pub fn flush(&mut self, volume: &Volume) -> Result<()> {
        self.log.flush(volume)?;
        self.index.flush(volume)
    }

    pub fn discard(self, volume: &Volume) {
        self.log.discard(volume);
        self.index.discard(volume);
    }

    /// Removes at once a segment that was never part of a partition.
    pub fn abandon(self, volume: &Volume) -> Result<()> {
        [self.log, self.index].into_iter().try_for_each(|spool| spool.abandon(volume))
    }

    pub fn damaged(&self, position: u64) -> Error {
        Error::damaged(&self.log.file.path, format_args!("there is no valid batch at byte {position}"))
    }

    /// A position at or shortly before the first batch for which `is_early` fails.
    pub fn seek(&self, wait: Wait, is_early: impl Fn(Mark) -> bool) -> Result<u64> {
        Ok(self.mark(wait, is_early)?.position)
    }

    fn mark(&self, wait: Wait, is_early: impl Fn(Mark) -> bool) -> Result<Mark> {
        // Most readers are at the end, where no index is needed.
        match [self.summary.last_batch, self.summary.last_indexed].into_iter().find(|&mark| is_early(mark)) {
            Some(mark) => Ok(mark),
            None => index::search(&self.index, wait, is_early),
        }
    }

    /// The position and size of the first batch that ends after `offset`, which must be before the segment's end.
    pub fn locate(&self, offset: i64, wait: Wait) -> Result<(u64, usize)> {
        let from = self.seek(wait, |mark| mark.offset <= offset)?;
        self.find(from, wait, |position, header| (header.end_offset() > offset).then(|| (position, header.bytes())))
    }

    /// The offset after the batch that holds the byte at `position`.
    pub fn end_offset_at(&self, position: u64, wait: Wait) -> Result<i64> {
        let from = self.seek(wait, |mark| mark.position <= position)?;
        self.find(from, wait, |start, header| (start + header.bytes() as u64 > position).then(|| header.end_offset()))
    }

    /// How many markers lie at `offset` or later, which must be before the segment's end.
    pub fn markers_from(&self, offset: i64) -> Result<u64> {
        if self.summary.markers == 0 || offset <= self.summary.base_offset {
            return Ok(self.summary.markers);
        }
        let mark = self.mark(Wait::Yes, |mark| mark.offset <= offset)?;
        let mut left = self.summary.markers - mark.markers_before;
        self.find(mark.position, Wait::Yes, |_, header| {
            let is_behind = header.end_offset() <= offset;
            left -= u64::from(is_behind && header.is_control());
            (!is_behind).then_some(left)
        })
    }

    /// Shows `pick` the headers from `position` on, until it picks one. It must.
    pub fn find<T>(&self, mut position: u64, wait: Wait, mut pick: impl FnMut(u64, Header) -> Option<T>) -> Result<T> {
        let mut chunk = Vec::new();
        loop {
            // The first header is often the one. The others of its interval come in one more read.
            let wanted = HEADER_BYTES as u64 + if chunk.is_empty() { 0 } else { INTERVAL_BYTES };
            chunk.resize(self.log.bytes().saturating_sub(position).min(wanted) as usize, 0);
            if chunk.len() < HEADER_BYTES {
                return Err(self.damaged(position));
            }
            self.log.read(&mut chunk, position, wait)?;
            let mut rest = &chunk[..];
            while rest.len() >= HEADER_BYTES {
                let header = Header::parse(rest).filter(|header| position + header.bytes() as u64 <= self.log.bytes());
                let header = header.ok_or_else(|| self.damaged(position))?;
                if let Some(picked) = pick(position, header) {
                    return Ok(picked);
                }
                position += header.bytes() as u64;
                rest = rest.get(header.bytes()..).unwrap_or_default();
            }
        }
    }

    /// Reads back the last `bytes`, and their part of the index. `epoch_at` gives the leader epoch of an offset,
    /// which no checksum covers.
    pub fn check_tail(&self, bytes: u64, epoch_at: impl Fn(i64) -> Option<i32>) -> Result<()> {
        index::check_tail(&self.index, bytes)?;
        let from = self.log.bytes().saturating_sub(bytes);
        let mut position = self.seek(Wait::Yes, |mark| mark.position <= from)?;
        let mut batches = self.batches_from(position);
        while let Some(Batch { header, .. }) = batches.next()? {
            if epoch_at(header.base_offset()).is_some_and(|epoch| epoch != header.leader_epoch()) {
                return Err(self.damaged(position));
            }
            position += header.bytes() as u64;
        }
        Ok(())
    }

    pub fn batches_from(&self, position: u64) -> Batches<'_> {
        Batches { segment: self, position, buffer: Vec::new(), consumed: 0, end_offset: self.summary.base_offset }
    }
}

/// Reads a segment's batches in order, checking each.
pub(crate) struct Batches<'a> {
    segment: &'a Segment,
    /// Where the next batch starts, in the segment and in `buffer`.
    position: u64,
    consumed: usize,
    buffer: Vec<u8>,
    /// The checksum leaves out a batch's offset, so it is checked against its neighbours.
    end_offset: i64,
}

impl Batches<'_> {
    pub fn next(&mut self) -> Result<Option<Batch<'_>>> {
        let (segment, position) = (self.segment, self.position);
        if position == segment.log.bytes() {
            return Ok(None);
        }
        self.fill(HEADER_BYTES)?;
        let bytes = Header::parse(&self.buffer[self.consumed..]).ok_or_else(|| segment.damaged(position))?.bytes();
        self.fill(bytes)?;
        let in_order = |header: Header| {
            header.base_offset() >= self.end_offset && header.end_offset() <= segment.summary.end_offset
        };
        let batch =
            Batch::parse(&self.buffer[self.consumed..]).filter(|batch| batch.is_intact() && in_order(batch.header));
        let batch = batch.ok_or_else(|| segment.damaged(position))?;
        self.end_offset = batch.header.end_offset();
        self.position += bytes as u64;
        self.consumed += bytes;
        Ok(Some(batch))
    }

    fn fill(&mut self, bytes: usize) -> Result<()> {
        let held = self.buffer.len() - self.consumed;
        if held >= bytes {
            return Ok(());
        }
        let left = self.segment.log.bytes().saturating_sub(self.position);
        if bytes as u64 > left {
            return Err(self.segment.damaged(self.position));
        }
        self.buffer.copy_within(std::mem::take(&mut self.consumed).., 0);
        // Reads start at what lies between two marks, as a look-up wants just that, and in one trip to the disk.
        let usual_gap = self.segment.log.bytes() / (index::marks(&self.segment.index) + 1);
        let ahead = (2 * self.buffer.len() as u64).max(usual_gap + usual_gap / 16).clamp(INTERVAL_BYTES, SCAN_BYTES);
        self.buffer.resize(left.min(ahead.max(bytes as u64)) as usize, 0);
        self.segment.log.read(&mut self.buffer[held..], self.position + held as u64, Wait::Yes)
    }
}
