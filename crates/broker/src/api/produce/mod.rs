mod access;
mod checks;
mod refused_starts;
mod transactional;

use std::hash::BuildHasher;

use bytes::Bytes;
use kafka_protocol::messages::produce_response::{NodeEndpoint, PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use kohort_log::batch::Header;
use kohort_log::{AppendResult, Command, Sequencing};

use self::checks::{Checker, refuse};
pub use self::refused_starts::RefusedStarts;
use self::refused_starts::Stream;
use crate::dispatch::layout::{Address, Redirects};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::{MAX_NAME_BYTES, Topic};
use crate::shards::leadership::Leader;
use crate::shards::writes::{self, Proposal, WriteError};
use crate::wire::{self, ErrorCode, Hangup, ResponseError};

const ALL_REPLICAS: i16 = -1;
/// A larger request is proposed in parts, so that no one Raft entry keeps a shard from its heartbeats.
const PROPOSAL_BYTES: usize = 1 << 20;
/// A request proposes more only once this much is written, since the journal holds a copy of it until then.
const WAVE_BYTES: usize = 8 << 20;

/// A batch that has passed its checks.
struct Write {
    leader: Leader,
    batch: Bytes,
    /// Strict if an earlier batch of its producer must not be overtaken.
    sequencing: Sequencing,
    /// Set once a transactional batch has been enlisted.
    markers: Option<u32>,
    row: Row,
}

impl Write {
    fn command(&self) -> Command<'_> {
        let (partition, batch) = (self.leader.partition.id(), &self.batch[..]);
        match (self.markers, self.sequencing) {
            (Some(markers), sequencing) => Command::AppendInTransaction { partition, markers, sequencing, batch },
            (None, Sequencing::Strict) => Command::AppendInSequence { partition, batch },
            (None, _) => Command::Append { partition, batch },
        }
    }
}

/// Where in the response a batch's outcome goes.
#[derive(Clone, Copy)]
struct Row {
    topic: usize,
    partition: usize,
    has_log_append_time: bool,
    /// Set if the batch is its producer's first.
    starts: Option<Stream>,
    /// Set if the batch is transactional, and so counts as refused until it is written.
    unwritten: Option<Stream>,
}

pub async fn handle(call: Call<'_>, request: ProduceRequest) -> Result<Option<Response<ProduceResponse>>, Hangup> {
    let (acks, deadline) = (request.acks, writes::deadline(request.timeout_ms));
    let transactional_id = request.transactional_id.as_deref().map(|id| wire::text(id).into());
    let (mut response, mut writes) = check_all(&call, request).await;
    if writes.iter().any(|write| write.producer().is_some()) {
        writes = Box::pin(transactional::enlist(&call, transactional_id, writes, &mut response)).await;
    }
    loop {
        let later = writes.split_off(first_wave(&writes));
        let bytes = writes.iter().map(|write| write.batch.len()).sum();
        let entries = propose(std::mem::replace(&mut writes, later));
        call.broker.shards.store.commit_if_large(bytes);
        if writes.is_empty() {
            call.client.proposed();
        }
        for (proposal, rows) in entries {
            let results = proposal.applied_by(deadline).await;
            for (at, row) in rows.into_iter().enumerate() {
                let result = results.as_ref().map(|results| results[at]).map_err(|error| *error);
                let refused_starts = &call.client.refused_starts;
                row.starts.filter(|_| result.is_err()).inspect(|&stream| refused_starts.note(stream, 0));
                row.unwritten.filter(|_| matches!(result, Ok(Ok(_)))).inspect(|&stream| refused_starts.forget(stream));
                let answer = &mut response.responses[row.topic].partition_responses[row.partition];
                settle(answer, result, row.has_log_append_time);
            }
        }
        if writes.is_empty() {
            break;
        }
    }
    if acks != 0 {
        if call.version >= 10 {
            redirect(&call, &mut response);
        }
        return Ok(Some(Response(response)));
    }
    match response.responses.iter().flat_map(|topic| &topic.partition_responses).find(|row| row.error_code != 0) {
        Some(row) => Err(unanswerable(row.error_code)),
        None => Ok(None),
    }
}

/// Closing the connection is the only way to tell a producer that takes no replies.
fn unanswerable(error_code: i16) -> Hangup {
    Hangup::because(format_args!("its Produce with acks=0 failed with error {error_code}"))
}

fn redirect(call: &Call, response: &mut ProduceResponse) {
    let mut redirects = Redirects::default();
    for topic in &mut response.responses {
        for row in topic.partition_responses.iter_mut().filter(|row| row.error_code != 0) {
            let shard = || Some(call.broker.catalog.topic(&topic.name)?.place(row.index)?.0);
            if let Some(leader) = redirects.add(call, row.error_code, shard) {
                (row.current_leader.leader_id, row.current_leader.leader_epoch) = leader;
            }
        }
    }
    response.node_endpoints.extend(redirects.addresses.into_iter().map(|Address { id, host, port, rack, .. }| {
        NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port).with_rack(rack)
    }));
}

/// A response with a row for each partition, and the batches whose rows are still open.
async fn check_all(call: &Call<'_>, request: ProduceRequest) -> (ProduceResponse, Vec<Write>) {
    let (catalog, by_id) = (&call.broker.catalog, call.version >= 13);
    let (mut response, mut writes, mut checker) = (ProduceResponse::default(), Vec::new(), Checker::new(call.version));
    let in_transaction = access::check_transaction(call, &request);
    for data in request.topic_data {
        let topic = if by_id { catalog.topic_by_id(data.topic_id) } else { catalog.topic(&data.name) };
        // A name that is no topic's may be of any length, and is hashed for each partition.
        let name_start = &data.name.as_bytes()[..data.name.len().min(MAX_NAME_BYTES + 1)];
        let allowed = in_transaction.clone().and_then(|()| access::check_topic(call, &data.name, topic.as_deref()));
        let mut rows = Vec::with_capacity(data.partition_data.len());
        for partition in data.partition_data {
            let mut row = PartitionProduceResponse::default().with_index(partition.index).with_base_offset(-1);
            let records = partition.records.unwrap_or_default();
            let (producer_id, sequence, is_transactional) = Header::parse(&records).map_or((-1, -1, false), |header| {
                (header.producer_id(), header.base_sequence(), header.is_transactional())
            });
            let stream = || {
                (
                    producer_id,
                    foldhash::fast::FixedState::default().hash_one((name_start, data.topic_id, partition.index)),
                )
            };
            let starts = (producer_id >= 0 && sequence == 0).then(stream);
            match admit(call, &allowed, request.acks, topic.as_deref(), partition.index, records.len()).await {
                Err(error) => {
                    starts.inspect(|&stream| call.client.refused_starts.note(stream, 0));
                    refuse(&mut row, error);
                }
                Ok((topic, leader)) => {
                    if let Some(batch) = checker.check(&topic.config, records, &mut row).await {
                        let has_log_append_time = topic.config.log_append_time;
                        let unwritten = is_transactional.then(stream);
                        unwritten.inspect(|&stream| call.client.refused_starts.note(stream, sequence));
                        let row = Row {
                            topic: response.responses.len(),
                            partition: rows.len(),
                            has_log_append_time,
                            starts,
                            unwritten,
                        };
                        writes.push(Write {
                            leader,
                            batch,
                            sequencing: if call.client.refused_starts.is_behind(stream, sequence) {
                                Sequencing::Strict
                            } else {
                                Sequencing::Lenient
                            },
                            markers: None,
                            row,
                        });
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

/// Whether this broker takes a write to the partition now, whatever it holds.
async fn admit<'a>(
    call: &Call<'_>,
    allowed: &Result<(), ErrorCode>,
    acks: i16,
    topic: Option<&'a Topic>,
    index: i32,
    bytes: usize,
) -> Result<(&'a Topic, Leader), ErrorCode> {
    allowed.clone()?;
    let unknown =
        if call.version >= 13 { ResponseError::UnknownTopicId } else { ResponseError::UnknownTopicOrPartition };
    let topic = topic.ok_or(unknown)?;
    let (shard, _) = topic.place(index).ok_or(ResponseError::UnknownTopicOrPartition)?;
    call.unspoiled(&topic.name)?;
    if !(ALL_REPLICAS..=1).contains(&acks) {
        return Err(ResponseError::InvalidRequiredAcks.into());
    }
    if topic.is_internal() {
        return Err(ErrorCode::new(ResponseError::InvalidTopicException, "Only the broker writes to this topic."));
    }
    let leader = call.broker.leader(Some(topic), index, -1).await?;
    if acks == ALL_REPLICAS && topic.config.min_insync_replicas > 1 {
        let view = call.broker.shards.view();
        let shard = view.shard(shard);
        if shard.in_sync.len() < shard.replicas.len().min(topic.config.min_insync_replicas as usize) {
            return Err(ResponseError::NotEnoughReplicas.into());
        }
    }
    if !call.broker.shards.store.has_room_for(bytes) {
        return Err(ErrorCode::new(ResponseError::KafkaStorageError, "The broker's disk is full."));
    }
    Ok((topic, leader))
}

/// How many of `writes` are proposed together.
fn first_wave(writes: &[Write]) -> usize {
    let mut bytes = 0;
    let fills = |write: &Write| {
        bytes += write.batch.len();
        bytes >= WAVE_BYTES
    };
    writes.iter().position(fills).map_or(writes.len(), |last| last + 1)
}

/// Proposals for each shard, with the rows that its appends answer.
fn propose(mut writes: Vec<Write>) -> Vec<(Proposal, Vec<Row>)> {
    writes.sort_by_key(|write| write.leader.reign.shard);
    let propose = |writes: &[Write]| {
        let appends = writes.iter().map(Write::command);
        (
            Proposal::new(&writes[0].leader.reign, &appends.collect::<Vec<_>>()),
            writes.iter().map(|write| write.row).collect(),
        )
    };
    let mut bytes = 0;
    let shares_proposal = |last: &Write, next: &Write| {
        bytes += last.batch.len();
        let shares = last.leader.reign.shard == next.leader.reign.shard && bytes < PROPOSAL_BYTES;
        bytes *= usize::from(shares);
        shares
    };
    writes.chunk_by(shares_proposal).map(propose).collect()
}

fn settle(row: &mut PartitionProduceResponse, result: Result<AppendResult, WriteError>, has_log_append_time: bool) {
    match result {
        Ok(Ok(appended)) => {
            (row.base_offset, row.log_start_offset) = (appended.base_offset, appended.log_start_offset);
            row.log_append_time_ms = if has_log_append_time { appended.max_timestamp } else { -1 };
        }
        Ok(Err(refusal)) => refuse(row, ErrorCode::new(writes::error_for(refusal), refusal)),
        Err(error) => refuse(row, ResponseError::from(error).into()),
    }
}

impl Request for ProduceRequest {
    const TOPICS: Namer<Self> = Some(|request, names| {
        request.topic_data.iter().for_each(|topic| names.topic_or_id(&topic.name, topic.topic_id))
    });

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        if self.acks == 0 {
            return Err(unanswerable(error.code));
        }
        let row = PartitionProduceResponse::default()
            .with_base_offset(-1)
            .with_error_code(error.code)
            .with_error_message(error.message);
        let topics = self.topic_data.into_iter().map(|topic| {
            let rows = topic.partition_data.iter().map(|partition| row.clone().with_index(partition.index));
            TopicProduceResponse::default()
                .with_partition_responses(rows.collect())
                .with_name(topic.name)
                .with_topic_id(topic.topic_id)
        });
        Ok(Response(ProduceResponse::default().with_responses(topics.collect())))
    }
}
