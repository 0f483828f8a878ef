use kafka_protocol::messages::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse};
use kohort_groups::Refuse;

use super::Call;
use super::call::Operations;
use crate::wire::{Hangup, ListReply, ResponseError};

pub async fn handle(call: Call<'_>, request: ConsumerGroupDescribeRequest) -> Result<ListReply, Hangup> {
    let mut rows =
        ListReply::new::<ConsumerGroupDescribeResponse>(call.correlation_id, call.version, request.group_ids.len());
    for id in &request.group_ids {
        let reply = match call.broker.coordinators.serves_consumer_protocol {
            true => call.coordinator(id).ask(|groups, step| groups.describe_consumer_group(step.metadata, id)).await,
            false => Err(ResponseError::UnsupportedVersion),
        };
        let mut group = reply.unwrap_or_else(|error| id.refuse(call.version, error));
        group.authorized_operations =
            Operations::Group.if_asked(request.include_authorized_operations && group.error_code == 0);
        rows.push(group).await?;
    }
    Ok(rows)
}
