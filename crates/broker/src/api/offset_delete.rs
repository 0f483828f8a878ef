use kafka_protocol::messages::offset_delete_response::{OffsetDeleteResponsePartition, OffsetDeleteResponseTopic};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};
use kohort_groups::Refuse;

use crate::access::Operation;
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, mut request: OffsetDeleteRequest) -> Response<OffsetDeleteResponse> {
    let denied = call.take_denied(Operation::Read, &mut request.topics, |topic| Ok(&topic.name));
    let caller = call.caller();
    let reply = call.coordinator(&request.group_id).ask(|groups, step| groups.delete_offsets(step, &caller, &request));
    let mut response = reply.await.unwrap_or_else(|error| request.refuse(call.version, error));
    let refused = denied.into_iter().filter(|_| response.error_code == 0).map(|(topic, error)| {
        let row = OffsetDeleteResponsePartition::default().with_error_code(error.code());
        let rows = topic.partitions.iter().map(|partition| row.clone().with_partition_index(partition.partition_index));
        OffsetDeleteResponseTopic::default().with_partitions(rows.collect()).with_name(topic.name)
    });
    response.topics.splice(..0, refused);
    Response(response)
}

impl Request for OffsetDeleteRequest {
    const GROUPS: Namer<Self> = Some(|request, names| names.group(&request.group_id));
    const TOPICS: Namer<Self> = Some(|request, names| request.topics.iter().for_each(|topic| names.topic(&topic.name)));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        Response(self.refuse(version, error.kind()))
    }
}
