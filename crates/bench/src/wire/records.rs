//! Record batches, and the requests that carry them.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{FetchRequest, FetchResponse, ProduceRequest, ProduceResponse};
use kafka_protocol::records::*;
use kohort_client::{Codec, Connection, encode_batch, text};

use super::call;

const HEADER_BYTES: usize = 61;
/// The base offset and the length, which the length does not count.
const PREFIX_BYTES: usize = 12;
pub const VALUE_BYTES: usize = 100;
/// A record's lengths and deltas, give or take a byte.
pub const RECORD_OVERHEAD_BYTES: usize = 9;
const FETCH_BYTES: i32 = 1 << 20;
const WAIT_MS: i32 = 10_000;

#[derive(Clone)]
pub struct Batch {
    pub bytes: Bytes,
    pub records: i64,
}

impl Batch {
    pub fn of(entries: impl IntoIterator<Item = (Option<Bytes>, Bytes)>) -> Result<Self> {
        Self::written_by(None, entries)
    }

    pub fn compressed(codec: Codec, entries: impl IntoIterator<Item = (Option<Bytes>, Bytes)>) -> Result<Self> {
        Self::encode(None, codec, entries)
    }

    /// With a producer id and epoch, it is the first batch of that producer's transaction.
    pub fn written_by(
        producer: Option<(i64, i16)>,
        entries: impl IntoIterator<Item = (Option<Bytes>, Bytes)>,
    ) -> Result<Self> {
        Self::encode(producer, Codec::None, entries)
    }

    fn encode(
        producer: Option<(i64, i16)>,
        codec: Codec,
        entries: impl IntoIterator<Item = (Option<Bytes>, Bytes)>,
    ) -> Result<Self> {
        let (producer_id, producer_epoch) = producer.unwrap_or((NO_PRODUCER_ID, NO_PRODUCER_EPOCH));
        let first_sequence = if producer.is_some() { 0 } else { NO_SEQUENCE };
        let timestamp = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64;
        let record = |(offset, (key, value))| Record {
            transactional: producer.is_some(),
            control: false,
            delete_horizon: false,
            partition_leader_epoch: NO_PARTITION_LEADER_EPOCH,
            producer_id,
            producer_epoch,
            timestamp_type: TimestampType::Creation,
            offset,
            // The encoder starts a new batch unless sequences keep step with offsets.
            sequence: first_sequence + offset as i32,
            timestamp,
            key,
            value: Some(value),
            headers: Default::default(),
        };
        let records: Vec<_> = (0..).zip(entries).map(record).collect();
        Ok(Self { bytes: encode_batch(&records, codec)?, records: records.len() as i64 })
    }

    /// That of all its records.
    pub fn timestamp(&self) -> i64 {
        (&self.bytes[27..]).get_i64()
    }

    /// Random 100-byte values, as many as fit in `bytes`, and at least one.
    pub fn random(bytes: usize) -> Result<Self> {
        let count = bytes.saturating_sub(HEADER_BYTES) / (VALUE_BYTES + RECORD_OVERHEAD_BYTES);
        Self::of((0..count.max(1)).map(|_| (None, random_bytes(VALUE_BYTES))))
    }

    /// Steps through the whole batches in `fetched`, which must be copies of this one from `offset` on. Returns the
    /// offset that follows them. A broker may change the header, so only a `thorough` check looks, and only past it.
    pub fn follow(&self, fetched: &[u8], mut offset: i64, thorough: bool) -> Result<i64> {
        ensure!(fetched.len() >= self.bytes.len(), "no batch came back from offset {offset}");
        for batch in fetched.chunks_exact(self.bytes.len()) {
            ensure!(offsets_of(batch) == (offset..offset + self.records), "the batch at offset {offset} is another");
            let intact = !thorough || batch[HEADER_BYTES..] == self.bytes[HEADER_BYTES..];
            ensure!(intact, "the batch at offset {offset} came back changed");
            offset += self.records;
        }
        Ok(offset)
    }

    /// Checks that a partition holds `copies` of this batch, and nothing else.
    pub async fn read_back(&self, connection: &mut Connection, topic: &str, partition: i32, copies: i64) -> Result<()> {
        let (mut offset, end) = (0, copies * self.records);
        while offset < end {
            let reply = call(connection, &fetch(topic, partition, offset)).await?;
            offset = self.follow(&fetched(&reply)?, offset, true)?;
            let high_watermark = reply.responses[0].partitions[0].high_watermark;
            ensure!(high_watermark == end, "{topic}-{partition} ends at offset {high_watermark}, not {end}");
        }
        Ok(())
    }
}

pub fn random_bytes(length: usize) -> Bytes {
    std::iter::repeat_with(|| fastrand::u8(..)).take(length).collect()
}

/// The offsets that a batch spans, whether or not compaction has left records at them.
pub fn offsets_of(batch: &[u8]) -> std::ops::Range<i64> {
    let (base_offset, last_offset_delta) = ((&batch[..]).get_i64(), (&batch[23..]).get_i32());
    base_offset..base_offset + i64::from(last_offset_delta) + 1
}

/// Takes the first batch off `fetched`, unless the reply's size limit cut it short.
pub fn take_batch(fetched: &mut Bytes) -> Option<Bytes> {
    let bytes = PREFIX_BYTES + fetched.get(8..HEADER_BYTES)?.get_u32() as usize;
    (HEADER_BYTES..=fetched.len()).contains(&bytes).then(|| fetched.split_to(bytes))
}

pub fn produce(topic: &str, partition: i32, batch: &Batch) -> ProduceRequest {
    let partition = PartitionProduceData::default().with_index(partition).with_records(Some(batch.bytes.clone()));
    let topic = TopicProduceData::default().with_name(text(topic)).with_partition_data(vec![partition]);
    ProduceRequest::default().with_acks(-1).with_timeout_ms(WAIT_MS).with_topic_data(vec![topic])
}

pub fn base_offset(reply: &ProduceResponse) -> Result<i64> {
    let partition = reply.responses.first().and_then(|topic| topic.partition_responses.first());
    Ok(partition.context("a Produce reply lists no partition")?.base_offset)
}

pub fn expect_base_offset(reply: &ProduceResponse, expected: i64) -> Result<()> {
    let offset = base_offset(reply)?;
    ensure!(offset == expected, "a batch was written at offset {offset}, not {expected}");
    Ok(())
}

/// Asks for up to 1 MiB, and waits for the first byte.
pub fn fetch(topic: &str, partition: i32, offset: i64) -> FetchRequest {
    fetch_topics(vec![fetch_topic(topic, [partition], offset)])
}

pub fn fetch_topics(topics: Vec<FetchTopic>) -> FetchRequest {
    FetchRequest::default().with_max_wait_ms(WAIT_MS).with_min_bytes(1).with_max_bytes(FETCH_BYTES).with_topics(topics)
}

pub fn fetch_topic(topic: &str, partitions: impl IntoIterator<Item = i32>, offset: i64) -> FetchTopic {
    let from = FetchPartition::default().with_fetch_offset(offset).with_partition_max_bytes(FETCH_BYTES);
    let partitions = partitions.into_iter().map(|partition| from.clone().with_partition(partition));
    FetchTopic::default().with_topic(text(topic)).with_partitions(partitions.collect())
}

/// The records of the first partition in `reply` that has any.
pub fn fetched(reply: &FetchResponse) -> Result<Bytes> {
    let partitions = reply.responses.iter().flat_map(|topic| &topic.partitions);
    let mut records = partitions.filter_map(|partition| partition.records.as_ref());
    records.find(|records| !records.is_empty()).cloned().context("a Fetch came back with no records")
}

#[test]
fn reading_back_notices_a_gap_or_a_changed_byte() {
    let batch = Batch::random(1000).unwrap();
    assert_eq!((batch.records, take_batch(&mut batch.bytes.clone())), (8, Some(batch.bytes.clone())));
    let log = |offsets: [i64; 2]| offsets.map(|offset| [&offset.to_be_bytes(), &batch.bytes[8..]].concat()).concat();
    let mut good = log([8, 16]);
    assert_eq!(batch.follow(&good, 8, true).unwrap(), 24);
    assert_eq!(batch.follow(&good[..1500], 8, true).unwrap(), 16, "a cut batch is left for the next fetch");
    assert!(batch.follow(&log([8, 24]), 8, false).is_err());
    good[1500] ^= 1;
    assert!(batch.follow(&good, 8, true).is_err());
}
