use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::protocol::StrBytes;

use super::lists::distinct;
use super::{Call, Response};
use crate::access::{Operation, Resource};
use crate::advertised::Destination;
use crate::wire::ResponseError;

const GROUP: i8 = 0;
/// Found too, so that its producer goes on to InitProducerId and is refused there for good.
const TRANSACTION: i8 = 1;

pub async fn handle(call: Call<'_>, request: FindCoordinatorRequest) -> Response<FindCoordinatorResponse> {
    call.broker.strays.note_directions(&call, Destination::Coordinator);
    let keys = if call.version >= 4 { request.coordinator_keys } else { vec![request.key] };
    let shard = |key: &StrBytes| call.coordinator(key).shard;
    let layout = call.settled_layout(distinct(keys.iter().map(shard).collect(), |shard| *shard).into_iter()).await;
    let mut found = keys.into_iter().map(|key| {
        let leader = match request.key_type {
            GROUP | TRANSACTION => layout.leader(shard(&key)).ok_or(ResponseError::CoordinatorNotAvailable),
            _ => Err(ResponseError::InvalidRequest),
        };
        let resource = if request.key_type == TRANSACTION { Resource::TransactionalId } else { Resource::Group };
        let leader = call.require(Operation::Describe, resource, &key).map_err(|error| error.kind()).and(leader);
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
