//! A group's history, as people read it: a short line for each event, and its particulars below.

use std::fmt::Write;

use anstyle::Style;
use kohort_groups::diagnosis::words::{count, who};
use kohort_views::{Cause, Event, EventKind, Health, History, Identity, Rebalance, TopicPartitions};
use serde::Serialize;

use super::text::{colour, shares};
use crate::cli::output::{Cell, escape, time};

/// The end of a history, which is all that its JSON has.
#[derive(Serialize)]
pub struct Latest {
    #[serde(flatten)]
    history: History,
    #[serde(skip)]
    left_out: usize,
}

impl Latest {
    pub fn of(mut history: History, limit: Option<usize>) -> Self {
        let left_out = limit.map_or(0, |limit| history.events.len().saturating_sub(limit));
        history.events.drain(..left_out);
        Self { history, left_out }
    }

    pub fn text(&self) -> String {
        let Self { history: History { group, events }, left_out } = self;
        let opening = match left_out {
            0 if events.is_empty() => format!("Nothing has happened to group {} yet.\n", escape(group)),
            0 => String::new(),
            _ => format!("--limit leaves out {}.\n", count(*left_out, "earlier event")),
        };
        events.iter().fold(opening, |text, one| text + &event(one))
    }
}

pub fn event(event: &Event) -> String {
    let warning = colour(Health::Warning);
    let (style, line, details) = match &event.kind {
        EventKind::Rebalance(rebalance) => {
            let took = rebalance.duration_ms.map_or("is rebalancing".to_owned(), |ms| format!("rebalanced in {ms} ms"));
            let cause = call(rebalance.cause, rebalance.is_inferred, rebalance.member.as_ref());
            (Style::new(), format!("{took}: {cause}"), details(rebalance))
        }
        EventKind::Eviction { member, cause, is_inferred, timeout, timeout_ms } => {
            let timeout = timeout.as_ref().zip(*timeout_ms).map(|(name, ms)| format!(", {name}={ms}"));
            let details = vec![format!("member {}{}", member.member_id, timeout.unwrap_or_default())];
            (warning, format!("lost a member: {}", call(*cause, *is_inferred, Some(member))), details)
        }
        EventKind::ProtocolChanged { .. } => (Style::new(), kohort_groups::Line(&event.kind).to_string(), Vec::new()),
        other => (warning, kohort_groups::Line(other).to_string(), Vec::new()),
    };
    let when = Cell::from(time(event.at_ms)).styled(Style::new().dimmed());
    let mut text = format!("{when}  {}\n", Cell::from(line).styled(style));
    details.iter().for_each(|detail| _ = writeln!(text, "    {}", escape(detail)));
    text
}

fn call(cause: Cause, is_inferred: bool, member: Option<&Identity>) -> String {
    let member = member.map(|member| format!(", {}", who(member))).unwrap_or_default();
    format!("{}{}{member}", cause.name(), if is_inferred { " (inferred)" } else { "" })
}

fn details(rebalance: &Rebalance) -> Vec<String> {
    let saying = |reason: &Option<String>| reason.as_ref().map(|reason| format!("saying {reason:?}"));
    let mut lines = Vec::from_iter(rebalance.member.as_ref().map(|member| format!("member {}", member.member_id)));
    lines.extend(saying(&rebalance.reason).into_iter().chain(rebalance.detail.clone()));
    for further in &rebalance.further_causes {
        lines.push(format!("also {}", call(further.cause, further.is_inferred, further.member.as_ref())));
        lines.extend(saying(&further.reason).map(|words| format!("  {words}")));
    }
    for phase in &rebalance.phases {
        let member = phase.held_up_by.as_ref().map(|it| format!(", held up by {} ({})", who(it), it.member_id));
        lines.push(format!("{} {} ms{}", phase.name, phase.duration_ms, member.unwrap_or_default()));
    }
    let Rebalance { generation, joined_count, left_count, .. } = rebalance;
    let (members, moved) = (count(rebalance.members, "member"), count(rebalance.moved, "partition"));
    lines.push(format!("generation {generation}, {members} (+{joined_count} -{left_count}), {moved} moved"));
    lines.extend(rebalance.moves.iter().map(|moved| {
        let share = TopicPartitions { topic: moved.topic.clone(), partitions: moved.partitions.clone() };
        let [from, to] = [&moved.from, &moved.to].map(|member| member.as_deref().unwrap_or("nobody"));
        format!("{} from {from} to {to}", shares(&[share]))
    }));
    lines
}
