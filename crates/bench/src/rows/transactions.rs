//! Transactions of ten records over four partitions, plus an offset.

use std::time::Instant;

use anyhow::{Result, ensure};
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use kohort_client::Connection;

use super::delivery::park;
use crate::bench::Bench;
use crate::figure::{Figure, Target, Unit, elapsed_ms, median};
use crate::load;
use crate::wire::transactions::{RECORDS, Transactor};
use crate::wire::{self, records, topics};

const TARGET: Target = Target::TimesKafka(3.0);
/// Kafka makes a write that finds the last transaction still ending wait 20 ms, which is all that a lone producer
/// would measure.
const NO_BACKOFF: [(&str, &str); 1] = [("add.partitions.to.txn.retry.backoff.ms", "1")];

pub async fn rate(bench: &mut Bench<'_>, count: usize) -> Result<Figure> {
    let settings: &[_] = if count == 1 && bench.peer.is_kafka() { &NO_BACKOFF } else { &[] };
    let admin = &mut bench.shared_broker_with(settings).await?;
    let work =
        if count == 1 { "Transactions, one producer".into() } else { format!("Transactions, {count} producers") };
    let topic = topics::create(admin, RECORDS.len()).await?;
    let start = async |_| Transactor::start(bench.connect().await?, &topic).await;
    let mut producers = load::all((0..count).map(start)).await?;
    let run = async |bench: &Bench<'_>| {
        let (meter, started) = (bench.meter()?, Instant::now());
        let counts = load::all(producers.iter_mut().map(async |producer| {
            let mut done = 0;
            while done == 0 || started.elapsed() < bench.options.run_time {
                producer.write().await?;
                producer.commit().await?;
                done += 1;
            }
            Ok(done)
        }));
        Ok(Figure::request_rate(&work, meter.stop(counts.await?.into_iter().sum())?))
    };
    let figure = bench.best_run(run).await?;
    read_back(admin, &topic, &producers).await?;
    Ok(figure.target(TARGET))
}

pub async fn latency(bench: &mut Bench<'_>) -> Result<Figure> {
    let consumer = &mut bench.shared_broker().await?;
    let topic = topics::create(consumer, RECORDS.len()).await?;
    let (mut producer, mut offset) = (Transactor::start(bench.connect().await?, &topic).await?, 0);
    let run = async |bench: &Bench<'_>| {
        let (meter, started, mut times) = (bench.meter()?, Instant::now(), Vec::new());
        while times.is_empty() || started.elapsed() < bench.options.run_time {
            producer.write().await?;
            park(consumer, &fetch_committed(&topic, 0, offset)).await?;
            let sent = Instant::now();
            let arrival = async { anyhow::Ok((consumer.receive_frame().await?, elapsed_ms(sent))) };
            let ((), (reply, time_ms)) = tokio::try_join!(producer.commit(), arrival)?;
            let end = offset + RECORDS[0] + 1;
            offset = follow(&wire::decode::<FetchRequest>(reply)?, offset)?;
            ensure!(offset == end, "a transaction ended at offset {offset}, not {end}");
            times.push(time_ms);
        }
        let usage = meter.stop(times.len() as u64)?;
        Ok(Figure::new("From commit to a waiting read_committed fetch", median(times), Unit::Milliseconds).usage(usage))
    };
    let figure = bench.best_run(run).await?;
    read_back(consumer, &topic, &[producer]).await?;
    Ok(figure.target(TARGET))
}

fn fetch_committed(topic: &str, partition: i32, offset: i64) -> FetchRequest {
    records::fetch(topic, partition, offset).with_isolation_level(1)
}

/// Steps through a reply that must go on from `offset` with nothing aborted. Returns the offset that follows it.
fn follow(reply: &FetchResponse, mut offset: i64) -> Result<i64> {
    let mut fetched = records::fetched(reply)?;
    let aborted = reply.responses[0].partitions[0].aborted_transactions.as_deref().unwrap_or_default();
    ensure!(aborted.is_empty(), "a transaction was aborted");
    while let Some(batch) = records::take_batch(&mut fetched) {
        let offsets = records::offsets_of(&batch);
        ensure!(offsets.start == offset, "no batch begins at offset {offset}");
        offset = offsets.end;
    }
    Ok(offset)
}

/// Each partition must hold every transaction's records and marker, and each group its last offset. Deletes the topic.
async fn read_back(connection: &mut Connection, topic: &str, producers: &[Transactor]) -> Result<()> {
    let transactions: i64 = producers.iter().map(|producer| producer.committed.offset).sum();
    for (partition, records) in (0..).zip(RECORDS) {
        let (mut offset, end) = (0, transactions * (records + 1));
        while offset < end {
            offset = follow(&wire::call(connection, &fetch_committed(topic, partition, offset)).await?, offset)?;
        }
        ensure!(offset == end, "{topic}-{partition} ends at offset {offset}, not {end}");
    }
    for Transactor { committed, .. } in producers {
        // Kafka answers EndTxn before the group has its marker.
        wire::until("the last offset is committed", async || Ok(committed.read_back(connection).await.is_ok())).await?;
    }
    topics::delete(connection, topic).await
}
