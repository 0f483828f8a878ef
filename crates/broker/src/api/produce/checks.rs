//! Whether a batch may go into a topic, and what its producer is told if not.

use std::borrow::Cow;

use bytes::Bytes;
use kafka_protocol::messages::produce_response::{BatchIndexAndErrorMessage, PartitionProduceResponse};
use kohort_log::batch::{self, Codec, Header, Invalid, MAX_DECOMPRESSED_BYTES, RecordFault, Rules};
use kohort_settings::{Compression, TopicConfig};
use tokio::sync::Semaphore;

use crate::clock::wall_ms;
use crate::wire::{ErrorCode, ResponseError};

/// A request whose batches expand to more is checked on another thread, where it holds up no other connection.
const INLINE_DECOMPRESSED_BYTES: usize = 2 << 20;
/// Such checks try one limit after the other. The higher it is, the fewer run at once in the process.
static LARGE_CHECKS: [(usize, Semaphore); 2] =
    [(4 << 20, Semaphore::const_new(2)), (MAX_DECOMPRESSED_BYTES, Semaphore::const_new(1))];
/// How much larger a request's batches may become in their topics' codecs. Fifty bytes can stand for a megabyte.
const MAX_GROWTH_BYTES: usize = 128 << 20;
const ZSTD_VERSION: i16 = 7;

pub struct Checker {
    version: i16,
    now_ms: i64,
    /// How much more may be decompressed on this thread.
    inline_bytes: usize,
    grown_bytes: usize,
}

impl Checker {
    pub fn new(version: i16) -> Self {
        Self { version, now_ms: wall_ms(), inline_bytes: INLINE_DECOMPRESSED_BYTES, grown_bytes: 0 }
    }

    /// The batch to append, or `None` with the reason in `row`.
    pub async fn check(
        &mut self,
        config: &TopicConfig,
        records: Bytes,
        row: &mut PartitionProduceResponse,
    ) -> Option<Bytes> {
        let header = Header::parse(&records);
        let codec = header.and_then(Header::codec);
        let rules = Rules { max_decompressed_bytes: self.inline_bytes, ..rules(config, self.now_ms) };
        let error = if self.version < ZSTD_VERSION && codec == Some(Codec::Zstd) {
            ResponseError::UnsupportedCompressionType.into()
        } else if self.grown_bytes > MAX_GROWTH_BYTES {
            ErrorCode::new(ResponseError::MessageTooLarge, "The request grows too much under compression.type.")
        } else {
            let sent_bytes = records.len();
            match self.validate(records, rules, codec).await {
                Ok(batch) if batch.len() as u64 <= config.segment_bytes => {
                    self.grown_bytes += batch.len().saturating_sub(sent_bytes);
                    return Some(batch);
                }
                Ok(_) => ErrorCode::new(ResponseError::RecordListTooLarge, "The batch is larger than segment.bytes."),
                Err(invalid) => {
                    row.record_errors = record_errors(&invalid);
                    ErrorCode::new(error_for(&invalid), invalid)
                }
            }
        };
        refuse(row, error);
        None
    }

    async fn validate(&mut self, records: Bytes, rules: Rules, codec: Option<Codec>) -> Result<Bytes, Invalid> {
        let recompresses = rules.codec.is_some_and(|stored| Some(stored) != codec);
        if !recompresses {
            match validate(&records, &rules) {
                Ok((batch, decompressed_bytes)) => {
                    self.inline_bytes -= decompressed_bytes;
                    return Ok(batch);
                }
                Err(Invalid::ExpandsTooFar { .. }) => self.inline_bytes = 0,
                Err(invalid) => {
                    self.inline_bytes = 0;
                    return Err(invalid);
                }
            }
        }
        let [usual, largest] = &LARGE_CHECKS;
        match validate_aside(usual, &records, &rules).await {
            Err(Invalid::ExpandsTooFar { .. }) => validate_aside(largest, &records, &rules).await,
            checked => checked,
        }
    }
}

async fn validate_aside(
    (limit_bytes, turns): &'static (usize, Semaphore),
    records: &Bytes,
    rules: &Rules,
) -> Result<Bytes, Invalid> {
    let (records, rules) = (records.clone(), Rules { max_decompressed_bytes: *limit_bytes, ..rules.clone() });
    let turn = turns.acquire().await;
    let checked = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        validate(&records, &rules)
    });
    checked.await.unwrap_or(Err(Invalid::Corrupt("it could not be checked"))).map(|(batch, _)| batch)
}

fn validate(records: &Bytes, rules: &Rules) -> Result<(Bytes, usize), Invalid> {
    let mut decompressed = Vec::new();
    let batch = match batch::validate(records, rules, &mut decompressed)? {
        Cow::Borrowed(batch) => records.slice_ref(batch),
        Cow::Owned(batch) => batch.into(),
    };
    Ok((batch, decompressed.len()))
}

fn rules(config: &TopicConfig, now_ms: i64) -> Rules {
    let earliest = now_ms.saturating_sub(config.message_timestamp_before_max_ms);
    Rules {
        max_bytes: config.max_message_bytes,
        max_decompressed_bytes: MAX_DECOMPRESSED_BYTES,
        requires_keys: config.compact,
        log_append_time: config.log_append_time.then_some(now_ms),
        create_times: earliest..=now_ms.saturating_add(config.message_timestamp_after_max_ms),
        codec: match config.compression {
            Compression::Producer => None,
            Compression::Uncompressed => Some(Codec::None),
            Compression::Gzip => Some(Codec::Gzip),
            Compression::Snappy => Some(Codec::Snappy),
            Compression::Lz4 => Some(Codec::Lz4),
            Compression::Zstd => Some(Codec::Zstd),
        },
    }
}

fn error_for(invalid: &Invalid) -> ResponseError {
    match invalid {
        Invalid::Corrupt(_) => ResponseError::CorruptMessage,
        Invalid::TooLarge { .. } | Invalid::ExpandsTooFar { .. } => ResponseError::MessageTooLarge,
        Invalid::Records(faults) if faults.iter().any(|(_, fault)| matches!(fault, RecordFault::Timestamp(_))) => {
            ResponseError::InvalidTimestamp
        }
        Invalid::Malformed(_) | Invalid::Records(_) => ResponseError::InvalidRecord,
    }
}

fn record_errors(invalid: &Invalid) -> Vec<BatchIndexAndErrorMessage> {
    let Invalid::Records(faults) = invalid else { return Vec::new() };
    let describe = |(index, fault): &(i32, RecordFault)| {
        let message = Some(fault.to_string().into());
        BatchIndexAndErrorMessage::default().with_batch_index(*index).with_batch_index_error_message(message)
    };
    faults.iter().map(describe).collect()
}

pub fn refuse(row: &mut PartitionProduceResponse, error: ErrorCode) {
    (row.error_code, row.error_message) = (error.code, error.message);
}
