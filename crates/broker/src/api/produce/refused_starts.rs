//! A partition takes any sequence from a producer that it does not know. If that producer's first batch was refused
//! for a reason that passes, the batches sent behind it would overtake it. So a connection remembers such refusals.
//!
//! A batch of a transaction counts as refused until it is written, whatever its sequence. Its producer may expire while
//! it is on its way, and by the time that it is refused for that, the next batch has been proposed.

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
    /// The lowest sequence, and when it last came.
    refused: Mutex<HashMap<Stream, (i32, Instant)>>,
}

impl RefusedStarts {
    pub fn note(&self, stream: Stream, sequence: i32) {
        if self.is_behind(|| stream, sequence) {
            return;
        }
        self.is_used.store(true, Relaxed);
        let mut refused = self.refused.lock();
        if refused.len() >= MAX_REFUSALS {
            refused.clear();
        }
        refused.insert(stream, (sequence, Instant::now()));
    }

    /// A batch has been written, so the partition keeps the order by itself.
    pub fn forget(&self, stream: Stream) {
        self.refused.lock().remove(&stream);
    }

    pub fn is_behind(&self, stream: impl FnOnce() -> Stream, sequence: i32) -> bool {
        let is_ahead = |&(first, at): &(i32, Instant)| first < sequence && at.elapsed() < MEMORY;
        self.is_used.load(Relaxed) && self.refused.lock().get(&stream()).is_some_and(is_ahead)
    }
}

#[test]
fn only_later_batches_are_behind_one_that_is_not_written() {
    let (starts, stream): (_, Stream) = (RefusedStarts::default(), (7, 1));
    let behind = || [5, 6, 7].map(|sequence| starts.is_behind(|| stream, sequence));
    starts.note(stream, 5);
    starts.note(stream, 6);
    assert_eq!(behind(), [false, true, true]);
    starts.forget(stream);
    assert_eq!(behind(), [false; 3]);
}
