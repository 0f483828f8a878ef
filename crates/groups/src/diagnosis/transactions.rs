//! The finding about a transaction that holds a group back.

use std::collections::BTreeSet;

use kohort_views::{Finding, FindingKind, Group, GroupPartition, Health, OpenTransaction, Protocol};

use super::words::{by_topic, each, finding, name, names, span};

/// Far longer than the usual transaction, which a reader waits for as a matter of course.
const BLOCKED_MS: i64 = 3_000;

pub fn blocked(group: &Group) -> Option<Finding> {
    let is_read = |partition: &GroupPartition| !partition.owners.is_empty() || group.protocol == Protocol::SelfAssigned;
    let age_ms = |open: &OpenTransaction| group.seen_at_ms - open.started_at_ms;
    let waits = group.partitions.iter().filter_map(|partition| Some((partition, partition.waits_for.as_ref()?)));
    let waits: Vec<_> = waits.filter(|(partition, open)| is_read(partition) && age_ms(open) >= BLOCKED_MS).collect();
    let (_, oldest) = waits.iter().min_by_key(|(_, open)| open.started_at_ms)?;
    let blocked: Vec<_> = waits.iter().map(|(partition, _)| *partition).collect();
    let summary = format!(
        "With read_committed, the group gets nothing from {} until a transaction ends: {} has been open for {}.",
        names(&blocked),
        whose(oldest),
        span(age_ms(oldest)),
    );
    let evidence = each(waits.iter(), |(partition, open)| {
        format!(
            "{} has been read up to offset {}, where a transaction, {}, began {} ago. Its log ends at {}.",
            name(partition),
            open.first_offset,
            whose(open),
            span(age_ms(open)),
            partition.end_offset.unwrap_or(open.first_offset),
        )
    });
    let advice = "Have that producer commit or abort, or start another with its transactional.id, which aborts the \
                  transaction. Otherwise it lasts until its transaction.timeout.ms, which can be set lower.";
    let owners: BTreeSet<_> = blocked.iter().flat_map(|partition| &partition.owners).cloned().collect();
    let found = finding(FindingKind::BlockedByTransaction, Health::Warning, summary, evidence, advice);
    Some(Finding { members: owners.into_iter().collect(), partitions: by_topic(&blocked), ..found })
}

fn whose(open: &OpenTransaction) -> String {
    match &open.transactional_id {
        Some(id) => format!("that of {id:.200} (producer {})", open.producer_id),
        None => format!("that of producer {}", open.producer_id),
    }
}
