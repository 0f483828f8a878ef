//! The part of groups' views that only their partitions' logs can tell.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use kohort_log::{PartitionId, ShardId};
use kohort_views::{Group, GroupPartition, OpenTransaction, Protocol};

use super::logs::{self, Log, LogQuery};
use crate::broker::Broker;

/// What some groups need to know of the logs, with each partition asked once.
#[derive(Default)]
pub struct Wants {
    queries: Vec<LogQuery>,
    /// For each partition of each group in turn, its query.
    places: Vec<Option<usize>>,
    /// The queries of every partition of the topics that deserted groups have read a part of.
    topics: HashMap<String, Vec<usize>>,
}

/// The view of a group whose members have left has only the partitions that they committed.
fn is_deserted(group: &Group) -> bool {
    group.members.is_empty() && group.protocol != Protocol::SelfAssigned
}

impl Wants {
    pub fn of<'a>(broker: &Broker, groups: impl Iterator<Item = &'a Group>) -> Self {
        let (mut wants, mut known) = (Self::default(), HashMap::default());
        for group in groups {
            let commits = group.partitions.iter().any(|row| row.committed_offset.is_some());
            for run in group.partitions.chunk_by(|a, b| a.topic == b.topic) {
                let topic = broker.catalog.topic(&run[0].topic);
                let mut find = |queries: &mut Vec<LogQuery>, place: (ShardId, PartitionId)| {
                    *known.entry(place.1).or_insert_with(|| {
                        queries.push(LogQuery::of(place));
                        queries.len() - 1
                    })
                };
                if let Some(topic) =
                    topic.as_ref().filter(|it| is_deserted(group) && run.len() < it.partition_count() as usize)
                    && !wants.topics.contains_key(&run[0].topic)
                {
                    let all = topic.places().map(|place| find(&mut wants.queries, place)).collect();
                    wants.topics.insert(run[0].topic.clone(), all);
                }
                for row in run {
                    let place = topic.as_ref().and_then(|topic| topic.place(row.partition)).map(|place| {
                        let at = find(&mut wants.queries, place);
                        match row.committed_offset {
                            Some(offset) => wants.queries[at].offsets.push(offset),
                            None => wants.queries[at].times_ms.extend(group.assigned_at_ms.filter(|_| commits)),
                        }
                        at
                    });
                    wants.places.push(place);
                }
            }
        }
        for list in wants.queries.iter_mut().flat_map(|query| [&mut query.offsets, &mut query.times_ms]) {
            list.sort_unstable();
            list.dedup();
        }
        wants
    }

    /// Asks the partitions' leaders, and then the coordinators of the transactions that hold a group back.
    pub async fn ask(self, broker: &Arc<Broker>) -> Lags {
        let logs = logs::ask(broker, &self.queries).await;
        let waits =
            logs.iter().flatten().flat_map(|log| log.backlogs.iter().map(|it| it.waits_for).chain([log.first_wait]));
        let transactional_ids = broker.transactional_ids(waits.flatten().map(|open| open.producer_id).collect()).await;
        let length = |at: usize| logs[at].as_ref().map_or(0, |log| log.bounds.end - log.bounds.start);
        let topic_lengths =
            self.topics.into_iter().map(|(name, all)| (name, all.into_iter().map(length).sum())).collect();
        Lags { queries: self.queries, places: self.places.into_iter(), logs, topic_lengths, transactional_ids }
    }
}

/// The answers to [`Wants`].
pub struct Lags {
    queries: Vec<LogQuery>,
    places: std::vec::IntoIter<Option<usize>>,
    logs: Vec<Option<Log>>,
    topic_lengths: HashMap<String, i64>,
    transactional_ids: BTreeMap<i64, String>,
}

impl Lags {
    /// The groups must come in the order in which they were wanted.
    pub fn fill_next(&mut self, group: &mut Group, now_ms: i64) {
        for (row, place) in group.partitions.iter_mut().zip(&mut self.places) {
            if let Some((query, log)) = place.and_then(|at| self.queries.get(at).zip(self.logs[at].as_ref())) {
                fill(row, group.assigned_at_ms, query, log, now_ms);
                if let Some(open) = &mut row.waits_for {
                    open.transactional_id = self.transactional_ids.get(&open.producer_id).cloned();
                }
            }
        }
        if is_deserted(group) {
            let unlisted = |run: &[GroupPartition]| {
                Some(
                    self.topic_lengths.get(&run[0].topic)?
                        - run.iter().filter_map(GroupPartition::log_length).sum::<i64>(),
                )
            };
            group.uncommitted_records = group.partitions.chunk_by(|a, b| a.topic == b.topic).filter_map(unlisted).sum();
        }
    }
}

fn fill(row: &mut GroupPartition, assigned_at_ms: Option<i64>, query: &LogQuery, log: &Log, now_ms: i64) {
    (row.start_offset, row.end_offset) = (Some(log.bounds.start), Some(log.bounds.end));
    let view = |open: kohort_log::Open| OpenTransaction {
        producer_id: open.producer_id,
        transactional_id: None,
        first_offset: open.first_offset,
        started_at_ms: open.started_ms,
    };
    let Some(offset) = row.committed_offset else {
        row.waits_for = log.first_wait.map(view);
        let at = assigned_at_ms.and_then(|at_ms| query.times_ms.binary_search(&at_ms).ok());
        row.unread_at_ms = at.and_then(|at| *log.timestamps.get(at)?);
        return;
    };
    let Some(backlog) = query.offsets.binary_search(&offset).ok().and_then(|at| log.backlogs.get(at)) else { return };
    (row.lag, row.unread_at_ms) = (Some(backlog.records), backlog.timestamp.filter(|_| backlog.records > 0));
    row.waits_for = backlog.waits_for.map(view);
    row.lag_seconds = match backlog.records {
        0 => Some(0.0),
        _ => backlog.timestamp.map(|at_ms| (now_ms - at_ms).max(0) as f64 / 1e3),
    };
}
