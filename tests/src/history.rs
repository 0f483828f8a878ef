//! Waiting for what an embedded broker says of a group's past.

use kohort_views::{Cause, Event, EventKind, Finding, FindingKind, Rebalance};

use crate::{TestBroker, eventually};

pub struct Past<'a> {
    pub broker: &'a TestBroker,
    pub group: &'a str,
}

/// The client id of the member behind a rebalance.
pub fn client(rebalance: &Rebalance) -> &str {
    rebalance.member.as_ref().map_or("", |member| &member.client_id)
}

impl Past<'_> {
    pub fn events(&self) -> Vec<Event> {
        self.broker.kohort().history(self.group).map(|history| history.events).unwrap_or_default()
    }

    /// Waits for an event in which `pick` finds something. A failing test's output has the history as it grew.
    pub async fn event<T>(&self, what: &str, pick: impl Fn(EventKind) -> Option<T>) -> T {
        let mut shown = Vec::new();
        eventually(what, async || {
            let events = self.events();
            for event in events.iter().filter(|event| !shown.contains(*event)) {
                eprintln!("{}", serde_json::to_string(event).unwrap());
            }
            shown.clone_from(&events);
            events.into_iter().rev().find_map(|event| pick(event.kind))
        })
        .await
    }

    /// The latest rebalance with this cause that has ended.
    pub async fn rebalance(&self, cause: Cause) -> Rebalance {
        self.event(cause.name(), |kind| match kind {
            EventKind::Rebalance(it) if it.cause == cause && it.duration_ms.is_some() => Some(*it),
            _ => None,
        })
        .await
    }

    /// The client id of a member that was evicted for this cause, whether that is inferred, and the timeout.
    pub async fn eviction(&self, wanted: Cause) -> (String, bool, Option<i32>) {
        self.event(wanted.name(), |kind| match kind {
            EventKind::Eviction { member, cause, is_inferred, timeout_ms, .. } if cause == wanted => {
                Some((member.client_id, is_inferred, timeout_ms))
            }
            _ => None,
        })
        .await
    }

    /// Waits until the group has this many members and no rebalance under way. Returns all its rebalances.
    pub async fn settled(&self, members: usize) -> Vec<Rebalance> {
        eventually(&format!("a settled group of {members}"), async || {
            let rebalance = |event: Event| if let EventKind::Rebalance(it) = event.kind { Some(*it) } else { None };
            let all: Vec<_> = self.events().into_iter().filter_map(rebalance).collect();
            all.last().is_some_and(|last| last.duration_ms.is_some() && last.members == members).then_some(all)
        })
        .await
    }

    pub fn finding(&self, kind: FindingKind) -> Option<Finding> {
        self.broker.kohort().group(self.group).unwrap().findings.into_iter().find(|finding| finding.kind == kind)
    }
}
