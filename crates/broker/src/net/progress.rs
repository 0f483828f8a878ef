//! Whether a client that holds shared memory is getting on with it.

use std::time::Duration;

use tokio::time::Instant;

/// A client has stalled if it moves less than [`MIN_BYTES`] in this time. So a trickle does not count.
pub const PERIOD: Duration = Duration::from_secs(1);
const MIN_BYTES: usize = 64 << 10;

/// Of one direction of a connection.
#[derive(Default)]
pub struct Progress {
    since: Option<Instant>,
    bytes: usize,
}

impl Progress {
    pub fn note(&mut self, bytes: usize) {
        self.bytes += bytes;
        if self.bytes >= MIN_BYTES {
            self.reset();
        }
    }

    pub fn reset(&mut self) {
        *self = Self::default();
    }

    pub fn has_stalled_for(&self, time: Duration, now: Instant) -> bool {
        self.since.is_some_and(|since| since + time <= now)
    }

    /// Counts from the first time that it is asked while the client `holds` memory.
    pub fn has_stalled(&mut self, holds: bool, now: Instant) -> bool {
        if !holds {
            self.reset();
            return false;
        }
        *self.since.get_or_insert(now) + PERIOD <= now
    }
}
