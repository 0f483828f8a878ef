use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse};
use kohort_groups::Refuse;

use crate::access::{Operation, Resource};
use crate::dispatch::lists::distinct;
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::ErrorCode;

/// Each offset leaves a tombstone, which waits in memory for the disk. So a long list is deleted a part at a time.
const GROUPS_PER_WAVE: usize = 100;

pub async fn handle(call: Call<'_>, request: DeleteGroupsRequest) -> Response<DeleteGroupsResponse> {
    let ids = distinct(request.groups_names, Clone::clone).into_iter();
    let (ids, denied): (Vec<_>, Vec<_>) =
        ids.partition(|id| call.require(Operation::Delete, Resource::Group, id).is_ok());
    let caller = call.caller();
    let mut response = DeleteGroupsResponse::default();
    for wave in ids.chunks(GROUPS_PER_WAVE) {
        // All steps are taken before any is awaited, so that they share a write.
        let replies =
            wave.iter().map(|id| call.coordinator(id).ask(|groups, step| groups.delete_group(step, &caller, id)));
        for (id, reply) in wave.iter().zip(Vec::from_iter(replies)) {
            response.results.push(reply.await.unwrap_or_else(|error| id.refuse(call.version, error)));
        }
        tokio::task::yield_now().await;
    }
    response.results.extend(denied.iter().map(|id| id.refuse(call.version, Resource::Group.denial())));
    Response(response)
}

impl Request for DeleteGroupsRequest {
    const GROUPS: Namer<Self> = Some(|request, names| request.groups_names.iter().for_each(|id| names.group(id)));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        let rows = self.groups_names.iter().map(|id| id.refuse(version, error.kind()));
        Response(DeleteGroupsResponse::default().with_results(rows.collect()))
    }
}
