//! Keeps a compacted topic and a trimmed one changing, so that replicas which were away find holes, dropped tombstones
//! and a later log start. It alone writes them, so it knows what each leader must hold.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kohort_tests::records::{Batch, Record};
use kohort_tests::requests::{Topic, delete_records, new_topic};

use super::Client;
use crate::bare::{Line, Lines, Refusal, unless_refused};
use crate::history::{Event, History};

const COMPACTED: &str = "compacted";
const TRIMMED: &str = "trimmed";
/// One for each of three preferred leaders.
const PARTITIONS: i32 = 3;
const INTERVAL: Duration = Duration::from_millis(50);
const KEYS: u8 = 20;

pub fn churned_topics() -> [CreatableTopic; 2] {
    let compacted = [
        ("cleanup.policy", "compact"),
        ("segment.ms", "300"),
        ("delete.retention.ms", "300"),
        ("min.cleanable.dirty.ratio", "0.01"),
    ];
    [new_topic(COMPACTED, PARTITIONS, &compacted), new_topic(TRIMMED, PARTITIONS, &[("segment.ms", "300")])]
}

pub fn churn(addresses: Arc<Mutex<Vec<String>>>, history: History) -> Client {
    Client::start(move |goes_on| {
        let (compacted, trimmed) = (Topic::named(COMPACTED), Topic::named(TRIMMED));
        let mut tables = vec![BTreeMap::new(); PARTITIONS as usize];
        let (mut known, mut lines) = (Vec::new(), Lines(Vec::new()));
        // Without a timeout, so that no abandoned write lands behind a later one.
        let mut insist = |ask: &mut dyn FnMut(&mut Line) -> Result<(), Refusal>| loop {
            let latest = addresses.lock().unwrap().clone();
            if latest != known {
                (lines.0, known) = (latest.iter().cloned().map(Line::to).collect(), latest);
            }
            if lines.0.iter_mut().any(|line| ask(line).is_ok()) {
                return true;
            }
            thread::sleep(INTERVAL);
            if !goes_on() {
                return false;
            }
        };
        for (turn, partition) in (0..).zip((0..PARTITIONS).cycle()).take_while(|_| goes_on()) {
            let (table, key) = (&mut tables[partition as usize], [fastrand::u8(..KEYS)]);
            let record = if fastrand::bool() { Record::tombstone(key) } else { Record::keyed(key, turn.to_string()) };
            let (batch, mut offset, mut found) = (Batch::new([record.clone()]).encode(), 0, BTreeMap::new());
            apply(table, record);
            let is_done = insist(&mut |line| line.produce(&compacted, partition, batch.clone()).map(drop))
                && insist(&mut |line| read_table(line, &compacted, partition).map(|table| found = table))
                && insist(&mut |line| line.produce(&trimmed, partition, batch.clone()).map(|at| offset = at))
                && insist(&mut |line| trim(line, &trimmed, partition, offset - offset % 8));
            if is_done && found != *table {
                return history.note(Event::Failed(format!("{COMPACTED}-{partition} has {found:?}, not {table:?}")));
            }
            thread::sleep(INTERVAL);
        }
    })
}

fn apply(table: &mut BTreeMap<Bytes, Bytes>, Record { key, value, .. }: Record) {
    match value {
        Some(value) => table.insert(key.unwrap(), value),
        None => table.remove(&key.unwrap()),
    };
}

/// A reader slower than `delete.retention.ms` may miss a tombstone, so it reads until two passes agree.
fn read_table(line: &mut Line, topic: &Topic, partition: i32) -> Result<BTreeMap<Bytes, Bytes>, Refusal> {
    let mut pass = || -> Result<_, Refusal> {
        let (mut table, mut offset) = (BTreeMap::new(), 0);
        loop {
            let (batches, end) = line.fetch(topic, partition, offset)?;
            offset = batches.last().map_or(end, Batch::next_offset);
            batches.into_iter().flat_map(|batch| batch.records).for_each(|record| apply(&mut table, record));
            if offset >= end {
                return Ok(table);
            }
        }
    };
    let first = pass()?;
    (pass()? == first).then_some(first).ok_or(None)
}

fn trim(line: &mut Line, topic: &Topic, partition: i32, offset: i64) -> Result<(), Refusal> {
    let reply = line.ask(2, &delete_records(topic, partition, offset)).ok_or(None)?;
    unless_refused(reply.topics[0].partitions[0].error_code, ())
}
