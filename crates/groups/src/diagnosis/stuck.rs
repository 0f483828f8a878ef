//! The finding about a member that heartbeats, and does nothing else.

use foldhash::{HashMap, HashSet};
use kohort_views::{Finding, FindingKind, Group, GroupPartition, Health, Member};

use super::words::{by_topic, each, finding, list, name, span, who};

/// Three times the longest of the usual intervals between commits, which is that of Kafka Streams.
const STUCK_MS: i64 = 90_000;
/// A long `max.poll.interval.ms` says that the work is slow, so a member also gets this part of it.
const POLL_INTERVAL_PARTS: i64 = 4;
/// The client ids of Kafka Connect's sinks, which may rightly commit once an hour, when they close a file.
const CONNECT_SINK: &str = "connector-consumer-";

/// Leaves out the members that `earlier` blames for a stalled partition.
pub fn find(group: &Group, earlier: &[Finding]) -> Option<Finding> {
    let assigned_at_ms = group.assigned_at_ms.filter(|_| super::is_settled(group))?;
    let is_overdue = |row: &&GroupPartition| {
        row.waits_for.is_none() && row.unread_at_ms.is_some_and(|at_ms| group.seen_at_ms - at_ms >= STUCK_MS)
    };
    // Most groups end here.
    group.partitions.iter().find(is_overdue)?;
    let mut owned = HashMap::<&str, Vec<&GroupPartition>>::default();
    for row in &group.partitions {
        row.owners.iter().for_each(|owner| owned.entry(owner).or_default().push(row));
    }
    let stalls = earlier.iter().filter(|finding| finding.kind == FindingKind::StalledPartition);
    stalls.flat_map(|finding| &finding.members).for_each(|id| _ = owned.remove(id.as_str()));

    let members = group.members.iter().filter(|member| !member.identity.client_id.starts_with(CONNECT_SINK));
    let stuck = members.filter_map(|member| {
        let rows = owned.get(member.identity.member_id.as_str())?;
        let oldest = rows.iter().copied().filter(is_overdue).min_by_key(|row| row.unread_at_ms)?;
        // A commit that moves nothing counts too: it comes from a consumer that has paused, and still polls.
        let commits_ms = rows.iter().filter_map(|row| row.committed_at_ms);
        let waited_ms = group.seen_at_ms - commits_ms.chain(oldest.unread_at_ms).fold(assigned_at_ms, i64::max);
        (waited_ms >= patience_ms(member)).then_some((member, oldest, waited_ms))
    });
    let stuck: Vec<_> = stuck.collect();
    stuck.first()?;
    let names = list(stuck.iter(), |(member, ..)| who(&member.identity));
    let summary =
        format!("Heartbeats come from {names}, but no commits, although records are waiting: a hang, or a pause.");
    let evidence = each(stuck.iter(), |(member, oldest, waited_ms)| {
        let offset = oldest.committed_offset.map(|offset| format!(" at offset {offset}")).unwrap_or_default();
        let (who, waited) = (who(&member.identity), span(*waited_ms));
        format!("Records have waited {waited} without a commit from {who}, the oldest in {}{offset}.", name(oldest))
    });
    let advice = "Unless it was paused on purpose, look at its threads for a call that hangs or a record that it tries \
                  again and again, and restart it. Heartbeats come from a thread of their own, so they prove no work.";
    let ids: HashSet<_> = stuck.iter().map(|(member, ..)| &member.identity.member_id).collect();
    let waiting = group.partitions.iter().filter(is_overdue).filter(|row| row.owners.iter().any(|id| ids.contains(id)));
    Some(Finding {
        members: stuck.iter().map(|(member, ..)| member.identity.member_id.clone()).collect(),
        partitions: by_topic(&waiting.collect::<Vec<_>>()),
        ..finding(FindingKind::StuckMember, Health::Warning, summary, evidence, advice)
    })
}

fn patience_ms(member: &Member) -> i64 {
    STUCK_MS.max(i64::from(member.rebalance_timeout_ms.unwrap_or(0)) / POLL_INTERVAL_PARTS)
}
