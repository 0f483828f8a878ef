use kafka_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use kafka_protocol::messages::{ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse};

use crate::dispatch::layout::ids;
use crate::dispatch::lists::{distinct, selected};
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::ErrorCode;

/// The partitions of the shards that are moving, after a node was added or removed.
pub async fn handle(
    call: Call<'_>,
    request: ListPartitionReassignmentsRequest,
) -> Response<ListPartitionReassignmentsResponse> {
    let view = call.broker.shards.view();
    let named = request.topics.as_ref().map(|topics| topics.iter().map(|it| (&it.name, &it.partition_indexes)));
    let topics = selected(&call.broker.catalog, named).into_iter().filter_map(|(topic, places)| {
        let moving = places.into_iter().filter_map(|(shard, id)| {
            let shard =
                Some(view.shard(shard)).filter(|shard| !shard.joining.is_empty() || !shard.leaving.is_empty())?;
            let all = distinct([ids(&shard.replicas), ids(&shard.joining)].concat(), |id| *id);
            let row = OngoingPartitionReassignment::default().with_partition_index(id.index).with_replicas(all);
            Some(row.with_adding_replicas(ids(&shard.joining)).with_removing_replicas(ids(&shard.leaving)))
        });
        let row = OngoingTopicReassignment::default().with_name(topic.name.clone()).with_partitions(moving.collect());
        (!row.partitions.is_empty()).then_some(row)
    });
    Response(ListPartitionReassignmentsResponse::default().with_error_message(None).with_topics(topics.collect()))
}

impl Request for ListPartitionReassignmentsRequest {
    const LOOKS_UP_EACH_PARTITION: bool = true;

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = OngoingPartitionReassignment::default();
        let topics = self.topics.into_iter().flatten().map(|topic| {
            let rows = topic.partition_indexes.iter().map(|&index| row.clone().with_partition_index(index));
            OngoingTopicReassignment::default().with_partitions(rows.collect()).with_name(topic.name)
        });
        Response(
            ListPartitionReassignmentsResponse::default()
                .with_topics(topics.collect())
                .with_error_code(error.code)
                .with_error_message(error.message),
        )
    }
}
