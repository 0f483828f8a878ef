use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as Partition, DescribeTopicPartitionsResponseTopic as Topic,
};
use kafka_protocol::messages::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
use kohort_settings::keys;

use super::metadata::absence;
use crate::access::{Operation, Resource};
use crate::dispatch::layout::Placement;
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(
    call: Call<'_>,
    request: DescribeTopicPartitionsRequest,
) -> Response<DescribeTopicPartitionsResponse> {
    let (broker, mut response) = (call.broker, DescribeTopicPartitionsResponse::default());
    let mut names: Vec<_> = request.topics.into_iter().map(|topic| topic.name).collect();
    let from = request.cursor.map(|cursor| (cursor.topic_name, cursor.partition_index));
    if from.as_ref().is_some_and(|(name, index)| *index < 0 || !names.is_empty() && !names.contains(name)) {
        let refused = Topic::default().with_error_code(ResponseError::InvalidRequest.code());
        return Response(
            response.with_topics(names.into_iter().map(|name| refused.clone().with_name(Some(name))).collect()),
        );
    }
    let layout = call.layout();
    let (first_name, first_index) = from.unwrap_or_default();
    let limit = broker.catalog.settings().get(keys::MAX_REQUEST_PARTITION_SIZE_LIMIT);
    let mut left = request.response_partition_limit.min(limit).max(1);
    let lists_all = names.is_empty();
    if lists_all {
        // The first may have no partitions left, and one more gives the cursor.
        let may_describe = |name: &str| call.may(Operation::Describe, Resource::Topic, name);
        names = broker.catalog.names_from(&first_name, left as usize + 2, may_describe);
    }
    names.retain(|name| *name >= first_name);
    names.sort_unstable();
    names.dedup();
    let denied = call.take_denied(Operation::Describe, &mut names, |name| Ok(name));
    for name in names {
        let start = if name == first_name { first_index } else { 0 };
        let cursor = |index| Some(Cursor::default().with_topic_name(name.clone()).with_partition_index(index));
        if left == 0 {
            response.next_cursor = cursor(0);
            break;
        }
        let operations = call.access().listed(true, Resource::Topic, &name);
        let row = Topic::default().with_name(Some(name.clone())).with_topic_authorized_operations(operations);
        let Some(topic) = broker.catalog.topic(&name) else {
            response.topics.push(row.with_error_code(absence(&name).code));
            // It was deleted just now. If it took no place, the names could run out before a cursor is set.
            left -= i32::from(lists_all);
            continue;
        };
        let end = topic.partition_count().min(start.saturating_add(left));
        let partitions = (start..end).filter_map(|index| topic.place(index)).map(|(shard, id)| {
            let Placement { leader, epoch, replicas, in_sync, offline, .. } = layout.placement(shard);
            Partition::default()
                .with_partition_index(id.index)
                .with_leader_id(leader)
                .with_leader_epoch(epoch)
                .with_replica_nodes(replicas)
                .with_isr_nodes(in_sync)
                .with_offline_replicas(offline)
                .with_eligible_leader_replicas(Some(Vec::new()))
                .with_last_known_elr(Some(Vec::new()))
        });
        let row =
            row.with_topic_id(topic.id).with_is_internal(topic.is_internal()).with_partitions(partitions.collect());
        left -= row.partitions.len() as i32;
        response.topics.push(row);
        if end < topic.partition_count() {
            response.next_cursor = cursor(end);
            break;
        }
    }
    let refuse =
        |(name, error): (_, ResponseError)| Topic::default().with_name(Some(name)).with_error_code(error.code());
    response.topics.extend(denied.into_iter().map(refuse));
    Response(response)
}

impl Request for DescribeTopicPartitionsRequest {
    const TOPICS: Namer<Self> = Some(|request, names| request.topics.iter().for_each(|topic| names.topic(&topic.name)));

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = Topic::default().with_error_code(error.code);
        let rows = self.topics.into_iter().map(|topic| row.clone().with_name(Some(topic.name)));
        Response(DescribeTopicPartitionsResponse::default().with_topics(rows.collect()))
    }
}
