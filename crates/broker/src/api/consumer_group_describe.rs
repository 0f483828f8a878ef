use foldhash::HashSet;
use kafka_protocol::messages::consumer_group_describe_response::DescribedGroup;
use kafka_protocol::messages::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, GroupId};
use kohort_groups::Refuse;

use crate::access::{Operation, Resource};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::{ErrorCode, Hangup, ListReply, ResponseError};

/// A larger description would hold up the other connections of this thread.
const INLINE_ENTRIES: usize = 5_000;

pub async fn handle(call: Call<'_>, request: ConsumerGroupDescribeRequest) -> Result<ListReply, Hangup> {
    let mut rows =
        ListReply::new::<ConsumerGroupDescribeResponse>(call.correlation_id, call.version, request.group_ids.len());
    for id in &request.group_ids {
        let mut group = describe(&call, id).await.unwrap_or_else(|error| id.refuse(call.version, error));
        let is_asked = request.include_authorized_operations && group.error_code == 0;
        group.authorized_operations = call.access().listed(is_asked, Resource::Group, id);
        rows.push(group).await?;
    }
    Ok(rows)
}

async fn describe(call: &Call<'_>, id: &GroupId) -> Result<DescribedGroup, ResponseError> {
    if !call.broker.coordinators.serves_consumer_protocol {
        return Err(ResponseError::UnsupportedVersion);
    }
    call.require(Operation::Describe, Resource::Group, id).map_err(|error| error.kind())?;
    let description = call.coordinator(id).ask(|groups, _| groups.describe_consumer_group(id)).await?;
    let (is_large, catalog) = (description.entries() > INLINE_ENTRIES, call.broker.catalog.clone());
    let complete = move || description.complete(&*catalog);
    let group = match is_large {
        true => tokio::task::spawn_blocking(complete).await.map_err(|_| ResponseError::UnknownServerError)?,
        false => complete(),
    };
    if call.access().is_unlimited() {
        return Ok(group);
    }
    let assignments = group.members.iter().flat_map(|member| [&member.assignment, &member.target_assignment]);
    let topics: HashSet<_> =
        assignments.flat_map(|held| &held.topic_partitions).map(|topic| &topic.topic_name).collect();
    if topics.into_iter().all(|name| call.require(Operation::Describe, Resource::Topic, name).is_ok()) {
        return Ok(group);
    }
    let refused: DescribedGroup = id.refuse(call.version, ResponseError::TopicAuthorizationFailed);
    Ok(refused.with_error_message(Some("The group has a topic that the caller may not describe.".into())))
}

impl Request for ConsumerGroupDescribeRequest {
    const GROUPS: Namer<Self> = Some(|request, names| request.group_ids.iter().for_each(|id| names.group(id)));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        let rows = self.group_ids.iter().map(|id| id.refuse(version, error.kind()));
        Response(ConsumerGroupDescribeResponse::default().with_groups(rows.collect()))
    }
}
