use kafka_protocol::messages::{ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse};

use super::{Call, Response};

/// With one broker, no partition is ever on the move. Kafka's `topics --describe` asks all the same.
pub async fn handle(_: Call<'_>, _: ListPartitionReassignmentsRequest) -> Response<ListPartitionReassignmentsResponse> {
    Response(ListPartitionReassignmentsResponse::default().with_error_message(None))
}
