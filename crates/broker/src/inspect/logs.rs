//! What the partitions' leaders say of their logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use kohort_log::{Backlog, Bounds, Open, Partition, PartitionId, ShardId};
use kohort_views::NoView;
use serde::{Deserialize, Serialize};

use super::elsewhere;
use super::questions::{Question, answered, ask_each};
use crate::broker::Broker;

/// Each exact backlog costs a read of the disk. Past this many in one question, those that lie between two exact ones
/// have their times estimated.
const EXACT_BACKLOGS: usize = 512;
const MIN_EXACT_EACH: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub struct LogQuery {
    shard: ShardId,
    partition: PartitionId,
    /// Ascending and distinct.
    pub offsets: Vec<i64>,
    /// Likewise. For each, the first record since then.
    pub times_ms: Vec<i64>,
}

impl LogQuery {
    pub fn of((shard, partition): (ShardId, PartitionId)) -> Self {
        Self { shard, partition, offsets: Vec::new(), times_ms: Vec::new() }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Log {
    pub bounds: Bounds,
    pub size_bytes: u64,
    /// One for each of the query's offsets.
    pub backlogs: Vec<Backlog>,
    /// One for each of its times.
    pub timestamps: Vec<Option<i64>>,
    /// The transaction that holds back a reader from the log's start.
    pub first_wait: Option<Open>,
}

impl Log {
    pub fn of(partition: &Partition) -> Self {
        Self {
            bounds: partition.bounds(),
            size_bytes: partition.size_bytes(),
            backlogs: vec![],
            timestamps: vec![],
            first_wait: None,
        }
    }
}

/// An answer for each query, unless its partition has no leader that answers.
pub async fn ask(broker: &Arc<Broker>, queries: &[LogQuery]) -> Vec<Option<Log>> {
    let view = broker.shards.view();
    let mut by_leader = BTreeMap::<_, Vec<_>>::new();
    for (at, query) in queries.iter().enumerate() {
        view.shard(query.shard).leader.inspect(|&leader| by_leader.entry(leader).or_default().push(at));
    }
    let question = |places: &[usize]| Question::Logs(places.iter().map(|&at| queries[at].clone()).collect());
    let questions: Vec<_> = by_leader.iter().map(|(&leader, places)| (leader, question(places))).collect();
    let mut logs: Vec<_> = queries.iter().map(|_| None).collect();
    for (leader, outcome) in ask_each(broker, questions).await {
        let answers = answered!(Logs, outcome).unwrap_or_default();
        by_leader[&leader].iter().zip(answers).for_each(|(&at, log)| logs[at] = log);
    }
    logs
}

fn first_wait(partition: &Partition) -> Option<Open> {
    let Bounds { start, end } = partition.bounds();
    (partition.stable_offset() < end).then(|| partition.backlog(start).ok()?.waits_for)?
}

/// The partition, if this node leads it.
pub fn led(broker: &Broker, shard: ShardId, id: PartitionId) -> Option<Arc<Partition>> {
    broker.leadership.reign(shard)?;
    broker.shards.store.shard(shard).partition(id)
}

pub async fn read(broker: &Arc<Broker>, queries: Vec<LogQuery>) -> Result<Vec<Option<Log>>, NoView> {
    let broker = broker.clone();
    let exact_each = (EXACT_BACKLOGS / queries.len().max(1)).max(MIN_EXACT_EACH);
    let read = move |query: &LogQuery| {
        let partition = led(&broker, query.shard, query.partition)?;
        let first_since = |&since_ms: &i64| partition.find_timestamp(since_ms).ok()?.map(|found| found.timestamp);
        Some(Log {
            backlogs: backlogs(&partition, &query.offsets, exact_each).ok()?,
            timestamps: query.times_ms.iter().map(first_since).collect(),
            first_wait: first_wait(&partition),
            ..Log::of(&partition)
        })
    };
    elsewhere(move || queries.iter().map(read).collect()).await
}

fn backlogs(partition: &Partition, offsets: &[i64], exact: usize) -> kohort_log::Result<Vec<Backlog>> {
    let end = partition.bounds().end;
    let (behind, caught_up) = offsets.split_at(offsets.partition_point(|&offset| offset < end));
    let mut backlogs = Vec::with_capacity(offsets.len());
    for run in behind.chunks((2 * behind.len()).div_ceil(exact).max(1)) {
        let (low, high) = (run[0], run[run.len() - 1]);
        // The later one first, so that an append in between cannot pass for a marker.
        let last = partition.backlog(high)?;
        let first = if low == high { last } else { partition.backlog(low)? };
        // Where markers lie between the two, the counts cannot be worked out.
        let times = first.timestamp.zip(last.timestamp).filter(|_| first.records - last.records >= high - low);
        for &offset in run {
            backlogs.push(match times {
                _ if offset == low => first,
                _ if offset == high => last,
                Some((early, late)) => {
                    let share = (offset - low) as f64 / (high - low) as f64;
                    let timestamp = Some(early + ((late - early) as f64 * share) as i64);
                    Backlog { records: last.records + high - offset, timestamp, waits_for: None }
                }
                None => partition.backlog(offset)?,
            });
        }
    }
    backlogs.extend(caught_up.iter().map(|_| Backlog::default()));
    Ok(backlogs)
}
