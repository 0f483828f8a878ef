//! Requests that create, find, grow and delete topics.

use kafka_protocol::messages::create_partitions_request::{CreatePartitionsAssignment, CreatePartitionsTopic};
use kafka_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{
    BrokerId, CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest, MetadataRequest,
};
use kohort_client::text;

use super::TIMEOUT_MS;

/// A topic with the broker's default number of replicas.
pub fn new_topic(name: &str, partitions: i32, configs: &[(&str, &str)]) -> CreatableTopic {
    let config = |&(key, value)| CreatableTopicConfig::default().with_name(text(key)).with_value(Some(text(value)));
    CreatableTopic::default()
        .with_name(text(name))
        .with_num_partitions(partitions)
        .with_replication_factor(-1)
        .with_configs(configs.iter().map(config).collect())
}

/// `topic` with the partitions and replicas given, in place of its counts.
pub fn assign(topic: CreatableTopic, replicas: &[(i32, &[BrokerId])]) -> CreatableTopic {
    let assignment = |&(index, nodes): &(i32, &[BrokerId])| {
        CreatableReplicaAssignment::default().with_partition_index(index).with_broker_ids(nodes.to_vec())
    };
    topic.with_num_partitions(-1).with_assignments(replicas.iter().map(assignment).collect())
}

pub fn create_topics(topics: impl IntoIterator<Item = CreatableTopic>) -> CreateTopicsRequest {
    CreateTopicsRequest::default().with_topics(topics.into_iter().collect()).with_timeout_ms(TIMEOUT_MS)
}

/// Serves up to v5.
pub fn delete_topics(names: &[&str]) -> DeleteTopicsRequest {
    DeleteTopicsRequest::default()
        .with_topic_names(names.iter().copied().map(text).collect())
        .with_timeout_ms(TIMEOUT_MS)
}

pub fn create_partitions(name: &str, count: i32) -> CreatePartitionsRequest {
    let topic = CreatePartitionsTopic::default().with_name(text(name)).with_count(count).with_assignments(None);
    CreatePartitionsRequest::default().with_topics(vec![topic]).with_timeout_ms(TIMEOUT_MS)
}

/// Gives the replicas of each new partition.
pub fn create_assigned_partitions(name: &str, count: i32, replicas: &[&[BrokerId]]) -> CreatePartitionsRequest {
    let assignment = |nodes: &&[BrokerId]| CreatePartitionsAssignment::default().with_broker_ids(nodes.to_vec());
    let mut request = create_partitions(name, count);
    request.topics[0].assignments = Some(replicas.iter().map(assignment).collect());
    request
}

/// Creates no topic, so it serves from v4.
pub fn metadata(names: &[&str]) -> MetadataRequest {
    let topics = names.iter().map(|&name| MetadataRequestTopic::default().with_name(Some(text(name))));
    MetadataRequest::default().with_topics(Some(topics.collect())).with_allow_auto_topic_creation(false)
}
