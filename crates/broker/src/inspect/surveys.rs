//! Going through every group that this node coordinates, for the list of groups and for the metrics.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kohort_groups::diagnosis;
use kohort_views::{Group, GroupList, GroupQuery, GroupSummary, NoView};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::questions::{Question, answered, ask_all};
use super::{Viewer, elsewhere, groups};
use crate::broker::Broker;

/// How many partitions of groups share one question to the logs.
const ROWS_PER_BATCH: usize = 20_000;
/// A survey that takes longer than this is kept, and repeated in the background after `REST` times as long.
const QUICK: Duration = Duration::from_millis(100);
const REST: u32 = 10;
const MAX_AGE: Duration = Duration::from_secs(30);
const MAX_KEPT: usize = 16;

/// What `keep` makes of each group. The groups of a coordinator that is lost meanwhile are left out.
pub async fn survey<T: Send + 'static>(
    broker: &Arc<Broker>,
    viewer: &Viewer,
    keep: fn(Group) -> T,
) -> Result<Vec<T>, NoView> {
    let (mut kept, mut drafts, mut rows) = (Vec::new(), Vec::new(), 0);
    for host in broker.coordinators.all() {
        let mut ids = Vec::new();
        host.tell(|machine, _| ids = machine.group_ids(usize::MAX));
        let mut left = ids.iter().map(|id| id.as_str()).collect::<Vec<_>>().into_iter();
        while left.len() > 0 {
            let Ok(drafted) = groups::draft(host, &mut left).await else { break };
            rows += drafted.iter().map(|(group, _)| 10 + group.partitions.len()).sum::<usize>();
            drafts.extend(drafted);
            tokio::task::yield_now().await;
            if rows >= ROWS_PER_BATCH {
                kept.extend(groups::finish(broker, viewer, std::mem::take(&mut drafts), keep).await?);
                rows = 0;
            }
        }
    }
    kept.extend(groups::finish(broker, viewer, drafts, keep).await?);
    Ok(kept)
}

/// The last slow survey for each viewer, so that a page which asks every second costs a tenth of a core at most.
#[derive(Default)]
pub struct Surveys(Mutex<HashMap<Viewer, Kept>>);

struct Kept {
    summaries: Arc<[GroupSummary]>,
    made_at: Instant,
    /// Of the ACLs that it was made under.
    generation: u64,
    repeat_at: Instant,
}

pub async fn summaries(broker: &Arc<Broker>, viewer: Viewer) -> Result<Arc<[GroupSummary]>, NoView> {
    let now = Instant::now();
    {
        let mut surveys = broker.views.surveys.0.lock();
        surveys.retain(|_, kept| {
            now < kept.made_at + MAX_AGE && kept.generation == broker.catalog.authorizer.generation()
        });
        if let Some(kept) = surveys.get_mut(&viewer) {
            if kept.repeat_at <= now {
                kept.repeat_at = now + MAX_AGE;
                tokio::spawn(summarize(broker.clone(), viewer));
            }
            return Ok(kept.summaries.clone());
        }
    }
    summarize(broker.clone(), viewer).await
}

async fn summarize(broker: Arc<Broker>, viewer: Viewer) -> Result<Arc<[GroupSummary]>, NoView> {
    const FEW_GROUPS: usize = 500;
    let (started, generation) = (Instant::now(), broker.catalog.authorizer.generation());
    let summaries: Arc<[_]> = survey(&broker, &viewer, |group| diagnosis::summary(&group)).await?.into();
    let (made_at, mut surveys) = (Instant::now(), broker.views.surveys.0.lock());
    surveys.remove(&viewer);
    // With few groups it was the machine that was slow, and an answer that is out of date would surprise.
    if made_at - started > QUICK && summaries.len() > FEW_GROUPS && surveys.len() < MAX_KEPT {
        let repeat_at = made_at + (made_at - started) * REST;
        surveys.insert(viewer, Kept { summaries: summaries.clone(), made_at, generation, repeat_at });
    }
    Ok(summaries)
}

pub async fn list(broker: Arc<Broker>, viewer: Viewer, query: GroupQuery) -> Result<GroupList, NoView> {
    let outcomes = ask_all(&broker, Question::Summaries(viewer)).await;
    let answer = |(node, outcome): (i32, Result<_, _>)| Some((node, answered!(Summaries, outcome).ok()?));
    let answers: HashMap<_, _> = outcomes.into_iter().filter_map(answer).collect();
    let view = broker.shards.view();
    let is_partial = view.shards[1..].iter().any(|shard| shard.leader.is_none_or(|node| !answers.contains_key(&node)));
    elsewhere(move || query.page(answers.values().flat_map(|groups| groups.iter()), is_partial)).await
}
