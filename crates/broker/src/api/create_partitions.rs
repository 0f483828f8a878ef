use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};

use crate::access::{Operation, Resource};
use crate::dispatch::lists::{Repeats, distinct, outcomes};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::Change;
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(call: Call<'_>, request: CreatePartitionsRequest) -> Response<CreatePartitionsResponse> {
    let repeats = Repeats::count(request.topics.iter().map(|topic| topic.name.clone()));
    let wanted = distinct(request.topics, |topic| topic.name.clone());
    let draft = |change: &mut Change| {
        wanted.iter().map(|topic| repeats.check(&topic.name).and_then(|()| grow(&call, change, topic))).collect()
    };
    let grown = call.broker.change_metadata(request.timeout_ms, request.validate_only, draft).await;
    let rows = wanted.iter().zip(outcomes(grown, wanted.len())).map(|(wanted, outcome)| {
        let ErrorCode { code, message } = ErrorCode::of(outcome);
        CreatePartitionsTopicResult::default()
            .with_name(wanted.name.clone())
            .with_error_code(code)
            .with_error_message(message)
    });
    Response(CreatePartitionsResponse::default().with_results(rows.collect()))
}

fn grow(call: &Call, change: &mut Change, wanted: &CreatePartitionsTopic) -> Result<(), ErrorCode> {
    call.require(Operation::Alter, Resource::Topic, &wanted.name).map_err(|error| error.kind())?;
    let topic = call.broker.catalog.topic(&wanted.name).ok_or(ResponseError::UnknownTopicOrPartition)?;
    let added = wanted.count.saturating_sub(topic.partition_count());
    if let Some(assignments) =
        wanted.assignments.as_ref().filter(|assignments| added > 0 && assignments.len() != added as usize)
    {
        let message = format!("There are {added} new partitions, but {} assignments.", assignments.len());
        return Err(ErrorCode::new(ResponseError::InvalidReplicaAssignment, message));
    }
    let replicas: Vec<_> = wanted.assignments.iter().flatten().map(|assignment| &assignment.broker_ids[..]).collect();
    change.grow_topic(&topic, wanted.count, &replicas).map(drop)
}

impl Request for CreatePartitionsRequest {
    const TOPICS: Namer<Self> = Some(|request, names| request.topics.iter().for_each(|topic| names.topic(&topic.name)));

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = CreatePartitionsTopicResult::default().with_error_code(error.code).with_error_message(error.message);
        let rows = self.topics.into_iter().map(|topic| row.clone().with_name(topic.name));
        Response(CreatePartitionsResponse::default().with_results(rows.collect()))
    }
}
