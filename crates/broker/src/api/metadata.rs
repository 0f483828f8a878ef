use std::sync::Arc;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use kohort_settings::{Overrides, keys};

use crate::access::{CLUSTER, Operation, Resource};
use crate::dispatch::layout::{Address, Layout, Placement};
use crate::dispatch::lists::distinct;
use crate::dispatch::{Call, Destination, Namer, Request, Respond, Response};
use crate::metadata::{Change, Topic, check_name};
use crate::wire::{ErrorCode, Pauses, ResponseError};

pub async fn handle(call: Call<'_>, request: MetadataRequest) -> Response<MetadataResponse> {
    let broker = call.broker;
    let operations =
        |name: &str| call.access().listed(request.include_topic_authorized_operations, Resource::Topic, name);
    let found: Vec<_> = match request.topics.filter(|topics| call.version > 0 || !topics.is_empty()) {
        None => {
            let topics = broker.catalog.topics().into_iter();
            topics.filter(|topic| call.may(Operation::Describe, Resource::Topic, &topic.name)).map(Ok).collect()
        }
        Some(topics)
            if call.version < 12 && topics.iter().any(|topic| topic.name.is_none() || !topic.topic_id.is_nil()) =>
        {
            // Versions 10 and 11 have the field for a topic id, but Kafka never served it there.
            return Response(refuse_topics(topics, ResponseError::InvalidRequest.code()));
        }
        Some(topics) if topics.iter().any(|topic| !topic.topic_id.is_nil()) => by_id(&call, topics),
        Some(topics) => {
            let names =
                distinct(topics.into_iter().map(|topic| topic.name.unwrap_or_default()).collect(), Clone::clone);
            if names.iter().any(|name| broker.catalog.topic(name).is_some()) {
                broker.strays.note_directions(&call, Destination::Leaders);
            }
            by_name(&call, names, request.allow_auto_topic_creation, operations).await
        }
    };
    let found: Vec<Found> = found.into_iter().map(|found| spoil(&call, found?)).collect();
    let shards: Vec<_> =
        distinct(found.iter().flatten().flat_map(|topic| topic.shards.iter().copied()).collect(), |shard| *shard);
    let layout = call.settled_layout(shards.into_iter()).await;
    let brokers =
        layout.brokers().filter(|broker| broker.is_serving).map(|Address { id, host, port, rack, .. }| {
            MetadataResponseBroker::default().with_node_id(id).with_host(host).with_port(port).with_rack(rack)
        });
    let (mut topics, mut pauses) = (Vec::with_capacity(found.len()), Pauses::default());
    for found in found {
        topics.push(found.map_or_else(|missing| *missing, |topic| describe(&layout, &topic, operations(&topic.name))));
        pauses.give_way().await;
    }
    Response(
        MetadataResponse::default()
            .with_brokers(brokers.collect())
            .with_cluster_id(Some(broker.cluster_id.clone()))
            .with_controller_id(layout.controller())
            .with_topics(topics)
            .with_cluster_authorized_operations(call.access().listed(
                request.include_cluster_authorized_operations,
                Resource::Cluster,
                CLUSTER,
            )),
    )
}

/// A topic, or the row that says why there is none.
type Found = Result<Arc<Topic>, Box<MetadataResponseTopic>>;

fn spoil(call: &Call, topic: Arc<Topic>) -> Found {
    let Err(error) = call.unspoiled(&topic.name) else { return Ok(topic) };
    let row = MetadataResponseTopic::default().with_name(Some(topic.name.clone())).with_topic_id(topic.id);
    Err(row.with_error_code(error.code()).into())
}

fn refuse_topics(topics: Vec<MetadataRequestTopic>, error_code: i16) -> MetadataResponse {
    let refuse = |topic: MetadataRequestTopic| {
        MetadataResponseTopic::default()
            .with_error_code(error_code)
            .with_name(Some(topic.name.unwrap_or_default()))
            .with_topic_id(topic.topic_id)
    };
    MetadataResponse::default().with_topics(topics.into_iter().map(refuse).collect())
}

fn by_id(call: &Call, topics: Vec<MetadataRequestTopic>) -> Vec<Found> {
    let ids = distinct(topics.iter().map(|topic| topic.topic_id).filter(|id| !id.is_nil()).collect(), |id| *id);
    let find = |id| {
        let topic = call.broker.catalog.topic_by_id(id).ok_or(ResponseError::UnknownTopicId)?;
        call.require(Operation::Describe, Resource::Topic, &topic.name).map(|()| topic)
    };
    let refuse = |id, error: ErrorCode| {
        MetadataResponseTopic::default().with_error_code(error.code).with_name(None).with_topic_id(id)
    };
    ids.into_iter().map(|id| find(id).map_err(|error| refuse(id, error).into())).collect()
}

async fn by_name(
    call: &Call<'_>,
    mut names: Vec<TopicName>,
    may_create: bool,
    operations: impl Fn(&str) -> i32,
) -> Vec<Found> {
    let catalog = &call.broker.catalog;
    let mut denied: Vec<_> =
        names.extract_if(.., |name| call.require(Operation::Describe, Resource::Topic, name).is_err()).collect();
    let is_missing = |name: &&TopicName| catalog.topic(name).is_none() && check_name(name).is_ok();
    let mut new = Vec::new();
    if may_create
        && names.iter().any(|name| catalog.topic(name).is_none())
        && catalog.settings().get(keys::AUTO_CREATE_TOPICS_ENABLE)
    {
        let is_denied = |name: &mut TopicName| {
            catalog.topic(name).is_none() && call.require_on_topic_or_cluster(Operation::Create, name).is_err()
        };
        denied.extend(names.extract_if(.., is_denied));
        // Checked again, since a topic may have been deleted meanwhile.
        new.extend(
            names
                .iter()
                .filter(is_missing)
                .filter(|name| call.require_on_topic_or_cluster(Operation::Create, name).is_ok()),
        );
    }
    if !new.is_empty() {
        let create_all = |change: &mut Change| {
            let create = |name: &TopicName| {
                Some((name.clone(), change.create_topic(name, None, None, Overrides::new(), &[]).err()?))
            };
            new.iter().copied().filter(is_missing).filter_map(create).reduce(|first, _| first)
        };
        // What is not created is reported as unknown, and the client asks again.
        if let Ok(Some((name, error))) = call.broker.change_metadata(0, false, create_all).await {
            tracing::warn!("did not create topic {}: {}", name.as_str(), error.message.unwrap_or_default());
        }
    }
    let missing = |name: TopicName| {
        let row = MetadataResponseTopic::default().with_error_code(absence(&name).code);
        Box::new(row.with_topic_authorized_operations(operations(&name)).with_name(Some(name)))
    };
    let refused = MetadataResponseTopic::default().with_error_code(Resource::Topic.denial().code());
    let denied = denied.into_iter().map(|name| Err(refused.clone().with_name(Some(name)).into()));
    names.into_iter().map(|name| catalog.topic(&name).ok_or_else(|| missing(name))).chain(denied).collect()
}

/// Why there is no topic of this name.
pub fn absence(name: &str) -> ErrorCode {
    check_name(name).err().unwrap_or_else(|| ResponseError::UnknownTopicOrPartition.into())
}

fn describe(layout: &Layout, topic: &Topic, operations: i32) -> MetadataResponseTopic {
    let partitions = topic.places().map(|(shard, id)| {
        let Placement { error_code, leader, epoch, replicas, in_sync, offline } = layout.placement(shard);
        MetadataResponsePartition::default()
            .with_error_code(error_code)
            .with_partition_index(id.index)
            .with_leader_id(leader)
            .with_leader_epoch(epoch)
            .with_replica_nodes(replicas)
            .with_isr_nodes(in_sync)
            .with_offline_replicas(offline)
    });
    MetadataResponseTopic::default()
        .with_name(Some(topic.name.clone()))
        .with_topic_id(topic.id)
        .with_is_internal(topic.is_internal())
        .with_partitions(partitions.collect())
        .with_topic_authorized_operations(operations)
}

impl Request for MetadataRequest {
    const TOPICS: Namer<Self> = Some(|request, names| {
        for topic in request.topics.iter().flatten() {
            names.topic_or_id(topic.name.as_ref().map_or("", |name| name), topic.topic_id);
        }
    });

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(refuse_topics(self.topics.unwrap_or_default(), error.code).with_error_code(error.code))
    }
}
