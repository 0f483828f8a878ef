//! Record batches, built and read without any of the broker's code.
//!
//! Every header field is public and is written as it stands, so a test breaks a batch by changing one.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use crc_fast::CrcAlgorithm;
use kafka_protocol::compression::{Compressor, Decompressor, Gzip, Lz4, Snappy, Zstd};

pub const LOG_APPEND_TIME: i16 = 1 << 3;
pub const TRANSACTIONAL: i16 = 1 << 4;
pub const CONTROL: i16 = 1 << 5;

/// The base offset and the length, which the length does not count.
const PREFIX_BYTES: usize = 12;
pub const MAGIC_AT: usize = 16;
pub const CRC_AT: usize = 17;
pub const HEADER_BYTES: usize = 61;

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Gzip,
    /// In xerial's framing, as the Java client writes it.
    Snappy,
    /// One bare block, as librdkafka writes it. It reads back as `Snappy`.
    RawSnappy,
    Lz4,
    Zstd,
}

impl Codec {
    pub const ALL: [Self; 6] = [Self::None, Self::Gzip, Self::Snappy, Self::RawSnappy, Self::Lz4, Self::Zstd];

    pub fn id(self) -> i16 {
        match self {
            Self::None => 0,
            Self::Gzip => 1,
            Self::Snappy | Self::RawSnappy => 2,
            Self::Lz4 => 3,
            Self::Zstd => 4,
        }
    }

    pub fn compress(self, plain: &[u8]) -> Vec<u8> {
        let mut packed = BytesMut::new();
        let fill = |input: &mut BytesMut| {
            input.put_slice(plain);
            Ok(())
        };
        match self {
            Self::None => fill(&mut packed),
            Self::Gzip => Gzip::compress(&mut packed, fill),
            Self::Snappy => Snappy::compress(&mut packed, fill),
            Self::RawSnappy => return snap::raw::Encoder::new().compress_vec(plain).unwrap(),
            Self::Lz4 => Lz4::compress(&mut packed, fill),
            Self::Zstd => Zstd::compress(&mut packed, fill),
        }
        .unwrap();
        packed.into()
    }

    fn decompress(self, mut packed: Bytes) -> Bytes {
        let take = |plain: &mut Bytes| Ok(plain.clone());
        match self {
            Self::None => take(&mut packed),
            Self::Gzip => Gzip::decompress(&mut packed, take),
            Self::Snappy | Self::RawSnappy => Snappy::decompress(&mut packed, take),
            Self::Lz4 => Lz4::decompress(&mut packed, take),
            Self::Zstd => Zstd::decompress(&mut packed, take),
        }
        .unwrap()
    }
}

/// A record, with its offset and timestamp in full, not as deltas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub offset: i64,
    pub timestamp_ms: i64,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

impl Record {
    /// A record of this moment, with no key.
    pub fn new(value: impl AsRef<[u8]>) -> Self {
        let value = Some(Bytes::copy_from_slice(value.as_ref()));
        Self { offset: 0, timestamp_ms: now_ms(), key: None, value, headers: Vec::new() }
    }

    pub fn keyed(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self { key: Some(Bytes::copy_from_slice(key.as_ref())), ..Self::new(value) }
    }

    pub fn tombstone(key: impl AsRef<[u8]>) -> Self {
        Self { value: None, ..Self::keyed(key, "") }
    }

    pub fn at(self, timestamp_ms: i64) -> Self {
        Self { timestamp_ms, ..self }
    }

    /// The value as text, empty for a tombstone.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.value.as_deref().unwrap_or_default()).into_owned()
    }

    fn encode(&self, batch: &Batch, out: &mut Vec<u8>) {
        let mut body = vec![0];
        put_varint(&mut body, self.timestamp_ms - batch.base_timestamp_ms);
        put_varint(&mut body, self.offset - batch.base_offset);
        put_field(&mut body, self.key.as_deref());
        put_field(&mut body, self.value.as_deref());
        put_varint(&mut body, self.headers.len() as i64);
        for (key, value) in &self.headers {
            put_field(&mut body, Some(key));
            put_field(&mut body, value.as_deref());
        }
        put_field(out, Some(&body));
    }

    fn decode(batch: &Batch, input: &mut Bytes) -> Self {
        let body = &mut get_field(input).unwrap().slice(1..);
        let record = Self {
            timestamp_ms: batch.base_timestamp_ms + get_varint(body),
            offset: batch.base_offset + get_varint(body),
            key: get_field(body),
            value: get_field(body),
            headers: (0..get_varint(body)).map(|_| (get_field(body).unwrap(), get_field(body))).collect(),
        };
        assert!(body.is_empty(), "bytes follow {record:?}");
        record
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub base_offset: i64,
    pub leader_epoch: i32,
    pub codec: Codec,
    /// The attributes other than the codec.
    pub flags: i16,
    pub last_offset_delta: i32,
    pub base_timestamp_ms: i64,
    pub max_timestamp_ms: i64,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub base_sequence: i32,
    pub count: i32,
    pub records: Vec<Record>,
}

impl Batch {
    /// A valid, uncompressed batch from no producer in particular. It numbers `records` from 0.
    pub fn new(records: impl IntoIterator<Item = Record>) -> Self {
        let records: Vec<_> = (0..).zip(records).map(|(offset, record)| Record { offset, ..record }).collect();
        Self {
            base_offset: 0,
            leader_epoch: -1,
            codec: Codec::None,
            flags: 0,
            last_offset_delta: records.len() as i32 - 1,
            base_timestamp_ms: records.first().map_or(-1, |record| record.timestamp_ms),
            max_timestamp_ms: records.iter().map(|record| record.timestamp_ms).max().unwrap_or(-1),
            producer_id: -1,
            producer_epoch: -1,
            base_sequence: -1,
            count: records.len() as i32,
            records,
        }
    }

    pub fn of(values: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        Self::new(values.into_iter().map(Record::new))
    }

    pub fn compressed(self, codec: Codec) -> Self {
        Self { codec, ..self }
    }

    pub fn sequenced(self, producer_id: i64, producer_epoch: i16, base_sequence: i32) -> Self {
        Self { producer_id, producer_epoch, base_sequence, ..self }
    }

    pub fn next_offset(&self) -> i64 {
        self.base_offset + i64::from(self.last_offset_delta) + 1
    }

    /// The records as they are before compression.
    pub fn payload(&self) -> Vec<u8> {
        let mut payload = Vec::new();
        self.records.iter().for_each(|record| record.encode(self, &mut payload));
        payload
    }

    pub fn encode(&self) -> Bytes {
        self.encode_around(&self.codec.compress(&self.payload()))
    }

    /// This header, with a true length and CRC, in front of any bytes at all.
    pub fn encode_around(&self, payload: &[u8]) -> Bytes {
        let mut checked = Vec::new();
        checked.put_i16(self.flags | self.codec.id());
        checked.put_i32(self.last_offset_delta);
        checked.put_i64(self.base_timestamp_ms);
        checked.put_i64(self.max_timestamp_ms);
        checked.put_i64(self.producer_id);
        checked.put_i16(self.producer_epoch);
        checked.put_i32(self.base_sequence);
        checked.put_i32(self.count);
        checked.put_slice(payload);
        let mut batch = BytesMut::new();
        batch.put_i64(self.base_offset);
        batch.put_i32((HEADER_BYTES - PREFIX_BYTES + payload.len()) as i32);
        batch.put_i32(self.leader_epoch);
        batch.put_i8(2);
        batch.put_u32(crc(&checked));
        batch.put_slice(&checked);
        batch.freeze()
    }

    /// Reads the whole batches of a Fetch reply, which may end in part of one. Panics at a damaged batch.
    pub fn decode_all(mut input: Bytes) -> Vec<Self> {
        let mut batches = Vec::new();
        while let Some(mut length) = input.get(8..PREFIX_BYTES) {
            let size = PREFIX_BYTES + length.get_u32() as usize;
            if size > input.len() {
                break;
            }
            batches.push(Self::decode(input.split_to(size)));
        }
        batches
    }

    fn decode(mut input: Bytes) -> Self {
        let (base_offset, _length, leader_epoch) = (input.get_i64(), input.get_i32(), input.get_i32());
        assert_eq!(input.get_i8(), 2, "the magic of the batch at {base_offset}");
        assert_eq!(input.get_u32(), crc(&input), "the CRC of the batch at {base_offset}");
        let attributes = input.get_i16();
        let mut batch = Self {
            base_offset,
            leader_epoch,
            codec: Codec::ALL.into_iter().find(|codec| codec.id() == attributes & 7).unwrap(),
            flags: attributes & !7,
            last_offset_delta: input.get_i32(),
            base_timestamp_ms: input.get_i64(),
            max_timestamp_ms: input.get_i64(),
            producer_id: input.get_i64(),
            producer_epoch: input.get_i16(),
            base_sequence: input.get_i32(),
            count: input.get_i32(),
            records: Vec::new(),
        };
        if batch.count > 0 {
            let mut payload = batch.codec.decompress(input);
            batch.records = (0..batch.count).map(|_| Record::decode(&batch, &mut payload)).collect();
            assert!(payload.is_empty(), "bytes follow the records of the batch at {base_offset}");
        }
        batch
    }
}

fn crc(bytes: &[u8]) -> u32 {
    crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, bytes) as u32
}

pub fn put_varint(out: &mut Vec<u8>, value: i64) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

fn get_varint(input: &mut Bytes) -> i64 {
    let zigzag = get_unsigned_varint(input);
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}

pub fn get_unsigned_varint(input: &mut Bytes) -> u64 {
    let byte = u64::from(input.get_u8());
    if byte < 0x80 { byte } else { byte & 0x7f | get_unsigned_varint(input) << 7 }
}

fn put_field(out: &mut Vec<u8>, field: Option<&[u8]>) {
    put_varint(out, field.map_or(-1, |field| field.len() as i64));
    out.put_slice(field.unwrap_or_default());
}

fn get_field(input: &mut Bytes) -> Option<Bytes> {
    usize::try_from(get_varint(input)).ok().map(|size| input.split_to(size))
}
