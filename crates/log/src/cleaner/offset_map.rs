//! Each key's newest offset in the part of a log that is being compacted, in bounded memory.

use std::ops::Range;

use twox_hash::XxHash3_128;

/// One pass covers at most this many offsets, which bounds `superseded` at 16 MiB.
const MAX_OFFSETS: i64 = 1 << 27;
const FIRST_SLOTS: usize = 1 << 10;
/// Keys go into the table this many at a time. It must be well under the fifth of the slots that is kept free.
const PENDING_KEYS: usize = 64;
/// A table this small stays in the processor's cache.
const CACHED_SLOTS: usize = 1 << 16;
/// The low bits of a slot hold the offset, counted from 1 so that an empty slot is 0. The other 100 hold the key's hash.
const OFFSET_MASK: u128 = (1 << 28) - 1;

pub(super) struct OffsetMap {
    slots: Vec<u128>,
    /// What is yet to go into slots.
    pending: Vec<u128>,
    max_slots: usize,
    keys: usize,
    seed: u64,
    /// The offsets that the map has seen.
    pub covered: Range<i64>,
    /// A bit for each covered offset whose key came again, which spares hashing those records twice.
    superseded: Vec<u64>,
}

impl OffsetMap {
    pub fn new(offsets: Range<i64>, max_bytes: usize) -> Self {
        let count = (offsets.end - offsets.start).clamp(0, MAX_OFFSETS) as usize;
        Self {
            slots: vec![0; FIRST_SLOTS],
            pending: Vec::new(),
            max_slots: (max_bytes / size_of::<u128>()).min(2 * count).max(FIRST_SLOTS),
            keys: 0,
            seed: fastrand::u64(..),
            covered: offsets.start..offsets.start,
            superseded: vec![0; count.div_ceil(64)],
        }
    }

    /// Covers the next record. Returns false, having changed nothing, if the map is full.
    pub fn insert(&mut self, key: Option<&[u8]>, offset: i64) -> bool {
        let place = (offset - self.covered.start) as usize;
        if place >= self.superseded.len() * 64 || !self.make_room() {
            return false;
        }
        self.covered.end = offset + 1;
        match key {
            Some(key) => self.pending.push(self.hash(key) | (place as u128 + 1)),
            // Written before the topic was compacted. Kafka drops these too.
            None => self.mark(place),
        }
        if self.pending.len() == PENDING_KEYS {
            self.settle();
        }
        true
    }

    fn settle(&mut self) {
        self.touch(&self.pending);
        for at in 0..self.pending.len() {
            let entry = self.pending[at];
            let slot = self.slot_of(entry & !OFFSET_MASK);
            match (std::mem::replace(&mut self.slots[slot], entry) & OFFSET_MASK).checked_sub(1) {
                Some(place) => self.mark(place as usize),
                None => self.keys += 1,
            }
        }
        self.pending.clear();
    }

    /// Prepares for [`is_superseded`](Self::is_superseded) on keys from before the covered offsets.
    pub fn expect<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) {
        if self.slots.len() > CACHED_SLOTS {
            self.touch(&Vec::from_iter(keys.map(|key| self.hash(key))));
        }
    }

    /// Each slot is a miss in the processor's cache. Taken together, the misses overlap.
    fn touch(&self, hashes: &[u128]) {
        std::hint::black_box(hashes.iter().fold(0, |bits, &hash| bits | self.slots[self.home_of(hash)]));
    }

    fn mark(&mut self, place: usize) {
        self.superseded[place / 64] |= 1 << (place % 64);
    }

    /// Covers the offsets up to `end`, which hold no records, as far as the map can. Only then does it answer.
    pub fn finish(mut self, end: i64) -> Self {
        self.settle();
        self.covered.end = end.clamp(self.covered.end, self.covered.start + self.superseded.len() as i64 * 64);
        self
    }

    /// Whether a later record has the key of the record at `offset`.
    pub fn is_superseded(&self, key: Option<&[u8]>, offset: i64) -> bool {
        if offset < self.covered.start {
            key.is_none_or(|key| self.slots[self.slot_of(self.hash(key))] != 0)
        } else {
            self.is_marked(offset)
        }
    }

    /// Whether all of `offsets` are known to be superseded, without a look at their keys.
    pub fn supersedes_all(&self, mut offsets: Range<i64>) -> bool {
        offsets.all(|offset| self.is_marked(offset))
    }

    fn is_marked(&self, offset: i64) -> bool {
        let place = (offset - self.covered.start) as usize;
        self.covered.contains(&offset) && self.superseded[place / 64] & (1 << (place % 64)) != 0
    }

    fn hash(&self, key: &[u8]) -> u128 {
        XxHash3_128::oneshot_with_seed(self.seed, key) & !OFFSET_MASK
    }

    fn home_of(&self, hash: u128) -> usize {
        (((hash >> 64) * self.slots.len() as u128) >> 64) as usize
    }

    /// The slot that holds `hash`, or the empty one where it belongs.
    fn slot_of(&self, hash: u128) -> usize {
        let mut slot = self.home_of(hash);
        while self.slots[slot] != 0 && self.slots[slot] & !OFFSET_MASK != hash {
            slot = if slot + 1 == self.slots.len() { 0 } else { slot + 1 };
        }
        slot
    }

    /// Grows with the keys, so that a log with few costs little.
    fn make_room(&mut self) -> bool {
        if self.slots.len() < self.max_slots && self.keys * 2 > self.slots.len() {
            // The old and the new table are alive together, so the last step is a long one.
            let slots = if self.slots.len() * 32 < self.max_slots { self.slots.len() * 4 } else { self.max_slots };
            for entry in std::mem::replace(&mut self.slots, vec![0; slots]).into_iter().filter(|&entry| entry != 0) {
                let slot = self.slot_of(entry & !OFFSET_MASK);
                self.slots[slot] = entry;
            }
        }
        self.keys * 5 < self.slots.len() * 4
    }
}
