//! Which node a request goes to. A single node is never asked: it gets them all.

use anyhow::{Context, Result};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponsePartition;
use kafka_protocol::messages::{DescribeQuorumRequest, MetadataRequest};
use kohort_client::{Client, Connection, Options, text};

use super::{CLIENT_ID, call, connect, groups, topics, unique_name, until, when_ready};

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// A node is known by its place in `addresses`, which is its id less one.
#[derive(Clone, Copy)]
pub struct Routes<'a> {
    pub addresses: &'a [String],
    /// The node that is asked the way.
    pub guide: usize,
}

impl Routes<'_> {
    pub async fn to_leader(self, topic: &str, partition: i32) -> Result<Connection> {
        connect(&self.addresses[self.leader(topic, partition).await?]).await
    }

    pub async fn to_coordinator(self, group: &str) -> Result<Connection> {
        connect(&self.addresses[self.coordinator(group).await?]).await
    }

    pub async fn leader(self, topic: &str, partition: i32) -> Result<usize> {
        if self.addresses.len() == 1 {
            return Ok(0);
        }
        self.place_of(self.client().try_leader(topic, partition).await?.id)
    }

    pub async fn coordinator(self, group: &str) -> Result<usize> {
        if self.addresses.len() == 1 {
            return Ok(0);
        }
        self.place_of(self.client().try_coordinator(group).await?.id)
    }

    /// Creates a topic with a replica on every node, and waits until its leaders serve it and will stay.
    pub async fn create_topic(self, admin: &mut Connection, partitions: usize) -> Result<String> {
        if self.addresses.len() == 1 {
            return topics::create(admin, partitions).await;
        }
        let topic = topics::request(admin, partitions, self.addresses.len()).await?;
        self.await_preferred_leaders(&topic).await?;
        for index in 0..partitions as i32 {
            when_ready(async || topics::probe(&mut self.to_leader(&topic, index).await?, &topic, [index]).await)
                .await?;
        }
        Ok(topic)
    }

    /// Waits until `__consumer_offsets` exists and is loaded, so that rows need not forgive any error.
    pub async fn await_coordinators(self) -> Result<()> {
        let name = unique_name();
        let guide = &mut self.to_guide().await?;
        when_ready(async || groups::find_coordinator(guide, &name).await).await?;
        if self.addresses.len() > 1 {
            self.await_preferred_leaders(OFFSETS_TOPIC).await?;
        }
        for number in 0..groups::GROUPS_ON_EVERY_PARTITION {
            let group = format!("{name}-{number}");
            when_ready(async || groups::probe(&mut self.to_coordinator(&group).await?, &group).await).await?;
        }
        Ok(())
    }

    /// The leader epochs of the metadata quorum and of every partition of `__consumer_offsets`, added up.
    pub async fn sum_of_epochs(self) -> Result<i32> {
        let reply = call(&mut self.to_guide().await?, &describe_quorum()).await?;
        let quorum = reply.topics.iter().flat_map(|topic| &topic.partitions).next().context("no quorum is listed")?;
        let offsets = self.partitions(OFFSETS_TOPIC).await?;
        Ok(quorum.leader_epoch + offsets.iter().map(|partition| partition.leader_epoch).sum::<i32>())
    }

    /// Every node must agree, since any of them may be asked next.
    async fn await_preferred_leaders(self, topic: &str) -> Result<()> {
        let settled = |partition: &MetadataResponsePartition| {
            partition.replica_nodes.first() == Some(&partition.leader_id)
                && partition.isr_nodes.len() == self.addresses.len()
        };
        for guide in 0..self.addresses.len() {
            let partitions = async || Self { guide, ..self }.partitions(topic).await;
            let all_settled = async || Ok(when_ready(partitions).await?.iter().all(settled));
            until("all replicas are in sync under their preferred leaders", all_settled).await?;
        }
        Ok(())
    }

    async fn partitions(self, topic: &str) -> Result<Vec<MetadataResponsePartition>> {
        let request = metadata(vec![MetadataRequestTopic::default().with_name(Some(text(topic)))]);
        let mut reply = call(&mut self.to_guide().await?, &request).await?;
        Ok(reply.topics.pop().context("a Metadata reply lists no topic")?.partitions)
    }

    /// A new one each time, since rows move leaders.
    fn client(self) -> Client {
        Client::new(Options::new(&self.addresses[self.guide], CLIENT_ID))
    }

    async fn to_guide(self) -> Result<Connection> {
        connect(&self.addresses[self.guide]).await
    }

    fn place_of(self, id: i32) -> Result<usize> {
        let place = (0..self.addresses.len()).find(|&place| place as i32 + 1 == id);
        Ok(place.ok_or(ResponseError::LeaderNotAvailable)?)
    }
}

pub async fn count_brokers(connection: &mut Connection) -> Result<usize> {
    Ok(call(connection, &metadata(Vec::new())).await?.brokers.len())
}

pub fn describe_quorum() -> DescribeQuorumRequest {
    let log = TopicData::default().with_topic_name(text("__cluster_metadata"));
    DescribeQuorumRequest::default().with_topics(vec![log.with_partitions(vec![PartitionData::default()])])
}

fn metadata(topics: Vec<MetadataRequestTopic>) -> MetadataRequest {
    MetadataRequest::default().with_topics(Some(topics)).with_allow_auto_topic_creation(false)
}
