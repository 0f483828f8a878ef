use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};
use kohort_groups::Refuse;

use super::{Call, Response};

pub async fn handle(call: Call<'_>, request: OffsetDeleteRequest) -> Response<OffsetDeleteResponse> {
    let reply = call.coordinator(&request.group_id).ask(|groups, step| groups.delete_offsets(step, &request));
    Response(reply.await.unwrap_or_else(|error| request.refuse(call.version, error)))
}
