//! What only a cluster is asked: to start, to lose a node, to stand idle, and to keep its leaders under load.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use super::coordinator::committers;
use super::throughput::produce_once;
use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::figure::{Figure, Target, Unit, elapsed_ms, median};
use crate::load;
use crate::wire::groups::{GROUPS_ON_EVERY_PARTITION, Member};
use crate::wire::offsets::{self, Committed};
use crate::wire::records::{self, Batch};
use crate::wire::{self, PATIENCE, topics, when_ready};

const RETRY_PAUSE: Duration = Duration::from_millis(20);
const GROUPS: usize = 64;

pub async fn first_start(bench: &mut Bench<'_>) -> Result<Figure> {
    let batch = Batch::random(0)?;
    let mut best_ms = f64::MAX;
    for _ in 0..bench.options.runs {
        bench.prepare_broker(&[])?;
        let started = Instant::now();
        bench.broker().spawn()?;
        let admin = &mut bench.broker().await_listener().await?;
        let routes = bench.routes();
        let topic = when_ready(async || topics::request(admin, 1, routes.addresses.len()).await).await?;
        let produce = records::produce(&topic, 0, &batch);
        when_ready(async || wire::call(&mut routes.to_leader(&topic, 0).await?, &produce).await).await?;
        when_ready(async || batch.read_back(&mut routes.to_leader(&topic, 0).await?, &topic, 0, 1).await).await?;
        best_ms = best_ms.min(elapsed_ms(started));
    }
    let work = "Process start to a record produced and fetched";
    Ok(Figure::new(work, best_ms, Unit::Milliseconds).target(Target::TimesKafka(10.0)))
}

/// The median counts, since election timeouts are random and the best run would flatter them.
pub async fn failover(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let mut times_ms = Vec::new();
    for _ in 0..bench.options.runs {
        times_ms.push(fail_over_once(bench).await?);
    }
    let median_ms = median(times_ms.clone());
    let work = "`kill -9` of the coordinator and leader, to the next commit and produce";
    Ok(vec![
        Figure::new(work, median_ms, Unit::Milliseconds).target(Target::TimesKafka(5.0)),
        Figure::new("The slowest of those runs", times_ms.into_iter().fold(0.0, f64::max), Unit::Milliseconds)
            .target(Target::AtMost(1500.0)),
    ])
}

/// Each run has a new cluster, because Kafka takes minutes to give a returning node its partitions back.
async fn fail_over_once(bench: &mut Bench<'_>) -> Result<f64> {
    let admin = &mut bench.own_broker(Place::Anywhere, &[]).await?;
    let routes = bench.routes();
    let topic = routes.create_topic(admin, 1).await?;
    let victim = routes.leader(&topic, 0).await?;
    let group = group_on(bench, victim).await?;
    let coordinator = &mut routes.to_coordinator(&group).await?;
    let member = Member::found_group(coordinator, group.clone(), &topic, 1).await?;
    let batch = Batch::random(0)?;
    let produce = records::produce(&topic, 0, &batch);
    wire::call(coordinator, &offsets::commit(&member, &topic, 1, 1)).await?;
    wire::call(coordinator, &produce).await?;

    let started = Instant::now();
    bench.broker().kill_node(victim);
    let mut routes = bench.routes();
    routes.guide = (victim + 1) % routes.addresses.len();
    // In the old generation, so a group that was forgotten or rebalanced fails the row.
    let commit = offsets::commit(&member, &topic, 1, 2);
    let (_, produced) = tokio::try_join!(
        persist(async || wire::call(&mut routes.to_coordinator(&group).await?, &commit).await),
        persist(async || wire::call(&mut routes.to_leader(&topic, 0).await?, &produce).await),
    )?;
    let time_ms = elapsed_ms(started);

    // A try that timed out may have been written too.
    let earlier = records::base_offset(&produced)? / batch.records;
    ensure!(earlier >= 1, "the record from before the kill was lost");
    persist(async || batch.read_back(&mut routes.to_leader(&topic, 0).await?, &topic, 0, earlier + 1).await).await?;
    let committed = Committed { group: group.clone(), partitions: 1, offset: 2 };
    persist(async || committed.read_back(&mut routes.to_coordinator(&group).await?).await).await?;
    Ok(time_ms)
}

async fn group_on(bench: &Bench<'_>, node: usize) -> Result<String> {
    let name = wire::unique_name();
    for group in (0..GROUPS_ON_EVERY_PARTITION).map(|number| format!("{name}-{number}")) {
        if bench.routes().coordinator(&group).await? == node {
            return Ok(group);
        }
    }
    anyhow::bail!("node {} coordinates no group", node + 1)
}

/// Tries again after a retriable error or a dead socket, as a client does.
async fn persist<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    let passing = |error: &anyhow::Error| {
        error.is::<std::io::Error>() || error.is::<kohort_client::Unreachable>() || crate::wire::is_retriable(error)
    };
    loop {
        match attempt().await {
            Err(error) if passing(&error) && started.elapsed() < PATIENCE => sleep(RETRY_PAUSE).await,
            outcome => return outcome,
        }
    }
}

pub async fn idle(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let admin = &mut bench.own_broker(Place::Anywhere, &[]).await?;
    bench.routes().create_topic(admin, 12).await?;
    let wait = async || {
        sleep(bench.options.load_time).await;
        Ok(())
    };
    bench.warm_up(wait).await?;
    let nodes = bench.processes();
    let before = nodes.iter().map(|node| node.cpu_time()).collect::<Result<Vec<_>>>()?;
    let started = Instant::now();
    wait().await?;
    let (mut percent, mut rss_mb) = (0.0_f64, 0.0_f64);
    for (node, before) in nodes.into_iter().zip(before) {
        percent = percent.max(100.0 * (node.cpu_time()? - before).div_duration_f64(started.elapsed()));
        rss_mb = rss_mb.max(node.rss_mb()?);
    }
    Ok(vec![
        Figure::new("Idle, the busiest node", percent, Unit::PercentOfCore).target(Target::AtMost(2.0)),
        Figure::new("Idle, the largest node", rss_mb, Unit::Megabytes).target(Target::AtMost(50.0)),
    ])
}

pub async fn saturation(bench: &mut Bench<'_>) -> Result<Figure> {
    let admin = &mut bench.own_broker(Place::Anywhere, &[]).await?;
    let (routes, load_time) = (bench.routes(), bench.options.long_time());
    let topic = routes.create_topic(admin, 1).await?;
    let batch = Batch::random(16_000)?;
    let first = routes.sum_of_epochs().await?;
    let (started, _spinners) = (Instant::now(), spin_on_every_core()?);
    let mut epochs = first;
    while started.elapsed() < load_time {
        let commit = async {
            let mut lanes = committers(bench, GROUPS, &topic, 1).await?;
            load::drive(&mut lanes, 1, load_time.saturating_sub(started.elapsed())).await?;
            load::all(lanes.iter_mut().map(|lane| lane.script.committed.read_back(&mut lane.connection))).await
        };
        let produce = async {
            let admin = &mut bench.connect().await?;
            while started.elapsed() < load_time {
                produce_once(bench, admin, &batch, 8).await?;
            }
            Ok(())
        };
        let outcome = tokio::try_join!(commit, produce);
        // An election breaks the load off. It is counted, and the load starts again; no other error is forgiven.
        routes.await_coordinators().await?;
        let now = when_ready(async || routes.sum_of_epochs().await).await?;
        if now == epochs {
            outcome.context("with no election")?;
        }
        epochs = now;
    }
    let work = format!("Leader epoch changes in {} s with every core full", load_time.as_secs_f64());
    Ok(Figure::new(work, f64::from(epochs - first), Unit::Count).target(Target::AtMost(0.0)))
}

/// Takes up the time that the load leaves while it waits for the disk, until the result is dropped.
fn spin_on_every_core() -> Result<Arc<()>> {
    let handle = Arc::new(());
    for _ in 0..std::thread::available_parallelism()?.get() {
        let handle = Arc::downgrade(&handle);
        std::thread::spawn(move || {
            while handle.strong_count() > 0 {
                std::hint::spin_loop();
            }
        });
    }
    Ok(handle)
}
