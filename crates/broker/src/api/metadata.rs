use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use kohort_settings::{Overrides, keys};

use super::call::Operations;
use super::lists::distinct;
use super::{Call, Response};
use crate::metadata::{Topic, check_name};
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(call: Call<'_>, request: MetadataRequest) -> Response<MetadataResponse> {
    let broker = call.broker;
    let operations = Operations::Topic.if_asked(request.include_topic_authorized_operations);
    let topics = match request.topics.filter(|topics| call.version > 0 || !topics.is_empty()) {
        None => broker.catalog.topics().iter().map(|topic| describe(&call, topic, operations)).collect(),
        Some(topics)
            if call.version < 12 && topics.iter().any(|topic| topic.name.is_none() || !topic.topic_id.is_nil()) =>
        {
            return Response(refuse_ids(topics));
        }
        Some(topics) if topics.iter().any(|topic| !topic.topic_id.is_nil()) => by_id(&call, topics, operations),
        Some(topics) => {
            let names =
                distinct(topics.into_iter().map(|topic| topic.name.unwrap_or_default()).collect(), Clone::clone);
            by_name(&call, names, request.allow_auto_topic_creation, operations).await
        }
    };
    let node = MetadataResponseBroker::default()
        .with_node_id(broker.node_id)
        .with_host(call.client.endpoint.host.clone())
        .with_port(call.client.endpoint.port)
        .with_rack(broker.rack.clone());
    Response(
        MetadataResponse::default()
            .with_brokers(vec![node])
            .with_cluster_id(Some(broker.cluster_id.clone()))
            .with_controller_id(broker.node_id)
            .with_topics(topics)
            .with_cluster_authorized_operations(
                Operations::Cluster.if_asked(request.include_cluster_authorized_operations),
            ),
    )
}

/// Versions 10 and 11 have the field for a topic id, but Kafka never served it there.
fn refuse_ids(topics: Vec<MetadataRequestTopic>) -> MetadataResponse {
    let refuse = |topic: MetadataRequestTopic| {
        MetadataResponseTopic::default()
            .with_error_code(ResponseError::InvalidRequest.code())
            .with_name(Some(topic.name.unwrap_or_default()))
            .with_topic_id(topic.topic_id)
    };
    MetadataResponse::default().with_topics(topics.into_iter().map(refuse).collect())
}

fn by_id(call: &Call, topics: Vec<MetadataRequestTopic>, operations: i32) -> Vec<MetadataResponseTopic> {
    let ids = distinct(topics.iter().map(|topic| topic.topic_id).filter(|id| !id.is_nil()).collect(), |id| *id);
    let unknown =
        MetadataResponseTopic::default().with_error_code(ResponseError::UnknownTopicId.code()).with_name(None);
    let find = |id| match call.broker.catalog.topic_by_id(id) {
        Some(topic) => describe(call, &topic, operations),
        None => unknown.clone().with_topic_id(id),
    };
    ids.into_iter().map(find).collect()
}

async fn by_name(
    call: &Call<'_>,
    names: Vec<TopicName>,
    may_create: bool,
    operations: i32,
) -> Vec<MetadataResponseTopic> {
    let catalog = &call.broker.catalog;
    let is_missing = |name: &&TopicName| catalog.topic(name).is_none() && check_name(name).is_ok();
    if may_create
        && names.iter().any(|name| is_missing(&name))
        && catalog.settings().get(keys::AUTO_CREATE_TOPICS_ENABLE)
    {
        // What is not created is reported as unknown, and the client asks again.
        let _ = call
            .broker
            .change_metadata(0, false, |change| {
                for name in names.iter().filter(is_missing) {
                    if let Err(ErrorCode { message, .. }) = change.create_topic(name, None, None, Overrides::new()) {
                        tracing::warn!("did not create topic {}: {}", name.as_str(), message.unwrap_or_default());
                    }
                }
            })
            .await;
    }
    let find = |name: TopicName| match catalog.topic(&name) {
        Some(topic) => describe(call, &topic, operations),
        None => MetadataResponseTopic::default()
            .with_error_code(absence(&name).code)
            .with_name(Some(name))
            .with_topic_authorized_operations(operations),
    };
    names.into_iter().map(find).collect()
}

/// Why there is no topic of this name.
pub fn absence(name: &str) -> ErrorCode {
    check_name(name).err().unwrap_or_else(|| ResponseError::UnknownTopicOrPartition.into())
}

fn describe(call: &Call, topic: &Topic, operations: i32) -> MetadataResponseTopic {
    let node = call.broker.node_id;
    let partitions = topic.places().map(|(shard, id)| {
        MetadataResponsePartition::default()
            .with_partition_index(id.index)
            .with_leader_id(node)
            .with_leader_epoch(call.broker.shards.get(shard).term())
            .with_replica_nodes(vec![node])
            .with_isr_nodes(vec![node])
    });
    MetadataResponseTopic::default()
        .with_name(Some(topic.name.clone()))
        .with_topic_id(topic.id)
        .with_is_internal(topic.is_internal())
        .with_partitions(partitions.collect())
        .with_topic_authorized_operations(operations)
}
