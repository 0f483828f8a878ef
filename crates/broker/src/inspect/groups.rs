//! A group's view, made where it is coordinated: the machine's part, then its partitions' logs, then the diagnosis.

use std::sync::Arc;
use std::time::Duration;

use kohort_groups::diagnosis::{self, WINDOW_MS};
use kohort_groups::{Reply, Snapshot, partition_for};
use kohort_views::{Event, Group, History, NoView};

use super::hiding::{Hidden, Screen};
use super::lags::Wants;
use super::questions::{Answer, Question, answered, ask};
use super::viewer::Sight;
use super::{Viewer, elsewhere, unavailable};
use crate::broker::Broker;
use crate::clock::wall_ms;
use crate::groups::Host;
use crate::metadata::OFFSETS_TOPIC;

/// A group whose coordinator is changing usually has one again within this time.
const FAILOVER: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(50);
/// About how many partitions and members are copied under a coordinator's lock at a time.
const ROWS_PER_STEP: usize = 5_000;
/// What a group costs besides its rows.
pub const ROWS_PER_GROUP: usize = 50;

/// A group as a step found it, and its recent history.
pub type Sketch = (Snapshot, Vec<Event>);

pub async fn ask_group(broker: Arc<Broker>, viewer: Viewer, id: String) -> Result<Group, NoView> {
    viewer.require(&broker, Sight::Group(&id))?;
    Ok(*answered!(Group, ask_coordinator(broker, &id, Question::Group(viewer, id.clone())).await)?)
}

pub async fn ask_history(broker: Arc<Broker>, viewer: Viewer, id: String) -> Result<History, NoView> {
    viewer.require(&broker, Sight::Group(&id))?;
    answered!(History, ask_coordinator(broker, &id, Question::History(viewer, id.clone())).await)
}

async fn ask_coordinator(broker: Arc<Broker>, id: &str, question: Question) -> Result<Answer, NoView> {
    let deadline = tokio::time::Instant::now() + FAILOVER;
    loop {
        let offsets = broker.catalog.topic(OFFSETS_TOPIC);
        let place = offsets.and_then(|topic| topic.place(partition_for(id, topic.partition_count())));
        let outcome = match place.and_then(|(shard, _)| broker.shards.view().shard(shard).leader) {
            Some(node) => ask(broker.clone(), node, question.clone()).await,
            None => Err(no_coordinator()),
        };
        if !matches!(outcome, Err(NoView::Unavailable(_))) || tokio::time::Instant::now() >= deadline {
            return outcome;
        }
        tokio::time::sleep(RETRY).await;
    }
}

fn no_coordinator() -> NoView {
    unavailable("the group has no coordinator at the moment")
}

fn no_group(id: &str) -> NoView {
    NoView::NotFound(format!("there is no group {id:?}"))
}

fn host<'a>(broker: &'a Broker, id: &str) -> Result<&'a Arc<Host>, NoView> {
    if broker.coordinators.all().is_empty() { Err(no_coordinator()) } else { Ok(broker.coordinators.of(id)) }
}

/// With its lag over time, unless a topic is hidden: the samples are sums over them all.
pub async fn group(broker: &Arc<Broker>, viewer: &Viewer, id: &str) -> Result<Group, NoView> {
    let found = complete(broker, viewer, sketch_one(broker, id).await?, |group, hidden| (group, hidden)).await?.pop();
    let (group, hidden) = found.ok_or_else(|| no_group(id))?;
    Ok(Group { lag_samples: if hidden.partitions { Vec::new() } else { broker.views.trends.look_at(&group) }, ..group })
}

pub async fn history(broker: &Broker, viewer: &Viewer, id: String) -> Result<History, NoView> {
    let (host, screen) = (host(broker, &id)?, Screen::of(broker, viewer));
    let mut now = None;
    if !screen.is_clear()
        && let Some((snapshot, _)) = sketch_one(broker, &id).await?.pop()
    {
        let catalog = broker.catalog.clone();
        now = Some(elsewhere(move || snapshot.view(&*catalog)).await?);
    }
    let read = host.ask(|machine, _| machine.history(&id, i64::MIN).map(|all| (all, machine.has(&id))));
    let (mut events, exists) = read.await.map_err(|_| no_coordinator())?;
    if events.is_empty() && !exists {
        return Err(no_group(&id));
    }
    screen.history(now.as_ref(), &mut events);
    Ok(History { group: id, events })
}

/// Empty if there is no such group.
pub async fn sketch_one(broker: &Broker, id: &str) -> Result<Vec<Sketch>, NoView> {
    sketch(host(broker, id)?, &mut [id].into_iter()).await
}

/// Takes as many of the groups as one short step can.
pub async fn sketch(host: &Arc<Host>, ids: &mut impl Iterator<Item = &str>) -> Result<Vec<Sketch>, NoView> {
    let sketches = host.ask(|machine, step| {
        let (mut sketches, mut rows, mut after_write) = (Vec::new(), 0, 0);
        while let Some(id) = (rows < ROWS_PER_STEP).then(|| ids.next()).flatten() {
            let found = machine.snapshot(step, id);
            after_write = after_write.max(found.after_write);
            rows += found.response.as_ref().map_or(1, |snapshot| ROWS_PER_GROUP + snapshot.rows());
            let recent = || machine.history(id, step.now.wall_ms - WINDOW_MS).response;
            sketches.extend(found.response.map(|snapshot| (snapshot, recent())));
        }
        Reply { after_write, response: sketches }
    });
    sketches.await.map_err(|_| no_coordinator())
}

/// Completes the groups that the viewer may see, and keeps what `keep` makes of each.
pub async fn finish<T: Send + 'static>(
    broker: &Arc<Broker>,
    viewer: &Viewer,
    sketches: Vec<Sketch>,
    keep: fn(Group) -> T,
) -> Result<Vec<T>, NoView> {
    complete(broker, viewer, sketches, move |group, _| keep(group)).await
}

async fn complete<T: Send + 'static>(
    broker: &Arc<Broker>,
    viewer: &Viewer,
    sketches: Vec<Sketch>,
    keep: impl Fn(Group, Hidden) -> T + Send + 'static,
) -> Result<Vec<T>, NoView> {
    let (shared, viewer) = (broker.clone(), viewer.clone());
    let (drafts, hidden, wants, viewer) = elsewhere(move || {
        let view = |(snapshot, recent): Sketch| (snapshot.view(&*shared.catalog), recent);
        let mut drafts: Vec<_> = sketches.into_iter().map(view).collect();
        drafts.retain(|(group, _)| viewer.may(&shared, Sight::Group(&group.id)));
        let screen = Screen::of(&shared, &viewer);
        let hidden: Vec<_> = drafts.iter_mut().map(|(group, recent)| screen.draft(group, recent)).collect();
        let wants = Wants::of(&shared, drafts.iter().map(|(group, _)| group));
        (drafts, hidden, wants, viewer)
    })
    .await?;
    let (mut lags, broker) = (wants.ask(broker).await, broker.clone());
    elsewhere(move || {
        let (screen, now_ms) = (Screen::of(&broker, &viewer), wall_ms());
        let complete = |((mut group, recent), hidden): ((Group, Vec<Event>), Hidden)| {
            group.coordinator = broker.shards.node_id;
            lags.fill_next(&mut group, now_ms);
            screen.transactions(&mut group);
            diagnosis::complete(&mut group, &recent);
            hidden.drop_what_follows(&mut group);
            keep(group, hidden)
        };
        drafts.into_iter().zip(hidden).map(complete).collect()
    })
    .await
}
