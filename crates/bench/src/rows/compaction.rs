//! Compacts one large partition, in which every key was written twice, while more is written to it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::records::{Record, RecordBatchDecoder};
use kohort_client::Connection;

use super::live_writes::LiveWrites;
use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::figure::{Figure, Target, Unit, commas, elapsed_ms};
use crate::wire::records::{self, Batch, RECORD_OVERHEAD_BYTES};
use crate::wire::{self, topics};

const KEY_BYTES: usize = 8;
const BATCH_BYTES: usize = 500_000;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub async fn run(bench: &mut Bench<'_>) -> Result<Vec<Figure>> {
    let keys = bench.options.scaled(bench.options.compaction_keys as usize);
    let megabytes = bench.options.scaled(bench.options.compaction_mb as usize);
    let record_bytes = megabytes * 1_000_000 / (2 * keys);
    let overhead = KEY_BYTES + RECORD_OVERHEAD_BYTES;
    ensure!((overhead..=BATCH_BYTES).contains(&record_bytes), "records must be of {overhead} to {BATCH_BYTES} bytes");

    let mut connection = bench.own_broker(Place::Anywhere, &[("log.cleaner.backoff.ms", "100")]).await?;
    let topic = topics::create(&mut connection, 1).await?;
    let mut log = Log { connection, topic, keys: keys as i64, value: records::random_bytes(record_bytes - overhead) };
    log.fill(BATCH_BYTES / record_bytes).await?;

    // Kafka closes a segment by its records' times, so the next ones must be later by more than `segment.ms`.
    tokio::time::sleep(POLL_INTERVAL).await;
    // Compaction is turned on only now, so that it meets the whole log at once.
    let settings = [("cleanup.policy", "compact"), ("min.cleanable.dirty.ratio", "0"), ("segment.ms", "100")];
    topics::configure(&mut log.connection, &log.topic, &settings).await?;
    let started = Instant::now();
    // They also close the active segment, which no broker compacts.
    let news = Batch::of((0..10).map(|key| (Some(format!("live-{key}").into()), records::random_bytes(100))))?;
    let live = LiveWrites::start(bench.address(), &log.topic, &news, 2 * log.keys);
    while log.read_from(0).await?[0].offset < log.keys {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    let (time_ms, peak_mb) = (elapsed_ms(started), bench.process()?.peak_rss_mb()?);
    let writes = live.stop("that compaction").await?;
    log.read_back().await?;

    let work = format!("Peak memory, writing and compacting {} MB with {} keys", commas(megabytes), commas(keys));
    let figures = [
        Figure::new(work, peak_mb, Unit::Megabytes).target(Target::AtMost(200.0)),
        Figure::new("Time to compact that", time_ms, Unit::Milliseconds).target(Target::TimesKafka(2.0)),
    ];
    Ok([figures, writes].concat())
}

struct Log {
    connection: Connection,
    topic: String,
    keys: i64,
    value: Bytes,
}

impl Log {
    fn key_at(&self, offset: i64) -> [u8; KEY_BYTES] {
        (offset % self.keys).to_be_bytes()
    }

    async fn fill(&mut self, batch_records: usize) -> Result<()> {
        let mut unanswered = None;
        for first in (0..2 * self.keys).step_by(batch_records) {
            let offsets = first..(first + batch_records as i64).min(2 * self.keys);
            let keys = Bytes::from_iter(offsets.flat_map(|offset| self.key_at(offset)));
            let batch = Batch::of(keys.chunks(KEY_BYTES).map(|key| (Some(keys.slice_ref(key)), self.value.clone())))?;
            self.connection.send_bytes(&wire::encode(&records::produce(&self.topic, 0, &batch))?).await?;
            // The broker writes one batch while the next is built.
            self.await_write(unanswered.replace(first)).await?;
        }
        self.await_write(unanswered).await
    }

    async fn await_write(&mut self, base_offset: Option<i64>) -> Result<()> {
        let Some(base_offset) = base_offset else { return Ok(()) };
        records::expect_base_offset(
            &wire::decode::<ProduceRequest>(self.connection.receive_frame().await?)?,
            base_offset,
        )
    }

    /// The first records at or after `offset`: at least one, however many empty batches come before them.
    async fn read_from(&mut self, mut offset: i64) -> Result<Vec<Record>> {
        let mut found = Vec::new();
        while found.is_empty() {
            let reply = wire::call(&mut self.connection, &records::fetch(&self.topic, 0, offset)).await?;
            let (mut fetched, from) = (records::fetched(&reply)?, offset);
            while let Some(mut batch) = records::take_batch(&mut fetched) {
                offset = records::offsets_of(&batch).end;
                found.extend(RecordBatchDecoder::decode(&mut batch)?.records.into_iter().filter(|r| r.offset >= from));
            }
            ensure!(offset > from, "a fetch at offset {from} does not move the consumer on");
        }
        Ok(found)
    }

    /// The second write of every key must be there, untouched.
    async fn read_back(&mut self) -> Result<()> {
        let (mut next, end) = (self.keys, 2 * self.keys);
        while next < end {
            for record in self.read_from(next).await?.into_iter().take((end - next) as usize) {
                let intact =
                    record.key.as_deref() == Some(&self.key_at(next)) && record.value.as_ref() == Some(&self.value);
                ensure!(record.offset == next && intact, "compaction lost or changed the record at offset {next}");
                next += 1;
            }
        }
        Ok(())
    }
}
