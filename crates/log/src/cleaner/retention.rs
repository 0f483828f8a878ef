use crate::Partition;

/// `None` is no limit.
#[derive(Clone, Copy)]
pub struct Retention {
    pub ms: Option<i64>,
    pub bytes: Option<u64>,
}

impl Partition {
    /// The log start that `retention` calls for, if that is a later one. As in Kafka, only whole segments go.
    /// One that an open transaction reaches stays, or that transaction could commit with a part missing.
    pub fn start_under(&self, retention: Retention, now_ms: i64) -> Option<i64> {
        let state = self.state.lock();
        let mut left_bytes: u64 = state.segments.iter().map(|segment| segment.log.bytes()).sum();
        let expired = state.segments.iter().take_while(|segment| {
            left_bytes -= segment.log.bytes();
            retention.bytes.is_some_and(|bytes| left_bytes >= bytes)
                || retention.ms.is_some_and(|ms| now_ms.saturating_sub(segment.summary.newest_ms()) > ms)
        });
        expired.map(|segment| segment.summary.end_offset).take_while(|&end| end <= state.ledger.stable_offset()).last()
    }
}
