//! Starts and restarts. These have every core and no warming.

use std::time::Instant;

use anyhow::Result;

use super::coordinator::committers;
use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::figure::{Figure, Target, Unit, commas, elapsed_ms};
use crate::load;
use crate::wire::groups::Member;
use crate::wire::offsets::{self, Committed};
use crate::wire::records::{self, Batch};
use crate::wire::{self, topics, when_ready};

const CONNECTIONS: usize = 64;
pub const OFFSETS_EACH: usize = 100;

pub async fn first_start(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let batch = Batch::random(0)?;
    let (mut best_ms, mut least_mb) = (f64::MAX, f64::MAX);
    for _ in 0..bench.options.runs {
        bench.prepare_broker(&[])?;
        let started = Instant::now();
        bench.broker().spawn()?;
        let connection = &mut bench.broker().await_listener().await?;
        let topic = topics::create(connection, 1).await?;
        when_ready(async || wire::call(connection, &records::produce(&topic, 0, &batch)).await).await?;
        let group = wire::unique_name();
        let member = when_ready(async || Member::found_group(connection, group.clone(), &topic, 1).await).await?;
        batch.read_back(connection, &topic, 0, 1).await?;
        wire::call(connection, &offsets::commit(&member, &topic, 1, 1)).await?;
        best_ms = best_ms.min(elapsed_ms(started));
        least_mb = least_mb.min(bench.process()?.rss_mb()?);
        Committed { group, partitions: 1, offset: 1 }.read_back(connection).await?;
    }
    let work = "Process start to a record produced, consumed in a group and committed";
    Ok(vec![
        Figure::new(work, best_ms, Unit::Milliseconds).target(bench.times_kafka(100.0, 400.0)),
        memory(least_mb, 40.0),
    ])
}

pub async fn many_groups(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let (count, name) = (bench.options.scaled(10_000), wire::unique_name());
    let topic = topics::create(&mut bench.own_broker(Place::Anywhere, &[]).await?, OFFSETS_EACH).await?;
    let group =
        |number| Committed { group: format!("{name}-{number}"), partitions: OFFSETS_EACH, offset: number as i64 };
    let groups: Vec<_> = (0..count).map(group).collect();

    let meter = bench.meter()?;
    form_groups(bench, &topic, &groups).await?;
    let work = format!("{} groups form and commit {OFFSETS_EACH} offsets each", commas(count));
    let mut figures = vec![Figure::request_rate(work, meter.stop(count as u64)?).target(bench.times_kafka(10.0, 5.0))];

    if bench.peer.takes("{dir}") {
        let work = format!("`kill -9` with those {} offsets, until they read back", commas(count * OFFSETS_EACH));
        figures.extend(restart(bench, work, &groups).await?);
    } else {
        read_back(bench, &groups).await?;
    }
    Ok(figures)
}

/// Each gets a member, which commits.
pub async fn form_groups(bench: &Bench<'_>, topic: &str, groups: &[Committed]) -> Result<()> {
    let lanes = groups.chunks(groups.len().div_ceil(CONNECTIONS)).map(async |groups| {
        let connection = &mut bench.connect().await?;
        for Committed { group, partitions, offset } in groups {
            let member = Member::found_group(connection, group.clone(), topic, *partitions).await?;
            wire::call(connection, &offsets::commit(&member, topic, *partitions, *offset)).await?;
        }
        Ok(())
    });
    load::all(lanes).await.map(drop)
}

/// Loading should take as long as the live offsets need, however many commits led up to them.
pub async fn restart_after_load(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let (partitions, load_time) = (50, bench.options.long_time());
    let topic = topics::create(&mut bench.own_broker(Place::Anywhere, &[]).await?, partitions).await?;
    let mut lanes = committers(bench, CONNECTIONS, &topic, partitions).await?;
    load::drive(&mut lanes, 1, load_time).await?;
    let groups: Vec<_> = lanes.into_iter().map(|lane| lane.script.committed).collect();
    let work = format!("`kill -9` after {} s of commits, until they read back", load_time.as_secs_f64());
    Ok(restart(bench, work, &groups).await?.into())
}

async fn restart(bench: &mut Bench<'_>, work: String, groups: &[Committed]) -> Result<[Figure; 2]> {
    bench.broker().kill();
    let _alone = bench.alone().await;
    let started = Instant::now();
    bench.broker().spawn()?;
    bench.broker().await_listener().await?;
    read_back(bench, groups).await?;
    let time = Figure::new(work, elapsed_ms(started), Unit::Milliseconds).target(Target::TimesKafka(20.0));
    let rss_mb = bench.process()?.rss_mb()?;
    bench.stop_broker()?;
    Ok([time, memory(rss_mb, 5.0)])
}

async fn read_back(bench: &Bench<'_>, groups: &[Committed]) -> Result<()> {
    // Few connections, since each one polls a broker that is still loading.
    let lanes = groups.chunks(groups.len().div_ceil(8)).map(async |groups| {
        let connection = &mut bench.connect().await?;
        for group in groups {
            when_ready(async || group.read_back(connection).await).await?;
        }
        Ok(())
    });
    load::all(lanes).await.map(drop)
}

fn memory(rss_mb: f64, times_less: f64) -> Figure {
    Figure::new("Memory at that point", rss_mb, Unit::Megabytes).target(Target::TimesKafka(times_less))
}
