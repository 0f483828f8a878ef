//! Kohort's HTTP side with many groups, each behind by another amount, and what that costs the groups' heartbeats.

use std::io;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::consumer_groups::{TOLERANCE_MS, slowest_heartbeat_ms};
use super::coordinator::{self, Heartbeats};
use super::starts::{OFFSETS_EACH, form_groups};
use crate::bench::Bench;
use crate::brokers::free_ports;
use crate::brokers::machine::Place;
use crate::figure::{Figure, Target, Unit, commas, elapsed_ms, median};
use crate::wire::groups::GROUPS_ON_EVERY_PARTITION;
use crate::wire::offsets::Committed;
use crate::wire::records::{self, Batch};
use crate::wire::{self, topics};

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let (count, name) = (bench.options.scaled(10_000), wire::unique_name());
    let address = format!("127.0.0.1:{}", free_ports(None, 1)?[0][0]);
    let admin = &mut bench.own_broker(Place::Anywhere, &[("kohort.http.listener", &address)]).await?;
    let (topic, batch) = (topics::create(admin, OFFSETS_EACH).await?, Batch::random(16 << 10)?);
    for partition in 0..OFFSETS_EACH as i32 {
        for _ in 0..=count as i64 / batch.records {
            wire::call(admin, &records::produce(&topic, partition, &batch)).await?;
        }
    }
    let group =
        |number| Committed { group: format!("{name}-{number}"), partitions: OFFSETS_EACH, offset: number as i64 };
    form_groups(bench, &topic, &(0..count).map(group).collect::<Vec<_>>()).await?;
    let mut others = coordinator::groups(bench, GROUPS_ON_EVERY_PARTITION, &topic, 1, Heartbeats::new).await?;

    let get = async |path: String, least_bytes: usize| {
        let (url, started) = (format!("http://{address}{path}"), Instant::now());
        let read =
            move || anyhow::Ok(io::copy(&mut ureq::get(url).call()?.into_body().into_reader(), &mut io::sink())?);
        let bytes = tokio::task::spawn_blocking(read).await??;
        ensure!(bytes >= least_bytes as u64, "{path} has only {bytes} bytes");
        Ok(elapsed_ms(started))
    };
    let scrape = || get("/metrics".to_owned(), count * OFFSETS_EACH * 100);
    let mut times: [Vec<f64>; 5] = Default::default();
    for run in 0..bench.options.runs {
        let id = format!("{name}-{}", run as usize % count);
        let page = get(format!("/api/v1/groups/{id}"), OFFSETS_EACH * 100).await?;
        times[0].push(page + get(format!("/api/v1/groups/{id}/history"), 100).await?);
        times[1].push(scrape().await?);
        times[2].push(slowest_heartbeat_ms(&mut others).await?);
        times[3].push(tokio::try_join!(slowest_heartbeat_ms(&mut others), scrape())?.0);
    }
    for _ in 0..bench.options.runs {
        times[4].push(get("/api/v1/groups?limit=100".to_owned(), 1_000).await?);
    }
    let first_list = times[4][0];
    let [page, scrape, quiet, scraped, list] = times.map(median);
    let ms = |work: &str, value| Figure::new(work, value, Unit::Milliseconds);
    let among = format!("among {} groups with {} offsets", commas(count), commas(count * OFFSETS_EACH));
    Ok(vec![
        ms(&format!("A group and its history, {among}"), page).target(Target::AtMost(50.0)),
        ms("A scrape of them all", scrape).target(Target::AtMost(2_000.0)),
        ms("The first page of their list, the first time", first_list),
        ms("The same when asked again", list),
        ms("Other groups' slowest heartbeat, with no scrape", quiet),
        ms("The same during a scrape", scraped).target(Target::AtMost(quiet + TOLERANCE_MS)),
    ])
}
