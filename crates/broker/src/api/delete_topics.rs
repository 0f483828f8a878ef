use std::sync::Arc;

use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse, TopicName};
use kohort_settings::keys;
use uuid::Uuid;

use crate::access::{CLUSTER, Operation, Resource};
use crate::dispatch::lists::{Repeats, distinct};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::{Change, Topic};
use crate::wire::{ErrorCode, ResponseError};

/// A topic by its name, its id, or both once it has been found.
type Named = (Option<TopicName>, Uuid);

pub async fn handle(call: Call<'_>, request: DeleteTopicsRequest) -> Response<DeleteTopicsResponse> {
    let (timeout_ms, wanted) = (request.timeout_ms, named(request));
    let deleted = call.broker.change_metadata(timeout_ms, false, |change| delete_all(&call, change, &wanted)).await;
    respond(deleted.unwrap_or_else(|error| wanted.into_iter().map(|named| (named, error.clone())).collect()))
}

fn named(request: DeleteTopicsRequest) -> Vec<Named> {
    let by_name = request.topic_names.into_iter().map(|name| (Some(name), Uuid::nil()));
    by_name.chain(request.topics.into_iter().map(|topic| (topic.name, topic.topic_id))).collect()
}

fn respond(outcomes: Vec<(Named, ErrorCode)>) -> Response<DeleteTopicsResponse> {
    let rows = outcomes.into_iter().map(|((name, id), ErrorCode { code, message })| {
        DeletableTopicResult::default()
            .with_name(name)
            .with_topic_id(id)
            .with_error_code(code)
            .with_error_message(message)
    });
    Response(DeleteTopicsResponse::default().with_responses(rows.collect()))
}

fn delete_all(call: &Call, change: &mut Change, wanted: &[Named]) -> Vec<(Named, ErrorCode)> {
    // A topic's name and its id count as the same thing twice.
    let found = wanted.iter().map(|named| match find(call, named) {
        Ok(topic) => match call.require_on_topic_or_cluster(Operation::Delete, &topic.name) {
            Ok(()) => ((Some(topic.name.clone()), topic.id), Ok(topic)),
            Err(error) => {
                let is_known = call.may(Operation::Describe, Resource::Topic, &topic.name);
                ((is_known.then(|| topic.name.clone()), named.1), Err(error))
            }
        },
        Err(error) => (named.clone(), Err(error)),
    });
    let found: Vec<_> = found.collect();
    let repeats = Repeats::count(found.iter().map(|(named, _)| named.clone()));
    let delete = |(named, topic): (Named, Result<Arc<Topic>, ErrorCode>)| {
        let outcome = repeats.check(&named).and(topic).and_then(|topic| change.delete_topic(&topic));
        (named, ErrorCode::of(outcome))
    };
    distinct(found, |(named, _)| named.clone()).into_iter().map(delete).collect()
}

fn find(call: &Call, (name, id): &Named) -> Result<Arc<Topic>, ErrorCode> {
    let catalog = &call.broker.catalog;
    if !catalog.settings().get(keys::DELETE_TOPIC_ENABLE) {
        let error = if call.version < 3 { ResponseError::InvalidRequest } else { ResponseError::TopicDeletionDisabled };
        return Err(ErrorCode::new(error, "The broker has delete.topic.enable=false."));
    }
    match (name, id.is_nil()) {
        (Some(name), true) => {
            if !call.may(Operation::Delete, Resource::Cluster, CLUSTER) {
                call.require(Operation::Describe, Resource::Topic, name)?;
            }
            catalog.topic(name).ok_or(ResponseError::UnknownTopicOrPartition.into())
        }
        (None, false) => catalog.topic_by_id(*id).ok_or(ResponseError::UnknownTopicId.into()),
        _ => Err(ErrorCode::new(ResponseError::InvalidRequest, "Give either a topic's name or its id.")),
    }
}

impl Request for DeleteTopicsRequest {
    const TOPICS: Namer<Self> = Some(|request, names| {
        request.topic_names.iter().for_each(|name| names.topic(name));
        for topic in &request.topics {
            names.topic_or_id(topic.name.as_ref().map_or("", |name| name), topic.topic_id);
        }
    });

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        respond(named(self).into_iter().map(|named| (named, error.clone())).collect())
    }
}
