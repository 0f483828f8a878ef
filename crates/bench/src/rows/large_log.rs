//! One partition, far larger than a broker's memory: restarts at two sizes, look-ups by time, and a cold read.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use kohort_client::Connection;

use super::live_writes::LiveWrites;
use super::throughput::Producer;
use crate::bench::Bench;
use crate::brokers::files;
use crate::brokers::machine::Place;
use crate::figure::{Figure, Target, Unit, commas, elapsed_ms, median};
use crate::floors::Floor;
use crate::load::{self, Lane, Limit};
use crate::wire::records::{self, Batch};
use crate::wire::{self, topics, when_ready};

const LOG_MB: usize = 20_000;
const RECORD_BYTES: usize = 1000;
const BATCH_RECORDS: usize = 250;
/// The log is written in this many stretches, each with a timestamp of its own.
const STRETCHES: usize = 200;
const COLD_READ_MB: usize = 3000;
const TWICE: Target = Target::TimesKafka(2.0);

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let megabytes = bench.options.scaled(LOG_MB);
    let mut log = Log {
        topic: topics::create(&mut bench.own_broker(Place::Anywhere, &[]).await?, 1).await?,
        values: (0..BATCH_RECORDS).map(|_| records::random_bytes(RECORD_BYTES)).collect(),
        stretch_batches: (megabytes * 1_000_000).div_ceil(STRETCHES * BATCH_RECORDS * RECORD_BYTES) as i64,
        stretches: Vec::new(),
    };
    let mut figures = Vec::new();
    log.grow(bench.connect().await?, STRETCHES / 10).await?;
    figures.extend(log.restart(bench, megabytes / 10).await?);
    let rate = log.grow(bench.connect().await?, STRETCHES).await?;
    let work = format!("Writing one partition up to {} MB", commas(megabytes));
    figures.push(Figure::new(work, rate, Unit::MegabytesPerSecond).target(TWICE).floor(Floor::Fill { megabytes }));
    figures.extend(log.restart(bench, megabytes).await?);

    let (connection, dir) = (&mut bench.connect().await?, bench.broker().data_dir());
    files::make_cold(&dir)?;
    let time_ms = log.find_times(connection).await?;
    figures.push(Figure::new("ListOffsets by time in that log, from disk", time_ms, Unit::Milliseconds).target(TWICE));

    let live_topic = topics::create(connection, 1).await?;
    files::make_cold(&dir)?;
    let live = LiveWrites::start(bench.address(), &live_topic, &Batch::random(1000)?, 0);
    let rate = log.read_from_start(connection, bench.options.scaled(COLD_READ_MB)).await?;
    // Both brokers leave this to the disk and the kernel.
    let figure = Figure::new("Reading that log from its start, from disk", rate, Unit::MegabytesPerSecond);
    figures.push(figure.target(Target::TimesKafka(1.0)));
    figures.extend(live.stop("that read").await?);
    bench.stop_broker()?;
    Ok(figures)
}

struct Log {
    topic: String,
    values: Vec<Bytes>,
    stretch_batches: i64,
    /// The batch that each is made of.
    stretches: Vec<Batch>,
}

impl Log {
    fn start_of(&self, stretch: usize) -> i64 {
        stretch as i64 * self.stretch_batches * BATCH_RECORDS as i64
    }

    /// Returns the megabytes a second.
    async fn grow(&mut self, mut connection: Connection, stretches: usize) -> Result<f64> {
        let (started, mut bytes) = (Instant::now(), 0);
        while self.stretches.len() < stretches {
            let batch = Batch::of(self.values.iter().map(|value| (None, value.clone())))?;
            if self.stretches.last().is_some_and(|last| last.timestamp() >= batch.timestamp()) {
                continue;
            }
            let mut script = Producer::new(&self.topic, 0, &batch)?;
            script.written = self.stretches.len() as i64 * self.stretch_batches;
            let mut lanes = [Lane { connection, script }];
            let limit = Limit { time: Duration::MAX, requests: self.stretch_batches as u64 };
            bytes += load::drive(&mut lanes, 5, limit).await? * batch.bytes.len() as u64;
            [Lane { connection, .. }] = lanes;
            self.stretches.push(batch);
        }
        Ok(bytes as f64 / 1e6 / started.elapsed().as_secs_f64())
    }

    async fn restart(&self, bench: &mut Bench<'_>, megabytes: usize) -> Result<[Figure; 3]> {
        let (size, peak_mb) = (commas(megabytes), bench.process()?.peak_rss_mb()?);
        let last = self.stretches.last().context("the log is empty")?;
        let offset = self.start_of(self.stretches.len()) - last.records;
        bench.broker().kill();
        let started = Instant::now();
        bench.broker().spawn()?;
        let connection = &mut bench.broker().await_listener().await?;
        let reply = when_ready(async || wire::call(connection, &records::fetch(&self.topic, 0, offset)).await).await?;
        let (time_ms, rss_mb) = (elapsed_ms(started), bench.process()?.rss_mb()?);
        last.follow(&records::fetched(&reply)?, offset, true)?;
        let figures = [
            Figure::new(format!("Peak memory, writing a log of {size} MB"), peak_mb, Unit::Megabytes),
            Figure::new(format!("`kill -9` at {size} MB, until the end reads back"), time_ms, Unit::Milliseconds),
            Figure::new(format!("Memory after that restart at {size} MB"), rss_mb, Unit::Megabytes),
        ];
        Ok(figures.map(|figure| figure.target(TWICE)))
    }

    /// Returns the median milliseconds.
    async fn find_times(&self, connection: &mut Connection) -> Result<f64> {
        let mut times_ms = Vec::new();
        for (stretch, batch) in self.stretches.iter().enumerate() {
            let started = Instant::now();
            let offset = topics::offset_at(connection, &self.topic, batch.timestamp()).await?;
            times_ms.push(elapsed_ms(started));
            ensure!(offset == self.start_of(stretch), "the time of stretch {stretch} led to offset {offset}");
        }
        Ok(median(times_ms))
    }

    /// Returns the megabytes a second.
    async fn read_from_start(&self, connection: &mut Connection, megabytes: usize) -> Result<f64> {
        let batch = &self.stretches[0];
        let (started, mut offset, mut bytes) = (Instant::now(), 0, 0);
        while bytes < megabytes * 1_000_000 {
            let reply = wire::call(connection, &records::fetch(&self.topic, 0, offset)).await?;
            offset = batch.follow(&records::fetched(&reply)?, offset, true)?;
            bytes = (offset / batch.records) as usize * batch.bytes.len();
        }
        Ok(bytes as f64 / 1e6 / started.elapsed().as_secs_f64())
    }
}
