//! Events as lines for the broker's log. Clients' text is quoted and escaped.

use std::fmt::{self, Display, Formatter};

use kafka_protocol::protocol::StrBytes;
use kohort_views::{Cause, Event, EventKind, Identity, Protocol, Rebalance, TopicPartitions, Trigger};

use super::list;

/// Something for the host to log. `Display` gives one line.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub group_id: StrBytes,
    pub kind: NoticeKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NoticeKind {
    RebalanceStarted(Trigger),
    /// A rebalance comes once, when it has ended. A run of refusals comes again each minute, with its count so far.
    Event(Event),
}

impl Notice {
    /// The cause, if this is of a rebalance that has ended.
    pub fn rebalanced(&self) -> Option<Cause> {
        match &self.kind {
            NoticeKind::Event(Event { kind: EventKind::Rebalance(rebalance), .. }) => Some(rebalance.cause),
            _ => None,
        }
    }

    /// The cause, if this is of a member that lost its place.
    pub fn evicted(&self) -> Option<Cause> {
        match self.kind {
            NoticeKind::Event(Event { kind: EventKind::Eviction { cause, .. }, .. }) => Some(cause),
            _ => None,
        }
    }
}

struct Who<'a>(&'a Identity);

impl Display for Who<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Identity { member_id, instance_id, client_id, host } = self.0;
        if member_id.is_empty() {
            return write!(f, "client {client_id:?} at {}", host.escape_debug());
        }
        write!(f, "member {member_id:?} (client {client_id:?} at {}", host.escape_debug())?;
        instance_id.iter().try_for_each(|id| write!(f, ", instance {id:?}"))?;
        f.write_str(")")
    }
}

fn write_cause(f: &mut Formatter<'_>, cause: Cause, is_inferred: bool) -> fmt::Result {
    write!(f, ": {}{}", cause.name(), if is_inferred { " (inferred)" } else { "" })
}

fn write_source(f: &mut Formatter<'_>, member: &Option<Identity>, reason: &Option<String>) -> fmt::Result {
    member.iter().try_for_each(|member| write!(f, ", {}", Who(member)))?;
    reason.iter().try_for_each(|reason| write!(f, ", saying {reason:?}"))
}

fn write_detail(f: &mut Formatter<'_>, detail: &Option<String>) -> fmt::Result {
    detail.iter().try_for_each(|detail| write!(f, ". {}", detail.escape_debug().to_string().replace("\\'", "'")))
}

fn write_rebalance(f: &mut Formatter<'_>, rebalance: &Rebalance) -> fmt::Result {
    let Rebalance { generation, members, joined_count, left_count, moved, .. } = rebalance;
    match rebalance.duration_ms {
        Some(duration_ms) => write!(f, "rebalanced in {duration_ms} ms")?,
        None => f.write_str("is rebalancing")?,
    }
    write_cause(f, rebalance.cause, rebalance.is_inferred)?;
    write_source(f, &rebalance.member, &rebalance.reason)?;
    write!(
        f,
        "; generation {generation}, members {members} (+{joined_count} -{left_count}), partitions moved {moved}"
    )?;
    for phase in &rebalance.phases {
        write!(f, "; {} {} ms", phase.name, phase.duration_ms)?;
        phase.held_up_by.iter().try_for_each(|member| write!(f, ", held up by {:?}", member.member_id))?;
    }
    write_detail(f, &rebalance.detail)
}

fn topics(partitions: &[TopicPartitions]) -> String {
    list(partitions.iter().map(|topic| format!("{:?}", topic.topic)))
}

fn write_event(f: &mut Formatter<'_>, kind: &EventKind) -> fmt::Result {
    match kind {
        EventKind::Rebalance(rebalance) => write_rebalance(f, rebalance),
        EventKind::Eviction { member, cause, is_inferred, timeout, timeout_ms } => {
            write!(f, "lost {}", Who(member))?;
            write_cause(f, *cause, *is_inferred)?;
            timeout.iter().zip(timeout_ms).try_for_each(|(name, ms)| write!(f, ", {name}={ms}"))
        }
        EventKind::MemberReplaced { member, replaced } => {
            write!(f, "has {} in the place of {:?}", Who(member), replaced.member_id)
        }
        EventKind::MemberFenced { member, holder, count, .. } => {
            write!(f, "fenced {}: {} has its instance id, count {count}", Who(member), Who(holder))
        }
        EventKind::CommitRefused { member, error, count, .. } => {
            write!(f, "refused a commit from {}: {error}, count {count}", Who(member))
        }
        EventKind::JoinRefused { by, error, detail, count, .. } => {
            write!(f, "refused a join from {}: {error}, count {count}", Who(by))?;
            write_detail(f, &Some(detail.clone()))
        }
        EventKind::ProtocolChanged { protocol: Protocol::Consumer } => f.write_str("changed to the KIP-848 protocol"),
        EventKind::ProtocolChanged { .. } => f.write_str("changed back to the classic protocol"),
        EventKind::OffsetsReset { by, count, offsets } => {
            let changes = offsets.iter().map(|change| {
                let from = change.from.map_or("none".to_owned(), |from| from.to_string());
                format!("{}-{} from {from} to {}", change.topic.escape_debug(), change.partition, change.to)
            });
            write!(f, "had offsets reset by {}: count {count}, {}", Who(by), list(changes))
        }
        EventKind::OffsetsExpired { count, partitions, retention_ms } => {
            write!(f, "had offsets expire after {retention_ms} ms: count {count}, of {}", topics(partitions))
        }
        EventKind::OffsetsDeleted { by, count, partitions } => {
            let by = by.as_ref().map_or("with their topic".to_owned(), |by| format!("by {}", Who(by)));
            write!(f, "had offsets deleted {by}: count {count}, of {}", topics(partitions))
        }
        EventKind::GroupDeleted { by: Some(by) } => write!(f, "was deleted by {}", Who(by)),
        EventKind::GroupDeleted { by: None } => f.write_str("was deleted, since nothing was left in it"),
        _ => write!(f, "{kind:?}"),
    }
}

/// What an event's line says after the group's name.
pub struct Line<'a>(pub &'a EventKind);

impl Display for Line<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_event(f, self.0)
    }
}

impl Display for Notice {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "Group {:?} ", super::clip(&self.group_id))?;
        match &self.kind {
            NoticeKind::RebalanceStarted(trigger) => {
                f.write_str("is rebalancing")?;
                write_cause(f, trigger.cause, trigger.is_inferred)?;
                write_source(f, &trigger.member, &trigger.reason)?;
                write_detail(f, &trigger.detail)
            }
            NoticeKind::Event(event) => write_event(f, &event.kind),
        }
    }
}
