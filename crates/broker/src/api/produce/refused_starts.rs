//! A partition takes any sequence from a producer that it does not know. If that producer's first batch was refused
//! for a reason that passes, the batches sent behind it would overtake it. So a connection remembers such refusals.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

/// Far longer than the batches that were already on their way can take.
const MEMORY: Duration = Duration::from_secs(60);
const MAX_REFUSALS: usize = 100_000;

/// A producer's id, and a hash of the topic as it was named and of the partition.
pub type Stream = (i64, u64);

#[derive(Default)]
pub struct RefusedStarts {
    is_used: AtomicBool,
    refused: Mutex<HashMap<Stream, Instant>>,
}

impl RefusedStarts {
    pub fn note(&self, stream: Stream) {
        self.is_used.store(true, Relaxed);
        let mut refused = self.refused.lock();
        if refused.len() >= MAX_REFUSALS {
            refused.clear();
        }
        refused.insert(stream, Instant::now());
    }

    pub fn contains(&self, stream: impl FnOnce() -> Stream) -> bool {
        self.is_used.load(Relaxed) && self.refused.lock().get(&stream()).is_some_and(|at| at.elapsed() < MEMORY)
    }
}
