//! What a partition remembers of idempotent and transactional producers.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Fence, Terms};
use crate::batch::Header;
use crate::entry::{AppendError, Marker, Sequencing};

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
    fence: Fence,
    last_write_ms: i64,
    /// Those of its current epoch.
    batches: VecDeque<Written>,
    /// Of its open transaction. A producer that has one is never forgotten.
    first_offset: Option<i64>,
}

pub struct ProducerState {
    pub id: i64,
    pub fence: Fence,
    pub last_sequence: Option<i32>,
    pub last_timestamp: i64,
    /// Of its open transaction.
    pub first_offset: Option<i64>,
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

impl Producer {
    /// Returns a retry's first appearance.
    fn check_sequence(&self, epoch: i16, batch: Written, must_start: bool) -> Result<Option<Written>, AppendError> {
        let same_epoch = epoch == self.fence.epoch;
        let is_same =
            |old: &&Written| (old.first_sequence, old.last_sequence) == (batch.first_sequence, batch.last_sequence);
        if let Some(original) = self.batches.iter().find(is_same).filter(|_| same_epoch) {
            return Ok(Some(*original));
        }
        let expected = match self.batches.back() {
            Some(newest) if same_epoch => advance(newest.last_sequence, 1),
            None if !must_start => batch.first_sequence,
            _ => 0,
        };
        let sequence = batch.first_sequence;
        if sequence == expected { Ok(None) } else { Err(AppendError::OutOfOrderSequence { sequence, expected }) }
    }

    fn set_fence(&mut self, fence: Fence, now_ms: i64) {
        if fence.epoch != self.fence.epoch {
            self.batches.clear();
        }
        (self.fence, self.last_write_ms) = (fence, now_ms);
    }

    fn is_idle_since(&self, before_ms: i64) -> bool {
        self.last_write_ms < before_ms && self.first_offset.is_none()
    }
}

impl Producers {
    /// Notes a batch that is about to be appended at `base_offset`. A retry gives its first appearance instead.
    pub fn admit(
        &mut self,
        header: Header,
        terms: Terms,
        base_offset: i64,
        now_ms: i64,
    ) -> Result<Option<Written>, AppendError> {
        if header.producer_id() < 0 {
            return Ok(None);
        }
        let (epoch, first_sequence) = (header.producer_epoch(), header.base_sequence());
        let last_sequence = advance(first_sequence, header.last_offset_delta());
        let batch = Written { first_sequence, last_sequence, base_offset, max_timestamp: header.max_timestamp() };
        let (known, unknown) = (self.0.get(&header.producer_id()), Producer::default());
        let producer = known.unwrap_or(&unknown);
        let mut fence = producer.fence;
        known.map_or(Ok(()), |_| fence.check_epoch(epoch))?;
        // An unknown producer may start anywhere: it may have expired, or its topic may have been recreated.
        let must_start = known.is_some() || terms.sequencing == Sequencing::Strict;
        let has_sequence = terms.sequencing != Sequencing::Unchecked;
        if has_sequence && let Some(original) = producer.check_sequence(epoch, batch, must_start)? {
            return Ok(Some(original));
        }
        match terms.markers {
            Some(markers) => fence.admit_write(epoch, markers)?,
            None if fence.is_open => return Err(AppendError::TransactionOpen),
            None => fence.epoch = epoch,
        }

        let producer = self.entry(header.producer_id());
        producer.set_fence(fence, now_ms);
        producer.first_offset = producer.first_offset.or(fence.is_open.then_some(base_offset));
        if producer.batches.len() == REMEMBERED_BATCHES {
            producer.batches.pop_front();
        }
        producer.batches.extend(has_sequence.then_some(batch));
        Ok(None)
    }

    /// Returns whether the marker goes into the log.
    pub fn admit_marker(&mut self, marker: &Marker, now_ms: i64) -> Result<bool, AppendError> {
        let mut fence = self.fence(marker.producer_id);
        let is_needed = fence.admit_marker(marker)?;
        // A marker that a restart sends again is no sign of life.
        let known = self.0.get(&marker.producer_id).filter(|_| !is_needed);
        let written_ms = known.map_or(now_ms, |producer| producer.last_write_ms);
        let producer = self.entry(marker.producer_id);
        producer.set_fence(fence, written_ms);
        producer.first_offset.take_if(|_| !fence.is_open);
        Ok(is_needed)
    }

    fn entry(&mut self, id: i64) -> &mut Producer {
        // Open transactions may keep the count above the limit, and must not make each newcomer pay for a sweep.
        let is_full = self.0.len() >= MAX_PRODUCERS && self.0.len().is_multiple_of(MAX_PRODUCERS - KEPT_PRODUCERS);
        if is_full && !self.0.contains_key(&id) {
            self.forget_longest_idle();
        }
        self.0.entry(id).or_default()
    }

    pub fn fence(&self, id: i64) -> Fence {
        self.0.get(&id).map_or_else(Fence::default, |producer| producer.fence)
    }

    pub fn first_offset(&self, id: i64) -> Option<i64> {
        self.0.get(&id)?.first_offset
    }

    pub fn describe(&self) -> Vec<ProducerState> {
        let describe = |(&id, producer): (&i64, &Producer)| {
            let last = producer.batches.back();
            ProducerState {
                id,
                fence: producer.fence,
                last_sequence: last.map(|last| last.last_sequence),
                last_timestamp: last.map_or(producer.last_write_ms, |last| last.max_timestamp),
                first_offset: producer.first_offset,
            }
        };
        self.0.iter().map(describe).collect()
    }

    fn forget_longest_idle(&mut self) {
        // Offsets order the writes of one millisecond.
        let recency =
            |producer: &Producer| (producer.last_write_ms, producer.batches.back().map(|last| last.base_offset));
        let mut all: Vec<_> = self.0.values().map(recency).collect();
        let oldest_kept = *all.select_nth_unstable(self.0.len() - KEPT_PRODUCERS).1;
        self.0.retain(|_, producer| recency(producer) >= oldest_kept || producer.first_offset.is_some());
    }

    pub fn any_idle_since(&self, before_ms: i64) -> bool {
        self.0.values().any(|producer| producer.is_idle_since(before_ms))
    }

    pub fn expire(&mut self, before_ms: i64) {
        self.0.retain(|_, producer| !producer.is_idle_since(before_ms));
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
        let terms = Terms { sequencing: Sequencing::Lenient, markers: None };
        producers.admit(Header::parse(&batch).unwrap(), terms, offset as i64, offset as i64 / 1_000).unwrap().is_some()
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
