use kafka_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};
use kohort_groups::Refuse;

use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: LeaveGroupRequest) -> Response<LeaveGroupResponse> {
    let reply =
        call.coordinator(&request.group_id).ask(|groups, step| groups.leave_group(step, &call.caller(), &request));
    Response(reply.await.unwrap_or_else(|error| request.refuse(call.version, error)))
}

impl Request for LeaveGroupRequest {
    const GROUPS: Namer<Self> = Some(|request, names| names.group(&request.group_id));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        Response(self.refuse(version, error.kind()))
    }
}
