//! Groups, as people read them.

use std::collections::HashMap;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use kohort_groups::diagnosis::words::{self, count, span};
use kohort_views::*;
use serde::Serialize;

use super::events::event;
use crate::cli::output::{BOLD, Cell, commas, escape, table};

/// How much of the history `why` ends with.
const LATEST_EVENTS: usize = 5;
/// How many topics, or findings, a row of the list names.
const MAX_NAMED: usize = 3;

/// Its JSON is the group's alone.
#[derive(Serialize)]
pub struct Why {
    #[serde(flatten)]
    pub group: Group,
    #[serde(skip)]
    pub history: Option<History>,
}

/// A variant, as JSON names it.
fn name(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}

pub fn colour(health: Health) -> Style {
    match health {
        Health::Healthy => AnsiColor::Green.on_default(),
        Health::Warning => AnsiColor::Yellow.on_default(),
        Health::Critical => AnsiColor::Red.on_default().bold(),
    }
}

fn health(health: Health) -> Cell {
    Cell::from(name(health)).styled(colour(health))
}

/// Rounded down, so that 100% means all.
fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0).floor())
}

fn age(seconds: Option<f64>) -> Cell {
    Cell::or_dash(seconds.map(|seconds| if seconds > 0.0 { span((seconds * 1000.0) as i64) } else { "0 s".into() }))
}

fn first_few(names: Vec<String>) -> Cell {
    match names.len() {
        0 => "-".into(),
        1..=MAX_NAMED => commas(names).into(),
        all => format!("{},+{}", commas(&names[..MAX_NAMED]), all - MAX_NAMED).into(),
    }
}

pub fn list(list: &GroupList) -> String {
    let row = |group: &GroupSummary| {
        [
            (&group.id).into(),
            health(group.health),
            (&group.state).into(),
            name(group.protocol).into(),
            Cell::of(group.members),
            Cell::or_dash(group.coverage.map(percent)),
            match group.uncommitted_records {
                0 => Cell::or_dash(group.lag),
                more => format!("{}+{more}?", group.lag.unwrap_or(0)).into(),
            },
            age(group.lag_seconds),
            first_few(group.topics.clone()),
            first_few(group.findings.iter().map(name).collect()),
        ]
    };
    let headings =
        ["GROUP", "HEALTH", "STATE", "PROTOCOL", "MEMBERS", "COVERAGE", "LAG", "BEHIND", "TOPICS", "FINDINGS"];
    let mut text =
        if list.groups.is_empty() { "No groups.\n".into() } else { table(headings, list.groups.iter().map(row)) };
    if list.total > list.groups.len() {
        _ = writeln!(text, "\n--limit leaves out {}.", count(list.total - list.groups.len(), "group"));
    }
    if list.groups.iter().any(|group| group.uncommitted_records > 0) {
        text += "\n+N? counts the records in partitions where the group has never committed.\n";
    }
    if list.groups.iter().any(|group| group.health != Health::Healthy) {
        text += "\n`kohort group why GROUP` explains the findings.\n";
    }
    if list.is_partial {
        text += "\nA coordinator did not answer, so some groups may be missing.\n";
    }
    text
}

fn heading(group: &Group) -> String {
    let mut facts = vec![group.state.clone(), count(group.members.len(), "member")];
    facts.push(match group.protocol {
        Protocol::SelfAssigned => name(group.protocol),
        _ if group.protocol_type != "consumer" => format!("{} protocol", group.protocol_type),
        _ => format!("{} protocol", name(group.protocol)),
    });
    facts.extend(group.assignor.as_ref().map(|assignor| format!("{assignor} assignor")));
    facts.extend((group.generation > 0).then(|| format!("generation {}", group.generation)));
    facts.push(format!("coordinator {}", group.coordinator));
    let id = Cell::from(&group.id).styled(BOLD);
    let verb = if group.health == Health::Warning { "has a" } else { "is" };
    let mut text = format!("Group {id} {verb} {}: {}\n", health(group.health), escape(&facts.join(", ")));
    let mut progress =
        Vec::from_iter(group.coverage.map(|share| format!("{} of its partitions are owned", percent(share))));
    progress.extend(group.lag.map(|lag| format!("its lag is {}", count(lag as usize, "record"))));
    progress.extend(group.lag_seconds.filter(|seconds| *seconds > 0.0).map(|it| format!("{} behind", age(Some(it)))));
    if let Some((first, rest)) = progress.join(", ").split_at_checked(1) {
        _ = writeln!(text, "{}{rest}", first.to_uppercase());
    }
    if group.uncommitted_records > 0 {
        let records = count(group.uncommitted_records as usize, "record");
        _ = writeln!(text, "Partitions where it has never committed hold {records}, which its lag leaves out.");
    }
    text
}

/// Such as `a:0-3,7 b:2`.
pub fn shares(shares: &[TopicPartitions]) -> String {
    let topic = |share: &TopicPartitions| {
        let mut numbers = share.partitions.clone();
        numbers.sort_unstable();
        let runs = numbers.chunk_by(|one, next| one.checked_add(1) == Some(*next)).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => commas(run),
        });
        format!("{}:{}", share.topic, commas(runs))
    };
    if shares.is_empty() { "-".to_owned() } else { shares.iter().map(topic).collect::<Vec<_>>().join(" ") }
}

pub fn group(group: &Group) -> String {
    let mut text = heading(group);
    for finding in &group.findings {
        _ = writeln!(text, "{}: {}", health(finding.severity), escape(&finding.summary));
    }
    if !group.findings.is_empty() {
        text += "`kohort group why` gives the evidence, and what to change.\n";
    }
    let members = group.members.iter().map(|Member { identity, assignment, .. }| {
        [
            (&identity.member_id).into(),
            Cell::or_dash(identity.instance_id.as_ref()),
            (&identity.client_id).into(),
            (&identity.host).into(),
            assignment.as_deref().map_or("opaque".to_owned(), shares).into(),
        ]
    });
    if !group.members.is_empty() {
        _ = write!(text, "\n{}", table(["MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS"], members));
    }
    let has_fault = |kind| group.findings.iter().any(|finding| finding.kind == kind);
    let instances: HashMap<_, _> =
        group.members.iter().map(|member| (&member.identity.member_id, &member.identity.instance_id)).collect();
    let rows = group.partitions.iter().map(|row| {
        let owners = row.owners.iter().map(|id| instances.get(id).and_then(|instance| instance.as_ref()).unwrap_or(id));
        let owners = match row.owners.len() {
            0 if has_fault(FindingKind::UnownedPartitions) => Cell::from("nobody").styled(colour(Health::Critical)),
            0 => "-".into(),
            1 => commas(owners).into(),
            _ => Cell::from(commas(owners)).styled(colour(Health::Critical)),
        };
        [
            (&row.topic).into(),
            Cell::of(row.partition),
            Cell::or_dash(row.committed_offset),
            Cell::or_dash(row.end_offset),
            Cell::or_dash(row.lag),
            age(row.lag_seconds),
            owners,
        ]
    });
    if !group.partitions.is_empty() {
        _ = write!(text, "\n{}", table(["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "BEHIND", "OWNER"], rows));
    }
    text
}

pub fn why(Why { group, history }: &Why) -> String {
    let mut text = heading(group);
    if group.findings.is_empty() {
        text += "\nNo findings.\n";
    }
    // A client that asks for a mistyped topic often has it created, and all then looks well.
    let topics = group.partitions.chunk_by(|a, b| a.topic == b.topic);
    let unused: Vec<_> = topics.filter(|run| run.iter().all(|row| row.end_offset == Some(0))).collect();
    if !unused.is_empty() && !group.members.is_empty() {
        let names = escape(&words::list(unused.iter(), |run| run[0].topic.clone())).to_string();
        _ = writeln!(text, "\nNothing has ever been written to {names}. If you expected records, check the spelling.");
    }
    for finding in &group.findings {
        let summary = Cell::from(&finding.summary).styled(BOLD);
        _ = writeln!(text, "\n{} {}: {summary}", health(finding.severity), name(finding.kind));
        finding.evidence.iter().for_each(|fact| _ = writeln!(text, "  - {}", escape(fact)));
        _ = writeln!(text, "  What to change: {}", escape(&finding.advice));
    }
    let Some(History { events, .. }) = history else { return text };
    // However much has happened since, the last rebalance is among them.
    let latest = events.len().saturating_sub(LATEST_EVENTS);
    let last_rebalance = events.iter().rposition(|event| matches!(event.kind, EventKind::Rebalance(_)));
    let shown = last_rebalance.filter(|at| *at < latest).into_iter().chain(latest..events.len());
    if !events.is_empty() {
        _ = writeln!(text, "\n{}", Cell::from("Latest events").styled(BOLD));
        text.extend(shown.map(|at| event(&events[at])));
    }
    text
}
