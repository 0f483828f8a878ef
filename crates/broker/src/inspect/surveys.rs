//! Going through every group that this node coordinates, for the list of groups and for the metrics.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kohort_groups::diagnosis;
use kohort_views::{Group, GroupList, GroupQuery, GroupSummary, NoView};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::questions::{Question, answered, ask_all};
use super::{Viewer, elsewhere, groups, unavailable};
use crate::broker::Broker;

/// How many partitions of groups share one question to the logs.
const ROWS_PER_BATCH: usize = 20_000;
/// With more groups than this, a survey that takes longer than `QUICK` is kept, and repeated in the background after
/// `REST` times as long. With fewer it was the machine that was slow, and an answer that is out of date would surprise.
const FEW_GROUPS: usize = 500;
const QUICK: Duration = Duration::from_millis(100);
const REST: u32 = 10;
/// A kept survey serves for this long, or for twice its rest.
const MIN_LIFE: Duration = Duration::from_secs(30);
const MAX_KEPT: usize = 16;

/// What `keep` makes of each group. The groups of a coordinator that is lost meanwhile are left out.
pub async fn survey<T: Send + 'static>(
    broker: &Arc<Broker>,
    viewer: &Viewer,
    keep: fn(Group) -> T,
) -> Result<Vec<T>, NoView> {
    let finish = |sketches| groups::finish(broker, viewer, sketches, keep);
    let (mut kept, mut batch, mut rows) = (Vec::new(), Vec::new(), 0);
    for host in broker.coordinators.all() {
        let mut ids = Vec::new();
        host.tell(|machine, _| ids = machine.group_ids(usize::MAX));
        let mut left = ids.iter().map(|id| id.as_str()).collect::<Vec<_>>().into_iter();
        while left.len() > 0 {
            let Ok(sketches) = groups::sketch(host, &mut left).await else { break };
            rows += sketches.iter().map(|(snapshot, _)| groups::ROWS_PER_GROUP + snapshot.rows()).sum::<usize>();
            batch.extend(sketches);
            tokio::task::yield_now().await;
            if rows >= ROWS_PER_BATCH {
                kept.extend(finish(std::mem::take(&mut batch)).await?);
                rows = 0;
            }
        }
    }
    kept.extend(finish(batch).await?);
    Ok(kept)
}

type Summaries = Arc<[GroupSummary]>;
/// `None` until the survey is over.
type Awaited = watch::Receiver<Option<Result<Summaries, NoView>>>;

/// The surveys of many groups, so that a page which asks every second costs a tenth of a core at most.
#[derive(Default)]
pub struct Surveys(Mutex<HashMap<(Viewer, Basis), Shelf>>);

/// What decides which groups a survey holds. A kept one goes when this changes.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Basis {
    acl_generation: u64,
    /// Of each shard whose coordinators are loaded here.
    terms: Vec<Option<i32>>,
}

impl Basis {
    fn of(broker: &Broker) -> Self {
        let terms = broker.shards.ids().map(|shard| Some(broker.leadership.reign(shard)?.term)).collect();
        Self { acl_generation: broker.catalog.authorizer.generation(), terms }
    }
}

#[derive(Clone, Default)]
struct Shelf {
    kept: Option<Kept>,
    /// All who ask meanwhile share it, and it goes on when they give up, so that it is there when they ask again.
    under_way: Option<Awaited>,
}

#[derive(Clone)]
struct Kept {
    summaries: Summaries,
    repeat_at: Instant,
    expires_at: Instant,
}

pub async fn summaries(broker: &Arc<Broker>, viewer: Viewer) -> Result<Summaries, NoView> {
    if broker.coordinators.group_count() <= FEW_GROUPS {
        broker.views.surveys.0.lock().clear();
        return summarize(broker, &viewer).await;
    }
    let mut awaited = match stock(broker, &viewer) {
        Some(Shelf { kept: Some(kept), .. }) => return Ok(kept.summaries),
        Some(Shelf { under_way: Some(awaited), .. }) => awaited,
        _ => return summarize(broker, &viewer).await,
    };
    awaited.wait_for(Option::is_some).await.map_err(unavailable)?.clone().expect("it was awaited")
}

/// The viewer's shelf, with a survey under way if one is due. `None` if there is no room for another.
fn stock(broker: &Arc<Broker>, viewer: &Viewer) -> Option<Shelf> {
    let (key, now) = ((viewer.clone(), Basis::of(broker)), Instant::now());
    let mut shelves = broker.views.surveys.0.lock();
    shelves.retain(|(_, basis), shelf| {
        shelf.kept.take_if(|kept| kept.expires_at <= now || *basis != key.1);
        shelf.kept.is_some() || shelf.under_way.is_some()
    });
    if shelves.len() >= MAX_KEPT && !shelves.contains_key(&key) {
        return None;
    }
    let shelf = shelves.entry(key.clone()).or_default();
    if shelf.under_way.is_none() && shelf.kept.as_ref().is_none_or(|kept| kept.repeat_at <= now) {
        let (sender, awaited) = watch::channel(None);
        shelf.under_way = Some(awaited);
        let surveyed = summarize_and_keep(broker.clone(), key);
        tokio::spawn(async move { sender.send_replace(Some(surveyed.await)) });
    }
    Some(shelf.clone())
}

async fn summarize(broker: &Arc<Broker>, viewer: &Viewer) -> Result<Summaries, NoView> {
    Ok(survey(broker, viewer, |group| diagnosis::summary(&group)).await?.into())
}

async fn summarize_and_keep(broker: Arc<Broker>, key: (Viewer, Basis)) -> Result<Summaries, NoView> {
    let started = Instant::now();
    let outcome = summarize(&broker, &key.0).await;
    let (now, took) = (Instant::now(), started.elapsed());
    let (repeat_at, expires_at) = (now + took * REST, now + MIN_LIFE.max(2 * took * REST));
    let kept = outcome.clone().ok().filter(|_| took > QUICK).map(|summaries| Kept { summaries, repeat_at, expires_at });
    broker.views.surveys.0.lock().insert(key, Shelf { kept, under_way: None });
    outcome
}

pub async fn list(broker: Arc<Broker>, viewer: Viewer, query: GroupQuery) -> Result<GroupList, NoView> {
    let outcomes = ask_all(&broker, Question::Summaries(viewer)).await;
    let answer = |(node, outcome): (i32, Result<_, _>)| Some((node, answered!(Summaries, outcome).ok()?));
    let answers: HashMap<_, _> = outcomes.into_iter().filter_map(answer).collect();
    let view = broker.shards.view();
    let is_partial = view.shards[1..].iter().any(|shard| shard.leader.is_none_or(|node| !answers.contains_key(&node)));
    elsewhere(move || query.page(answers.values().flat_map(|groups| groups.iter()), is_partial)).await
}
