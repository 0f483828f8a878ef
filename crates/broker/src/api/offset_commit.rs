use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use kohort_groups::Refuse;

use crate::access::Operation;
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

/// About what an offset takes in the log, besides its group id and its metadata.
const RECORD_BYTES: usize = 80;
/// Each record repeats the group id, so a small request could make a huge write. This allows 500,000 usual offsets.
const MAX_COMMIT_BYTES: usize = 64 << 20;
/// The first version that names topics by id.
pub const ID_VERSION: i16 = 10;

pub async fn handle(call: Call<'_>, request: OffsetCommitRequest) -> Response<OffsetCommitResponse> {
    let commit = async |request: &OffsetCommitRequest| {
        let coordinator = call.coordinator(&request.group_id);
        let reply = coordinator.ask(|groups, step| groups.commit_offsets(step, &call.caller(), request));
        call.client.proposed();
        reply.await
    };
    Response(commit_with(&call, call.version, request, commit).await)
}

/// Has `commit` do the part of a request that is allowed, if there is room for it.
pub async fn commit_with(
    call: &Call<'_>,
    version: i16,
    mut request: OffsetCommitRequest,
    commit: impl AsyncFnOnce(&OffsetCommitRequest) -> Result<OffsetCommitResponse, ResponseError>,
) -> OffsetCommitResponse {
    let denied = call.take_denied(Operation::Read, &mut request.topics, |topic| match version {
        ID_VERSION.. => Err(topic.topic_id),
        _ => Ok(&topic.name),
    });
    let committed = match check_room(call, &request) {
        _ if request.topics.is_empty() && !denied.is_empty() => Ok(OffsetCommitResponse::default()),
        Ok(()) => commit(&request).await,
        Err(error) => Err(error),
    };
    let mut response = committed.unwrap_or_else(|error| request.refuse(version, error));
    let refuse = |(topic, error)| OffsetCommitRequest::default().with_topics(vec![topic]).refuse(version, error).topics;
    response.topics.splice(..0, denied.into_iter().flat_map(refuse));
    response
}

fn check_room(call: &Call, request: &OffsetCommitRequest) -> Result<(), ResponseError> {
    let partitions = request.topics.iter().flat_map(|topic| &topic.partitions);
    let metadata_bytes = partitions.map(|partition| partition.committed_metadata.as_ref().map_or(0, |text| text.len()));
    let bytes = metadata_bytes.map(|bytes| RECORD_BYTES + request.group_id.len() + bytes).sum();
    if bytes > MAX_COMMIT_BYTES {
        return Err(ResponseError::InvalidCommitOffsetSize);
    }
    if call.broker.shards.store.has_room_for(bytes) { Ok(()) } else { Err(ResponseError::CoordinatorNotAvailable) }
}

impl Request for OffsetCommitRequest {
    const GROUPS: Namer<Self> = Some(|request, names| names.group(&request.group_id));
    const TOPICS: Namer<Self> =
        Some(|request, names| request.topics.iter().for_each(|topic| names.topic_or_id(&topic.name, topic.topic_id)));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        Response(self.refuse(version, error.kind()))
    }
}
