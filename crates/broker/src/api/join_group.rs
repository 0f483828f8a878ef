use std::pin::pin;

use kafka_protocol::messages::{ApiKey, JoinGroupRequest, JoinGroupResponse};
use kafka_protocol::protocol::StrBytes;
use kohort_groups::{Answer, Refuse};

use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: JoinGroupRequest) -> Response<JoinGroupResponse> {
    let JoinGroupRequest { group_id, member_id, .. } = &request;
    let mut answer = pin!(call.park(group_id, member_id, |groups, step, caller, waiter| {
        groups.join_group(step, caller, &request, waiter);
    }));
    let answer = tokio::select! {
        biased;
        answer = &mut answer => answer,
        () = call.client.next_request_is(ApiKey::LeaveGroup), if call.caller().tolerates_holds => {
            call.coordinator(group_id).tell(|groups, step| groups.abandon_join(step, group_id, member_id));
            answer.await
        }
    };
    match answer {
        Ok(Answer::Join(response)) => Response(response),
        Ok(_) => unreachable!("a waiter gets an answer of its request's kind"),
        Err(error) => Response(request.refuse(call.version, error)),
    }
}

impl Request for JoinGroupRequest {
    const GROUPS: Namer<Self> = Some(|request, names| names.group(&request.group_id));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        Response(self.with_member_id(StrBytes::new()).refuse(version, error.kind()))
    }
}
