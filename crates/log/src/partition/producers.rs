//! What a partition remembers of idempotent producers.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::batch::Header;
use crate::entry::AppendError;

/// Clients keep at most this many batches in flight, and may retry any of them.
const REMEMBERED_BATCHES: usize = 5;
/// Every replica and every replay must forget the same producers, so this is no setting.
const MAX_PRODUCERS: usize = 100_000;
/// How many stay when one more comes. Forgetting many at once spares appends an index by idleness.
const KEPT_PRODUCERS: usize = MAX_PRODUCERS / 10 * 9;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Producers(BTreeMap<i64, Producer>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Producer {
    epoch: i16,
    last_write_ms: i64,
    batches: VecDeque<Written>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Written {
    first_sequence: i32,
    last_sequence: i32,
    pub base_offset: i64,
    pub max_timestamp: i64,
}

/// Sequences wrap from the greatest `i32` to 0.
fn advance(sequence: i32, steps: i32) -> i32 {
    sequence.wrapping_add(steps) & i32::MAX
}

impl Producers {
    /// Notes a batch that is about to be appended at `base_offset`. A retry gives its first appearance instead.
    pub fn admit(&mut self, header: Header, base_offset: i64, now_ms: i64) -> Result<Option<Written>, AppendError> {
        if header.producer_id() < 0 {
            return Ok(None);
        }
        let (epoch, first_sequence) = (header.producer_epoch(), header.base_sequence());
        let last_sequence = advance(first_sequence, header.last_offset_delta());
        if self.0.len() >= MAX_PRODUCERS && !self.0.contains_key(&header.producer_id()) {
            self.forget_longest_idle();
        }
        let producer = self.0.entry(header.producer_id()).or_default();
        // An unknown producer may start anywhere: it may have expired, or its topic may have been recreated.
        if let Some(newest) = producer.batches.back() {
            if epoch < producer.epoch {
                return Err(AppendError::StaleProducerEpoch { epoch, current: producer.epoch });
            }
            let same_epoch = epoch == producer.epoch;
            let is_same = |old: &&Written| (old.first_sequence, old.last_sequence) == (first_sequence, last_sequence);
            if let Some(original) = producer.batches.iter().find(is_same).filter(|_| same_epoch) {
                return Ok(Some(*original));
            }
            let expected = if same_epoch { advance(newest.last_sequence, 1) } else { 0 };
            if first_sequence != expected {
                return Err(AppendError::OutOfOrderSequence { sequence: first_sequence, expected });
            }
            if !same_epoch {
                producer.batches.clear();
            }
        }
        if producer.batches.len() == REMEMBERED_BATCHES {
            producer.batches.pop_front();
        }
        let max_timestamp = header.max_timestamp();
        producer.batches.push_back(Written { first_sequence, last_sequence, base_offset, max_timestamp });
        producer.epoch = epoch;
        producer.last_write_ms = now_ms;
        Ok(None)
    }

    fn forget_longest_idle(&mut self) {
        // Offsets order the writes of one millisecond.
        let recency =
            |producer: &Producer| (producer.last_write_ms, producer.batches.back().map(|last| last.base_offset));
        let mut all: Vec<_> = self.0.values().map(recency).collect();
        let oldest_kept = *all.select_nth_unstable(self.0.len() - KEPT_PRODUCERS).1;
        self.0.retain(|_, producer| recency(producer) >= oldest_kept);
    }

    /// Refuses a batch that is not the first of a producer which has written nothing here.
    pub fn check_start(&self, header: Header) -> Result<(), AppendError> {
        match header.base_sequence() {
            sequence @ 1.. if !self.0.contains_key(&header.producer_id()) => {
                Err(AppendError::OutOfOrderSequence { sequence, expected: 0 })
            }
            _ => Ok(()),
        }
    }

    pub fn any_idle_since(&self, before_ms: i64) -> bool {
        self.0.values().any(|producer| producer.last_write_ms < before_ms)
    }

    pub fn expire(&mut self, before_ms: i64) {
        self.0.retain(|_, producer| producer.last_write_ms >= before_ms);
    }

    /// The base offset of each producer's last batch.
    pub fn last_batches(&self) -> impl Iterator<Item = i64> {
        self.0.values().filter_map(|producer| Some(producer.batches.back()?.base_offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::batch::Builder;

    /// Returns whether the batch was taken for a retry. A thousand offsets share each millisecond.
    fn write(producers: &mut Producers, id: usize, sequence: i32, offset: usize) -> bool {
        let mut builder = Builder::default();
        builder.push(b"", None);
        let mut batch = builder.finish(0).to_vec();
        // The producer's id, epoch and sequence.
        batch[43..57].copy_from_slice(&[&(id as i64).to_be_bytes()[..], &[0, 0], &sequence.to_be_bytes()].concat());
        producers.admit(Header::parse(&batch).unwrap(), offset as i64, offset as i64 / 1_000).unwrap().is_some()
    }

    #[test]
    fn past_the_limit_the_longest_idle_are_forgotten_alike_after_a_checkpoint() {
        let mut live = Producers::default();
        // Ids fall, so that their order is not that of idleness.
        (0..MAX_PRODUCERS).for_each(|n| assert!(!write(&mut live, MAX_PRODUCERS - n, 0, n)));
        assert!(!write(&mut live, MAX_PRODUCERS, 1, MAX_PRODUCERS));
        assert_eq!(live.0.len(), MAX_PRODUCERS);

        let stored = postcard::to_extend(&live, Vec::new()).unwrap();
        for mut producers in [live, postcard::from_bytes(&stored).unwrap()] {
            assert!(!write(&mut producers, 0, 0, MAX_PRODUCERS + 1));
            let kept = (0..KEPT_PRODUCERS).chain([MAX_PRODUCERS]);
            assert!(producers.0.keys().map(|id| *id as usize).eq(kept));
            assert!(write(&mut producers, MAX_PRODUCERS, 1, MAX_PRODUCERS + 2));
            assert!(!write(&mut producers, KEPT_PRODUCERS, 7, MAX_PRODUCERS + 2));
        }
    }
}
