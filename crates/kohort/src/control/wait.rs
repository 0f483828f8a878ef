//! Waiting for a condition by looking at views, and saying what was missing when time runs out.

use std::collections::BTreeSet;
use std::time::Duration;

use kohort_groups::diagnosis::words::count;
use kohort_views::control::{Failure, Filter, Offset, Until};
use kohort_views::{EventKind, Group, History, Identity, NoView, Topic};
use tokio::time::{Instant, sleep, timeout};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// The pause between looks grows with the wait, within these bounds.
const MIN_PAUSE: Duration = Duration::from_millis(1);
const MAX_PAUSE: Duration = Duration::from_millis(50);
/// A look may outlast the wait by this much, so that even a wait of no time has one.
pub(crate) const LAST_LOOK: Duration = Duration::from_secs(5);
const MAX_LISTED: usize = 5;

/// The nodes of this process, or a broker's HTTP API.
pub(crate) trait Source: Sync {
    fn group(&self, id: &str) -> impl Future<Output = Result<Group, NoView>> + Send;
    fn history(&self, id: &str) -> impl Future<Output = Result<History, NoView>> + Send;
    fn topic(&self, name: &str) -> impl Future<Output = Result<Topic, NoView>> + Send;
    fn count_requests(&self, filter: &Filter) -> Result<usize, Failure>;
}

enum Unmet {
    /// What holds in its place.
    Yet(String),
    Never(Failure),
}

impl From<NoView> for Unmet {
    fn from(why: NoView) -> Self {
        match why {
            NoView::NotFound(why) | NoView::Unavailable(why) => Self::Yet(why),
            NoView::BadQuery(why) | NoView::Denied(why) => Self::Never(Failure::Invalid(why)),
        }
    }
}

/// Gives the group as it was when the condition held.
pub(crate) async fn until(source: &impl Source, until: &Until) -> Result<Option<Group>, Failure> {
    let (goal, started) = (goal(until)?, Instant::now());
    let patience = until.timeout_ms.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(MAX_TIMEOUT);
    loop {
        let looked = timeout(patience.saturating_sub(started.elapsed()) + LAST_LOOK, look(source, until)).await;
        let state = match looked.unwrap_or_else(|_| Err(Unmet::Yet("the broker did not answer".to_owned()))) {
            Ok(group) => return Ok(group),
            Err(Unmet::Never(failure)) => return Err(failure),
            Err(Unmet::Yet(state)) => state,
        };
        if started.elapsed() >= patience {
            let clues = timeout(LAST_LOOK, clues(source, until)).await.ok().flatten().unwrap_or_default();
            let state = state.trim_end_matches('.');
            return Err(Failure::TimedOut(format!("waited {patience:?} for {goal}, but {state}.{clues}")));
        }
        sleep((started.elapsed() / 16).clamp(MIN_PAUSE, MAX_PAUSE)).await;
    }
}

/// The condition in words.
fn goal(until: &Until) -> Result<String, Failure> {
    let commit =
        |Offset { topic, partition, offset }: &Offset| format!("commit offset {offset} of {topic}-{partition}");
    let of_group = [
        until.members.map(|members| format!("be stable with {}", count(members, "member"))),
        until.committed.as_ref().map(commit),
        until.caught_up.then(|| "catch up".to_owned()),
    ];
    let of_group = of_group.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let invalid = |why: &str| Err(Failure::Invalid(why.to_owned()));
    let requests = until.seen.as_ref().map(|_| count(until.count.unwrap_or(1), "matching request"));
    match (&until.group, of_group.is_empty(), requests) {
        (_, _, None) if until.count.is_some() => invalid("count needs seen"),
        (Some(_), true, _) => invalid("a wait for a group needs members, committed or caught_up"),
        (None, false, _) => invalid("members, committed and caught_up need a group"),
        (None, true, None) => invalid("a wait needs a group, or seen"),
        (None, true, Some(requests)) => Ok(requests),
        (Some(id), false, None) => Ok(format!("group {id:?} to {of_group}")),
        (Some(id), false, Some(requests)) => Ok(format!("{requests}, and for group {id:?} to {of_group}")),
    }
}

async fn look(source: &impl Source, until: &Until) -> Result<Option<Group>, Unmet> {
    if let Some(filter) = &until.seen {
        let seen = source.count_requests(filter).map_err(Unmet::Never)?;
        require(seen >= until.count.unwrap_or(1), || format!("{seen} came"))?;
    }
    let Some(id) = &until.group else { return Ok(None) };
    let group = match source.group(id).await {
        // A group goes when nothing is left in it.
        Err(NoView::NotFound(_)) if until.members == Some(0) => Group { id: id.clone(), ..Group::default() },
        group => group?,
    };
    if let Some(members) = until.members {
        require(group.members.len() == members && !group.is_rebalancing, || membership(&group))?;
    }
    if let Some(Offset { topic, partition, offset }) = &until.committed {
        let row = group.partitions.iter().find(|row| row.topic == *topic && row.partition == *partition);
        match row.and_then(|row| row.committed_offset) {
            Some(committed) => require(committed >= *offset, || format!("it has committed {committed}"))?,
            None => require(false, || format!("it has committed nothing there, and {}", membership(&group)))?,
        }
    }
    if until.caught_up {
        require(!group.partitions.is_empty(), || format!("it reads no partition, and {}", membership(&group)))?;
        let behind = behind(source, &group).await?;
        require(behind.is_empty(), || format!("{}; {}", listed(behind), membership(&group)))?;
    }
    Ok(Some(group))
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Unmet> {
    if holds { Ok(()) } else { Err(Unmet::Yet(otherwise())) }
}

/// The partitions with records that the group has not committed.
async fn behind(source: &impl Source, group: &Group) -> Result<Vec<String>, Unmet> {
    let row =
        |topic: &str, partition, start: Option<i64>, end: Option<i64>, lag: Option<i64>| match (lag, start.zip(end)) {
            (_, None) => Some(format!("{topic}-{partition} has no leader")),
            (Some(lag), _) => (lag > 0).then(|| format!("{topic}-{partition} has a lag of {lag}")),
            (None, Some((start, end))) => {
                (start < end).then(|| format!("{topic}-{partition} has records and no commit"))
            }
        };
    let rows = group.partitions.iter().filter_map(|p| row(&p.topic, p.partition, p.start_offset, p.end_offset, p.lag));
    let mut behind: Vec<_> = rows.collect();
    // The view of a group whose members have left has only the partitions that they committed.
    if behind.is_empty() && group.members.is_empty() && group.protocol != kohort_views::Protocol::SelfAssigned {
        let known: BTreeSet<_> = group.partitions.iter().map(|row| (row.topic.as_str(), row.partition)).collect();
        for name in known.iter().map(|(topic, _)| *topic).collect::<BTreeSet<_>>() {
            let others =
                source.topic(name).await?.partitions.into_iter().filter(|p| !known.contains(&(name, p.partition)));
            behind.extend(others.filter_map(|p| row(name, p.partition, p.start_offset, p.end_offset, None)));
        }
    }
    Ok(behind)
}

fn membership(group: &Group) -> String {
    if group.members.is_empty() {
        return "it has no members".to_owned();
    }
    let state = if group.is_rebalancing && group.state == "Stable" { "between two rounds" } else { &group.state };
    let members = listed(group.members.iter().map(|member| who(&member.identity)).collect());
    format!("it is {state} with {}: {members}", count(group.members.len(), "member"))
}

/// What the group itself is waiting for, and what is wrong with it, as sentences.
async fn clues(source: &impl Source, until: &Until) -> Option<String> {
    let id = until.group.as_ref()?;
    let group = source.group(id).await.unwrap_or_default();
    let events = source.history(id).await.map(|history| history.events).unwrap_or_default();
    let mut clues = String::new();
    for event in events.iter().rev().take(MAX_LISTED).rev() {
        match &event.kind {
            EventKind::Rebalance(rebalance) if rebalance.duration_ms.is_none() => {
                clues += &format!(" A rebalance ({}) is under way", rebalance.cause.name());
                let phase = rebalance.phases.iter().find(|phase| phase.name == phase_of(&group));
                if let Some((name, member)) = phase.and_then(|phase| Some((&phase.name, phase.held_up_by.as_ref()?))) {
                    clues += &format!(", and its {name} phase waits for {}", who(member));
                }
                clues += ".";
            }
            EventKind::CommitRefused { member, error, .. } => {
                clues += &format!(" A commit by {} was refused with {error}.", who(member));
            }
            _ => {}
        }
    }
    Some(group.findings.iter().fold(clues, |clues, finding| clues + " " + &finding.summary))
}

/// The phase of a rebalance that the group is in.
fn phase_of(group: &Group) -> &'static str {
    match group.state.as_str() {
        "CompletingRebalance" => "sync",
        "Assigning" => "assign",
        "Reconciling" => "reconcile",
        _ => "join",
    }
}

fn who(member: &Identity) -> String {
    format!("{:?} of client {:?}", member.member_id, member.client_id)
}

fn listed(items: Vec<String>) -> String {
    match items.split_at_checked(MAX_LISTED).filter(|(_, rest)| !rest.is_empty()) {
        Some((first, rest)) => format!("{} and {} more", first.join(", "), rest.len()),
        None => items.join(", "),
    }
}
