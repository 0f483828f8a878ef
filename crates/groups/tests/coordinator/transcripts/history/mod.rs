//! A group's history, and the findings that rest on it. Apache Kafka has neither.

mod bounds;
mod classic;
mod consumer;
mod findings;
mod joins;
mod offsets;
mod polls;
mod progress;

use kohort_views::{Cause, Event, EventKind, Finding, FindingKind, Group, Rebalance};

use super::prelude::*;

impl Rig {
    /// Later requests come from this client, on a connection that is open.
    fn connect(&mut self, client_id: &'static str, connection: u64) {
        (self.caller.client_id, self.caller.connection) = (client_id, connection);
        self.config.connections.set_open(connection, true);
    }

    fn hang_up(&mut self, connection: u64) {
        self.config.connections.set_open(connection, false);
    }

    fn history(&self) -> Vec<Event> {
        self.coordinator.history(GROUP, i64::MIN).response
    }

    /// The events other than rebalances.
    fn incidents(&self) -> Vec<EventKind> {
        let kinds = self.history().into_iter().map(|event| event.kind);
        kinds.filter(|kind| !matches!(kind, EventKind::Rebalance(_))).collect()
    }

    fn rebalances(&self) -> Vec<Rebalance> {
        let rebalance = |event: Event| if let EventKind::Rebalance(it) = event.kind { Some(*it) } else { None };
        self.history().into_iter().filter_map(rebalance).collect()
    }

    fn last_rebalance(&self) -> Rebalance {
        self.rebalances().pop().unwrap()
    }

    fn last_cause(&self) -> (Cause, bool) {
        (self.last_rebalance().cause, self.last_rebalance().is_inferred)
    }

    /// Each with the setting whose time ran out.
    fn evictions(&self) -> Vec<String> {
        let eviction = |kind| match kind {
            EventKind::Eviction { cause, timeout, timeout_ms, .. } => {
                Some(format!("{} {}={}", cause.name(), timeout.unwrap_or_default(), timeout_ms.unwrap_or_default()))
            }
            _ => None,
        };
        self.incidents().into_iter().filter_map(eviction).collect()
    }

    fn lines(&mut self) -> Vec<String> {
        self.output.notices.drain(..).map(|notice| notice.to_string()).collect()
    }

    fn finding(&self, kind: FindingKind) -> Option<Finding> {
        self.finding_with(kind, |_| ())
    }

    /// `fill` adds to the view what the logs would.
    fn finding_with(&self, kind: FindingKind, fill: impl FnOnce(&mut Group)) -> Option<Finding> {
        let snapshot = self.coordinator.snapshot(&self.world.step(&mut Default::default()), GROUP).response.unwrap();
        let mut group = snapshot.view(&self.world);
        let recent = self.coordinator.history(GROUP, group.seen_at_ms - kohort_groups::diagnosis::WINDOW_MS).response;
        fill(&mut group);
        kohort_groups::diagnosis::complete(&mut group, &recent);
        group.findings.into_iter().find(|finding| finding.kind == kind)
    }

    /// Heartbeats for these KIP-848 members until their group is stable.
    fn reconcile(&mut self, ids: &[&str]) {
        for id in ids.iter().cycle().take(4 * ids.len()) {
            let described = self.describe_consumer().members;
            let member = described.iter().find(|member| member.member_id.as_str() == *id).unwrap();
            let topics = member.assignment.topic_partitions.iter();
            let has = topics.flat_map(|topic| partitions(&topic.topic_name, topic.partitions.clone())).collect();
            self.report(id, member.member_epoch, &has).unwrap();
        }
        assert_eq!(self.describe_consumer().group_state.as_str(), "Stable");
    }
}

/// Each phase's name and length, and the member that held it up.
fn phases(rebalance: &Rebalance) -> Vec<(&str, u64, &str)> {
    let phases = rebalance.phases.iter();
    phases.map(|it| (&*it.name, it.duration_ms, it.held_up_by.as_ref().map_or("", |by| &by.member_id))).collect()
}

/// The partitions of each move, with their former and their new owner.
fn moves(rebalance: &Rebalance) -> Vec<(Vec<i32>, &str, &str)> {
    let moves = rebalance.moves.iter();
    moves.map(|it| (it.partitions.clone(), it.from.as_deref().unwrap_or(""), it.to.as_deref().unwrap_or(""))).collect()
}
