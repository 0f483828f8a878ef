//! Members of a KIP-848 consumer group. Nothing here assumes when the broker assigns, or which epochs it uses.

use std::collections::BTreeSet;

use consumer_group_describe_response::DescribedGroup;
use consumer_group_heartbeat_request::TopicPartitions;

use super::*;

pub const LEAVE: i32 = -1;
pub const LEAVE_FOR_NOW: i32 = -2;

pub type Partitions = BTreeSet<(Uuid, i32)>;

pub fn partitions(topic: &Topic, indexes: impl IntoIterator<Item = i32>) -> Partitions {
    indexes.into_iter().map(|index| (topic.id, index)).collect()
}

pub fn names(topics: &[&Topic]) -> Option<Vec<TopicName>> {
    Some(topics.iter().map(|topic| text(&topic.name)).collect())
}

pub fn describe_consumer_groups(ids: &[&str]) -> ConsumerGroupDescribeRequest {
    ConsumerGroupDescribeRequest::default().with_group_ids(ids.iter().copied().map(text).collect())
}

pub struct Consumer {
    pub client: Client,
    /// What it joins with, its ids included.
    pub request: ConsumerGroupHeartbeatRequest,
    pub epoch: i32,
    /// What the broker last told it to own.
    pub assigned: Partitions,
    /// What it was ever told to own and has not yet reported giving up.
    pub held: Partitions,
}

impl Group {
    /// A dynamic member that has not joined yet.
    pub fn consumer(&self, topics: &[&Topic]) -> Consumer {
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(text(&self.id))
            .with_member_id(text(unique("member")))
            .with_rebalance_timeout_ms(LONG_MS)
            .with_subscribed_topic_names(names(topics))
            .with_topic_partitions(Some(Vec::new()));
        let (assigned, held) = Default::default();
        Consumer { client: self.client.another(), request, epoch: 0, assigned, held }
    }

    /// Makes the group's session timeout `SHORT_MS`.
    pub fn shorten_sessions(&self) {
        let timeout = SHORT_MS.to_string();
        let changes = [(SET, "consumer.heartbeat.interval.ms", "100"), (SET, "consumer.session.timeout.ms", &timeout)];
        assert_eq!(self.client.change(GROUP, &self.id, &changes), NONE);
        self.client.catch_up();
    }

    pub fn inspect(&self) -> DescribedGroup {
        only(self.client.ask(&describe_consumer_groups(&[&self.id])).groups)
    }

    pub fn consumer_ids(&self) -> Vec<String> {
        sorted(self.inspect().members.iter().map(|member| member.member_id.to_string()))
    }

    /// Joins `consumers`, and settles them.
    #[track_caller]
    pub fn settled<const N: usize>(&self, mut consumers: [Consumer; N]) -> [Consumer; N] {
        consumers.iter_mut().for_each(|consumer| assert_eq!(consumer.join().error_code, NONE));
        self.settle(consumers.each_mut());
        consumers
    }

    /// Has every member do as it is told until the group is Stable, and checks that no partition has two owners.
    #[track_caller]
    pub fn settle<const N: usize>(&self, mut consumers: [&mut Consumer; N]) {
        until(("Stable".to_owned(), true), || {
            for turn in 0..N {
                assert_eq!(consumers[turn].comply().error_code, NONE);
                let held = sorted(consumers.iter().flat_map(|consumer| &consumer.held));
                assert!(held.windows(2).all(|pair| pair[0] != pair[1]), "a partition has two owners: {held:?}");
            }
            (self.inspect().group_state.to_string(), consumers.iter().all(|one| one.held == one.assigned))
        });
    }
}

impl Consumer {
    pub fn instance(self, instance_id: &str) -> Self {
        Self { request: self.request.with_instance_id(Some(text(instance_id))), ..self }
    }

    pub fn assignor(self, name: &str) -> Self {
        Self { request: self.request.with_server_assignor(Some(text(name))), ..self }
    }

    pub fn regex(self, regex: &str) -> Self {
        Self { request: self.request.with_subscribed_topic_regex(Some(text(regex))), ..self }
    }

    pub fn rebalance(self, timeout_ms: i32) -> Self {
        Self { request: self.request.with_rebalance_timeout_ms(timeout_ms), ..self }
    }

    pub fn id(&self) -> String {
        self.request.member_id.to_string()
    }

    /// A heartbeat that changes nothing.
    pub fn beat(&self) -> ConsumerGroupHeartbeatRequest {
        ConsumerGroupHeartbeatRequest::default()
            .with_group_id(self.request.group_id.clone())
            .with_member_id(self.request.member_id.clone())
            .with_instance_id(self.request.instance_id.clone())
            .with_member_epoch(self.epoch)
    }

    pub fn report(&self, owned: &Partitions) -> ConsumerGroupHeartbeatRequest {
        let topic = |id| {
            let indexes = owned.iter().filter(|owned| owned.0 == id).map(|owned| owned.1);
            TopicPartitions::default().with_topic_id(id).with_partitions(indexes.collect())
        };
        let ids: BTreeSet<_> = owned.iter().map(|owned| owned.0).collect();
        self.beat().with_topic_partitions(Some(ids.into_iter().map(topic).collect()))
    }

    /// Sends a heartbeat, and learns the epoch and any assignment from the reply.
    pub fn send(&mut self, request: ConsumerGroupHeartbeatRequest) -> ConsumerGroupHeartbeatResponse {
        let reply = self.client.ask(&request);
        if reply.error_code == NONE {
            self.epoch = reply.member_epoch;
        }
        if let Some(assignment) = &reply.assignment {
            let topics = assignment.topic_partitions.iter();
            self.assigned = topics.flat_map(|t| t.partitions.iter().map(|&index| (t.topic_id, index))).collect();
            self.held.extend(&self.assigned);
        }
        reply
    }

    pub fn join(&mut self) -> ConsumerGroupHeartbeatResponse {
        self.held.clear();
        self.send(self.request.clone())
    }

    pub fn heartbeat(&mut self) -> i16 {
        self.send(self.beat()).error_code
    }

    /// Reports that it owns just what it was last assigned.
    pub fn comply(&mut self) -> ConsumerGroupHeartbeatResponse {
        self.held = self.assigned.clone();
        self.send(self.report(&self.assigned))
    }

    /// Heartbeats, giving nothing up, until it is assigned `count` partitions.
    #[track_caller]
    pub fn await_count(&mut self, count: usize) {
        until((NONE, count), || (self.heartbeat(), self.assigned.len()));
    }

    /// Complies until it holds just `expected`.
    #[track_caller]
    pub fn await_holding(&mut self, expected: &Partitions) {
        until((NONE, expected.clone()), || (self.comply().error_code, self.held.clone()));
    }

    /// The error of a heartbeat at some other epoch, such as `LEAVE`.
    pub fn error_at(&self, epoch: i32) -> i16 {
        self.client.ask(&self.beat().with_member_epoch(epoch)).error_code
    }

    pub fn commit_request(&self, topic: &Topic, partition: i32, epoch: i32) -> OffsetCommitRequest {
        offset_commit(&self.request.group_id, topic, &[(partition, 5)])
            .with_member_id(self.request.member_id.clone())
            .with_generation_id_or_member_epoch(epoch)
    }

    /// Commits offset 5.
    pub fn commit(&self, topic: &Topic, partition: i32, epoch: i32) -> i16 {
        self.client.commit(&self.commit_request(topic, partition, epoch))
    }
}
