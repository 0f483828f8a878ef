//! A segment's sparse index. It is searched in its file, so that memory does not grow with the log.

use serde::{Deserialize, Serialize};

use super::spool::Spool;
use crate::disk::Wait;
use crate::error::Result;

/// A batch is indexed if it starts at least this far after the last indexed one.
pub(crate) const INTERVAL_BYTES: u64 = 16 << 10;
const ENTRY_BYTES: usize = 24;
/// A search reads this many neighbouring entries at once, for the price of one.
const BLOCK_ENTRIES: usize = 128;

/// Where a batch starts. Every field only rises along a segment.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub offset: i64,
    pub position: u64,
    /// The greatest timestamp in the segment before this batch.
    pub timestamp_before: i64,
}

impl Mark {
    pub const START: Self = Self { offset: i64::MIN, position: 0, timestamp_before: i64::MIN };

    pub fn encode(self) -> [[u8; 8]; 3] {
        [self.offset.to_be_bytes(), self.position.to_be_bytes(), self.timestamp_before.to_be_bytes()]
    }

    fn decode(entry: &[u8; ENTRY_BYTES]) -> Self {
        let (fields, _) = entry.as_chunks();
        Self {
            offset: i64::from_be_bytes(fields[0]),
            position: u64::from_be_bytes(fields[1]),
            timestamp_before: i64::from_be_bytes(fields[2]),
        }
    }
}

/// The last mark for which `is_early` holds, or the segment's start.
pub(super) fn search(index: &Spool, wait: Wait, is_early: impl Fn(Mark) -> bool) -> Result<Mark> {
    let mut block = [[0; ENTRY_BYTES]; BLOCK_ENTRIES];
    let (mut low, mut high) = (0, index.bytes() / ENTRY_BYTES as u64);
    let mut found = Mark::START;
    while low < high {
        let count = (high - low).min(BLOCK_ENTRIES as u64);
        let first = low + (high - low - count) / 2;
        let block = &mut block[..count as usize];
        index.read(block.as_flattened_mut(), first * ENTRY_BYTES as u64, wait)?;
        let early = block.partition_point(|entry| is_early(Mark::decode(entry)));
        if early > 0 {
            found = Mark::decode(&block[early - 1]);
            low = first + early as u64;
        }
        if early < block.len() {
            high = first + early as u64;
        }
    }
    Ok(found)
}
