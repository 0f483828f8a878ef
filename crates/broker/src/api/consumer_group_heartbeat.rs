use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use kohort_groups::{CompiledRegex, Refuse};

use crate::access::{Operation, Resource};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(
    call: Call<'_>,
    request: ConsumerGroupHeartbeatRequest,
) -> Response<ConsumerGroupHeartbeatResponse> {
    if !call.broker.coordinators.serves_consumer_protocol {
        return Response(request.refuse(call.version, ResponseError::UnsupportedVersion));
    }
    let mut names = request.subscribed_topic_names.iter().flatten();
    if let Err(error) = names.try_for_each(|name| call.require(Operation::Describe, Resource::Topic, name)) {
        return Response(request.refuse(call.version, error.kind()));
    }
    let mut regex = None;
    if request.subscribed_topic_regex.as_ref().is_some_and(|regex| !regex.is_empty()) {
        // A large one would hold up every connection of this thread.
        let copy = request.clone();
        match tokio::task::spawn_blocking(move || CompiledRegex::of(&copy)).await {
            Ok(compiled) => regex = compiled,
            Err(_) => return Response(request.refuse(call.version, ResponseError::UnknownServerError)),
        }
    }
    let coordinator = call.members_coordinator(&request.group_id);
    let reply =
        coordinator.ask(|groups, step| groups.compiled_consumer_heartbeat(step, &call.caller(), &request, regex));
    Response(reply.await.unwrap_or_else(|error| request.refuse(call.version, error)))
}

impl Request for ConsumerGroupHeartbeatRequest {
    const GROUPS: Namer<Self> = Some(|request, names| names.group(&request.group_id));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        Response(self.refuse(version, error.kind()))
    }
}
