use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use kohort_log::ShardId;

use crate::access::{Operation, Resource};
use crate::dispatch::layout::Address;
use crate::dispatch::lists::distinct;
use crate::dispatch::{Call, Destination, Namer, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
/// The first version that takes several keys.
const LIST_VERSION: i16 = 4;

pub async fn handle(call: Call<'_>, request: FindCoordinatorRequest) -> Response<FindCoordinatorResponse> {
    call.broker.strays.note_directions(&call, Destination::Coordinator);
    let keys = if call.version >= LIST_VERSION { request.coordinator_keys } else { vec![request.key] };
    let mut shards = Vec::with_capacity(keys.len());
    for key in &keys {
        // Making `__transaction_state` would fail as slowly for each further key.
        let is_hopeless = shards.last() == Some(&Err(ResponseError::CoordinatorNotAvailable));
        shards.push(if is_hopeless {
            Err(ResponseError::CoordinatorNotAvailable)
        } else {
            shard(&call, request.key_type, key).await
        });
    }
    let layout =
        call.settled_layout(distinct(shards.iter().flatten().copied().collect(), |shard| *shard).into_iter()).await;
    let found = keys.into_iter().zip(shards).map(|(key, shard)| {
        let row = match shard.and_then(|shard| layout.leader(shard).ok_or(ResponseError::CoordinatorNotAvailable)) {
            Ok(Address { id, host, port, .. }) => {
                Coordinator::default().with_error_message(None).with_node_id(id).with_host(host).with_port(port)
            }
            Err(error) => nowhere(error.into()),
        };
        row.with_key(key)
    });
    respond(found, call.version)
}

fn nowhere(ErrorCode { code, message }: ErrorCode) -> Coordinator {
    Coordinator::default().with_node_id((-1).into()).with_port(-1).with_error_code(code).with_error_message(message)
}

fn respond(mut found: impl Iterator<Item = Coordinator>, version: i16) -> Response<FindCoordinatorResponse> {
    let response = FindCoordinatorResponse::default();
    if version >= LIST_VERSION {
        return Response(response.with_coordinators(found.collect()));
    }
    let Coordinator { node_id, host, port, error_code, error_message, .. } = found.next().unwrap_or_default();
    let response = response.with_node_id(node_id).with_host(host).with_port(port);
    Response(response.with_error_code(error_code).with_error_message(error_message))
}

async fn shard(call: &Call<'_>, key_type: i8, key: &str) -> Result<ShardId, ResponseError> {
    let resource = if key_type == TRANSACTION { Resource::TransactionalId } else { Resource::Group };
    call.require(Operation::Describe, resource, key).map_err(|error| error.kind())?;
    match key_type {
        GROUP => Ok(call.coordinator(key).shard),
        TRANSACTION => Ok(call.broker.transaction_host(key).await?.shard),
        _ => Err(ResponseError::InvalidRequest),
    }
}

impl Request for FindCoordinatorRequest {
    const GROUPS: Namer<Self> = Some(|request, names| {
        if request.key_type == GROUP {
            request.coordinator_keys.iter().chain([&request.key]).for_each(|id| names.group(id));
        }
    });

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        let keys = if version >= LIST_VERSION { self.coordinator_keys } else { vec![self.key] };
        respond(keys.into_iter().map(|key| nowhere(error.clone()).with_key(key)), version)
    }
}
