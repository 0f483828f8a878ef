//! The test kit, which only Kohort has: waits, causes, injected faults and nodes that come and go.

mod causes;
mod injection;
mod nodes;
mod waits;

use kohort::views::{Cause, EventKind};
use kohort_tests::TestBroker;

use crate::support::*;

fn start() -> Client {
    Client::of(TestBroker::with(&[]))
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, kohort::Error>, parts: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} should be in: {message}");
}

/// The causes of the group's evictions and of its rebalances.
fn causes(group: &Group) -> (Vec<Cause>, Vec<Cause>) {
    let (mut evictions, mut rebalances) = (Vec::new(), Vec::new());
    for event in group.client.kohort().history(&group.id).unwrap().events {
        match event.kind {
            EventKind::Eviction { cause, .. } => evictions.push(cause),
            EventKind::Rebalance(rebalance) => rebalances.push(rebalance.cause),
            _ => {}
        }
    }
    (evictions, rebalances)
}
