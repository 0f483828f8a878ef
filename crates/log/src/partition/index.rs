//! A segment's sparse index. It is searched in its file, so that memory does not grow with the log.

use serde::{Deserialize, Serialize};

use super::spool::Spool;
use crate::batch::crc32c;
use crate::disk::Wait;
use crate::error::{Error, Result};

/// A batch is indexed if it starts at least this far after the last indexed one.
pub(crate) const INTERVAL_BYTES: u64 = 16 << 10;
/// A mark and its checksum. A wrong mark would make readers skip records and never know.
const ENTRY_BYTES: usize = MARK_BYTES + 4;
const MARK_BYTES: usize = 32;
/// A search reads this many neighbouring entries at once, for the price of one.
const BLOCK_ENTRIES: usize = 128;

/// Where a batch starts. Every field only rises along a segment.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub offset: i64,
    pub position: u64,
    /// The greatest timestamp in the segment before this batch.
    pub timestamp_before: i64,
    /// How many transaction markers the segment has before this batch.
    pub markers_before: u64,
}

impl Mark {
    pub const START: Self = Self { offset: i64::MIN, position: 0, timestamp_before: i64::MIN, markers_before: 0 };

    pub fn encode(self) -> [u8; ENTRY_BYTES] {
        let fields = [
            self.offset.to_be_bytes(),
            self.position.to_be_bytes(),
            self.timestamp_before.to_be_bytes(),
            self.markers_before.to_be_bytes(),
        ];
        let mut entry = [0; ENTRY_BYTES];
        entry[..MARK_BYTES].copy_from_slice(fields.as_flattened());
        entry[MARK_BYTES..].copy_from_slice(&crc32c(fields.as_flattened()).to_be_bytes());
        entry
    }

    fn decode(entry: &[u8; ENTRY_BYTES]) -> Self {
        let (fields, _) = entry.as_chunks();
        Self {
            offset: i64::from_be_bytes(fields[0]),
            position: u64::from_be_bytes(fields[1]),
            timestamp_before: i64::from_be_bytes(fields[2]),
            markers_before: u64::from_be_bytes(fields[3]),
        }
    }
}

fn checked(index: &Spool, entry: &[u8; ENTRY_BYTES]) -> Result<Mark> {
    let mark = Some(Mark::decode(entry)).filter(|mark| mark.encode() == *entry);
    mark.ok_or_else(|| Error::damaged(&index.file.path, "an entry has a wrong checksum"))
}

pub(super) fn marks(index: &Spool) -> u64 {
    index.bytes() / ENTRY_BYTES as u64
}

/// Checks the entries that can point into a segment's last `log_bytes`.
pub(super) fn check_tail(index: &Spool, log_bytes: u64) -> Result<()> {
    let count = marks(index).min(log_bytes / INTERVAL_BYTES + 1);
    let mut entries = vec![[0; ENTRY_BYTES]; count as usize];
    index.read(entries.as_flattened_mut(), index.bytes() - count * ENTRY_BYTES as u64, Wait::Yes)?;
    entries.iter().try_for_each(|entry| checked(index, entry).map(drop))
}

/// The last mark for which `is_early` holds, or the segment's start.
pub(super) fn search(index: &Spool, wait: Wait, is_early: impl Fn(Mark) -> bool) -> Result<Mark> {
    let mut block = [[0; ENTRY_BYTES]; BLOCK_ENTRIES];
    let (mut low, mut high) = (0, marks(index));
    let mut found = Mark::START;
    while low < high {
        let count = (high - low).min(BLOCK_ENTRIES as u64);
        let first = low + (high - low - count) / 2;
        let block = &mut block[..count as usize];
        index.read(block.as_flattened_mut(), first * ENTRY_BYTES as u64, wait)?;
        let early = block.partition_point(|entry| is_early(Mark::decode(entry)));
        if early > 0 {
            // A damaged entry elsewhere can only lead to an earlier mark than the best.
            found = checked(index, &block[early - 1])?;
            low = first + early as u64;
        }
        if early < block.len() {
            high = first + early as u64;
        }
    }
    Ok(found)
}
