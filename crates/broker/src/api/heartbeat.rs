use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};
use kohort_groups::Refuse;

use super::{Call, Response};

pub async fn handle(call: Call<'_>, request: HeartbeatRequest) -> Response<HeartbeatResponse> {
    let reply =
        call.coordinator(&request.group_id).ask(|groups, step| groups.heartbeat(step, &call.caller(), &request));
    Response(reply.await.unwrap_or_else(|error| request.refuse(call.version, error)))
}
