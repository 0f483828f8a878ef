use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, PartitionProduceResponse, TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use kohort_log::batch::{self, Codec, Header, Invalid, MAX_DECOMPRESSED_BYTES, RecordFault, Rules};
use kohort_log::{AppendError, AppendResult, Command, PartitionId, ShardId};
use kohort_settings::{Compression, TopicConfig};
use tokio::sync::Semaphore;

use super::{Call, Response};
use crate::clock::wall_ms;
use crate::metadata::Topic;
use crate::shards::{self, Proposal, WriteError};
use crate::wire::{self, ErrorCode, Hangup, ResponseError};

/// A request whose batches expand to more is checked on another thread, where it holds up no other connection.
const INLINE_DECOMPRESSED_BYTES: usize = 2 << 20;
/// How many such checks run at once in the process, since each may take [`MAX_DECOMPRESSED_BYTES`] of memory.
static LARGE_CHECKS: Semaphore = Semaphore::const_new(2);
const ZSTD_VERSION: i16 = 7;

/// A batch that has passed its checks.
struct Write {
    shard: ShardId,
    partition: PartitionId,
    batch: Bytes,
    has_log_append_time: bool,
    /// Where in the response its outcome goes.
    row: (usize, usize),
}

pub async fn handle(call: Call<'_>, request: ProduceRequest) -> Result<Option<Response<ProduceResponse>>, Hangup> {
    let (acks, deadline) = (request.acks, shards::deadline(request.timeout_ms));
    let (mut response, writes) = check_all(&call, request).await;
    let entries = propose(&call, writes);
    call.client.proposed();
    for (proposal, rows) in entries {
        let results = proposal.applied_by(deadline).await;
        for (at, ((topic, partition), has_log_append_time)) in rows.into_iter().enumerate() {
            let result = results.as_ref().map(|results| results[at]).map_err(|error| *error);
            settle(&mut response.responses[topic].partition_responses[partition], result, has_log_append_time);
        }
    }
    if acks != 0 {
        return Ok(Some(Response(response)));
    }
    // Closing the connection is the only way to tell a producer that takes no replies.
    match response.responses.iter().flat_map(|topic| &topic.partition_responses).find(|row| row.error_code != 0) {
        Some(row) => Err(Hangup::because(format_args!("its Produce with acks=0 failed with error {}", row.error_code))),
        None => Ok(None),
    }
}

/// A response with a row for each partition, and the batches whose rows are still open.
async fn check_all(call: &Call<'_>, request: ProduceRequest) -> (ProduceResponse, Vec<Write>) {
    let (catalog, by_id) = (&call.broker.catalog, call.version >= 13);
    let (mut response, mut writes) = (ProduceResponse::default(), Vec::new());
    let mut checker = Checker { version: call.version, now_ms: wall_ms(), inline_bytes: INLINE_DECOMPRESSED_BYTES };
    for data in request.topic_data {
        let topic = if by_id { catalog.topic_by_id(data.topic_id) } else { catalog.topic(&data.name) };
        let mut rows = Vec::with_capacity(data.partition_data.len());
        for partition in data.partition_data {
            let mut row = PartitionProduceResponse::default().with_index(partition.index).with_base_offset(-1);
            let records = partition.records.unwrap_or_default();
            match place(call, request.acks, topic.as_ref(), partition.index, records.len()) {
                Err(error) => refuse(&mut row, error),
                Ok((topic, shard, partition)) => {
                    if let Some(batch) = checker.check(&topic.config, records, &mut row).await {
                        let (has_log_append_time, row) =
                            (topic.config.log_append_time, (response.responses.len(), rows.len()));
                        writes.push(Write { shard, partition, batch, has_log_append_time, row });
                    }
                }
            }
            rows.push(row);
        }
        // A slice of the request would keep its records in memory until the reply.
        let name = topic.map_or_else(|| wire::text(&data.name).into(), |topic| topic.name.clone());
        let topic = TopicProduceResponse::default().with_name(name).with_topic_id(data.topic_id);
        response.responses.push(topic.with_partition_responses(rows));
    }
    (response, writes)
}

fn place<'a>(
    call: &Call,
    acks: i16,
    topic: Option<&'a Arc<Topic>>,
    index: i32,
    bytes: usize,
) -> Result<(&'a Topic, ShardId, PartitionId), ErrorCode> {
    let unknown =
        if call.version >= 13 { ResponseError::UnknownTopicId } else { ResponseError::UnknownTopicOrPartition };
    let topic = topic.ok_or(unknown)?;
    let (shard, partition) = topic.place(index).ok_or(ResponseError::UnknownTopicOrPartition)?;
    if !(-1..=1).contains(&acks) {
        Err(ResponseError::InvalidRequiredAcks.into())
    } else if topic.is_internal() {
        Err(ErrorCode::new(ResponseError::InvalidTopicException, "Only the broker writes to this topic."))
    } else if !call.broker.shards.store.has_room_for(bytes) {
        Err(ErrorCode::new(ResponseError::KafkaStorageError, "The broker's disk is full."))
    } else {
        Ok((topic, shard, partition))
    }
}

struct Checker {
    version: i16,
    now_ms: i64,
    /// How much more may be decompressed on this thread.
    inline_bytes: usize,
}

impl Checker {
    /// The batch to append, or `None` with the reason in `row`.
    async fn check(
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
        } else if header.is_some_and(Header::is_transactional) {
            ErrorCode::new(ResponseError::TransactionalIdAuthorizationFailed, "Kohort does not serve transactions.")
        } else {
            match self.validate(records, rules, codec).await {
                Ok(batch) if batch.len() as u64 <= config.segment_bytes => return Some(batch),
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
        let permit = LARGE_CHECKS.acquire().await;
        let checked = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            validate(&records, &Rules { max_decompressed_bytes: MAX_DECOMPRESSED_BYTES, ..rules })
        });
        checked.await.unwrap_or(Err(Invalid::Corrupt("it could not be checked"))).map(|(batch, _)| batch)
    }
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

fn refuse(row: &mut PartitionProduceResponse, error: ErrorCode) {
    (row.error_code, row.error_message) = (error.code, error.message);
}

type Rows = Vec<((usize, usize), bool)>;

/// One entry for each shard, with the rows that its appends answer.
fn propose(call: &Call, mut writes: Vec<Write>) -> Vec<(Proposal, Rows)> {
    writes.sort_by_key(|write| write.shard);
    let propose = |writes: &[Write]| {
        let appends = writes.iter().map(|write| Command::Append { partition: write.partition, batch: &write.batch });
        let proposal = call.broker.shards.propose(writes[0].shard, &appends.collect::<Vec<_>>());
        (proposal, writes.iter().map(|write| (write.row, write.has_log_append_time)).collect())
    };
    writes.chunk_by(|a, b| a.shard == b.shard).map(propose).collect()
}

fn settle(row: &mut PartitionProduceResponse, result: Result<AppendResult, WriteError>, has_log_append_time: bool) {
    match result {
        Ok(Ok(appended)) => {
            (row.base_offset, row.log_start_offset) = (appended.base_offset, appended.log_start_offset);
            row.log_append_time_ms = if has_log_append_time { appended.max_timestamp } else { -1 };
        }
        Ok(Err(refusal)) => {
            let error = match refusal {
                AppendError::UnknownPartition => ResponseError::UnknownTopicOrPartition,
                AppendError::NotABatch => ResponseError::CorruptMessage,
                AppendError::OutOfOrderSequence { .. } => ResponseError::OutOfOrderSequenceNumber,
                AppendError::StaleProducerEpoch { .. } => ResponseError::InvalidProducerEpoch,
            };
            refuse(row, ErrorCode::new(error, refusal));
        }
        Err(error) => refuse(row, ResponseError::from(error).into()),
    }
}
