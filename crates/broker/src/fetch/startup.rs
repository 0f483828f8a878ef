//! librdkafka looks up each partition's first offset by a request of its own, and fetches as soon as it has one. It
//! keeps one fetch in flight, so the other partitions would wait out `fetch.wait.max.ms` if that one were parked.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// For this long after a ListOffsets, a fetch waits no longer than [`BRIEF_WAIT`].
const STARTUP: Duration = Duration::from_millis(100);
const BRIEF_WAIT: Duration = Duration::from_millis(10);

/// Whether a connection's consumer may be about to fetch more partitions.
#[derive(Default)]
pub struct Startup {
    is_librdkafka: AtomicBool,
    listed_at: Mutex<Option<Instant>>,
}

impl Startup {
    pub fn greet(&self, software: &str) {
        self.is_librdkafka.store(software.contains("rdkafka") || software.starts_with("confluent-kafka"), Relaxed);
    }

    pub fn note_listing(&self) {
        *self.listed_at.lock() = self.is_librdkafka.load(Relaxed).then(Instant::now);
    }

    /// When a fetch that came at `now`, and may wait this long, is answered at the latest.
    pub(super) fn deadline(&self, now: Instant, max_wait: Duration) -> Instant {
        let is_starting =
            self.is_librdkafka.load(Relaxed) && self.listed_at.lock().is_some_and(|at| now < at + STARTUP);
        now + if is_starting { max_wait.min(BRIEF_WAIT) } else { max_wait }
    }
}

#[test]
fn only_librdkafkas_fetches_just_after_a_listing_are_cut_short() {
    let max_wait = Duration::from_millis(500);
    for (software, first_wait) in [("librdkafka", BRIEF_WAIT), ("apache-kafka-java", max_wait)] {
        let (startup, before) = (Startup::default(), Instant::now());
        startup.greet(software);
        assert_eq!(startup.deadline(before, max_wait), before + max_wait);
        startup.note_listing();
        let later = Instant::now() + STARTUP;
        assert_eq!([before, later].map(|now| startup.deadline(now, max_wait) - now), [first_wait, max_wait]);
    }
}
