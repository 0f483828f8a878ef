//! Writes batches: the broker's own, and a producer's with other records or another codec.

use super::*;
use crate::Marker;

/// Builds an uncompressed batch whose records share one timestamp. It keeps its buffer between batches.
#[derive(Default)]
pub struct Builder {
    bytes: Vec<u8>,
    count: i32,
}

impl Builder {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        if self.is_empty() {
            self.bytes.clear();
            self.bytes.resize(HEADER_BYTES, 0);
        }
        let value_length = value.map_or(-1, |value| value.len() as i32);
        let value = value.unwrap_or_default();
        let lengths = varint_bytes(self.count) + varint_bytes(key.len() as i32) + varint_bytes(value_length);
        let bytes = &mut self.bytes;
        // The attributes, the timestamp delta and the header count are a zero byte each.
        put_varint(bytes, (3 + lengths + key.len() + value.len()) as i32);
        bytes.extend_from_slice(&[0, 0]);
        put_varint(bytes, self.count);
        put_varint(bytes, key.len() as i32);
        bytes.extend_from_slice(key);
        put_varint(bytes, value_length);
        bytes.extend_from_slice(value);
        bytes.push(0);
        self.count += 1;
    }

    /// Ends the batch, which must have a record. The next `push` starts another.
    pub fn finish(&mut self, timestamp: i64) -> &[u8] {
        self.finish_as(0, (-1, -1, -1), timestamp)
    }

    /// Ends the batch as a part of that producer's transaction.
    pub fn finish_in_transaction(&mut self, producer_id: i64, epoch: i16, timestamp: i64) -> &[u8] {
        self.finish_as(TRANSACTIONAL, (producer_id, epoch, 0), timestamp)
    }

    pub(crate) fn marker(&mut self, marker: &Marker, timestamp: i64) -> &[u8] {
        let [a, b, c, d] = marker.coordinator_epoch.to_be_bytes();
        self.push(&if marker.is_commit { COMMIT_KEY } else { [0; 4] }, Some(&[0, 0, a, b, c, d]));
        self.finish_as(TRANSACTIONAL | CONTROL, (marker.producer_id, marker.producer_epoch, -1), timestamp)
    }

    fn finish_as(&mut self, attributes: u8, (producer_id, epoch, sequence): (i64, i16, i32), timestamp: i64) -> &[u8] {
        let count = std::mem::take(&mut self.count);
        let batch = &mut self.bytes[..];
        batch[MAGIC] = 2;
        put(batch, LAST_OFFSET_DELTA, &(count - 1).to_be_bytes());
        put(batch, BASE_TIMESTAMP, &timestamp.to_be_bytes());
        put(batch, MAX_TIMESTAMP, &timestamp.to_be_bytes());
        batch[ATTRIBUTES + 1] = attributes;
        put(batch, PRODUCER_ID, &producer_id.to_be_bytes());
        put(batch, PRODUCER_EPOCH, &epoch.to_be_bytes());
        put(batch, BASE_SEQUENCE, &sequence.to_be_bytes());
        put(batch, RECORD_COUNT, &count.to_be_bytes());
        seal(batch);
        batch
    }

    /// Gives back the memory of an unusually large batch.
    pub fn shrink_to(&mut self, bytes: usize) {
        if self.is_empty() && self.bytes.capacity() > bytes {
            self.bytes = Vec::new();
        }
    }
}

fn zigzag(value: i32) -> u32 {
    ((value << 1) ^ (value >> 31)) as u32
}

fn varint_bytes(value: i32) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

fn put_varint(bytes: &mut Vec<u8>, value: i32) {
    let mut rest = zigzag(value);
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

/// A batch with the offset range and producer of `header` around `count` encoded `records`.
pub(crate) fn rebuild(header: Header, codec: Codec, count: i32, max_timestamp: i64, records: &[u8]) -> Vec<u8> {
    let mut batch = header.0.to_vec();
    batch[ATTRIBUTES + 1] = batch[ATTRIBUTES + 1] & !CODEC_MASK | codec as u8;
    put(&mut batch, MAX_TIMESTAMP, &max_timestamp.to_be_bytes());
    put(&mut batch, RECORD_COUNT, &count.to_be_bytes());
    codec.compress(records, &mut batch).expect("compressing into memory cannot fail");
    seal(&mut batch);
    batch
}
