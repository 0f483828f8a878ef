//! Which broker a request goes to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{FindCoordinatorRequest, MetadataRequest, MetadataResponse};
use kafka_protocol::protocol::Request;

use crate::errors::{NoSuchTopic, check, check_with, refused};
use crate::{Client, text};

/// A topic's name and a partition's number.
pub type TopicPartition = (String, i32);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Broker {
    pub id: i32,
    /// As `host:port`.
    pub address: String,
    pub rack: Option<String>,
}

/// What has been learned, until something fails.
#[derive(Default)]
pub(crate) struct Routes {
    pub brokers: Vec<Broker>,
    /// By topic, the id of each partition's leader.
    leaders: HashMap<String, BTreeMap<i32, i32>>,
    coordinators: HashMap<String, Broker>,
}

impl Routes {
    pub fn forget(&mut self) {
        self.leaders.clear();
        self.coordinators.clear();
    }
}

pub fn address(host: &str, port: i32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

pub fn topic_name(topic: &MetadataResponseTopic) -> &str {
    topic.name.as_ref().map_or("", |name| name.as_str())
}

/// Nests partitions under their topics, as requests do.
pub fn by_topic<'a, V, P, T>(
    entries: impl IntoIterator<Item = (&'a TopicPartition, V)>,
    partition: impl Fn(i32, V) -> P,
    topic: impl Fn(&str, Vec<P>) -> T,
) -> Vec<T> {
    let mut topics = BTreeMap::<&str, Vec<P>>::new();
    for ((name, number), value) in entries {
        topics.entry(name).or_default().push(partition(*number, value));
    }
    topics.into_iter().map(|(name, partitions)| topic(name, partitions)).collect()
}

impl Client {
    /// These topics, or all. A topic's own error is left in the reply.
    pub async fn metadata(&self, topics: Option<&[&str]>) -> Result<MetadataResponse> {
        self.retry(|| self.try_metadata(topics, false)).await
    }

    /// One attempt. With `may_create`, a broker that creates topics on first use is let do so.
    pub async fn try_metadata(&self, topics: Option<&[&str]>, may_create: bool) -> Result<MetadataResponse> {
        let entry = |name: &&str| MetadataRequestTopic::default().with_name(Some(text(*name)));
        let request = MetadataRequest::default()
            .with_topics(topics.map(|names| names.iter().map(entry).collect()))
            .with_allow_auto_topic_creation(may_create);
        let mut reply = self.call_any(&request).await?;
        if reply.brokers.is_empty() {
            return Err(refused(ResponseError::LeaderNotAvailable).context("the cluster has no broker yet"));
        }
        reply.brokers.sort_by_key(|broker| broker.node_id);
        reply.topics.sort_by(|one, other| one.name.cmp(&other.name));
        let mut routes = self.routes();
        routes.brokers = (reply.brokers.iter())
            .map(|broker| Broker {
                id: *broker.node_id,
                address: address(&broker.host, broker.port),
                rack: broker.rack.as_ref().map(|rack| rack.to_string()),
            })
            .collect();
        for topic in reply.topics.iter_mut().filter(|topic| topic.error_code == 0) {
            topic.partitions.sort_by_key(|partition| partition.partition_index);
            let leaders = topic.partitions.iter().map(|partition| (partition.partition_index, *partition.leader_id));
            routes.leaders.insert(topic_name(topic).to_owned(), leaders.collect());
        }
        Ok(reply)
    }

    /// The live brokers, in order of id.
    pub async fn brokers(&self) -> Result<Vec<Broker>> {
        self.retry(|| self.try_brokers()).await
    }

    pub(crate) async fn try_brokers(&self) -> Result<Vec<Broker>> {
        self.try_metadata(Some(&[]), false).await?;
        Ok(self.routes().brokers.clone())
    }

    /// A topic that must exist: [`NoSuchTopic`] otherwise.
    pub async fn topic(&self, name: &str) -> Result<MetadataResponseTopic> {
        self.retry(|| async { only_topic(self.try_metadata(Some(&[name]), false).await?, name) }).await
    }

    pub async fn leader(&self, topic: &str, partition: i32) -> Result<Broker> {
        self.retry(|| self.try_leader(topic, partition)).await
    }

    /// One attempt, from what is known if that is enough.
    pub async fn try_leader(&self, topic: &str, partition: i32) -> Result<Broker> {
        let leaders = self.try_leaders(&[(topic.to_owned(), partition)]).await?.0;
        leaders.into_keys().next().ok_or_else(|| refused(ResponseError::LeaderNotAvailable))
    }

    /// The partitions of each leader, and whether any is left out for want of one.
    pub(crate) async fn try_leaders(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<(BTreeMap<Broker, Vec<TopicPartition>>, bool)> {
        let is_known = |routes: &Routes, (topic, number): &TopicPartition| {
            routes.leaders.get(topic).and_then(|leaders| leaders.get(number)).is_some_and(|leader| *leader >= 0)
        };
        let unknown: BTreeSet<_> = {
            let routes = self.routes();
            partitions.iter().filter(|partition| !is_known(&routes, partition)).map(|(topic, _)| &**topic).collect()
        };
        if !unknown.is_empty() {
            let reply = self.try_metadata(Some(&Vec::from_iter(unknown)), false).await?;
            // A broker may not yet have heard of a new topic, so that error is left to pass.
            for topic in &reply.topics {
                check(topic.error_code).map_err(|error| error.context(format!("topic {:?}", topic_name(topic))))?;
            }
        }
        let routes = self.routes();
        let (mut shares, mut is_partial) = (BTreeMap::<_, Vec<_>>::new(), false);
        for partition in partitions {
            let id = routes.leaders.get(&partition.0).and_then(|leaders| leaders.get(&partition.1));
            match routes.brokers.iter().find(|broker| Some(&broker.id) == id) {
                Some(leader) => shares.entry(leader).or_default().push(partition.clone()),
                None => is_partial = true,
            }
        }
        Ok((shares.into_iter().map(|(leader, share)| (leader.clone(), share)).collect(), is_partial))
    }

    pub async fn coordinator(&self, group: &str) -> Result<Broker> {
        self.retry(|| self.try_coordinator(group)).await
    }

    /// One attempt, from what is known if that is enough.
    pub async fn try_coordinator(&self, group: &str) -> Result<Broker> {
        let known = self.routes().coordinators.get(group).cloned();
        if let Some(coordinator) = known {
            return Ok(coordinator);
        }
        let reply = self.call_any(&FindCoordinatorRequest::default().with_key(text(group))).await?;
        check_with(reply.error_code, reply.error_message.as_deref())?;
        let coordinator = Broker { id: *reply.node_id, address: address(&reply.host, reply.port), rack: None };
        self.note_coordinator(group, &coordinator);
        Ok(coordinator)
    }

    pub(crate) fn note_coordinator(&self, group: &str, coordinator: &Broker) {
        self.routes().coordinators.insert(group.to_owned(), coordinator.clone());
    }

    /// Sends `request` to the group's coordinator, again while `read` finds an error in the reply that passes.
    pub async fn call_coordinator<R: Request, T>(
        &self,
        group: &str,
        request: &R,
        read: impl Fn(R::Response) -> Result<T>,
    ) -> Result<T> {
        self.retry(|| async { read(self.call_at(&self.try_coordinator(group).await?.address, request).await?) }).await
    }

    /// The same, for a request that any broker takes.
    pub async fn call<R: Request, T>(&self, request: &R, read: impl Fn(R::Response) -> Result<T>) -> Result<T> {
        self.retry(|| async { read(self.call_any(request).await?) }).await
    }
}

pub(crate) fn only_topic(reply: MetadataResponse, name: &str) -> Result<MetadataResponseTopic> {
    let Some(topic) = reply.topics.into_iter().next() else { bail!(NoSuchTopic(name.to_owned())) };
    if topic.error_code == ResponseError::UnknownTopicOrPartition.code() {
        bail!(NoSuchTopic(name.to_owned()));
    }
    check(topic.error_code).map_err(|error| error.context(format!("topic {name:?}")))?;
    Ok(topic)
}
