//! Many KIP-848 members over few connections. Each heartbeats when the broker tells it to, and takes up a new
//! assignment at once.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use anyhow::{Result, bail};
use kafka_protocol::messages::ConsumerGroupHeartbeatRequest;
use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use kohort_client::{Connection, text};
use tokio::time::Instant;

use super::{call, connect, unique_name, until};
use crate::load;

const CONNECTIONS: usize = 500;
/// Joins are spread over Kafka's default interval, and so are the heartbeats that follow.
const JOIN_SPREAD: Duration = Duration::from_secs(5);
const REBALANCE_TIMEOUT_MS: i32 = 300_000;

/// Groups of one size, whose members all subscribe to the same topics.
pub struct Swarm {
    address: String,
    name: String,
    topics: Vec<(String, usize)>,
    groups: usize,
    members: usize,
    /// Members that hold fewer partitions than an even share.
    short: Cell<usize>,
    held: Cell<usize>,
    pub heartbeats: Cell<u64>,
    /// How many new assignments have reached members.
    pub changes: Cell<u64>,
}

pub struct Member {
    /// Its next heartbeat.
    pub request: ConsumerGroupHeartbeatRequest,
    pub held: usize,
}

impl Swarm {
    pub fn new(address: &str, topics: Vec<(String, usize)>, groups: usize, members_each: usize) -> Self {
        let (address, name, members) = (address.to_owned(), unique_name(), groups * members_each);
        let (short, held, heartbeats, changes) = (Cell::new(members), Cell::new(0), Cell::new(0), Cell::new(0));
        Self { address, name, topics, groups, members, short, held, heartbeats, changes }
    }

    /// Brings every member in, waits for even shares, and keeps them all alive during `work`.
    pub async fn while_settled<T>(&self, work: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
        let started = Instant::now();
        let lanes = load::all((0..CONNECTIONS.min(self.members)).map(|lane| self.keep_alive(lane, started)));
        let settled = async || Ok(self.short.get() == 0 && self.held.get() == self.partitions());
        tokio::select! {
            outcome = lanes => outcome.and_then(|_| bail!("the members stopped")),
            outcome = async { until("the groups settle", settled).await?; work().await } => outcome,
        }
    }

    /// A member of group `number`, modulo the number of groups, that has yet to join.
    pub fn member(&self, number: usize) -> Member {
        let group = format!("{}-{}", self.name, number % self.groups);
        Member::new(&group, self.topics.iter().map(|(name, _)| name.as_str()), None)
    }

    /// Summed over all groups.
    fn partitions(&self) -> usize {
        self.groups * self.topics.iter().map(|(_, partitions)| partitions).sum::<usize>()
    }

    async fn keep_alive(&self, lane: usize, started: Instant) -> Result<()> {
        let mut connection = connect(&self.address).await?;
        let numbers = (lane..self.members).step_by(CONNECTIONS);
        let join_time = |number| started + JOIN_SPREAD.mul_f64(number as f64 / self.members as f64);
        let mut due: BinaryHeap<_> = numbers.clone().map(join_time).zip(0_usize..).map(Reverse).collect();
        let mut members: Vec<_> = numbers.map(|number| self.member(number)).collect();
        let even_share = self.partitions() / self.members;
        while let Some(Reverse((time, place))) = due.pop() {
            if time > Instant::now() {
                tokio::time::sleep_until(time).await;
            }
            let member = &mut members[place];
            let before = member.held;
            let pause = member.heartbeat(&mut connection).await?;
            due.push(Reverse((Instant::now() + pause, place)));
            self.heartbeats.update(|count| count + 1);
            self.changes.update(|count| count + u64::from(member.held != before));
            self.held.update(|held| held + member.held - before);
            self.short.update(|short| short + usize::from(member.held < even_share) - usize::from(before < even_share));
        }
        Ok(())
    }
}

impl Member {
    pub fn new<'a>(group: &str, topics: impl IntoIterator<Item = &'a str>, regex: Option<&str>) -> Self {
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(text(group))
            .with_member_id(text(std::iter::repeat_with(fastrand::alphanumeric).take(22).collect::<String>()))
            .with_rebalance_timeout_ms(REBALANCE_TIMEOUT_MS)
            .with_subscribed_topic_names(Some(topics.into_iter().map(text).collect()))
            .with_subscribed_topic_regex(regex.map(text))
            .with_topic_partitions(Some(Vec::new()));
        Self { request, held: 0 }
    }

    pub async fn leave(&mut self, connection: &mut Connection) -> Result<()> {
        self.request.member_epoch = -1;
        call(connection, &self.request).await.map(drop)
    }

    /// Returns how long to wait before the next one.
    pub async fn heartbeat(&mut self, connection: &mut Connection) -> Result<Duration> {
        let reply = call(connection, &self.request).await?;
        let request = &mut self.request;
        request.member_epoch = reply.member_epoch;
        // After the join, a field is sent only when it has changed.
        (request.rebalance_timeout_ms, request.subscribed_topic_names, request.topic_partitions) = (-1, None, None);
        request.subscribed_topic_regex = None;
        let Some(assignment) = reply.assignment else {
            return Ok(Duration::from_millis(reply.heartbeat_interval_ms.try_into()?));
        };
        self.held = assignment.topic_partitions.iter().map(|topic| topic.partitions.len()).sum();
        let topics = assignment.topic_partitions.into_iter();
        let owned = topics
            .map(|topic| TopicPartitions::default().with_topic_id(topic.topic_id).with_partitions(topic.partitions));
        request.topic_partitions = Some(owned.collect());
        Ok(Duration::ZERO)
    }
}
