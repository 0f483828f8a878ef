use kafka_protocol::messages::{ListGroupsRequest, ListGroupsResponse};
use kohort_groups::Refuse;

use crate::access::{CLUSTER, Operation, Resource};
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

/// After a coordinator with more, the thread's other connections get a turn.
const GROUPS_PER_TURN: usize = 100;

pub async fn handle(call: Call<'_>, request: ListGroupsRequest) -> Response<ListGroupsResponse> {
    let mut response = ListGroupsResponse::default();
    for coordinator in call.broker.coordinators.all() {
        match coordinator.ask(|groups, _| groups.list_groups(&request)).await {
            Ok(groups) if groups.len() > GROUPS_PER_TURN => {
                response.groups.extend(groups);
                tokio::task::yield_now().await;
            }
            Ok(groups) => response.groups.extend(groups),
            // Its groups are listed by the broker that has them.
            Err(ResponseError::NotCoordinator) => {}
            Err(error) => return Response(request.refuse(call.version, error)),
        }
    }
    if !call.may(Operation::Describe, Resource::Cluster, CLUSTER) {
        response.groups.retain(|group| call.may(Operation::Describe, Resource::Group, &group.group_id));
    }
    Response(response)
}

impl Request for ListGroupsRequest {
    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        Response(self.refuse(version, error.kind()))
    }
}
