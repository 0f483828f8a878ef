use std::time::Duration;

pub use kohort_cluster::wall_ms;

/// A client's or a setting's milliseconds. Less than none is none, and ten years is as good as forever.
pub fn millis(ms: impl Into<i64>) -> Duration {
    Duration::from_millis(ms.into().clamp(0, 10 * 365 * 24 * 3_600_000) as u64)
}
