//! A topic's latest records.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

use kohort_log::Partition;
use kohort_views::{Header, NoView, Payload, Record, RecordList, RecordQuery};

use super::questions::{Question, answered, ask_all};
use super::viewer::Sight;
use super::{Viewer, elsewhere, logs, topics, unavailable};
use crate::broker::Broker;

const DEFAULT_RECORDS: usize = 50;
const MAX_RECORDS: usize = 500;
const MAX_SHOWN_BYTES: usize = 4 << 10;
const MAX_HEADERS: usize = 32;
const MAX_HEADER_BYTES: usize = 256;
/// About how much of one partition is read, and of all together.
const PARTITION_BYTES: u64 = 4 << 20;
const TOTAL_BYTES: u64 = 64 << 20;

pub async fn latest(
    broker: Arc<Broker>,
    viewer: Viewer,
    topic: String,
    query: RecordQuery,
) -> Result<RecordList, NoView> {
    let RecordQuery { partition, limit } = query;
    viewer.require(&broker, Sight::Records(&topic))?;
    let found = topics::find(&broker, &viewer, &topic)?;
    if let Some(index) = partition.filter(|&index| found.place(index).is_none()) {
        return Err(NoView::NotFound(format!("topic {topic:?} has no partition {index}")));
    }
    let limit = limit.unwrap_or(DEFAULT_RECORDS);
    if limit > MAX_RECORDS {
        return Err(NoView::BadQuery(format!("the limit can be {MAX_RECORDS} at most; `kohort consume` reads more")));
    }
    let mut records = Vec::new();
    for (_, outcome) in ask_all(&broker, Question::Records { topic, partition, limit }).await {
        records.extend(answered!(Records, outcome)?);
    }
    keep_newest(&mut records, limit);
    Ok(RecordList { records })
}

fn keep_newest(records: &mut Vec<Record>, limit: usize) {
    records.sort_by_key(|record| Reverse((record.at_ms, record.offset, record.partition)));
    records.truncate(limit);
}

/// From the partitions that this node leads.
pub async fn read(broker: &Arc<Broker>, topic: &str, only: Option<i32>, limit: usize) -> Result<Vec<Record>, NoView> {
    let (broker, Some(topic)) = (broker.clone(), broker.catalog.topic(topic)) else { return Ok(Vec::new()) };
    let read = move || {
        let wanted = topic.places().filter(|(_, id)| only.is_none_or(|index| id.index == index));
        let led = wanted.filter_map(|(shard, id)| logs::led(&broker, shard, id));
        let mut partitions: Vec<_> =
            led.filter_map(|partition| Some((partition.max_timestamp()?, partition))).collect();
        partitions.sort_by_key(|(newest_ms, _)| Reverse(*newest_ms));
        let (mut records, mut read_bytes) = (Vec::<Record>::new(), 0);
        for (newest_ms, partition) in partitions {
            let has_newer = records.len() == limit && records.last().is_none_or(|oldest| oldest.at_ms >= newest_ms);
            if has_newer || read_bytes > TOTAL_BYTES {
                break;
            }
            let bounds = partition.bounds();
            let each_bytes = partition.size_bytes() / (bounds.end - bounds.start).max(1) as u64 + 1;
            // Twice as many offsets, since every other one may be a transaction's marker.
            let offsets = (2 * limit as u64).min(PARTITION_BYTES.div_ceil(each_bytes) + 1);
            read_bytes += offsets * each_bytes;
            records.extend(tail(&partition, bounds.end - offsets as i64, limit)?);
            keep_newest(&mut records, limit);
        }
        Ok::<_, kohort_log::Error>(records)
    };
    elsewhere(read).await?.map_err(unavailable)
}

fn tail(partition: &Partition, from: i64, limit: usize) -> kohort_log::Result<VecDeque<Record>> {
    let mut records = VecDeque::new();
    partition.scan_from(from, |batch, record| {
        if !batch.is_control() {
            let header = |(key, value): (&[u8], Option<&[u8]>)| Header {
                key: payload(key, MAX_HEADER_BYTES).text,
                value: value.map(|value| payload(value, MAX_HEADER_BYTES)),
            };
            records.push_back(Record {
                partition: partition.id().index,
                offset: batch.offset_of(record),
                at_ms: batch.timestamp_of(record),
                key: record.key.map(|key| payload(key, MAX_SHOWN_BYTES)),
                value: record.value.map(|value| payload(value, MAX_SHOWN_BYTES)),
                headers: record.headers().take(MAX_HEADERS).map(header).collect(),
            });
            records.drain(..records.len().saturating_sub(limit));
        }
        Ok::<_, Infallible>(())
    })?;
    Ok(records)
}

fn payload(bytes: &[u8], max_bytes: usize) -> Payload {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(max_bytes)]).into_owned();
    Payload { text, size_bytes: bytes.len(), is_cut: bytes.len() > max_bytes }
}
