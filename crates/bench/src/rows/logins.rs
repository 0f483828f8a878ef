//! Members' heartbeats beside a flood of logins.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result};

use super::consumer_groups::{TOLERANCE_MS, slowest_heartbeat_ms};
use super::coordinator::{self, Heartbeats};
use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::brokers::secured::Secured;
use crate::figure::{Figure, Target, Unit, median};
use crate::load;
use crate::wire::groups::GROUPS_ON_EVERY_PARTITION;
use crate::wire::topics;

const FLOOD_CONNECTIONS: usize = 256;
const BROKER: [(&str, &str); 3] = [
    ("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,SSL:SASL_SSL"),
    ("sasl.enabled.mechanisms", "SCRAM-SHA-256"),
    ("kohort.add.scram", "SCRAM-SHA-256=[name=bench,password=bench]"),
];
const CLIENT: [(&str, &str); 4] = [
    ("security.protocol", "SASL_SSL"),
    ("sasl.mechanism", "SCRAM-SHA-256"),
    ("sasl.username", "bench"),
    ("sasl.password", "bench"),
];

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let admin = &mut bench.own_broker(Place::Anywhere, &BROKER).await?;
    let listener = bench.broker().secured.as_ref().context("the broker has no TLS")?.with(&CLIENT)?;
    let topic = topics::create(admin, 1).await?;
    let mut members = coordinator::groups(bench, GROUPS_ON_EVERY_PARTITION, &topic, 1, Heartbeats::new).await?;
    let mut slowest_ms = async || {
        let mut runs = Vec::new();
        for _ in 0..bench.options.runs {
            runs.push(slowest_heartbeat_ms(&mut members).await?);
        }
        anyhow::Ok(median(runs))
    };
    slowest_ms().await?;
    let quiet_ms = slowest_ms().await?;

    let (is_over, started) = (Arc::new(AtomicBool::new(false)), Instant::now());
    let flooding = is_over.clone();
    let flood = std::thread::spawn(move || flood(&listener, &flooding));
    let flooded_ms = slowest_ms().await;
    is_over.store(true, Relaxed);
    let logins = flood.join().ok().context("the flood panicked")??;
    let rate = logins as f64 / started.elapsed().as_secs_f64();
    eprintln!("  {rate:.0} logins a second");
    let work = format!("The same while {FLOOD_CONNECTIONS} clients keep logging in with SCRAM");
    Ok(vec![
        Figure::new("Slowest heartbeat, with no logins", quiet_ms, Unit::Milliseconds),
        Figure::new(work, flooded_ms?, Unit::Milliseconds).target(Target::AtMost(quiet_ms + TOLERANCE_MS)),
    ])
}

/// Counts the logins. Salting a password would hold up the heartbeats on the generator's own thread.
fn flood(listener: &Secured, is_over: &AtomicBool) -> Result<usize> {
    let clients = (0..FLOOD_CONNECTIONS).map(async |_| {
        let mut logins = 0;
        while !is_over.load(Relaxed) {
            listener.connect().await?;
            logins += 1;
        }
        Ok(logins)
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(load::all(clients))?.into_iter().sum())
}
