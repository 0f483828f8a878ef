use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};
use kohort_groups::Refuse;

use super::call::Operations;
use super::{Call, Response};
use crate::wire::{Hangup, ReplySize};

pub async fn handle(
    call: Call<'_>,
    request: DescribeGroupsRequest,
) -> Result<Response<DescribeGroupsResponse>, Hangup> {
    let (mut response, mut size) = (DescribeGroupsResponse::default(), ReplySize::new(call.version));
    for id in &request.groups {
        let reply = call.coordinator(id).ask(|groups, _| groups.describe_group(call.version, id));
        let mut group = reply.await.unwrap_or_else(|error| id.refuse(call.version, error));
        group.authorized_operations =
            Operations::Group.if_asked(request.include_authorized_operations && group.error_code == 0);
        response.groups.push(size.count(group)?);
    }
    Ok(Response(response))
}
