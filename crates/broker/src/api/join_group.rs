use kafka_protocol::messages::{ApiKey, JoinGroupRequest, JoinGroupResponse};
use kafka_protocol::protocol::StrBytes;
use kohort_groups::{Answer, Refuse};

use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: JoinGroupRequest) -> Response<JoinGroupResponse> {
    let coordinator = call.members_coordinator(&request.group_id);
    let caller = call.caller();
    let answer = coordinator.park(|groups, step, waiter| groups.join_group(step, &caller, &request, waiter));
    let mut answer = std::pin::pin!(call.until_next_request(&request.group_id, &request.member_id, answer));
    let answer = tokio::select! {
        biased;
        answer = &mut answer => answer,
        () = call.client.next_request_is(ApiKey::LeaveGroup), if caller.tolerates_holds => {
            coordinator.tell(|groups, step| groups.abandon_join(step, &request.group_id, &request.member_id));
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
