//! What is wrong with a group, in plain words. It rests on views alone, so it serves for another broker's groups too.

mod assignment;
mod joins;
mod offsets;
mod past;
mod storm;
mod stuck;
mod transactions;
pub mod words;

use kohort_views::{Event, FindingKind, Group, GroupPartition, GroupSummary, Health};
pub use past::WINDOW_MS;

/// Fills in what follows from a group's members and partitions: its coverage, lag, findings and health.
/// `recent` is its history since [`WINDOW_MS`] ago. Its `uncommitted_records` are so far those of partitions that it
/// does not list.
pub fn complete(group: &mut Group, recent: &[Event]) {
    let subscriptions = assignment::Subscriptions::of(group);
    let coverage = subscriptions.as_ref().and_then(|subscriptions| subscriptions.coverage(group));
    let mut findings = Vec::new();
    if let Some(subscriptions) = subscriptions.as_ref().filter(|_| is_settled(group)) {
        findings.extend(assignment::findings(group, subscriptions));
    }
    findings.extend(offsets::findings(group));
    findings.extend(stuck::find(group, &findings));
    findings.extend(transactions::blocked(group));
    findings.extend(past::findings(group, recent));
    findings.extend(joins::findings(group, recent));
    findings.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.kind));
    group.coverage = coverage;
    group.lag = group.partitions.iter().filter_map(|partition| partition.lag).reduce(i64::saturating_add);
    group.lag_seconds = group.partitions.iter().filter_map(|partition| partition.lag_seconds).reduce(f64::max);
    let uncommitted = group.partitions.iter().filter(|partition| partition.committed_offset.is_none());
    group.uncommitted_records += uncommitted.filter_map(GroupPartition::log_length).sum::<i64>();
    group.health = findings.first().map_or(Health::Healthy, |gravest| gravest.severity);
    group.findings = findings;
}

/// For a caller who sees too little of a group for the other findings to be sure.
pub fn keep_findings(group: &mut Group, is_kept: fn(FindingKind) -> bool) {
    group.findings.retain(|finding| is_kept(finding.kind));
    group.health = group.findings.iter().map(|finding| finding.severity).max().unwrap_or(Health::Healthy);
}

pub fn summary(group: &Group) -> GroupSummary {
    GroupSummary {
        id: group.id.clone(),
        protocol: group.protocol,
        state: group.state.clone(),
        health: group.health,
        members: group.members.len(),
        topics: group.partitions.chunk_by(|a, b| a.topic == b.topic).map(|run| run[0].topic.clone()).collect(),
        coverage: group.coverage,
        lag: group.lag,
        lag_seconds: group.lag_seconds,
        uncommitted_records: group.uncommitted_records,
        findings: group.findings.iter().map(|finding| finding.kind).collect(),
    }
}

/// During a rebalance, partitions are rightly without owners and members without partitions.
fn is_settled(group: &Group) -> bool {
    group.state == "Stable" && !group.is_rebalancing
}
