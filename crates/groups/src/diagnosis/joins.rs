//! Findings about processes that the group turns away.

use std::collections::BTreeSet;

use kohort_views::{Cause, Event, EventKind, Finding, FindingKind, Group, Health, Identity};

use super::past::member_ids;
use super::words::{count, each, finding, list, span, who};

/// A process that is turned away may stop, and Kubernetes waits up to five minutes before it starts it again.
const RESTART_MS: i64 = 6 * 60 * 1000;

pub fn findings(group: &Group, recent: &[Event]) -> impl Iterator<Item = Finding> {
    [duplicate(group, recent), refused(group, recent)].into_iter().flatten()
}

/// The members that came after that time.
fn arrivals(recent: &[Event], after_ms: i64) -> impl Iterator<Item = &Identity> {
    let rebalances = recent.iter().filter_map(|event| match &event.kind {
        EventKind::Rebalance(rebalance) => Some((event.at_ms, rebalance)),
        _ => None,
    });
    let calls = rebalances.flat_map(|(at_ms, rebalance)| {
        let further = rebalance.further_causes.iter().map(|it| (it.at_ms, it.cause, &it.member));
        further.chain([(at_ms, rebalance.cause, &rebalance.member)])
    });
    calls.filter_map(move |(at_ms, cause, member)| {
        member.as_ref().filter(|_| cause == Cause::MemberJoined && at_ms > after_ms)
    })
}

fn is_same_client(one: &Identity, other: &Identity) -> bool {
    (&one.client_id, &one.host) == (&other.client_id, &other.host)
}

fn refused(group: &Group, recent: &[Event]) -> Option<Finding> {
    let refusals = recent.iter().filter_map(|event| match &event.kind {
        EventKind::JoinRefused { by, error, detail, count, last_at_ms } => {
            Some((*last_at_ms, by, error, detail, *count))
        }
        _ => None,
    });
    let refusals = refusals.filter(|(at_ms, by, ..)| {
        group.seen_at_ms - at_ms < RESTART_MS && !arrivals(recent, *at_ms).any(|member| is_same_client(member, by))
    });
    let refusals: Vec<_> = refusals.collect();
    let (_, _, error, ..) = refusals.last()?;
    let names: BTreeSet<_> = refusals.iter().map(|(_, by, ..)| who(by)).collect();
    let summary = format!("{} cannot join the group.", list(names.iter(), String::clone));
    let evidence = each(refusals.iter().rev(), |(at_ms, by, error, detail, times)| {
        let (times, ago) = (count(*times as usize, "time"), span(group.seen_at_ms - at_ms));
        format!("{} got {error} {times}, last {ago} ago. {detail}", who(by))
    });
    let advice = match error.as_str() {
        "INCONSISTENT_GROUP_PROTOCOL" => {
            "Give it the members' partition.assignment.strategy, or a group.id of its own if it is another \
             application. To change to an assignor that cannot be listed beside the old one, stop all members first."
        }
        "INVALID_SESSION_TIMEOUT" => {
            "Change its session.timeout.ms, or the broker's group.min.session.timeout.ms or group.max.session.timeout.ms."
        }
        "UNSUPPORTED_ASSIGNOR" => "Set its group.remote.assignor to one that the broker has, or leave that unset.",
        "GROUP_MAX_SIZE_REACHED" => "Run fewer members, or raise group.max.size (KIP-848: group.consumer.max.size).",
        _ => "Stop all the classic members before you start any with group.protocol=consumer.",
    };
    Some(finding(FindingKind::JoinRefused, Health::Warning, summary, evidence, advice))
}

fn duplicate(group: &Group, recent: &[Event]) -> Option<Finding> {
    let clashes = recent.iter().filter_map(|event| match &event.kind {
        EventKind::MemberFenced { member, holder, last_at_ms, .. } => Some((*last_at_ms, member, holder)),
        _ => None,
    });
    let clashes = clashes.filter(|(at_ms, member, holder)| {
        let is_renamed = |new: &Identity| {
            new.instance_id != holder.instance_id && (is_same_client(new, member) || is_same_client(new, holder))
        };
        group.seen_at_ms - at_ms < RESTART_MS && !arrivals(recent, *at_ms).any(is_renamed)
    });
    let clashes: Vec<_> = clashes.collect();
    let id = |member: &Identity| format!("{:.100}", member.instance_id.as_deref().unwrap_or_default());
    let ids: BTreeSet<_> = clashes.iter().map(|(_, member, _)| id(member)).collect();
    ids.first()?;
    let summary = format!("More than one process uses group.instance.id {}.", list(ids.iter(), String::clone));
    let evidence = each(clashes.iter().rev(), |(at_ms, member, holder)| {
        let [fenced, kept] = [member, holder].map(|it| format!("{:.100} at {}", it.client_id, it.host));
        let ago = span(group.seen_at_ms - at_ms);
        format!(
            "{ago} ago, client {fenced} was fenced while it ran, because client {kept} had instance id {}.",
            id(member)
        )
    });
    let advice = "Give each process a group.instance.id of its own, such as its pod's name. In a deployment, stop the \
                  old process before its successor starts. A fenced consumer stops for good, so start it again.";
    let members = member_ids(group, clashes.iter().flat_map(|(_, member, holder)| [*member, *holder]));
    Some(Finding { members, ..finding(FindingKind::DuplicateInstanceId, Health::Critical, summary, evidence, advice) })
}
