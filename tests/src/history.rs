//! Waiting for what a broker says of a group's past.

use std::process::Command;

use kohort_views::{Cause, Event, EventKind, Finding, FindingKind, Group, History, Rebalance};

use crate::http::view;
use crate::process::BrokerProcess;
use crate::{BROKER_PROPERTIES, eventually};

/// A `kohort serve` that keeps empty groups, with `place` for its data: `--ephemeral` or `--data-dir=…`.
pub fn serve(binary: &str, place: &str, settings: &[&str]) -> BrokerProcess {
    let always = ["offsets.retention.check.interval.ms=600000", "kohort.http.listener=127.0.0.1:0"];
    let overrides = always.iter().chain(settings).map(|setting| format!("--override={setting}"));
    BrokerProcess::start(Command::new(binary).args(["serve", BROKER_PROPERTIES, place, "--port=0"]).args(overrides))
}

pub struct Past<'a> {
    pub broker: &'a BrokerProcess,
    pub group: &'a str,
}

/// The client id of the member behind a rebalance.
pub fn client(rebalance: &Rebalance) -> &str {
    rebalance.member.as_ref().map_or("", |member| &member.client_id)
}

impl Past<'_> {
    pub fn events(&self) -> Vec<Event> {
        view::<History>(self.broker.url(), &format!("groups/{}/history", self.group)).unwrap_or_default().events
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
        let group: Group = view(self.broker.url(), &format!("groups/{}", self.group)).unwrap();
        group.findings.into_iter().find(|finding| finding.kind == kind)
    }
}
