use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::{AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse, BrokerId};
use kohort_cluster::ShardView;

use crate::dispatch::layout::ids;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

/// A partition lives where its shard does, and shards move by themselves. So only a request to stay is granted.
pub async fn handle(
    call: Call<'_>,
    request: AlterPartitionReassignmentsRequest,
) -> Response<AlterPartitionReassignmentsResponse> {
    let view = call.broker.shards.view();
    let topics = request.topics.into_iter().map(|wanted| {
        let topic = call.broker.catalog.topic(&wanted.name);
        let rows = wanted.partitions.iter().map(|partition| {
            let ErrorCode { code, message } =
                match topic.as_ref().and_then(|topic| topic.place(partition.partition_index)) {
                    None => ResponseError::UnknownTopicOrPartition.into(),
                    Some((shard, _)) => verdict(view.shard(shard), partition.replicas.as_deref()),
                };
            let row = ReassignablePartitionResponse::default().with_partition_index(partition.partition_index);
            row.with_error_code(code).with_error_message(message)
        });
        ReassignableTopicResponse::default().with_partitions(rows.collect()).with_name(wanted.name)
    });
    let response =
        AlterPartitionReassignmentsResponse::default().with_error_message(None).with_responses(topics.collect());
    Response(response.with_allow_replication_factor_change(request.allow_replication_factor_change))
}

fn verdict(shard: &ShardView, wanted: Option<&[BrokerId]>) -> ErrorCode {
    let Some(wanted) = wanted else { return ResponseError::NoReassignmentInProgress.into() };
    if wanted == ids(&shard.replicas) {
        return ErrorCode::NONE;
    }
    let message = format!(
        "Kohort places partitions itself, and this one on {:?}. Add or remove a node to move data.",
        shard.replicas
    );
    ErrorCode::new(ResponseError::InvalidReplicaAssignment, message)
}

impl Request for AlterPartitionReassignmentsRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = ReassignablePartitionResponse::default()
            .with_error_code(error.code)
            .with_error_message(error.message.clone());
        let topics = self.topics.into_iter().map(|topic| {
            let rows =
                topic.partitions.iter().map(|partition| row.clone().with_partition_index(partition.partition_index));
            ReassignableTopicResponse::default().with_partitions(rows.collect()).with_name(topic.name)
        });
        Response(
            AlterPartitionReassignmentsResponse::default()
                .with_responses(topics.collect())
                .with_error_code(error.code)
                .with_error_message(error.message),
        )
    }
}
