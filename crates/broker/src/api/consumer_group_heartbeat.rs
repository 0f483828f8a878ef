use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use kohort_groups::Refuse;

use super::{Call, Response};
use crate::wire::ResponseError;

pub async fn handle(
    call: Call<'_>,
    request: ConsumerGroupHeartbeatRequest,
) -> Response<ConsumerGroupHeartbeatResponse> {
    if !call.broker.coordinators.serves_consumer_protocol {
        return Response(request.refuse(call.version, ResponseError::UnsupportedVersion));
    }
    let coordinator = call.members_coordinator(&request.group_id);
    let reply = coordinator.ask(|groups, step| groups.consumer_heartbeat(step, &call.caller(), &request));
    Response(reply.await.unwrap_or_else(|error| request.refuse(call.version, error)))
}
