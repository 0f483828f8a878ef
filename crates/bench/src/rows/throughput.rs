//! Bytes in and out, flat out: a connection for each partition.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::messages::{FetchRequest, ProduceRequest};
use kohort_client::Connection;

use crate::bench::Bench;
use crate::figure::{Figure, Target, Unit, Usage};
use crate::floors::Floor;
use crate::load::{self, Lane, Limit, Script, Template};
use crate::wire::records::{self, Batch};
use crate::wire::{self, topics};

const IN_FLIGHT: u64 = 5;
const FETCH_CONNECTIONS: usize = 4;
/// 64 MB for each connection to go round: too much for the processor's caches, little for the page cache.
const BATCHES_TO_FETCH: usize = 4000;
/// Brokers remove a deleted topic's files in the background, which must not fall in the next run.
const DELETION_TIME: Duration = Duration::from_millis(250);

pub async fn produce(bench: &mut Bench<'_>, batch_kb: usize, connections: usize, target: Target) -> Result<Figure> {
    let admin = &mut bench.shared_broker().await?;
    let batch = Batch::random(batch_kb * 1000)?;
    let run = async |bench: &Bench<'_>| {
        let usage = produce_once(bench, admin, &batch, connections).await?;
        let work = format!("Produce, {batch_kb} kB batches, {connections} connections, {IN_FLIGHT} in flight");
        let megabytes = usage.requests as f64 * batch.bytes.len() as f64 / 1e6;
        Ok(Figure::new(work, megabytes / usage.seconds, Unit::MegabytesPerSecond).usage(usage))
    };
    Ok(bench.best_run(run).await?.target(target).floor(Floor::Produce))
}

/// Each run has a topic of its own, so the disk never holds more than one run's bytes.
pub async fn produce_once(
    bench: &Bench<'_>,
    admin: &mut Connection,
    batch: &Batch,
    connections: usize,
) -> Result<Usage> {
    let stored_bytes = bench.routes().addresses.len() * connections * batch.bytes.len();
    let requests = (bench.options.produce_mb * 1_000_000).div_ceil(stored_bytes as u64);
    let limit = Limit { time: bench.options.run_time, requests };
    let topic = bench.routes().create_topic(admin, connections).await?;
    let mut lanes = producers(bench, &topic, connections, batch).await?;
    // A partition's first write may create its files.
    load::drive(&mut lanes, 1, Limit { requests: 1, ..limit }).await?;
    let meter = bench.meter()?;
    let usage = meter.stop(load::drive(&mut lanes, IN_FLIGHT, limit).await?)?;
    read_back(&mut lanes, &topic).await?;
    topics::delete(admin, &topic).await?;
    tokio::time::sleep(DELETION_TIME).await;
    Ok(usage)
}

pub async fn fetch(bench: &mut Bench<'_>, target: Target) -> Result<Figure> {
    let admin = &mut bench.shared_broker().await?;
    let (batch, batches) = (Batch::random(16_000)?, bench.options.scaled(BATCHES_TO_FETCH));
    let topic = topics::create(admin, FETCH_CONNECTIONS).await?;
    let mut lanes = producers(bench, &topic, FETCH_CONNECTIONS, &batch).await?;
    load::drive(&mut lanes, IN_FLIGHT, Limit { time: Duration::MAX, requests: batches as u64 }).await?;
    read_back(&mut lanes, &topic).await?;

    let consumer = |Lane { connection, script }: Lane<Producer>| {
        let template = Template::new(&records::fetch(&topic, script.partition, Template::OFFSET))?;
        let end = script.written * batch.records;
        Ok(Lane { connection, script: Consumer { template, batch: &batch, offset: 0, end, bytes: 0 } })
    };
    let mut lanes = lanes.into_iter().map(consumer).collect::<Result<Vec<_>>>()?;
    let run = async |bench: &Bench<'_>| {
        let meter = bench.meter()?;
        let usage = meter.stop(load::drive(&mut lanes, 1, bench.options.run_time).await?)?;
        let bytes: usize = lanes.iter_mut().map(|lane| std::mem::take(&mut lane.script.bytes)).sum();
        let rate = bytes as f64 / 1e6 / usage.seconds;
        Ok(Figure::new("Fetch, 1 MB replies from the page cache", rate, Unit::MegabytesPerSecond).usage(usage))
    };
    let figure = bench.best_run(run).await?;
    topics::delete(admin, &topic).await?;
    Ok(figure.target(target))
}

async fn producers<'a>(
    bench: &Bench<'_>,
    topic: &str,
    count: usize,
    batch: &'a Batch,
) -> Result<Vec<Lane<Producer<'a>>>> {
    load::all((0..count as i32).map(async |partition| {
        let connection = bench.connect_for_records(topic, partition).await?;
        Ok(Lane { connection, script: Producer::new(topic, partition, batch)? })
    }))
    .await
}

async fn read_back(lanes: &mut [Lane<Producer<'_>>], topic: &str) -> Result<()> {
    let reads = lanes
        .iter_mut()
        .map(|Lane { connection, script }| script.batch.read_back(connection, topic, script.partition, script.written));
    load::all(reads).await.map(drop)
}

/// Writes one batch to one partition, again and again.
pub struct Producer<'a> {
    frame: Bytes,
    batch: &'a Batch,
    partition: i32,
    /// Batches that were acknowledged.
    pub written: i64,
}

impl<'a> Producer<'a> {
    pub fn new(topic: &str, partition: i32, batch: &'a Batch) -> Result<Self> {
        Ok(Self { frame: wire::encode(&records::produce(topic, partition, batch))?, batch, partition, written: 0 })
    }
}

impl Script for Producer<'_> {
    fn next_request(&mut self) -> &[u8] {
        &self.frame
    }

    fn check(&mut self, reply: Bytes) -> Result<()> {
        records::expect_base_offset(&wire::decode::<ProduceRequest>(reply)?, self.written * self.batch.records)?;
        self.written += 1;
        Ok(())
    }
}

/// Reads one partition round and round.
struct Consumer<'a> {
    template: Template,
    batch: &'a Batch,
    offset: i64,
    end: i64,
    /// Of whole batches: the piece of one that may end a reply is of no use to a client.
    bytes: usize,
}

impl Script for Consumer<'_> {
    fn next_request(&mut self) -> &[u8] {
        self.template.at(self.offset)
    }

    fn check(&mut self, reply: Bytes) -> Result<()> {
        let fetched = records::fetched(&wire::decode::<FetchRequest>(reply)?)?;
        self.offset = self.batch.follow(&fetched, self.offset, false)? % self.end;
        self.bytes += fetched.len() - fetched.len() % self.batch.bytes.len();
        Ok(())
    }
}
