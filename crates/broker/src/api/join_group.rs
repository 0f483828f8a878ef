use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use kohort_groups::{Answer, Refuse};

use super::{Call, Response};

pub async fn handle(call: Call<'_>, request: JoinGroupRequest) -> Response<JoinGroupResponse> {
    let coordinator = call.members_coordinator(&request.group_id);
    let answer = coordinator.park(|groups, step, waiter| groups.join_group(step, &call.caller(), &request, waiter));
    match call.until_next_request(&request.group_id, &request.member_id, answer).await {
        Ok(Answer::Join(response)) => Response(response),
        Ok(_) => unreachable!("a waiter gets an answer of its request's kind"),
        Err(error) => Response(request.refuse(call.version, error)),
    }
}
