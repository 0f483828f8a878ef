//! One record at a time, from a producer to a consumer that is waiting for it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kafka_protocol::messages::FetchRequest;
use kohort_client::Connection;

use super::throughput::Producer;
use crate::bench::Bench;
use crate::brokers::machine::Place;
use crate::figure::{Figure, Target, Unit, commas, elapsed_ms, median};
use crate::floors::Floor;
use crate::load::Script;
use crate::wire::records::{self, Batch};
use crate::wire::{self, topics};

/// Time for a fetch to reach the broker and start waiting, before the record is sent.
const HEAD_START: Duration = Duration::from_micros(300);
const BUSY_PARTITIONS: usize = 10;

pub async fn latency(bench: &mut Bench<'_>) -> Result<Figure> {
    let mut link = Link::new(bench.shared_broker().await?, bench.connect().await?);
    let (topic, batch) = (topics::create(&mut link.producer, 1).await?, Batch::random(0)?);
    let mut producer = Producer::new(&topic, 0, &batch)?;
    let run = async |bench: &Bench<'_>| {
        let (meter, started) = (bench.meter()?, Instant::now());
        let mut times = Vec::new();
        while times.is_empty() || started.elapsed() < bench.options.run_time {
            times.push(link.deliver(&records::fetch(&topic, 0, producer.written), &mut producer, &batch).await?);
        }
        let usage = meter.stop(times.len() as u64)?;
        Ok(Figure::new("One record, from producer to a waiting fetch", median(times), Unit::Milliseconds).usage(usage))
    };
    let figure = bench.best_run(run).await?;
    topics::delete(&mut link.producer, &topic).await?;
    Ok(figure.target(bench.times_kafka(2.0, 1.8)).floor(Floor::RoundTrip))
}

/// The consumer holds a fetch session on all the partitions, and records go to a few of them in turn.
pub async fn idle_partitions(bench: &mut Bench<'_>) -> Result<Figure> {
    let partitions = bench.options.scaled(10_000);
    let mut link = Link::new(bench.own_broker(Place::Broker, &[]).await?, bench.connect().await?);
    let topics = topics::create_many(&mut link.producer, partitions).await?;
    let all = topics.iter().map(|(topic, count)| records::fetch_topic(topic, 0..*count as i32, 0)).collect();
    let opening = records::fetch_topics(all).with_max_wait_ms(0).with_session_epoch(0);
    let session_id = wire::call(&mut link.consumer, &opening).await?.session_id;
    ensure!(session_id != 0, "the broker declined a fetch session");

    let ((topic, count), batch) = (topics.last().context("there are no topics")?, Batch::random(0)?);
    let busy = (0..BUSY_PARTITIONS.min(*count) as i32).map(|partition| Producer::new(topic, partition, &batch));
    let mut busy = busy.collect::<Result<Vec<_>>>()?;
    let (mut epoch, mut moved) = (0, Vec::new());
    let run = async |bench: &Bench<'_>| {
        let (meter, started, first_epoch) = (bench.meter()?, Instant::now(), epoch);
        while epoch == first_epoch || started.elapsed() < bench.options.run_time {
            epoch += 1;
            let fetch = records::fetch_topics(std::mem::take(&mut moved));
            let partition = epoch % busy.len() as i32;
            let producer = &mut busy[partition as usize];
            link.deliver(&fetch.with_session_id(session_id).with_session_epoch(epoch), producer, &batch).await?;
            moved.push(records::fetch_topic(topic, [partition], producer.written));
        }
        let usage = meter.stop((epoch - first_epoch) as u64)?;
        let work = format!("Broker's CPU for a record, to a consumer of {} mostly idle partitions", commas(partitions));
        Ok(Figure::new(work, usage.cpu_us_per_request().context("no process")?, Unit::Microseconds).usage(usage))
    };
    Ok(bench.best_run(run).await?.target(Target::TimesKafka(2.0)))
}

/// Sends `fetch`, and gives it time to start waiting.
pub async fn park(consumer: &mut Connection, fetch: &FetchRequest) -> Result<()> {
    consumer.send_bytes(&wire::encode(fetch)?).await?;
    // Sleeping would let this core go cold, and add its waking to the time.
    let parked = Instant::now() + HEAD_START;
    while Instant::now() < parked {
        std::hint::spin_loop();
    }
    Ok(())
}

struct Link {
    producer: Connection,
    consumer: Connection,
}

impl Link {
    fn new(producer: Connection, consumer: Connection) -> Self {
        Self { producer, consumer }
    }

    /// Returns the milliseconds from sending `batch`, of one record, until `fetch` brings it.
    async fn deliver(&mut self, fetch: &FetchRequest, producer: &mut Producer<'_>, batch: &Batch) -> Result<f64> {
        park(&mut self.consumer, fetch).await?;
        let sent = Instant::now();
        self.producer.send_bytes(producer.next_request()).await?;
        let reply = self.consumer.receive_frame().await?;
        let time_ms = elapsed_ms(sent);
        batch.follow(&records::fetched(&wire::decode::<FetchRequest>(reply)?)?, producer.written, true)?;
        producer.check(self.producer.receive_frame().await?)?;
        Ok(time_ms)
    }
}
