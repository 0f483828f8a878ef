//! The words that the tests are written in. Each test file imports all of them.

mod acls;
mod brokers;
mod classic;
mod client;
mod configs;
mod consumer;
mod group;
mod log;
mod offsets_topic;
mod replicas;
mod topics;
pub mod transactions;

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

pub use acls::*;
pub use brokers::*;
pub use bytes::Bytes;
pub use classic::*;
pub use client::*;
pub use configs::*;
pub use consumer::*;
pub use group::*;
pub use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;
pub use kohort_client::text;
use kohort_tests::Patience;
pub use kohort_tests::errors::*;
pub use kohort_tests::records::*;
pub use kohort_tests::requests::*;
pub use kohort_tests::{routes, unique};
pub use log::*;
pub use offsets_topic::*;
pub use replicas::*;
pub use uuid::Uuid;

/// A timeout that no test lives to see.
pub const LONG_MS: i32 = 300_000;
/// A timeout that a test waits out, yet that a few requests on a loaded machine fit in.
pub const SHORT_MS: i32 = 2_000;
/// A pause after which Kohort holds a heartbeat. It holds none for longer than the pause before it.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);
pub const HOUR_MS: i64 = 3_600_000;

/// Every version of `R` that Kafka 4.4 serves.
pub fn versions<R: Request>() -> RangeInclusive<i16> {
    R::VERSIONS.min..=R::VERSIONS.max
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

#[track_caller]
pub fn only<T: std::fmt::Debug>(mut items: Vec<T>) -> T {
    assert_eq!(items.len(), 1, "{items:?}");
    items.remove(0)
}

/// Asks `probe` until it gives `expected`.
#[track_caller]
pub fn until<T: PartialEq<U> + std::fmt::Debug, U: std::fmt::Debug>(expected: U, mut probe: impl FnMut() -> T) {
    Patience::USUAL.wait(|| match probe() {
        seen if seen == expected => Ok(()),
        seen => Err(format!("{expected:?}; last saw {seen:?}")),
    })
}

/// Repeats `step` for half as long again as `SHORT_MS`.
pub fn outlast_short_timeout(mut step: impl FnMut()) {
    let end = Instant::now() + Duration::from_millis(SHORT_MS as u64 * 3 / 2);
    until(true, || {
        step();
        Instant::now() > end
    });
}
