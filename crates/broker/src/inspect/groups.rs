//! A group's view, made where it is coordinated: the machine's part, then its partitions' logs, then the diagnosis.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kohort_groups::diagnosis::{self, WINDOW_MS};
use kohort_groups::{Reply, partition_for};
use kohort_views::{Event, Group, GroupPartition, History, NoView, OpenTransaction};

use super::hiding::{self, Screen};
use super::logs::{self, Log, LogQuery};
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

pub async fn group(broker: &Arc<Broker>, viewer: &Viewer, id: &str) -> Result<Group, NoView> {
    let drafts = draft(host(broker, id)?, &mut [id].into_iter()).await?;
    let mut runs = drafts.iter().flat_map(|(group, _)| group.partitions.chunk_by(|a, b| a.topic == b.topic));
    // The samples are sums over all its topics.
    let is_whole = runs.all(|run| viewer.may(broker, Sight::Topic(&run[0].topic)));
    let group = finish(broker, viewer, drafts, |group| group).await?.pop().ok_or_else(|| no_group(id))?;
    Ok(Group { lag_samples: if is_whole { broker.views.trends.look_at(&group) } else { Vec::new() }, ..group })
}

pub async fn current(broker: &Arc<Broker>, viewer: &Viewer, id: &str) -> Result<Group, NoView> {
    let drafts = draft(host(broker, id)?, &mut [id].into_iter()).await?;
    finish(broker, viewer, drafts, |group| group).await?.pop().ok_or_else(|| no_group(id))
}

pub async fn history(broker: &Broker, viewer: &Viewer, id: String) -> Result<History, NoView> {
    let mut hides_members = false;
    if Screen::of(broker, viewer).is_some() {
        let drafts = draft(host(broker, &id)?, &mut [id.as_str()].into_iter()).await?;
        let screen = Screen::of(broker, viewer);
        hides_members = screen.is_some_and(|screen| drafts.iter().any(|(group, _)| screen.hides_members(group)));
    }
    let read = host(broker, &id)?.ask(|machine, _| machine.history(&id, i64::MIN).map(|all| (all, machine.has(&id))));
    match read.await.map_err(|_| no_coordinator())? {
        (events, false) if events.is_empty() => Err(no_group(&id)),
        (mut events, _) => {
            Screen::of(broker, viewer).inspect(|screen| screen.events(&mut events));
            if hides_members {
                hiding::drop_events_of_members(&mut events);
            }
            Ok(History { group: id, events })
        }
    }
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
    mut drafts: Vec<Draft>,
    keep: fn(Group) -> T,
) -> Result<Vec<T>, NoView> {
    let (shared, viewer) = (broker.clone(), viewer.clone());
    let (drafts, narrowed, wants, shared, viewer) = elsewhere(move || {
        drafts.retain(|(group, _)| viewer.may(&shared, Sight::Group(&group.id)));
        let screen = Screen::of(&shared, &viewer);
        let hide = |(group, recent): &mut Draft| {
            let hides_members = screen.as_ref().is_some_and(|it| it.hides_members(group));
            (screen.as_ref().inspect(|it| it.events(recent)).is_some_and(|it| it.group(group)), hides_members)
        };
        let narrowed: Vec<_> = drafts.iter_mut().map(hide).collect();
        let wants = Wants::of(&shared, &drafts);
        (drafts, narrowed, wants, shared, viewer)
    })
    .await?;
    let (logs, coordinator) = (logs::ask(broker, &wants.queries).await, broker.shards.node_id);
    let waits =
        logs.iter().flatten().flat_map(|log| log.backlogs.iter().map(|it| it.waits_for).chain([log.first_wait]));
    let names = broker.transactional_ids(waits.flatten().map(|open| open.producer_id).collect()).await;
    elsewhere(move || {
        let (mut places, now_ms) = (wants.places.iter(), wall_ms());
        let finish = |((mut group, recent), (is_narrowed, hides_members)): (Draft, (bool, bool))| {
            for (row, place) in group.partitions.iter_mut().zip(&mut places) {
                if let Some((query, log)) = place.and_then(|at| wants.queries.get(at).zip(logs[at].as_ref())) {
                    fill(row, group.assigned_at_ms, query, log, now_ms);
                    row.waits_for
                        .iter_mut()
                        .for_each(|open| open.transactional_id = names.get(&open.producer_id).cloned());
                }
            }
            group.coordinator = coordinator;
            Screen::of(&shared, &viewer).inspect(|screen| screen.transactions(&mut group));
            diagnosis::complete(&mut group, &recent);
            if is_narrowed {
                hiding::drop_findings_of_balance(&mut group);
            }
            if hides_members {
                hiding::drop_members(&mut group);
            }
            keep(group)
        };
        drafts.into_iter().zip(narrowed).map(finish).collect()
    })
    .await
}

/// What some groups need to know of the logs, with each partition asked once.
#[derive(Default)]
struct Wants {
    queries: Vec<LogQuery>,
    /// For each partition of each group in turn, its query.
    places: Vec<Option<usize>>,
}

impl Wants {
    fn of(broker: &Broker, drafts: &[Draft]) -> Self {
        let (mut wants, mut known) = (Self::default(), HashMap::default());
        for (group, _) in drafts {
            let commits = group.partitions.iter().any(|row| row.committed_offset.is_some());
            for run in group.partitions.chunk_by(|a, b| a.topic == b.topic) {
                let topic = broker.catalog.topic(&run[0].topic);
                for row in run {
                    let place = topic.as_ref().and_then(|topic| topic.place(row.partition)).map(|place| {
                        let at = *known.entry(place.1).or_insert(wants.queries.len());
                        if at == wants.queries.len() {
                            wants.queries.push(LogQuery::of(place));
                        }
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
