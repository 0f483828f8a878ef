//! Findings that rest on a group's recent history.

use std::collections::BTreeSet;

use foldhash::HashMap;
use kohort_views::{Cause, Event, EventKind, Finding, FindingKind, Group, Health, Identity};

use super::words::{count, each, finding, list, span, who};

/// How far back from the group's `seen_at_ms` [`findings`] looks.
pub const WINDOW_MS: i64 = 30 * 60 * 1000;
/// The least time for which a slow member stays a finding.
const SLOW_MS: i64 = 60_000;
/// A rebalance that has waited longer than the clients' default session is not waiting for a member that died.
const HELD_UP_MS: i64 = 60_000;

/// `recent` is the group's history since [`WINDOW_MS`] ago.
pub fn findings(group: &Group, recent: &[Event]) -> Vec<Finding> {
    let slow = holding_up(group, recent).or_else(|| slow_member(group, recent));
    [super::storm::find(group, recent), slow].into_iter().flatten().collect()
}

/// Whether trouble at these rising times is over: it has stayed away for `least_ms`, and for thrice its last pause.
pub(super) fn is_over(times_ms: &[i64], least_ms: i64, now_ms: i64) -> bool {
    match *times_ms {
        [] => true,
        [.., before, last] => now_ms - last >= least_ms.max(3 * (last - before)),
        [last] => now_ms - last >= least_ms,
    }
}

/// The ids, and those of the members that have since taken the same names.
pub(super) fn member_ids<'a>(group: &Group, members: impl Iterator<Item = &'a Identity>) -> Vec<String> {
    // Members that share a name cannot be told apart.
    let mut by_name = HashMap::default();
    for now in group.members.iter().map(|now| &now.identity) {
        by_name.entry(name(now)).and_modify(|only| *only = None).or_insert(Some(now));
    }
    let both = members.flat_map(|member| [Some(member), by_name.get(&name(member)).copied().flatten()]).flatten();
    both.map(|member| member.member_id.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// What stays the same when its process starts again.
fn name(member: &Identity) -> (&str, Option<&str>) {
    member.instance_id.as_ref().map_or((&member.client_id, Some(&member.host)), |id| (id, None))
}

pub(super) fn is_namesake(one: &Identity, other: &Identity) -> bool {
    name(one) == name(other)
}

/// A member that is not yet late enough to be evicted, which by default takes five minutes.
fn holding_up(group: &Group, recent: &[Event]) -> Option<Finding> {
    let phase = recent.iter().rev().find_map(|event| match &event.kind {
        EventKind::Rebalance(rebalance) if rebalance.duration_ms.is_none() => Some((event.at_ms, &rebalance.phases)),
        _ => None,
    });
    let (started_ms, phases) = phase?;
    let (last, earlier) = phases.split_last()?;
    let waited_ms = group.seen_at_ms - started_ms - earlier.iter().map(|phase| phase.duration_ms as i64).sum::<i64>();
    let member = last.held_up_by.as_ref().filter(|_| waited_ms >= HELD_UP_MS)?;
    let summary = format!("A rebalance has been waiting {} for {}.", span(waited_ms), who(member));
    let evidence = vec![format!("Its {} phase goes on until that member answers or is evicted.", last.name)];
    let advice = "The member is busy between two polls, or stuck: look at its threads. `kohort group evict` removes it \
                  now, and a lower max.poll.interval.ms would do so sooner.";
    let found = finding(FindingKind::SlowMember, Health::Critical, summary, evidence, advice);
    Some(Finding { members: vec![member.member_id.clone()], ..found })
}

struct Lapse<'a> {
    at_ms: i64,
    member: &'a Identity,
    cause: Cause,
    is_inferred: bool,
    interval_ms: i64,
}

fn slow_member(group: &Group, recent: &[Event]) -> Option<Finding> {
    let lapses = recent.iter().filter_map(|event| match event.kind {
        EventKind::Eviction { ref member, cause, is_inferred, timeout_ms: Some(ms), .. }
            if matches!(cause, Cause::PollTimeout | Cause::RebalanceTimeout | Cause::SyncTimeout) =>
        {
            Some(Lapse { at_ms: event.at_ms, member, cause, is_inferred, interval_ms: ms.into() })
        }
        _ => None,
    });
    let mut lapses: Vec<_> = lapses.collect();
    let is_current = |member: &Identity| {
        let own: Vec<_> = lapses.iter().filter(|lapse| is_namesake(lapse.member, member)).collect();
        let times_ms: Vec<_> = own.iter().map(|lapse| lapse.at_ms).collect();
        // It cannot be late again before another interval has passed.
        !is_over(&times_ms, SLOW_MS.max(2 * own[own.len() - 1].interval_ms), group.seen_at_ms)
    };
    let mut current = lapses.iter().map(|lapse| is_current(lapse.member)).collect::<Vec<_>>().into_iter();
    lapses.retain(|_| current.next() == Some(true));

    let interval = span(lapses.last()?.interval_ms);
    let names: BTreeSet<_> = lapses.iter().map(|lapse| who(lapse.member)).collect();
    let summary = format!(
        "{} took longer between polls than max.poll.interval.ms ({interval}) allows, and lost {} partitions{}.",
        list(names.iter(), String::clone),
        if names.len() == 1 { "its" } else { "their" },
        if lapses.len() > 1 { format!(" {}", count(lapses.len(), "time")) } else { String::new() },
    );
    let evidence = each(lapses.iter().rev(), |lapse| {
        let (ago, who, interval) = (span(group.seen_at_ms - lapse.at_ms), who(lapse.member), span(lapse.interval_ms));
        match (lapse.cause, lapse.is_inferred) {
            (Cause::PollTimeout, false) => {
                format!("{ago} ago, {who} left, saying that it had not polled for {interval}.")
            }
            (Cause::PollTimeout, true) => format!(
                "{ago} ago, {who} dropped out but stayed connected, as a client does that has not polled for \
                 {interval}. It gave no reason, so this is inferred."
            ),
            _ => format!("{ago} ago, {who} was evicted after it had kept a rebalance waiting for {interval}."),
        }
    });
    let advice = "Do less between two polls: take fewer records at a time (Java: max.poll.records), or hand slow work to \
                  another thread and pause the partitions meanwhile. If the work rightly takes that long, raise \
                  max.poll.interval.ms.";
    let severity = if lapses.len() > names.len() { Health::Critical } else { Health::Warning };
    let members = member_ids(group, lapses.iter().map(|lapse| lapse.member));
    Some(Finding { members, ..finding(FindingKind::SlowMember, severity, summary, evidence, advice) })
}
