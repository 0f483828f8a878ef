use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};
use kohort_groups::{Answer, Refuse};

use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: SyncGroupRequest) -> Response<SyncGroupResponse> {
    let coordinator = call.members_coordinator(&request.group_id);
    let answer = coordinator.park(|groups, step, waiter| groups.sync_group(step, &call.caller(), &request, waiter));
    match call.until_next_request(&request.group_id, &request.member_id, answer).await {
        Ok(Answer::Sync(response)) => Response(response),
        Ok(_) => unreachable!("a waiter gets an answer of its request's kind"),
        Err(error) => Response(request.refuse(call.version, error)),
    }
}

impl Request for SyncGroupRequest {
    const GROUPS: Namer<Self> = Some(|request, names| names.group(&request.group_id));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        Response(self.refuse(version, error.kind()))
    }
}
