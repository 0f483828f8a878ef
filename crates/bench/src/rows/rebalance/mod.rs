//! Real consumers: three share a topic, a fourth joins, one leaves, and so on. Each change is timed until every
//! partition has one owner and shares are even.

mod cases;

use std::cell::Cell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use kohort_client::Connection;
use kohort_workers::{Commit, Group, Mode, Options, Report, WorkerId};
use tokio::time::{sleep, timeout};

pub use self::cases::Choices;
use self::cases::{Case, Traffic};
use super::Row;
use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::figure::{Figure, Unit};
use crate::load;
use crate::wire::records::{self, Batch};
use crate::wire::{self, PATIENCE, topics};

const PARTITIONS: i32 = 12;
const MEMBERS: usize = 3;
const RECORD_INTERVAL: Duration = Duration::from_millis(10);
/// Kafka tuned for quick rebalances, at the price of fifty times the heartbeats from every group.
const QUICK_KAFKA: [(&str, &str); 3] = [
    ("group.consumer.heartbeat.interval.ms", "100"),
    ("group.consumer.min.heartbeat.interval.ms", "100"),
    ("group.consumer.assignment.interval.ms", "0"),
];

pub async fn run(bench: &mut Bench<'_>, row: Row) -> Result<Vec<Figure>> {
    let cases = bench.options.rebalance.cases(row);
    let mut figures = measure(bench, row, &cases, &[]).await?;

    let kip_848 = |case: &&Case| case.mode == Mode::Consumer;
    let again = if bench.peer.is_kafka() {
        measure(bench, row, &Vec::from_iter(cases.iter().filter(kip_848).copied()), &QUICK_KAFKA).await?
    } else {
        cases.iter().zip(&figures).filter(|(case, _)| kip_848(case)).map(|(_, figure)| figure.clone()).collect()
    };
    let beside_quick_kafka = |figure: Figure| Figure {
        work: format!("{}; Kafka's interval at 100 ms", figure.work),
        target: None,
        ..figure
    };
    figures.extend(again.into_iter().map(beside_quick_kafka));
    Ok(figures)
}

/// One figure for each case, in order.
async fn measure(bench: &mut Bench<'_>, row: Row, cases: &[Case], settings: &[(&str, &str)]) -> Result<Vec<Figure>> {
    let (choices, mut figures) = (&bench.options.rebalance, Vec::new());
    if !cases.is_empty() {
        bench.own_broker(Place::Anywhere, settings).await?;
    }
    for wave in cases.chunks(choices.side_by_side as usize) {
        // Starting a worker takes real CPU time, so all are started before any is timed.
        let mut trials = Vec::new();
        for &case in wave {
            trials.push(Trial::start(bench, case).await.with_context(|| case.title())?);
        }
        load::all(trials.iter_mut().map(async |trial| trial.settle().await.with_context(|| trial.case.title())))
            .await?;
        drop(bench.alone().await);
        let runs = trials.iter_mut().zip(0..).map(async |(trial, seed)| {
            let connection = bench.connect().await?;
            trial
                .run(connection, choices.rounds(row), Duration::from_millis(choices.rest_ms), seed)
                .await
                .with_context(|| trial.case.title())
        });
        load::all(runs).await?;
        for Trial { case, group, topic, joins_ms, leaves_ms, .. } in trials {
            group.stop().await?;
            topics::delete(&mut bench.connect().await?, &topic).await?;
            let [join_ms, leave_ms] = [joins_ms, leaves_ms].map(|times| times.iter().sum::<f64>() / times.len() as f64);
            eprintln!("  {}: join {join_ms:.0} ms, leave {leave_ms:.0} ms", case.title());
            figures
                .push(Figure::new(case.title(), (join_ms + leave_ms) / 2.0, Unit::Milliseconds).target(case.target()));
        }
    }
    Ok(figures)
}

struct Trial {
    case: Case,
    group: Group,
    worker: WorkerId,
    topic: String,
    members_named: usize,
    delivered: HashSet<u64>,
    /// When a member last began to join or to leave, and when an assignment last changed.
    change_began: Instant,
    change_ended: Instant,
    joins_ms: Vec<f64>,
    leaves_ms: Vec<f64>,
}

impl Trial {
    async fn start(bench: &Bench<'_>, case: Case) -> Result<Self> {
        let topic = topics::create(&mut bench.connect().await?, PARTITIONS as usize).await?;
        let mut group = Group::new(Options {
            client: case.client,
            mode: case.mode,
            // Java's automatic commits go on with no records.
            commit: if case.traffic == Traffic::Idle { Commit::Each } else { Commit::Auto },
            bootstrap: bench.address().to_owned(),
            group: wire::unique_name(),
            topic: topic.clone(),
            timers_ms: Vec::new(),
        });
        let (worker, now) = (group.start_worker().await?, Instant::now());
        let mut trial = Self {
            case,
            group,
            worker,
            topic,
            members_named: 0,
            delivered: HashSet::new(),
            change_began: now,
            change_ended: now,
            joins_ms: Vec::new(),
            leaves_ms: Vec::new(),
        };
        for _ in 0..MEMBERS {
            trial.join().await?;
        }
        Ok(trial)
    }

    async fn run(&mut self, connection: Connection, rounds: u32, rest: Duration, seed: u64) -> Result<()> {
        let (topic, produced, producing) =
            (self.topic.clone(), Cell::new(0), Cell::new(self.case.traffic == Traffic::Busy));
        let changes = async {
            self.make_changes(rounds, rest, seed).await?;
            producing.set(false);
            Ok(())
        };
        tokio::try_join!(changes, produce(connection, &topic, &produced, &producing))?;
        self.watch_until("every record is delivered", |trial| trial.delivered.len() as u64 == produced.get()).await
    }

    async fn make_changes(&mut self, rounds: u32, rest: Duration, seed: u64) -> Result<()> {
        // Every broker meets the same moments, and they cover the range evenly, so that few rounds give a steady mean.
        let (mut rng, range) = (fastrand::Rng::with_seed(seed), self.case.pause_range());
        let mut pauses = || {
            let pause = |round| rest + range.mul_f64((f64::from(round) + rng.f64()) / f64::from(rounds));
            let mut pauses: Vec<_> = (0..rounds).map(pause).collect();
            rng.shuffle(&mut pauses);
            pauses
        };
        for (before_join, before_leave) in pauses().into_iter().zip(pauses()) {
            self.watch_for(before_join).await?;
            self.join().await?;
            let time_ms = self.settle().await?;
            self.joins_ms.push(time_ms);

            self.watch_for(before_leave).await?;
            let leaver = rng.choice(self.group.assignments().into_keys()).context("the group is empty")?.to_owned();
            self.group.leave(&leaver).await?;
            let time_ms = self.settle().await?;
            self.leaves_ms.push(time_ms);
        }
        Ok(())
    }

    async fn join(&mut self) -> Result<()> {
        self.members_named += 1;
        self.group.join(self.worker, &format!("member-{}", self.members_named)).await
    }

    /// Returns the milliseconds that the last change took.
    async fn settle(&mut self) -> Result<f64> {
        self.watch_until("shares are even", |trial| trial.group.is_balanced(PARTITIONS)).await?;
        Ok((self.change_ended - self.change_began).as_secs_f64() * 1e3)
    }

    async fn watch_for(&mut self, time: Duration) -> Result<()> {
        timeout(time, self.watch(|_| false)).await.unwrap_or(Ok(()))
    }

    async fn watch_until(&mut self, what: &str, done: impl Fn(&Self) -> bool) -> Result<()> {
        timeout(PATIENCE, self.watch(done)).await.map_err(|_| anyhow!("gave up waiting until {what}"))?
    }

    async fn watch(&mut self, done: impl Fn(&Self) -> bool) -> Result<()> {
        while !done(self) {
            let event = self.group.next().await?;
            match event.report {
                Report::Joining | Report::Leaving => self.change_began = event.at,
                Report::Owns(_) => self.change_ended = event.at,
                Report::Record { value, .. } => _ = self.delivered.insert(value),
                Report::Lost => bail!("{} was evicted", event.member),
                // Libraries report a commit that a rebalance overtook, and carry on.
                Report::Error(text) => eprintln!("  {}: {}: {}", self.case.title(), event.member, text.escape_debug()),
                Report::Committed { .. } | Report::Left | Report::Produced => {}
            }
        }
        Ok(())
    }
}

/// Writes 0, 1, 2 and so on, to each partition in turn.
async fn produce(mut connection: Connection, topic: &str, produced: &Cell<u64>, producing: &Cell<bool>) -> Result<()> {
    while producing.get() {
        let batch = Batch::of([(None, produced.get().to_string().into())])?;
        wire::call(&mut connection, &records::produce(topic, (produced.get() % PARTITIONS as u64) as i32, &batch))
            .await?;
        produced.update(|count| count + 1);
        sleep(RECORD_INTERVAL).await;
    }
    Ok(())
}
