//! Makes batches as a producer would, and takes them apart as a consumer would.

use kohort_log::batch::{Batch, Codec, Header, MAX_DECOMPRESSED_BYTES, Record, Rules, validate};
use kohort_log::disk::Wait;
use kohort_log::{Partition, Read, ReadLimit};

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub key: Option<String>,
    pub value: Option<String>,
    pub timestamp: i64,
}

pub fn message(key: impl ToString, value: impl ToString) -> Message {
    Message { value: Some(value.to_string()), ..tombstone(key) }
}

pub fn tombstone(key: impl ToString) -> Message {
    Message { key: Some(key.to_string()), value: None, timestamp: 0 }
}

impl Message {
    pub fn at(self, timestamp: i64) -> Self {
        Self { timestamp, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
    pub sequence: i32,
}

pub const NO_PRODUCER: Producer = Producer { id: -1, epoch: -1, sequence: -1 };

pub fn plain(messages: &[Message]) -> Vec<u8> {
    encode(messages, NO_PRODUCER, Codec::None)
}

pub fn encode(messages: &[Message], producer: Producer, codec: Codec) -> Vec<u8> {
    let (count, base_timestamp) = (messages.len() as i32, messages[0].timestamp);
    let mut checked = [
        &[0, 0][..],
        &(count - 1).to_be_bytes(),
        &base_timestamp.to_be_bytes(),
        &(-1i64).to_be_bytes(),
        &producer.id.to_be_bytes(),
        &producer.epoch.to_be_bytes(),
        &producer.sequence.to_be_bytes(),
        &count.to_be_bytes(),
    ]
    .concat();
    for (offset_delta, message) in (0..).zip(messages) {
        let mut record = vec![0];
        put_varint(&mut record, message.timestamp - base_timestamp);
        put_varint(&mut record, offset_delta);
        put_bytes(&mut record, message.key.as_deref().map(str::as_bytes));
        put_bytes(&mut record, message.value.as_deref().map(str::as_bytes));
        record.push(0);
        put_bytes(&mut checked, Some(&record));
    }
    let (length, checksum) = (checked.len() as u32 + 9, crc_fast::crc32_iscsi(&checked));
    let batch = [&[0; 8][..], &length.to_be_bytes(), &[0, 0, 0, 0, 2], &checksum.to_be_bytes(), &checked].concat();
    let rules = Rules {
        max_bytes: usize::MAX,
        max_decompressed_bytes: MAX_DECOMPRESSED_BYTES,
        requires_keys: false,
        log_append_time: None,
        create_times: i64::MIN..=i64::MAX,
        codec: Some(codec),
    };
    validate(&batch, &rules, &mut Vec::new()).unwrap().into_owned()
}

pub fn put_varint(output: &mut Vec<u8>, value: i64) {
    let mut rest = ((value << 1) ^ (value >> 63)) as u64;
    while rest > 0x7f {
        output.push(0x80 | rest as u8);
        rest >>= 7;
    }
    output.push(rest as u8);
}

fn put_bytes(output: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_varint(output, bytes.map_or(-1, |bytes| bytes.len() as i64));
    output.extend_from_slice(bytes.unwrap_or_default());
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub offset: i64,
    pub leader_epoch: i32,
    pub message: Message,
}

fn stored(header: Header, record: &Record) -> Stored {
    let text = |bytes: &[u8]| str::from_utf8(bytes).unwrap().to_owned();
    let timestamp = header.timestamp_of(record);
    let message = Message { key: record.key.map(text), value: record.value.map(text), timestamp };
    Stored { offset: header.offset_of(record), leader_epoch: header.leader_epoch(), message }
}

pub fn bytes_of(read: &Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(part) = &read.file {
        bytes = vec![0; part.bytes()];
        part.open().unwrap().read_exact_at(&mut bytes, part.range.start, Wait::Yes).unwrap();
    }
    bytes.extend_from_slice(&read.memory);
    bytes
}

/// The batches in `bytes`, without a last one that is cut short.
pub fn whole_batches(mut bytes: &[u8]) -> impl Iterator<Item = Batch<'_>> {
    std::iter::from_fn(move || Batch::parse(bytes).inspect(|batch| bytes = &bytes[batch.bytes.len()..]))
}

pub fn limit(max_bytes: usize) -> ReadLimit {
    ReadLimit { max_bytes, at_least_one: true, wait: Wait::Yes }
}

/// Every batch, fetched from the log start to the end.
pub fn fetch_batches(partition: &Partition) -> Vec<u8> {
    let (mut offset, mut all) = (partition.bounds().start, Vec::new());
    while offset < partition.bounds().end {
        let bytes = bytes_of(&partition.read(offset, limit(usize::MAX)).unwrap());
        let end = whole_batches(&bytes).last().map_or(offset, |batch| batch.header.end_offset());
        assert!(end > offset, "a consumer is stuck at offset {offset}");
        offset = end;
        all.extend_from_slice(&bytes);
    }
    all
}

/// Every record that a consumer gets. Loading must see the same.
pub fn consume(partition: &Partition) -> Vec<Stored> {
    let (mut consumed, mut scratch) = (Vec::new(), Vec::new());
    for batch in whole_batches(&fetch_batches(partition)) {
        assert!(batch.is_intact());
        let before = consumed.len();
        let records = batch.records(&mut scratch, MAX_DECOMPRESSED_BYTES).unwrap();
        consumed.extend(records.map(|record| stored(batch.header, &record.unwrap())));
        assert_eq!(consumed.len() - before, batch.header.record_count() as usize);
    }
    let start = partition.bounds().start;
    consumed.retain(|record| record.offset >= start);
    let mut scanned = Vec::new();
    let scan = partition.scan(|header, record| {
        scanned.push(stored(header, record));
        Ok::<_, String>(())
    });
    scan.unwrap();
    assert_eq!(scanned, consumed);
    consumed
}

pub fn offsets(partition: &Partition) -> Vec<i64> {
    consume(partition).iter().map(|record| record.offset).collect()
}
