//! A group's view, made where it is coordinated: the machine's part, then its partitions' logs, then the diagnosis.

use std::sync::Arc;
use std::time::Duration;

use kohort_groups::diagnosis::{self, WINDOW_MS};
use kohort_groups::{Reply, partition_for};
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
/// About how many partitions and members are viewed under a coordinator's lock at a time.
const ROWS_PER_STEP: usize = 1_000;

/// A group's view from its machine, and its recent history.
pub type Draft = (Group, Vec<Event>);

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
    let (group, hidden) = current(broker, viewer, id).await?;
    Ok(Group { lag_samples: if hidden.partitions { Vec::new() } else { broker.views.trends.look_at(&group) }, ..group })
}

pub async fn current(broker: &Arc<Broker>, viewer: &Viewer, id: &str) -> Result<(Group, Hidden), NoView> {
    let drafts = draft(host(broker, id)?, &mut [id].into_iter()).await?;
    complete(broker, viewer, drafts, |group, hidden| (group, hidden)).await?.pop().ok_or_else(|| no_group(id))
}

pub async fn history(broker: &Broker, viewer: &Viewer, id: String) -> Result<History, NoView> {
    let (host, screen) = (host(broker, &id)?, Screen::of(broker, viewer));
    let now = if screen.is_clear() { None } else { draft(host, &mut [id.as_str()].into_iter()).await?.pop() };
    let read = host.ask(|machine, _| machine.history(&id, i64::MIN).map(|all| (all, machine.has(&id))));
    let (mut events, exists) = read.await.map_err(|_| no_coordinator())?;
    if events.is_empty() && !exists {
        return Err(no_group(&id));
    }
    screen.history(now.as_ref().map(|(group, _)| group), &mut events);
    Ok(History { group: id, events })
}

/// Takes as many of the groups as one short step can.
pub async fn draft(host: &Arc<Host>, ids: &mut impl Iterator<Item = &str>) -> Result<Vec<Draft>, NoView> {
    let drafts = host.ask(|machine, step| {
        let (mut drafts, mut rows, mut after_write) = (Vec::new(), 0, 0);
        while let Some(id) = (rows < ROWS_PER_STEP).then(|| ids.next()).flatten() {
            let view = machine.view(step, id);
            after_write = after_write.max(view.after_write);
            rows += view.response.as_ref().map_or(1, |group| 10 + group.partitions.len() + group.members.len());
            let recent = || machine.history(id, step.now.wall_ms - WINDOW_MS).response;
            drafts.extend(view.response.map(|group| (group, recent())));
        }
        Reply { after_write, response: drafts }
    });
    drafts.await.map_err(|_| no_coordinator())
}

/// Completes the groups that the viewer may see, and keeps what `keep` makes of each.
pub async fn finish<T: Send + 'static>(
    broker: &Arc<Broker>,
    viewer: &Viewer,
    drafts: Vec<Draft>,
    keep: fn(Group) -> T,
) -> Result<Vec<T>, NoView> {
    complete(broker, viewer, drafts, move |group, _| keep(group)).await
}

async fn complete<T: Send + 'static>(
    broker: &Arc<Broker>,
    viewer: &Viewer,
    mut drafts: Vec<Draft>,
    keep: impl Fn(Group, Hidden) -> T + Send + 'static,
) -> Result<Vec<T>, NoView> {
    let (shared, viewer) = (broker.clone(), viewer.clone());
    let (drafts, hidden, wants, viewer) = elsewhere(move || {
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
        let complete = |((mut group, recent), hidden): (Draft, Hidden)| {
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
