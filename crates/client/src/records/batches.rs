//! Records into batches, and out of them.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::records::{self as wire, Compression, RecordBatchEncoder, RecordEncodeOptions};
use kohort_log::batch::{Batch, Codec, MAX_DECOMPRESSED_BYTES};

use super::{Consumed, Record};
use crate::text;

/// A control record's key is a version and then this type, for an abort.
const ABORT: [u8; 2] = [0, 0];

/// What the records of one batch share.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub sequence: i32,
    pub at_ms: i64,
    pub codec: Codec,
}

pub(super) fn encode(records: &[Record], stamp: Stamp) -> Result<Bytes> {
    let convert = |(delta, record): (i32, &Record)| {
        let converted = wire::Record {
            transactional: false,
            control: false,
            delete_horizon: false,
            partition_leader_epoch: wire::NO_PARTITION_LEADER_EPOCH,
            producer_id: stamp.producer_id,
            producer_epoch: stamp.producer_epoch,
            timestamp_type: wire::TimestampType::Creation,
            offset: delta.into(),
            sequence: stamp.sequence.wrapping_add(delta),
            timestamp: stamp.at_ms,
            key: record.key.clone(),
            value: record.value.clone(),
            headers: record.headers.iter().map(|(key, value)| (text(key), value.clone())).collect(),
        };
        ensure!(converted.headers.len() == record.headers.len(), "a record has two headers with the same name");
        Ok(converted)
    };
    let records = (0..).zip(records).map(convert).collect::<Result<Vec<_>>>()?;
    encode_batch(&records, stamp.codec)
}

/// The protocol's records as one batch, for use with a bare [`Connection`](crate::Connection).
pub fn encode_batch(records: &[wire::Record], codec: Codec) -> Result<Bytes> {
    let compression = match codec {
        Codec::None => Compression::None,
        Codec::Gzip => Compression::Gzip,
        Codec::Snappy => Compression::Snappy,
        Codec::Lz4 => Compression::Lz4,
        Codec::Zstd => Compression::Zstd,
    };
    let compress = |plain: &mut BytesMut, out: &mut BytesMut, _| {
        let mut packed = Vec::new();
        codec.compress(plain, &mut packed)?;
        out.extend_from_slice(&packed);
        Ok(())
    };
    let (mut bytes, options) = (BytesMut::new(), RecordEncodeOptions { version: 2, compression });
    RecordBatchEncoder::encode_with_custom_compression(&mut bytes, records, &options, Some(compress))?;
    Ok(bytes.freeze())
}

/// Adds the records from `offset` on to `out`, less markers and what was aborted, until the batches end or
/// `budget_bytes` is spent. Returns the offset to fetch next.
pub(super) fn decode(
    topic: &Arc<str>,
    fetched: &PartitionData,
    mut offset: i64,
    budget_bytes: &mut usize,
    out: &mut Vec<Consumed>,
) -> Result<i64> {
    let mut upcoming: Vec<_> = fetched.aborted_transactions.iter().flatten().collect();
    upcoming.sort_by_key(|aborted| std::cmp::Reverse(aborted.first_offset));
    let (mut aborting, mut scratch) = (HashSet::new(), Vec::new());
    let mut rest = fetched.records.as_deref().unwrap_or_default();
    // The last batch may be cut short.
    while let Some(batch) = Batch::parse(rest).filter(|_| *budget_bytes > 0) {
        let header = batch.header;
        rest = &rest[batch.bytes.len()..];
        let place = || format!("offset {} of {topic}-{}", header.base_offset(), fetched.partition_index);
        ensure!(batch.is_intact(), "the batch at {} is damaged, or older than Kafka 0.11", place());
        while let Some(aborted) = upcoming.pop_if(|aborted| aborted.first_offset < header.end_offset()) {
            aborting.insert(*aborted.producer_id);
        }
        let is_aborted = header.is_transactional() && !header.is_control() && aborting.contains(&header.producer_id());
        if !is_aborted {
            let unreadable = |invalid| anyhow!("{invalid:?}");
            let records = batch.records(&mut scratch, MAX_DECOMPRESSED_BYTES).map_err(unreadable);
            for record in records.with_context(|| format!("cannot read {}", place()))? {
                let record = record.map_err(unreadable).with_context(|| format!("cannot read {}", place()))?;
                if header.is_control() {
                    if record.key.is_some_and(|key| key.get(2..4) == Some(&ABORT)) {
                        aborting.remove(&header.producer_id());
                    }
                } else if header.offset_of(&record) >= offset {
                    *budget_bytes = budget_bytes.saturating_sub(record.encoded.len() + size_of::<Consumed>());
                    let copy = |bytes: Option<&[u8]>| bytes.map(Bytes::copy_from_slice);
                    let headers =
                        record.headers().map(|(key, value)| (String::from_utf8_lossy(key).into(), copy(value)));
                    out.push(Consumed {
                        topic: topic.clone(),
                        partition: fetched.partition_index,
                        offset: header.offset_of(&record),
                        at_ms: header.timestamp_of(&record),
                        has_log_append_time: header.has_log_append_time(),
                        record: Record { key: copy(record.key), value: copy(record.value), headers: headers.collect() },
                    });
                }
            }
        }
        offset = offset.max(header.end_offset());
    }
    Ok(offset)
}
