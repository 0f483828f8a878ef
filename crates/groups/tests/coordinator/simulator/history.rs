//! The invariants of a group's history.

use kohort_groups::Coordinator;
use kohort_views::{Event, EventKind, Rebalance};

use super::checks::Violation;
use super::host::{Host, Ticket};
use crate::requests::{GROUP, text};
use crate::world::compact;

fn events(coordinator: &Coordinator<Ticket>) -> Vec<Event> {
    coordinator.history(GROUP, i64::MIN).response
}

fn rebalance(event: &Event) -> Option<&Rebalance> {
    match &event.kind {
        EventKind::Rebalance(rebalance) => Some(rebalance),
        _ => None,
    }
}

/// `twin` was loaded from all that the host's coordinator has written.
pub fn is_bounded_and_kept(host: &Host, twin: &Coordinator<Ticket>) -> Result<(), Violation> {
    let (mut log, limits) = (host.history_log(), &host.config.limits);
    let end = log.len();
    compact(&mut log, end, false);
    let size_bytes: usize = log.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, Vec::len)).sum();
    if log.len() > limits.group_history_events || size_bytes > limits.history_bytes {
        return Err(Violation::WrongHistory(format!("it has {} events in {size_bytes} bytes", log.len())));
    }
    // The rest may have changed since it was written.
    let is_final = |event: &Event| match &event.kind {
        EventKind::Rebalance(rebalance) => rebalance.duration_ms.is_some(),
        kind => !matches!(
            kind,
            EventKind::CommitRefused { .. } | EventKind::JoinRefused { .. } | EventKind::MemberFenced { .. }
        ),
    };
    let (mut live, replayed) = (events(&host.coordinator), events(twin));
    let unfinished = live.iter().filter_map(rebalance).filter(|rebalance| rebalance.duration_ms.is_none()).count();
    live.retain(is_final);
    // Loading may end a rebalance and begin another, which push out the oldest events.
    let is_full = log.len() + 2 > limits.group_history_events || size_bytes > limits.history_bytes / 2;
    let lost = live.iter().rev().take(if is_full { 1 } else { usize::MAX }).find(|event| !replayed.contains(event));
    match (lost, unfinished) {
        (Some(lost), _) if !is_full || live.len() > 2 => Err(Violation::WrongHistory(format!("replay lost {lost:?}"))),
        (_, 2..) => Err(Violation::WrongHistory("two rebalances are under way".to_owned())),
        _ => Ok(()),
    }
}

/// A group that has settled has no rebalance under way, and its last one left it as it is.
pub fn is_at_rest(host: &Host) -> Result<(), Violation> {
    let events = events(&host.coordinator);
    let members = host.coordinator.describe_group(5, &text(GROUP)).response.members.len()
        + host.coordinator.describe_consumer_group(&text(GROUP)).response.complete(&host.world).members.len();
    let last = events.iter().rev().find_map(rebalance);
    match last.is_none_or(|last| last.duration_ms.is_some() && last.members == members) {
        true => Ok(()),
        false => Err(Violation::WrongHistory(format!("{members} members settled after {last:?}"))),
    }
}
