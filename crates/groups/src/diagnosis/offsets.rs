//! Findings about where a group has come to in its partitions.

use std::collections::BTreeSet;

use foldhash::HashMap;
use kohort_views::{Finding, FindingKind, Group, GroupPartition, Health, Protocol};

use super::words::{by_topic, each, finding, name, names, span, who};

/// How long a record must have waited when its partition's owner commits another partition. Twice the clients' default
/// interval between commits.
const STALL_MS: i64 = 10_000;
/// Offsets are about to expire in the last seventh of their time, which is a day by default, within these bounds.
const MIN_NOTICE_MS: i64 = 600_000;
const MAX_NOTICE_MS: i64 = 86_400_000;

pub fn findings(group: &Group) -> impl Iterator<Item = Finding> {
    [stalled(group), expiring(group), behind_the_start(group)].into_iter().flatten()
}

fn stalled(group: &Group) -> Option<Finding> {
    let assigned_at_ms = group.assigned_at_ms.filter(|_| super::is_settled(group))?;
    let mut last_moved = HashMap::<&str, &GroupPartition>::default();
    for partition in group.partitions.iter().filter(|partition| partition.moved_at_ms.is_some()) {
        for owner in &partition.owners {
            let last = last_moved.entry(owner).or_insert(partition);
            *last = std::cmp::max_by_key(*last, partition, |it| it.moved_at_ms);
        }
    }
    let stalls = group.partitions.iter().filter(|partition| partition.waits_for.is_none()).filter_map(|partition| {
        // A record's own time may be old, so it cannot have waited since before the last commit or the assignment.
        let since_ms = partition.unread_at_ms?.max(partition.moved_at_ms.unwrap_or(0)).max(assigned_at_ms);
        let other = *last_moved.get(partition.owners.first()?.as_str())?;
        (other.moved_at_ms? - since_ms >= STALL_MS).then_some((partition, since_ms, other))
    });
    let stalls: Vec<_> = stalls.collect();
    let stalled: Vec<_> = stalls.iter().map(|(partition, ..)| *partition).collect();
    if stalled.is_empty() {
        return None;
    }
    let evidence = each(stalls.iter(), |(partition, since_ms, other)| {
        let owner = group.members.iter().find(|member| member.identity.member_id == partition.owners[0]);
        let position = match (partition.committed_offset, partition.lag) {
            (Some(offset), Some(lag)) => format!("is still at offset {offset}, with a lag of {lag}"),
            _ => "has never been committed".to_owned(),
        };
        format!(
            "{} {position}, and records have waited {}. Its owner, {}, committed {} {} ago.",
            name(partition),
            span(group.seen_at_ms - since_ms),
            owner.map(|owner| who(&owner.identity)).unwrap_or_default(),
            name(other),
            span(group.seen_at_ms - other.moved_at_ms.unwrap_or_default()),
        )
    });
    let summary =
        format!("No progress is made on {}, while the same member commits other partitions.", names(&stalled));
    let advice = "Look in the owner's log for a record at that offset which keeps failing, or a partition that was \
                  paused and not resumed. To skip the record, stop the group and use `kohort group reset`.";
    let owners: BTreeSet<_> = stalled.iter().map(|partition| partition.owners[0].clone()).collect();
    let found = finding(FindingKind::StalledPartition, Health::Critical, summary, evidence, advice);
    Some(Finding { members: owners.into_iter().collect(), partitions: by_topic(&stalled), ..found })
}

/// A group with members loses only the offsets of topics that it no longer reads.
fn expiring(group: &Group) -> Option<Finding> {
    let is_expiring = |partition: &&GroupPartition| {
        let (Some(committed_ms), Some(expires_ms)) = (partition.committed_at_ms, partition.expires_at_ms) else {
            return false;
        };
        let life_ms = expires_ms.saturating_sub(committed_ms);
        // One that assigns itself is always without members, and is in no danger while it goes on committing.
        let most_ms = if group.protocol == Protocol::SelfAssigned { life_ms / 2 } else { i64::MAX };
        expires_ms.saturating_sub(group.seen_at_ms) < (life_ms / 7).clamp(MIN_NOTICE_MS, MAX_NOTICE_MS).min(most_ms)
    };
    let expiring: Vec<_> = group.partitions.iter().filter(|_| group.members.is_empty()).filter(is_expiring).collect();
    let first = expiring.iter().min_by_key(|partition| partition.expires_at_ms)?;
    let when = match first.expires_at_ms?.saturating_sub(group.seen_at_ms) {
        ..=0 => "at the next sweep".to_owned(),
        left_ms => format!("in {}", span(left_ms)),
    };
    let summary = format!("The offsets of {} are about to expire, the first {when}.", names(&expiring));
    let evidence = vec![
        "The group has no members.".to_owned(),
        format!("{} was last committed {} ago.", name(first), span(group.seen_at_ms - first.committed_at_ms?)),
    ];
    let advice = "Start a member or commit again before then, or raise offsets.retention.minutes. Afterwards a \
                  consumer starts where auto.offset.reset says, and so skips or repeats records.";
    let found = finding(FindingKind::OffsetsExpiring, Health::Warning, summary, evidence, advice);
    Some(Finding { partitions: by_topic(&expiring), ..found })
}

fn behind_the_start(group: &Group) -> Option<Finding> {
    let lost = |partition: &GroupPartition| Some(partition.start_offset? - partition.committed_offset?);
    let is_read = |partition: &&GroupPartition| group.members.is_empty() || !partition.owners.is_empty();
    let behind = group.partitions.iter().filter(is_read).filter(|partition| lost(partition) > Some(0));
    let behind: Vec<_> = behind.collect();
    if behind.is_empty() {
        return None;
    }
    let evidence = each(behind.iter(), |partition| {
        let [committed, start] = [partition.committed_offset, partition.start_offset].map(Option::unwrap_or_default);
        format!("{} is committed at {committed}, and its log starts at {start}.", name(partition))
    });
    let summary = format!("Records of {} were deleted before the group had committed them.", names(&behind));
    let advice = "A consumer goes on where auto.offset.reset says: `earliest` loses no more, and `latest` skips the rest \
                  too. Choose the place with `kohort group reset`, and raise the topic's retention.ms or retention.bytes.";
    let found = finding(FindingKind::OffsetsBehindLogStart, Health::Critical, summary, evidence, advice);
    Some(Finding { partitions: by_topic(&behind), ..found })
}
