//! What a partition remembers of idempotent producers.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::batch::Header;
use crate::entry::AppendError;

/// Clients keep at most this many batches in flight, and may retry any of them.
const REMEMBERED_BATCHES: usize = 5;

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
