use std::sync::Arc;

use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::{CreatableTopicConfigs, CreatableTopicResult};
use kafka_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse};
use kohort_settings::Resource;

use crate::access::{self, Operation};
use crate::dispatch::lists::{Repeats, distinct, outcomes};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::{Change, Topic};
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(call: Call<'_>, request: CreateTopicsRequest) -> Response<CreateTopicsResponse> {
    let repeats = Repeats::count(request.topics.iter().map(|topic| topic.name.clone()));
    let wanted = distinct(request.topics, |topic| topic.name.clone());
    let draft = |change: &mut Change| {
        wanted.iter().map(|topic| repeats.check(&topic.name).and_then(|()| create(&call, change, topic))).collect()
    };
    let created = call.broker.change_metadata(request.timeout_ms, request.validate_only, draft).await;
    let rows = wanted.iter().zip(outcomes(created, wanted.len())).map(|(wanted, outcome)| {
        let row = CreatableTopicResult::default().with_name(wanted.name.clone());
        match outcome {
            Ok(topic) => describe(&call, &topic, row.with_error_message(None)),
            Err(error) => row.with_error_code(error.code).with_error_message(error.message),
        }
    });
    Response(CreateTopicsResponse::default().with_topics(rows.collect()))
}

fn create(call: &Call, change: &mut Change, wanted: &CreatableTopic) -> Result<Arc<Topic>, ErrorCode> {
    call.require_on_topic_or_cluster(Operation::Create, &wanted.name)?;
    change.check_new_name(&wanted.name)?;
    let configs = wanted.configs.iter().map(|config| (config.name.as_str(), config.value.as_deref()));
    let overrides = call.broker.catalog.settings().new_topic(configs)?;
    let given = |value: i32| Some(value).filter(|&value| value != -1);
    let (partitions, factor) = (given(wanted.num_partitions), given(wanted.replication_factor.into()));
    if wanted.assignments.is_empty() {
        return change.create_topic(&wanted.name, partitions, factor, overrides, &[]);
    }
    if partitions.is_some() || factor.is_some() {
        let message = "With an assignment, the number of partitions and the replication factor must be -1.";
        return Err(ErrorCode::new(ResponseError::InvalidRequest, message));
    }
    let mut assignments: Vec<_> = wanted.assignments.iter().collect();
    assignments.sort_unstable_by_key(|assignment| assignment.partition_index);
    let count = assignments.len() as i32;
    if !assignments.iter().map(|assignment| assignment.partition_index).eq(0..count) {
        return Err(ErrorCode::new(ResponseError::InvalidReplicaAssignment, "The partitions must count up from 0."));
    }
    let replicas: Vec<_> = assignments.iter().map(|assignment| &assignment.broker_ids[..]).collect();
    change.create_topic(&wanted.name, Some(count), Some(1), overrides, &replicas)
}

fn describe(call: &Call, topic: &Topic, row: CreatableTopicResult) -> CreatableTopicResult {
    if call.version < 5 {
        return row;
    }
    if !call.may(Operation::DescribeConfigs, access::Resource::Topic, &topic.name) {
        return row
            .with_topic_id(topic.id)
            .with_topic_config_error_code(ResponseError::TopicAuthorizationFailed.code());
    }
    let configs =
        call.broker.catalog.settings().describe(Resource::Topic, &topic.overrides, &[]).into_iter().map(|entry| {
            CreatableTopicConfigs::default()
                .with_name(super::describe_configs::name(entry.name))
                .with_value(entry.value.map(Into::into))
                .with_read_only(entry.read_only)
                .with_config_source(entry.source as i8)
                .with_is_sensitive(entry.sensitive)
        });
    row.with_topic_id(topic.id)
        .with_num_partitions(topic.partition_count())
        .with_replication_factor(call.layout().view.brokers().count().min(kohort_cluster::REPLICAS) as i16)
        .with_configs(Some(configs.collect()))
}

impl Request for CreateTopicsRequest {
    const TOPICS: Namer<Self> = Some(|request, names| request.topics.iter().for_each(|topic| names.topic(&topic.name)));

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = CreatableTopicResult::default().with_error_code(error.code).with_error_message(error.message);
        let rows = self.topics.into_iter().map(|topic| row.clone().with_name(topic.name));
        Response(CreateTopicsResponse::default().with_topics(rows.collect()))
    }
}
