//! The checker of transactions: each takes effect whole, or not at all, and as its producer was told.

use std::collections::{HashMap, HashSet};

use crate::history::{Event, Value, Violation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Committed,
    /// Or given up before any commit was asked for.
    Aborted,
    /// The commit was asked for, but never confirmed.
    InDoubt,
}

/// It wrote `id` as each of its records, and `id.sequence` as the offset of its producer's own group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub id: Value,
    pub records: usize,
    pub outcome: Outcome,
    /// The group's stable offset, once it was over.
    pub offset_after: i64,
}

/// `visible` is all that a `read_committed` consumer gets, read after the last of `events`.
pub fn check(events: &[Event], visible: &[Value]) -> Vec<Violation> {
    let mut counts = HashMap::<_, usize>::new();
    visible.iter().for_each(|id| *counts.entry(id).or_default() += 1);
    let read = events.iter().filter_map(|event| if let Event::ReadCommitted(id) = event { Some(id) } else { None });
    let read: HashSet<_> = read.collect();
    // Each producer's latest transaction whose offset took effect.
    let mut latest = HashMap::<u32, Value>::new();
    let mut violations = Vec::new();
    for event in events {
        let &Event::Ended(Transaction { id, records, outcome, offset_after }) = event else { continue };
        let (found, has_offset) = (counts.get(&id).copied().unwrap_or(0), offset_after == i64::from(id.sequence));
        let (is_absent, is_whole) = (found == 0 && !has_offset, found >= records && has_offset);
        violations.extend(match outcome {
            Outcome::Aborted if !is_absent => Some(Violation::AbortedRead(id)),
            Outcome::Committed if is_absent => Some(Violation::LostCommit(id)),
            _ if is_absent => read.contains(&id).then_some(Violation::AbortedRead(id)),
            _ if !is_whole => Some(Violation::HalfTransaction(id)),
            _ => (found > records).then_some(Violation::RepeatedTransaction(id)),
        });
        if has_offset {
            latest.insert(id.producer, id);
        } else if let Some(&last) = latest.get(&id.producer).filter(|last| offset_after < last.sequence.into()) {
            violations.push(Violation::LostCommit(last));
        }
    }
    violations
}
