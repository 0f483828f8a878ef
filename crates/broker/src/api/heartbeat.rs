use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};
use kohort_groups::{Answer, Refuse};

use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: HeartbeatRequest) -> Response<HeartbeatResponse> {
    let reply = if call.caller().tolerates_holds {
        let answer = call.park(&request.group_id, &request.member_id, |groups, step, caller, waiter| {
            groups.hold_heartbeat(step, caller, &request, waiter);
        });
        answer.await.map(|answer| match answer {
            Answer::Heartbeat(response) => response,
            _ => unreachable!("a waiter gets an answer of its request's kind"),
        })
    } else {
        let coordinator = call.members_coordinator(&request.group_id);
        coordinator.ask(|groups, step| groups.heartbeat(step, &call.caller(), &request)).await
    };
    Response(reply.unwrap_or_else(|error| request.refuse(call.version, error)))
}

impl Request for HeartbeatRequest {
    const GROUPS: Namer<Self> = Some(|request, names| names.group(&request.group_id));

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(HeartbeatResponse::default().with_error_code(error.code))
    }
}
