//! Telling a storm of rebalances from a start-up or a rolling restart, which can have just as many.
//!
//! Member ids change with every start, so history is read as seats: a member that joins takes the seat that another
//! has left. In a start-up or a rolling restart each seat changes hands once at most. In a storm, one does so again
//! and again.

use std::collections::BTreeMap;

use foldhash::HashMap;
use kohort_views::{Cause, Event, EventKind, Finding, FindingKind, Group, GroupPartition, Health, Identity};

use super::past::{is_namesake, is_over, member_ids};
use super::words::{by_topic, count, each, finding, list, name, span, who};

/// A storm is this many calls from one seat within [`BURST_MS`], which is three times out and twice in again.
const BURST_CALLS: usize = 5;
const BURST_MS: i64 = 120_000;
/// Or this many within the window, as from a process in a slow loop of crashes.
const SLOW_CALLS: usize = 10;
/// With nobody to disturb, someone may just be trying things out. Then it takes this many within [`BURST_MS`].
const HARMLESS_CALLS: usize = 9;
/// Kafka Connect and Kafka Streams move tasks by asking for rebalances. Fewer of those from one seat are not counted.
const TASK_CALLS: usize = 30;
/// The least time without a call after which a storm is over.
const CALM_MS: i64 = 30_000;
/// A little more than history takes to tell a leave from a poll timeout.
const UNSETTLED_MS: i64 = 3_000;
/// How many of the seats that were left last a newcomer looks through for its own name.
const MAX_SEARCHED: usize = 64;

/// One call for a rebalance.
#[derive(Clone, Copy)]
struct Call<'a> {
    at_ms: i64,
    cause: Cause,
    member: Option<&'a Identity>,
    /// The client's reason, or else the coordinator's detail.
    words: Option<&'a str>,
}

impl Call<'_> {
    fn is_eviction(&self) -> bool {
        use Cause::*;
        matches!(self.cause, SessionTimeout | RebalanceTimeout | SyncTimeout | PollTimeout | ConnectionClosed)
    }

    fn is_departure(&self) -> bool {
        self.is_eviction() || matches!(self.cause, Cause::MemberLeft | Cause::MemberRemoved)
    }
}

fn calls(recent: &[Event]) -> Vec<Call<'_>> {
    let (mut calls, mut sessions_ms) = (Vec::new(), HashMap::default());
    for event in recent {
        match &event.kind {
            EventKind::Rebalance(it) => {
                // A leader that starts by assigning nothing joins twice for one start.
                let is_second_join = it.cause == Cause::MemberRejoined && it.is_inferred;
                let first = (!is_second_join).then_some((event.at_ms, it.cause, &it.member, &it.reason, &it.detail));
                let further =
                    it.further_causes.iter().map(|it| (it.at_ms, it.cause, &it.member, &it.reason, &it.detail));
                calls.extend(first.into_iter().chain(further).map(|(at_ms, cause, member, reason, detail)| Call {
                    at_ms,
                    cause,
                    member: member.as_ref(),
                    words: reason.as_deref().or(detail.as_deref()),
                }));
            }
            EventKind::Eviction { member, cause: Cause::SessionTimeout, timeout_ms: Some(ms), .. } => {
                sessions_ms.insert(&member.member_id, i64::from(*ms));
            }
            _ => {}
        }
    }
    // A process that died left its seat a session before anyone knew, and its successor has joined since.
    calls.sort_by_cached_key(|call| {
        let session_ms = call.member.and_then(|member| sessions_ms.get(&member.member_id));
        call.at_ms - session_ms.filter(|_| call.cause == Cause::SessionTimeout).unwrap_or(&0)
    });
    calls
}

/// Each seat's calls in order of time, but for the join that made the seat. The first is that of the topics.
fn seats<'a>(calls: &[Call<'a>]) -> Vec<Vec<Call<'a>>> {
    let (mut seats, mut taken) = (vec![Vec::<Call>::new()], HashMap::<&str, usize>::default());
    let mut left = Vec::<(&Identity, usize)>::new();
    for &call in calls.iter().filter(|call| call.cause != Cause::Forced) {
        if call.cause == Cause::PartitionsChanged {
            // Each member of a classic group may find the same change for itself.
            if !seats[0]
                .iter()
                .rev()
                .take(MAX_SEARCHED)
                .any(|earlier| earlier.words == call.words && call.member.is_some() && earlier.member != call.member)
            {
                seats[0].push(call);
            }
            continue;
        }
        let Some(member) = call.member else { continue };
        let key = member.instance_id.as_ref().unwrap_or(&member.member_id);
        let is_join = call.cause == Cause::MemberJoined;
        let mut seat = taken.get(key.as_str()).copied();
        if is_join && seat.is_none() {
            let own = left.iter().rev().take(MAX_SEARCHED).position(|(former, _)| is_namesake(former, member));
            seat = left.len().checked_sub(1 + own.unwrap_or(0)).map(|at| left.remove(at).1);
        }
        let is_new = seat.is_none();
        let seat = seat.unwrap_or_else(|| {
            seats.push(Vec::new());
            seats.len() - 1
        });
        seats[seat].extend((!(is_new && is_join)).then_some(call));
        if call.is_departure() {
            taken.remove(key.as_str());
            left.push((member, seat));
        } else {
            taken.insert(key, seat);
        }
    }
    seats.iter_mut().for_each(|seat| seat.sort_by_key(|call| call.at_ms));
    seats
}

fn drop_moves_of_tasks(seat: &mut Vec<Call>) {
    let moves_tasks = |call: &Call| matches!(call.cause, Cause::MemberRejoined | Cause::SubscriptionChanged);
    if seat.iter().filter(|call| moves_tasks(call)).count() < TASK_CALLS {
        seat.retain(|call| !moves_tasks(call));
    }
}

fn is_stormy(seat: &[Call], group: &Group, all: &[Call]) -> bool {
    // Leaving and coming back at once is one beat of the storm, not a pause in it.
    let beats = seat.iter().filter(|call| call.cause != Cause::MemberJoined).map(|call| call.at_ms);
    let beats_ms: Vec<_> = beats.collect();
    if seat.len() < BURST_CALLS || is_over(&beats_ms, CALM_MS, group.seen_at_ms) {
        return false;
    }
    let within_burst =
        |calls: usize| seat.len() >= calls && seat[seat.len() - 1].at_ms - seat[seat.len() - calls].at_ms <= BURST_MS;
    if seat[0].cause == Cause::PartitionsChanged {
        return within_burst(HARMLESS_CALLS);
    }
    // Someone who has been there throughout the last calls, which is nobody if the whole group was deployed anew.
    let since_ms = seat[seat.len() - BURST_CALLS].at_ms;
    let newcomers = all.iter().filter(|call| call.cause == Cause::MemberJoined && call.at_ms > since_ms).chain(seat);
    let involved: foldhash::HashSet<_> = newcomers.filter_map(|call| Some(&call.member?.member_id)).collect();
    let has_bystander = group.members.iter().any(|member| !involved.contains(&member.identity.member_id));
    match has_bystander || seat.iter().filter(|call| call.is_eviction()).count() > BURST_CALLS / 2 {
        true => within_burst(BURST_CALLS) || seat.len() >= SLOW_CALLS,
        false => within_burst(HARMLESS_CALLS),
    }
}

fn advice(cause: Cause) -> &'static str {
    match cause {
        Cause::PollTimeout | Cause::RebalanceTimeout | Cause::SyncTimeout => {
            "It takes too long between polls. Do less for each poll, or raise max.poll.interval.ms."
        }
        Cause::SessionTimeout | Cause::ConnectionClosed => {
            "Look for crashes, long pauses or network faults on its host. If pauses are to be expected, raise its \
             session timeout. With a group.instance.id it can restart without a rebalance."
        }
        Cause::SubscriptionChanged => "Subscribe once, to all the topics or to a pattern, and not in the poll loop.",
        Cause::PartitionsChanged => {
            "Narrow the pattern so that it leaves out short-lived topics, or create topics and partitions in batches."
        }
        Cause::MemberRejoined => "Its log says why it asks for them. Look for calls of enforceRebalance.",
        _ => {
            "Keep one consumer open for the life of the process, and find out why the process restarts. With a \
             group.instance.id it can restart without a rebalance."
        }
    }
}

fn describe(seat: &[Call], now_ms: i64) -> String {
    let mut causes = BTreeMap::<_, usize>::new();
    seat.iter().for_each(|call| *causes.entry(call.cause).or_default() += 1);
    let last = last_beat(seat);
    format!(
        "{} called for {} in {}: {}. The last {} was {} ago{}",
        last.member.filter(|_| last.cause != Cause::PartitionsChanged).map_or("Changes to topics".to_owned(), who),
        count(seat.len(), "rebalance"),
        span(seat[seat.len() - 1].at_ms - seat[0].at_ms),
        list(causes.iter(), |(cause, times)| format!("{} {}", cause.name(), count(*times, "time"))),
        last.cause.name(),
        span(now_ms - last.at_ms),
        last.words.map_or(".".to_owned(), |words| format!(": \"{words}\"")),
    )
}

fn last_beat<'a>(seat: &[Call<'a>]) -> Call<'a> {
    *seat.iter().rfind(|call| call.cause != Cause::MemberJoined).unwrap_or(&seat[0])
}

/// The last beat, unless that is a leave that may yet prove to be a poll timeout like the one before it.
fn driving_beat<'a>(seat: &[Call<'a>], now_ms: i64) -> Call<'a> {
    let last = last_beat(seat);
    let is_unsettled = last.cause == Cause::MemberLeft && now_ms - last.at_ms < UNSETTLED_MS;
    let before = seat.iter().rev().filter(|call| call.cause != Cause::MemberJoined).nth(1);
    before.copied().filter(|call| is_unsettled && call.cause == Cause::PollTimeout).unwrap_or(last)
}

pub(super) fn find(group: &Group, recent: &[Event]) -> Option<Finding> {
    let calls = Some(calls(recent)).filter(|calls| calls.len() >= BURST_CALLS)?;
    let mut stormy = seats(&calls);
    if group.protocol_type == "connect" || group.assignor.as_deref() == Some("stream") {
        stormy.iter_mut().for_each(drop_moves_of_tasks);
    }
    stormy.retain(|seat| is_stormy(seat, group, &calls));
    stormy.sort_by_key(|seat| std::cmp::Reverse(seat.len()));
    let worst = driving_beat(stormy.first()?, group.seen_at_ms);
    let since_ms = stormy.iter().map(|seat| seat[0].at_ms).min()?;

    let (mut rebalances, mut busy_ms) = (0, 0);
    for event in recent {
        if let EventKind::Rebalance(rebalance) = &event.kind {
            let end_ms = rebalance.duration_ms.map_or(group.seen_at_ms, |ms| event.at_ms + ms as i64);
            rebalances += usize::from(end_ms >= since_ms);
            busy_ms += (end_ms - event.at_ms.max(since_ms)).max(0);
        }
    }
    let driver = worst.member.filter(|_| worst.cause != Cause::PartitionsChanged);
    let driven_by = driver.map_or("changes to its topics".to_owned(), who);
    let summary = format!("The group keeps rebalancing, driven by {driven_by} ({}).", worst.cause.name());
    let mut evidence = each(stormy.iter(), |seat| describe(seat, group.seen_at_ms));
    let (rebalances, past) = (count(rebalances, "rebalance"), span(group.seen_at_ms - since_ms));
    evidence.push(format!("The group has spent {} of the last {past} in {rebalances}.", span(busy_ms)));
    let drivers = stormy.iter().filter(|seat| seat[0].cause != Cause::PartitionsChanged);
    let members = member_ids(group, drivers.filter_map(|seat| seat.last()?.member));
    let mut advice = advice(worst.cause).to_owned();
    let suspects = never_passed(group, &stormy[0], worst.cause);
    evidence.extend(each(suspects.iter(), |row| {
        format!("No restart gets past offset {} of {}.", row.committed_offset.unwrap_or_default(), name(row))
    }));
    if !suspects.is_empty() {
        advice = format!(
            "See in its log whether the record at that offset makes it fail. If so, handle the failure, or stop the \
             group and skip the record with `kohort group reset`. If not: {advice}"
        );
    }
    let found = finding(FindingKind::RebalanceStorm, Health::Critical, summary, evidence, &advice);
    Some(Finding { members, partitions: by_topic(&suspects), ..found })
}

/// The partitions whose next record has been waiting through the seat's last few restarts, and may be what ends them.
fn never_passed<'a>(group: &'a Group, seat: &[Call], cause: Cause) -> Vec<&'a GroupPartition> {
    let restarts = matches!(cause, Cause::MemberLeft | Cause::SessionTimeout | Cause::ConnectionClosed);
    let since_ms = seat[seat.len() - BURST_CALLS].at_ms;
    let has_waited = |row: &&GroupPartition| {
        let is_read = group.members.is_empty() || group.is_rebalancing || !row.owners.is_empty();
        let times_ms = row.unread_at_ms.zip(row.moved_at_ms);
        is_read && row.waits_for.is_none() && times_ms.is_some_and(|(unread, moved)| unread.max(moved) < since_ms)
    };
    group.partitions.iter().filter(|_| restarts).filter(has_waited).collect()
}

#[test]
fn connect_and_streams_may_ask_for_more_rebalances_than_a_consumer() {
    let has_storm = |protocol_type: &str, assignor: &str, calls: usize| {
        let rebalance = kohort_views::Rebalance {
            cause: Cause::MemberRejoined,
            member: Some(Identity { member_id: "asker".to_owned(), ..Identity::default() }),
            ..Default::default()
        };
        let event = |at| Event { at_ms: at as i64 * 1_000, kind: EventKind::Rebalance(rebalance.clone().into()) };
        let group = Group {
            protocol_type: protocol_type.to_owned(),
            assignor: Some(assignor.to_owned()),
            members: vec![Default::default()],
            seen_at_ms: calls as i64 * 1_000,
            ..Group::default()
        };
        find(&group, &Vec::from_iter((0..calls).map(event))).is_some()
    };
    assert!(has_storm("consumer", "range", BURST_CALLS));
    for (protocol_type, assignor) in [("connect", "sessioned"), ("consumer", "stream")] {
        assert_eq!([TASK_CALLS - 1, TASK_CALLS].map(|calls| has_storm(protocol_type, assignor, calls)), [false, true]);
    }
}
