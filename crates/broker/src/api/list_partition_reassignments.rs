use kafka_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use kafka_protocol::messages::{ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse};

use super::layout::ids;
use super::lists::Selection;
use super::{Call, Response};

/// The partitions of the shards that are moving, after a node was added or removed.
pub async fn handle(
    call: Call<'_>,
    request: ListPartitionReassignmentsRequest,
) -> Response<ListPartitionReassignmentsResponse> {
    let view = call.broker.shards.view();
    let wanted = Selection::new(
        request.topics.as_ref().map(|topics| topics.iter().map(|topic| (&topic.name, &topic.partition_indexes))),
    );
    let topics = call.broker.catalog.topics().into_iter().filter_map(|topic| {
        let moving = topic.places().filter(|(_, id)| wanted.has(&topic.name, id.index)).filter_map(|(shard, id)| {
            let shard =
                Some(view.shard(shard)).filter(|shard| !shard.joining.is_empty() || !shard.leaving.is_empty())?;
            let all = super::lists::distinct([ids(&shard.replicas), ids(&shard.joining)].concat(), |id| *id);
            let row = OngoingPartitionReassignment::default().with_partition_index(id.index).with_replicas(all);
            Some(row.with_adding_replicas(ids(&shard.joining)).with_removing_replicas(ids(&shard.leaving)))
        });
        let row = OngoingTopicReassignment::default().with_name(topic.name.clone()).with_partitions(moving.collect());
        (!row.partitions.is_empty()).then_some(row)
    });
    Response(ListPartitionReassignmentsResponse::default().with_error_message(None).with_topics(topics.collect()))
}
