//! Kafka's record batches (magic 2), read in place.

mod build;
mod codec;
mod records;
mod validate;

pub use build::Builder;
pub(crate) use build::rebuild;
pub use codec::{Codec, MAX_DECOMPRESSED_BYTES};
pub use records::{Record, Records};
pub use validate::{Invalid, RecordFault, Rules, validate};

pub const HEADER_BYTES: usize = 61;
pub const NO_TIMESTAMP: i64 = -1;

// Where each field of the header starts.
const BASE_OFFSET: usize = 0;
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CRC: usize = 17;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const BASE_TIMESTAMP: usize = 27;
const MAX_TIMESTAMP: usize = 35;
const PRODUCER_ID: usize = 43;
const PRODUCER_EPOCH: usize = 51;
const BASE_SEQUENCE: usize = 53;
const RECORD_COUNT: usize = 57;

// Bits of the attributes' low byte.
const CODEC_MASK: u8 = 0x07;
const LOG_APPEND_TIME: u8 = 0x08;
const TRANSACTIONAL: u8 = 0x10;
const CONTROL: u8 = 0x20;

/// The fixed part at the start of a batch.
#[derive(Clone, Copy)]
pub struct Header<'a>(&'a [u8; HEADER_BYTES]);

impl<'a> Header<'a> {
    /// The header at the start of `bytes`, if it is all there and its length covers it.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header = Self(bytes.first_chunk()?);
        (i32::from_be_bytes(header.field(LENGTH)) >= (HEADER_BYTES - LEADER_EPOCH) as i32).then_some(header)
    }

    fn field<const N: usize>(self, at: usize) -> [u8; N] {
        *self.0[at..].first_chunk().expect("every field lies within the header")
    }

    fn has(self, bit: u8) -> bool {
        self.0[ATTRIBUTES + 1] & bit != 0
    }

    /// The size of the whole batch.
    pub fn bytes(self) -> usize {
        LEADER_EPOCH + u32::from_be_bytes(self.field(LENGTH)) as usize
    }

    pub fn base_offset(self) -> i64 {
        i64::from_be_bytes(self.field(BASE_OFFSET))
    }

    pub fn last_offset_delta(self) -> i32 {
        i32::from_be_bytes(self.field(LAST_OFFSET_DELTA))
    }

    /// The offset after the batch's last.
    pub fn end_offset(self) -> i64 {
        self.base_offset().saturating_add(i64::from(self.last_offset_delta()) + 1)
    }

    pub fn leader_epoch(self) -> i32 {
        i32::from_be_bytes(self.field(LEADER_EPOCH))
    }

    pub fn codec(self) -> Option<Codec> {
        Codec::from_id(self.0[ATTRIBUTES + 1] & CODEC_MASK)
    }

    pub fn has_log_append_time(self) -> bool {
        self.has(LOG_APPEND_TIME)
    }

    pub fn is_transactional(self) -> bool {
        self.has(TRANSACTIONAL)
    }

    /// That of the batch's first record, before any compaction.
    pub fn first_timestamp(self) -> i64 {
        if self.has_log_append_time() { self.max_timestamp() } else { i64::from_be_bytes(self.field(BASE_TIMESTAMP)) }
    }

    /// Whether the batch is a transaction's marker.
    pub fn is_control(self) -> bool {
        self.has(CONTROL)
    }

    pub fn max_timestamp(self) -> i64 {
        i64::from_be_bytes(self.field(MAX_TIMESTAMP))
    }

    pub fn producer_id(self) -> i64 {
        i64::from_be_bytes(self.field(PRODUCER_ID))
    }

    pub fn producer_epoch(self) -> i16 {
        i16::from_be_bytes(self.field(PRODUCER_EPOCH))
    }

    pub fn base_sequence(self) -> i32 {
        i32::from_be_bytes(self.field(BASE_SEQUENCE))
    }

    pub fn record_count(self) -> i32 {
        i32::from_be_bytes(self.field(RECORD_COUNT))
    }

    pub fn offset_of(self, record: &Record) -> i64 {
        self.base_offset() + i64::from(record.offset_delta)
    }

    /// The timestamp that a consumer sees.
    pub fn timestamp_of(self, record: &Record) -> i64 {
        if self.has_log_append_time() { self.max_timestamp() } else { self.create_time_of(record) }
    }

    fn create_time_of(self, record: &Record) -> i64 {
        i64::from_be_bytes(self.field(BASE_TIMESTAMP)).wrapping_add(record.timestamp_delta)
    }
}

/// The key of a commit marker's record: version 0 and type 1. An abort's type is 0.
pub const COMMIT_KEY: [u8; 4] = [0, 0, 0, 1];

/// One whole batch.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub header: Header<'a>,
    pub bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch at the start of `bytes`, if it is all there.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header = Header::parse(bytes)?;
        Some(Self { header, bytes: bytes.get(..header.bytes())? })
    }

    pub fn is_intact(self) -> bool {
        self.bytes[MAGIC] == 2 && crc32c(&self.bytes[ATTRIBUTES..]).to_be_bytes() == self.header.field(CRC)
    }

    /// The batch's records. Compressed ones are expanded into `scratch`, up to `limit_bytes`.
    pub fn records<'s>(self, scratch: &'s mut Vec<u8>, limit_bytes: usize) -> Result<Records<'s>, Invalid>
    where
        'a: 's,
    {
        let codec = self.header.codec().ok_or(Invalid::Corrupt("its compression codec is unknown"))?;
        Ok(Records::new(codec.decompress(&self.bytes[HEADER_BYTES..], scratch, limit_bytes)?))
    }
}

pub(crate) fn crc32c(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

fn put(batch: &mut [u8], at: usize, value: &[u8]) {
    batch[at..at + value.len()].copy_from_slice(value);
}

/// Sets the two fields that the log assigns. The checksum covers neither.
pub(crate) fn place(batch: &mut [u8], base_offset: i64, leader_epoch: i32) {
    put(batch, BASE_OFFSET, &base_offset.to_be_bytes());
    put(batch, LEADER_EPOCH, &leader_epoch.to_be_bytes());
}

/// Sets the length and the checksum, once all else is final.
fn seal(batch: &mut [u8]) {
    put(batch, LENGTH, &((batch.len() - LEADER_EPOCH) as u32).to_be_bytes());
    put(batch, CRC, &crc32c(&batch[ATTRIBUTES..]).to_be_bytes());
}
