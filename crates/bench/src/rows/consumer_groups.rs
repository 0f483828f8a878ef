//! KIP-848 groups at scale.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use super::coordinator::{self, Heartbeats};
use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::figure::{Figure, Target, Unit, commas, elapsed_ms, median};
use crate::load::{self, Lane, Script};
use crate::wire::groups::GROUPS_ON_EVERY_PARTITION;
use crate::wire::swarm::Swarm;
use crate::wire::{self, topics};

pub const LARGE_GROUP_PARTITIONS: usize = 100_000;
pub const LARGE_GROUP_MEMBERS: usize = 10_000;
const PROBE_PAUSE: Duration = Duration::from_millis(4);
/// Longer than a broker that batches assignments waits to compute one.
const WINDOW: Duration = Duration::from_millis(1500);
/// What counts as no delay, since the slowest heartbeat of a quiet second varies by about as much.
pub const TOLERANCE_MS: f64 = 5.0;

pub async fn idle_members(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let (groups, members_each) = (bench.options.scaled(10_000), 10);
    let admin = &mut bench.own_broker(Place::Broker, &[]).await?;
    let swarm = Swarm::new(bench.address(), topics::create_many(admin, members_each).await?, groups, members_each);
    let idle = async || {
        // At least once, since a broker may keep intervals short for a while after a rebalance.
        let wait = async || {
            sleep(bench.options.load_time).await;
            Ok(())
        };
        bench.warm_up(wait).await?;
        let (meter, heartbeats, changes) = (bench.meter()?, swarm.heartbeats.get(), swarm.changes.get());
        sleep(bench.options.load_time).await;
        ensure!(swarm.changes.get() == changes, "an idle group rebalanced");
        meter.stop(swarm.heartbeats.get() - heartbeats)
    };
    let usage = swarm.while_settled(idle).await?;
    let percent = 100.0 * usage.broker_cpu_seconds.context("no process")? / usage.seconds;
    let work = format!("{} idle KIP-848 members in {} groups", commas(groups * members_each), commas(groups));
    Ok(vec![
        Figure::new(work, percent, Unit::PercentOfCore).usage(usage).target(Target::AtMost(30.0)),
        Figure::new("Memory at that point", bench.process()?.rss_mb()?, Unit::Megabytes).target(Target::AtMost(300.0)),
        Figure::new("Heartbeats that the broker asked for", usage.requests as f64 / usage.seconds, Unit::PerSecond),
    ])
}

/// Small groups heartbeat on every partition of `__consumer_offsets`, so some share a lock with the large one.
pub async fn isolation(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let [members, partitions] = [LARGE_GROUP_MEMBERS, LARGE_GROUP_PARTITIONS].map(|count| bench.options.scaled(count));
    let admin = &mut bench.own_broker(Place::Anywhere, &[]).await?;
    let swarm = Swarm::new(bench.address(), topics::create_many(admin, partitions).await?, 1, members);
    let topic = topics::create(admin, 1).await?;
    let probe = async || {
        let mut others = coordinator::groups(bench, GROUPS_ON_EVERY_PARTITION, &topic, 1, Heartbeats::new).await?;
        slowest_heartbeat_ms(&mut others).await?;
        let (mut quiet, mut assigning) = (Vec::new(), Vec::new());
        for _ in 0..bench.options.runs {
            quiet.push(slowest_heartbeat_ms(&mut others).await?);
        }
        let mut newcomers = Vec::new();
        for _ in 0..bench.options.runs {
            let mut newcomer = swarm.member(0);
            let join = async {
                // By now the others are heartbeating.
                sleep(10 * PROBE_PAUSE).await;
                newcomer.heartbeat(admin).await
            };
            assigning.push(tokio::try_join!(slowest_heartbeat_ms(&mut others), join)?.0);
            newcomers.push(newcomer);
            let assigned = async || {
                for newcomer in &mut newcomers {
                    newcomer.heartbeat(admin).await?;
                }
                Ok(newcomers.iter().all(|newcomer| newcomer.held > 0))
            };
            wire::until("the new member has partitions", assigned).await?;
        }
        Ok((median(quiet), median(assigning)))
    };
    let (quiet_ms, assigning_ms) = swarm.while_settled(probe).await?;
    let work = format!(
        "Other groups' slowest heartbeat, beside {} members on {} partitions",
        commas(members),
        commas(partitions)
    );
    let target = Target::AtMost(quiet_ms + TOLERANCE_MS);
    Ok(vec![
        Figure::new(work, quiet_ms, Unit::Milliseconds),
        Figure::new("The same while one more member joins", assigning_ms, Unit::Milliseconds).target(target),
    ])
}

pub async fn slowest_heartbeat_ms(lanes: &mut [Lane<Heartbeats>]) -> Result<f64> {
    let started = Instant::now();
    let slowest = load::all(lanes.iter_mut().map(async |Lane { connection, script }| {
        let mut slowest_ms = 0.0_f64;
        while started.elapsed() < WINDOW {
            sleep(PROBE_PAUSE.mul_f64(2.0 * fastrand::f64())).await;
            let sent = Instant::now();
            connection.send_bytes(script.next_request()).await?;
            script.check(connection.receive_frame().await?)?;
            slowest_ms = slowest_ms.max(elapsed_ms(sent));
        }
        Ok(slowest_ms)
    }));
    Ok(slowest.await?.into_iter().fold(0.0, f64::max))
}
