use std::time::{Duration, SystemTime};

/// Milliseconds since the Unix epoch.
pub fn wall_ms() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |elapsed| elapsed.as_secs() as i64 * 1000 + i64::from(elapsed.subsec_millis()))
}

/// A client's or a setting's milliseconds. Less than none is none, and ten years is as good as forever.
pub fn millis(ms: impl Into<i64>) -> Duration {
    Duration::from_millis(ms.into().clamp(0, 10 * 365 * 24 * 3_600_000) as u64)
}
