use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};
use kohort_groups::Refuse;

use crate::access::{Operation, Resource};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::{ErrorCode, Hangup, ListReply};

pub async fn handle(call: Call<'_>, request: DescribeGroupsRequest) -> Result<ListReply, Hangup> {
    let mut rows = ListReply::new::<DescribeGroupsResponse>(call.correlation_id, call.version, request.groups.len());
    for id in &request.groups {
        let reply = match call.require(Operation::Describe, Resource::Group, id) {
            Ok(()) => call.coordinator(id).ask(|groups, _| groups.describe_group(call.version, id)).await,
            Err(error) => Err(error.kind()),
        };
        let mut group = reply.unwrap_or_else(|error| id.refuse(call.version, error));
        let is_asked = request.include_authorized_operations && group.error_code == 0;
        group.authorized_operations = call.access().listed(is_asked, Resource::Group, id);
        rows.push(group).await?;
    }
    Ok(rows)
}

impl Request for DescribeGroupsRequest {
    const GROUPS: Namer<Self> = Some(|request, names| request.groups.iter().for_each(|id| names.group(id)));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        let rows = self.groups.iter().map(|id| id.refuse(version, error.kind()));
        Response(DescribeGroupsResponse::default().with_groups(rows.collect()))
    }
}
