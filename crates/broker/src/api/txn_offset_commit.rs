//! TxnOffsetCommit is served as an OffsetCommit whose offsets wait for a marker.

use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{
    OffsetCommitRequest, OffsetCommitResponse, TxnOffsetCommitRequest, TxnOffsetCommitResponse,
};
use kohort_groups::{Caller, Refuse};
use kohort_transactions::{Producer, Protocol};

use super::offset_commit;
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::OFFSETS_TOPIC;
use crate::shards::writes;
use crate::wire::{ErrorCode, ResponseError};

const ABORTABLE_VERSION: i16 = 4;
const V2_VERSION: i16 = 5;
const ID_VERSION: i16 = 6;

pub async fn handle(call: Call<'_>, request: TxnOffsetCommitRequest) -> Response<TxnOffsetCommitResponse> {
    let (id, producer) =
        (request.transactional_id.clone(), Producer { id: *request.producer_id, epoch: request.producer_epoch });
    let version = offset_commit::ID_VERSION - i16::from(call.version < ID_VERSION);
    let stage = async |request: &OffsetCommitRequest| {
        if request.group_id.is_empty() {
            return Err(ResponseError::InvalidGroupId);
        }
        let host = call.coordinator(&request.group_id);
        let log = call.broker.leadership.reign(host.shard).and(host.log()).ok_or(ResponseError::NotCoordinator)?;
        let protocol = if call.version >= V2_VERSION { Protocol::V2 } else { Protocol::Old };
        let enlisted = call.broker.enlist(&id, producer, protocol, &[(OFFSETS_TOPIC, &log)]).await[0];
        let markers = enlisted.map_err(|error| match error {
            // This is the other coordinator's trouble, and the client need not look for its group's again.
            ResponseError::NotCoordinator
            | ResponseError::CoordinatorNotAvailable
            | ResponseError::ConcurrentTransactions => ResponseError::CoordinatorLoadInProgress,
            error => error,
        })?;
        host.stage(&Caller { version, ..call.caller() }, request, producer, markers).await?.map_err(writes::error_for)
    };
    Response(respond(offset_commit::commit_with(&call, version, plain(request), stage).await, call.version))
}

fn plain(request: TxnOffsetCommitRequest) -> OffsetCommitRequest {
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|partition| {
            OffsetCommitRequestPartition::default()
                .with_partition_index(partition.partition_index)
                .with_committed_offset(partition.committed_offset)
                .with_committed_leader_epoch(partition.committed_leader_epoch)
                .with_committed_metadata(partition.committed_metadata)
        });
        OffsetCommitRequestTopic::default()
            .with_name(topic.name)
            .with_topic_id(topic.topic_id)
            .with_partitions(partitions.collect())
    });
    OffsetCommitRequest::default()
        .with_group_id(request.group_id)
        .with_generation_id_or_member_epoch(request.generation_id_or_member_epoch)
        .with_member_id(request.member_id)
        .with_group_instance_id(request.group_instance_id)
        .with_topics(topics.collect())
}

fn respond(response: OffsetCommitResponse, version: i16) -> TxnOffsetCommitResponse {
    use ResponseError::*;
    let known_at_version = |code| match ResponseError::try_from_code(code) {
        Some(TransactionAbortable) if version < ABORTABLE_VERSION => InvalidTxnState.code(),
        Some(NotEnoughReplicas) => CoordinatorLoadInProgress.code(),
        Some(StaleMemberEpoch | GroupIdNotFound) if version < ID_VERSION => IllegalGeneration.code(),
        _ => code,
    };
    let topics = response.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|partition| {
            TxnOffsetCommitResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(known_at_version(partition.error_code))
        });
        TxnOffsetCommitResponseTopic::default()
            .with_name(topic.name)
            .with_topic_id(topic.topic_id)
            .with_partitions(partitions.collect())
    });
    TxnOffsetCommitResponse::default().with_topics(topics.collect())
}

impl Request for TxnOffsetCommitRequest {
    const GROUPS: Namer<Self> = Some(|request, names| names.group(&request.group_id));
    const TOPICS: Namer<Self> =
        Some(|request, names| request.topics.iter().for_each(|topic| names.topic_or_id(&topic.name, topic.topic_id)));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        Response(respond(plain(self).refuse(version, error.kind()), version))
    }
}
