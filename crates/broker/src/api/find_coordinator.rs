use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};

use super::{Call, Response};
use crate::wire::ResponseError;

const GROUP: i8 = 0;
/// Found too, so that its producer goes on to InitProducerId and is refused there for good.
const TRANSACTION: i8 = 1;

pub async fn handle(call: Call<'_>, request: FindCoordinatorRequest) -> Response<FindCoordinatorResponse> {
    let (endpoint, found) = (&call.client.endpoint, Coordinator::default().with_error_message(None));
    let found = match request.key_type {
        GROUP | TRANSACTION => {
            found.with_node_id(call.broker.node_id).with_host(endpoint.host.clone()).with_port(endpoint.port)
        }
        _ => found.with_error_code(ResponseError::InvalidRequest.code()).with_node_id((-1).into()).with_port(-1),
    };
    let response = FindCoordinatorResponse::default();
    Response(if call.version >= 4 {
        response
            .with_coordinators(request.coordinator_keys.into_iter().map(|key| found.clone().with_key(key)).collect())
    } else {
        let Coordinator { node_id, host, port, error_code, error_message, .. } = found;
        response
            .with_error_code(error_code)
            .with_error_message(error_message)
            .with_node_id(node_id)
            .with_host(host)
            .with_port(port)
    })
}
