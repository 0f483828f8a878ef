use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};
use kohort_groups::Refuse;

use super::Call;
use super::call::Operations;
use crate::wire::{Hangup, ListReply};

pub async fn handle(call: Call<'_>, request: DescribeGroupsRequest) -> Result<ListReply, Hangup> {
    let mut rows = ListReply::new::<DescribeGroupsResponse>(call.correlation_id, call.version, request.groups.len());
    for id in &request.groups {
        let reply = call.coordinator(id).ask(|groups, _| groups.describe_group(call.version, id));
        let mut group = reply.await.unwrap_or_else(|error| id.refuse(call.version, error));
        group.authorized_operations =
            Operations::Group.if_asked(request.include_authorized_operations && group.error_code == 0);
        rows.push(group).await?;
    }
    Ok(rows)
}
