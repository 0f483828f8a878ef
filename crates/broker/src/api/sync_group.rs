use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};
use kohort_groups::{Answer, Refuse};

use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: SyncGroupRequest) -> Response<SyncGroupResponse> {
    let answer = call.park(&request.group_id, &request.member_id, |groups, step, caller, waiter| {
        groups.sync_group(step, caller, &request, waiter);
    });
    match answer.await {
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
