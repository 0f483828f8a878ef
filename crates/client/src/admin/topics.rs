//! Creating, growing, measuring and deleting topics.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::*;

use crate::errors::{NoSuchTopic, check, check_with, refused};
use crate::{Client, TopicPartition, by_topic, text};

#[derive(Clone, Debug, Default)]
pub struct NewTopic {
    pub name: String,
    /// What is absent is the broker's default.
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    pub configs: Vec<(String, String)>,
}

impl Client {
    /// Returns the number of partitions, once every broker that answers knows the topic.
    pub async fn create_topic(&self, topic: &NewTopic) -> Result<usize> {
        let config = |(name, value): &(String, String)| {
            CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value)))
        };
        let entry = CreatableTopic::default()
            .with_name(text(&topic.name))
            .with_num_partitions(topic.partitions.unwrap_or(-1))
            .with_replication_factor(topic.replication_factor.unwrap_or(-1))
            .with_configs(topic.configs.iter().map(config).collect());
        let request = CreateTopicsRequest::default().with_topics(vec![entry]).with_timeout_ms(self.timeout_ms());
        self.call(&request, |reply| {
            reply.topics.iter().try_for_each(|topic| check_with(topic.error_code, topic.error_message.as_deref()))
        })
        .await?;
        self.await_partitions(&topic.name, |count| count > 0).await
    }

    pub async fn grow_topic(&self, name: &str, partitions: i32) -> Result<()> {
        let entry =
            CreatePartitionsTopic::default().with_name(text(name)).with_count(partitions).with_assignments(None);
        let request = CreatePartitionsRequest::default().with_topics(vec![entry]).with_timeout_ms(self.timeout_ms());
        self.call(&request, |reply| {
            reply
                .results
                .iter()
                .try_for_each(|topic| check_topic(name, topic.error_code, topic.error_message.as_deref()))
        })
        .await?;
        self.await_partitions(name, |count| count >= partitions as usize).await.map(drop)
    }

    pub async fn delete_topic(&self, name: &str) -> Result<()> {
        let request = DeleteTopicsRequest::default().with_topic_names(vec![text(name)]);
        self.call(&request.with_timeout_ms(self.timeout_ms()), |reply| {
            (reply.responses.iter())
                .try_for_each(|topic| check_topic(name, topic.error_code, topic.error_message.as_deref()))
        })
        .await
    }

    /// Brokers learn of a change one by one, and a script's next command may ask any of them.
    async fn await_partitions(&self, name: &str, is_enough: impl Fn(usize) -> bool) -> Result<usize> {
        let entry = metadata_request::MetadataRequestTopic::default().with_name(Some(text(name)));
        let request = MetadataRequest::default().with_topics(Some(vec![entry])).with_allow_auto_topic_creation(false);
        let count = |reply: MetadataResponse| match reply.topics.first() {
            Some(topic) if is_enough(topic.partitions.len()) => Ok(topic.partitions.len()),
            // A user may be allowed to create what it may not describe.
            Some(topic) if topic.error_code == ResponseError::TopicAuthorizationFailed.code() => Ok(0),
            _ => Err(refused(ResponseError::UnknownTopicOrPartition)),
        };
        self.retry(|| async {
            let brokers = self.try_brokers().await?;
            // A lone broker's advertised address need not be one that works from here.
            for broker in if brokers.len() > 1 { &brokers[..] } else { &[] } {
                self.call_at(&broker.address, &request).await.map_or(Ok(0), count)?;
            }
            count(self.call_any(&request).await?)
        })
        .await
    }

    /// The bytes that each partition takes on its leader. One without a leader is left out.
    pub async fn sizes(&self, partitions: &[TopicPartition]) -> Result<BTreeMap<TopicPartition, u64>> {
        let ask = |(leader, share): (crate::Broker, Vec<TopicPartition>)| async move {
            let topics = by_topic(
                share.iter().map(|partition| (partition, ())),
                |number, ()| number,
                |name, numbers| DescribableLogDirTopic::default().with_topic(text(name)).with_partitions(numbers),
            );
            self.call_at(&leader.address, &DescribeLogDirsRequest::default().with_topics(Some(topics))).await
        };
        self.retry(|| async {
            let mut sizes = BTreeMap::new();
            for reply in try_join_all(self.try_leaders(partitions).await?.0.into_iter().map(ask)).await? {
                check(reply.error_code)?;
                for topic in reply.results.iter().flat_map(|directory| &directory.topics) {
                    for found in topic.partitions.iter().filter(|found| !found.is_future_key) {
                        sizes.insert((topic.name.to_string(), found.partition_index), found.partition_size as u64);
                    }
                }
            }
            Ok(sizes)
        })
        .await
    }
}

/// From the controller, an unknown topic is final.
pub(super) fn check_topic(name: &str, code: i16, message: Option<&str>) -> Result<()> {
    ensure!(code != ResponseError::UnknownTopicOrPartition.code(), NoSuchTopic(name.to_owned()));
    check_with(code, message)
}
