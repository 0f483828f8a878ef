use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use kohort_log::ShardId;

use super::lists::distinct;
use super::{Call, Response};
use crate::access::{Operation, Resource};
use crate::advertised::Destination;
use crate::wire::ResponseError;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

pub async fn handle(call: Call<'_>, request: FindCoordinatorRequest) -> Response<FindCoordinatorResponse> {
    call.broker.strays.note_directions(&call, Destination::Coordinator);
    let keys = if call.version >= 4 { request.coordinator_keys } else { vec![request.key] };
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
    let mut found = keys.into_iter().zip(shards).map(|(key, shard)| {
        let leader = shard.and_then(|shard| layout.leader(shard).ok_or(ResponseError::CoordinatorNotAvailable));
        let row = Coordinator::default().with_key(key).with_error_message(None);
        match leader {
            Ok(leader) => row.with_node_id(leader.id).with_host(leader.host).with_port(leader.port),
            Err(error) => row.with_error_code(error.code()).with_node_id((-1).into()).with_port(-1),
        }
    });
    let response = FindCoordinatorResponse::default();
    if call.version >= 4 {
        return Response(response.with_coordinators(found.collect()));
    }
    let Coordinator { node_id, host, port, error_code, error_message, .. } = found.next().unwrap_or_default();
    Response(
        response
            .with_error_code(error_code)
            .with_error_message(error_message)
            .with_node_id(node_id)
            .with_host(host)
            .with_port(port),
    )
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
