//! Records under retention, under compaction and in transactions. Each load reads back what it wrote.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use kohort_client::{Client, Codec, Position, Producer, Reader, Record, TopicPartition};

use super::{client, create_topic, every_ms};
use crate::wire::transactions::{RECORDS, Transactor};
use crate::wire::{self, records};

const WAIT: Duration = Duration::from_millis(100);
/// The table's keys are those of a window that moves on, and leaves tombstones behind it.
const LIVE_KEYS: u64 = 10_000;

/// 2.5 MB a second, in each codec by turns.
pub async fn stream(address: &str) -> Result<()> {
    let client = client(address);
    let topic = create_topic(&client, 4, &[("segment.bytes", "4000000"), ("retention.bytes", "16000000")]).await?;
    let (mut producer, mut reader) = (Producer::new(&client, &topic, false).await?, Reader::new(&client));
    reader.seek(&partitions(&topic, 4), Position::Start).await?;
    let mut pace = every_ms(20);
    for codec in Codec::ALL.into_iter().cycle() {
        pace.tick().await;
        let sent: Vec<_> = (0..50).map(|_| record(None, Some(records::random_bytes(1000)))).collect();
        producer.codec = codec;
        producer.send(sent.clone()).await?;
        ensure!(read_to_end(&client, &mut reader).await? == sent, "the stream's records came back changed");
    }
    Ok(())
}

/// 2,000 updates a second. Every 10 s, the topic is read from its start and must give the table.
pub async fn table(address: &str) -> Result<()> {
    let client = client(address);
    let configs = [("cleanup.policy", "compact"), ("segment.ms", "5000"), ("delete.retention.ms", "20000")];
    let topic = create_topic(&client, 2, &configs).await?;
    let (mut producer, mut table) = (Producer::new(&client, &topic, false).await?, BTreeMap::new());
    let key = |number: u64| Some(Bytes::from(number.to_string()));
    let mut pace = every_ms(50);
    for round in 0.. {
        pace.tick().await;
        let first = 10 * (round + 1);
        let update = |_| record(key(first + fastrand::u64(..LIVE_KEYS)), Some(records::random_bytes(100)));
        let tombstones = (first - 10..first).map(|number| record(key(number), None));
        let changes: Vec<_> = (0..90).map(update).chain(tombstones).collect();
        producer.send(changes.clone()).await?;
        apply(&mut table, changes);
        if round % 200 == 199 {
            let (mut reader, mut read) = (Reader::new(&client), BTreeMap::new());
            reader.seek(&partitions(&topic, 2), Position::Start).await?;
            apply(&mut read, read_to_end(&client, &mut reader).await?);
            ensure!(read == table, "the compacted topic does not give the table that was written");
        }
    }
    Ok(())
}

fn apply(table: &mut BTreeMap<Option<Bytes>, Bytes>, changes: Vec<Record>) {
    for Record { key, value, .. } in changes {
        match value {
            Some(value) => table.insert(key, value),
            None => table.remove(&key),
        };
    }
}

/// 50 a second, a fifth of them aborted. A producer lasts for 25, and its id is never used again.
pub async fn transactions(address: &str, topic: &str) -> Result<()> {
    let client = client(address);
    let (mut reader, mut pace) = (Reader::new(&client), every_ms(20));
    reader.is_read_committed = true;
    reader.seek(&partitions(topic, RECORDS.len() as i32), Position::Start).await?;
    loop {
        let mut transactor = Transactor::start(wire::connect(address).await?, topic).await?;
        for number in 0..25 {
            pace.tick().await;
            transactor.write().await?;
            if number % 5 == 2 { transactor.abort().await? } else { transactor.commit().await? }
        }
        let mut count = 0;
        let committed = (transactor.committed.offset * RECORDS.iter().sum::<i64>()) as usize;
        // The last markers may follow the reply to EndTxn.
        let all_read = async || {
            count += reader.poll(WAIT).await?.len();
            Ok(count >= committed)
        };
        wire::until("committed records arrive", all_read).await?;
        ensure!(count == committed, "{count} records were read, and {committed} committed");
        transactor.committed.read_back(&mut wire::connect(address).await?).await?;
    }
}

pub fn record(key: Option<Bytes>, value: Option<Bytes>) -> Record {
    Record { key, value, headers: Vec::new() }
}

pub fn partitions(topic: &str, count: i32) -> Vec<TopicPartition> {
    (0..count).map(|index| (topic.to_owned(), index)).collect()
}

pub async fn read_to_end(client: &Client, reader: &mut Reader) -> Result<Vec<Record>> {
    let ends = client.offsets(&Vec::from_iter(reader.positions.keys().cloned()), Position::End).await?;
    let mut read = Vec::new();
    let is_done = async || {
        read.extend(reader.poll(WAIT).await?.into_iter().map(|consumed| consumed.record));
        Ok(reader.positions == ends)
    };
    wire::until("a reader reaches the end", is_done).await?;
    Ok(read)
}
