//! Choosing the heartbeat interval. A member hears of a change only at its next heartbeat, so the interval is as short
//! as a fixed budget of heartbeats a second allows.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{ConsumerGroup, Member};
use crate::turn::Turn;

const MIN_CHANGING_INTERVAL_MS: usize = 20;
const MIN_CALM_INTERVAL_MS: usize = 50;
/// librdkafka drops its connection if a reply takes longer than the interval, which must so allow for a round trip.
const MIN_IMPATIENT_INTERVAL_MS: u64 = 200;
/// Kafka's default.
const MAX_INTERVAL_MS: usize = 5_000;

/// How many members heartbeat to a broker, over all its coordinators.
#[derive(Debug, Default)]
pub struct Load {
    members: AtomicUsize,
    /// Those in groups that are not stable. They have a budget of their own.
    changing: AtomicUsize,
}

/// One group's part of the [`Load`], given back when the group is dropped.
#[derive(Default)]
pub(super) struct Share {
    load: Option<Arc<Load>>,
    members: usize,
    changing: usize,
}

impl Share {
    fn set(&mut self, members: usize, changing: usize) {
        let Some(load) = &self.load else { return };
        for (total, old, new) in
            [(&load.members, &mut self.members, members), (&load.changing, &mut self.changing, changing)]
        {
            if *old != new {
                total.fetch_add(new.wrapping_sub(std::mem::replace(old, new)), Relaxed);
            }
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0, 0);
    }
}

impl Member {
    /// The shortest interval for a client that may use it as a timeout. A heartbeat that comes late was probably kept
    /// back by a slow reply to the one before, so the interval grows at once, and shrinks again slowly.
    pub(super) fn safe_interval_ms(&mut self, now_ms: u64) -> i32 {
        let late_ms = self.expected_ms.map_or(0, |expected_ms| now_ms.saturating_sub(expected_ms));
        let shrunk_ms = self.safe_interval_ms - self.safe_interval_ms.div_ceil(256);
        self.safe_interval_ms = shrunk_ms.max(3 * late_ms).clamp(MIN_IMPATIENT_INTERVAL_MS, MAX_INTERVAL_MS as u64);
        self.safe_interval_ms as i32
    }
}

impl ConsumerGroup {
    pub(super) fn report_load<W>(&mut self, turn: &Turn<W>) {
        self.share.load.get_or_insert_with(|| turn.config.consumer.load.clone());
        self.share.set(self.members.len(), if self.is_stable() { 0 } else { self.members.len() });
    }

    pub(super) fn budgeted_interval_ms<W>(&self, turn: &Turn<W>, least_ms: i32, session_ms: i32) -> i32 {
        let config = &turn.config.consumer;
        let spread_ms = |members: &AtomicUsize| members.load(Relaxed) * 1000 / config.heartbeats_per_second.max(1);
        let interval_ms = match self.share.changing {
            0 => spread_ms(&config.load.members).max(MIN_CALM_INTERVAL_MS),
            _ => spread_ms(&config.load.changing).max(MIN_CHANGING_INTERVAL_MS),
        };
        (interval_ms.min(MAX_INTERVAL_MS) as i32).max(least_ms).min(session_ms / 3).max(1)
    }
}
