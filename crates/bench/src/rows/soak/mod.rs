//! A long, paced mix of loads in which topics, groups, producers and connections come and go. Whatever the broker
//! keeps of those that went shows as growth.

mod groups;
mod records;
mod visitors;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::FutureExt;
use kohort_client::{Client, GroupProtocol, NewTopic, Options};
use tokio::time::{Instant, Interval, MissedTickBehavior};

use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::brokers::{files, free_ports};
use crate::figure::{Figure, Target, Unit};
use crate::{load, wire};

/// What is kept for days by default is kept for a minute, so that the run sees it go.
const SHORT_MEMORY: [(&str, &str); 10] = [
    ("log.initial.task.delay.ms", "1000"),
    ("log.retention.check.interval.ms", "1000"),
    ("log.cleaner.backoff.ms", "1000"),
    ("log.cleaner.max.compaction.lag.ms", "60000"),
    ("log.cleaner.delete.retention.ms", "60000"),
    ("offsets.retention.minutes", "1"),
    ("offsets.retention.check.interval.ms", "5000"),
    ("producer.id.expiration.ms", "60000"),
    ("producer.id.expiration.check.interval.ms", "5000"),
    ("transactional.id.expiration.ms", "60000"),
];
const BRIEF_RETENTION: [(&str, &str); 2] = [("segment.ms", "10000"), ("retention.ms", "30000")];
const POINTS: u32 = 120;
/// A point is the mean of this many readings, as compaction and checkpoints make single ones jump.
const READINGS: u32 = 5;

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let http = format!("127.0.0.1:{}", free_ports(None, 1)?[0][0]);
    bench.own_broker(Place::Anywhere, &[&SHORT_MEMORY[..], &[("kohort.http.listener", &http)]].concat()).await?;
    let (process, dir) = (bench.process()?, bench.broker().data_dir());
    let (address, time) = (bench.address(), bench.options.soak_time);
    let events = create_topic(&client(address), 4, &BRIEF_RETENTION).await?;
    let loads = [
        records::stream(address).boxed_local(),
        records::table(address).boxed_local(),
        records::transactions(address, &events).boxed_local(),
        groups::passing(address, &events, GroupProtocol::Classic).boxed_local(),
        groups::passing(address, &events, GroupProtocol::Consumer).boxed_local(),
        groups::lasting(address, &events, GroupProtocol::Classic).boxed_local(),
        groups::lasting(address, &events, GroupProtocol::Consumer).boxed_local(),
        visitors::producers(address).boxed_local(),
        visitors::topics(address).boxed_local(),
        visitors::scrapes(&http).boxed_local(),
    ];

    let (meter, started) = (bench.meter()?, Instant::now());
    let mut series = [Vec::new(), Vec::new(), Vec::new()];
    let watch = async {
        for point in 0..POINTS {
            let mut sums = [0.0; 3];
            for reading in 1..=READINGS {
                tokio::time::sleep_until(started + time * (point * READINGS + reading) / (POINTS * READINGS)).await;
                let now = [process.rss_mb()?, process.descriptors()? as f64, files::bytes_under(&dir) as f64 / 1e6];
                sums.iter_mut().zip(now).for_each(|(sum, value)| *sum += value);
            }
            let seconds = started.elapsed().as_secs_f64();
            series.iter_mut().zip(sums).for_each(|(line, sum)| line.push((seconds, sum / f64::from(READINGS))));
        }
        anyhow::Ok(())
    };
    tokio::select! {
        outcome = load::all(loads) => outcome.and_then(|_| bail!("the loads ended"))?,
        outcome = watch => outcome?,
    }

    let usage = meter.stop(1)?;
    let share = 100.0 * usage.broker_cpu_seconds.context("no process")? / usage.seconds;
    let work = format!("{} minutes of mixed load with churn", (time.as_secs_f64() / 6.0).round() / 10.0);
    let mut figures = vec![Figure::new(format!("{work}: CPU"), share, Unit::PercentOfCore)];
    let kinds = [("memory", Unit::Megabytes), ("descriptors", Unit::Count), ("disk", Unit::Megabytes)];
    for ((name, unit), line) in kinds.into_iter().zip(series) {
        let [middle, last] = [1, 2].map(|third| mean(line.chunks(line.len() / 3).nth(third).unwrap_or_default()));
        figures.push(Figure::new(format!("{work}: {name}, in the last third"), last, unit).series(line));
        let growth = format!("Growth of {name} from the middle third to the last");
        figures.push(Figure::new(growth, last / middle, Unit::Times).target(Target::AtMost(1.1)));
    }
    Ok(figures)
}

fn mean(points: &[(f64, f64)]) -> f64 {
    points.iter().map(|(_, value)| value).sum::<f64>() / points.len() as f64
}

/// With connections of its own, which close when it is dropped.
fn client(address: &str) -> Client {
    Client::new(Options::new(address, &wire::unique_name()))
}

async fn create_topic(client: &Client, partitions: i32, configs: &[(&str, &str)]) -> Result<String> {
    let configs = configs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
    let topic = NewTopic { name: wire::unique_name(), partitions: Some(partitions), replication_factor: None, configs };
    client.create_topic(&topic).await?;
    Ok(topic.name)
}

/// A load that falls behind does not hurry afterwards.
fn every_ms(period_ms: u64) -> Interval {
    let mut pace = tokio::time::interval(Duration::from_millis(period_ms));
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    pace
}
