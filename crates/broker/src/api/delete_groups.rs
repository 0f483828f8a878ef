use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse};
use kohort_groups::Refuse;

use super::{Call, Response};
use crate::access::{Operation, Resource};

pub async fn handle(call: Call<'_>, request: DeleteGroupsRequest) -> Response<DeleteGroupsResponse> {
    let ids = super::lists::distinct(request.groups_names, Clone::clone).into_iter();
    let (ids, denied): (Vec<_>, Vec<_>) =
        ids.partition(|id| call.require(Operation::Delete, Resource::Group, id).is_ok());
    let caller = call.caller();
    // All steps are taken before any is awaited, so that they share a write.
    let replies: Vec<_> =
        ids.iter().map(|id| call.coordinator(id).ask(|groups, step| groups.delete_group(step, &caller, id))).collect();
    let mut response = DeleteGroupsResponse::default();
    for (id, reply) in ids.iter().zip(replies) {
        response.results.push(reply.await.unwrap_or_else(|error| id.refuse(call.version, error)));
    }
    response.results.extend(denied.iter().map(|id| id.refuse(call.version, Resource::Group.denial())));
    Response(response)
}
