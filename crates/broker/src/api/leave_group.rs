use kafka_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};
use kohort_groups::Refuse;

use super::{Call, Response};

pub async fn handle(call: Call<'_>, request: LeaveGroupRequest) -> Response<LeaveGroupResponse> {
    let reply =
        call.coordinator(&request.group_id).ask(|groups, step| groups.leave_group(step, &call.caller(), &request));
    Response(reply.await.unwrap_or_else(|error| request.refuse(call.version, error)))
}
