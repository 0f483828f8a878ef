//! A member of a group under either protocol, and a consumer built on one.
//!
//! Nothing runs in the background: a member does only what it is told to. So one that is dropped has crashed, one
//! that is left alone has stalled, and one that only ever [`heartbeat`](Member::heartbeat)s holds up a rebalance.

mod classic;
mod consumer;
mod heartbeats;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
pub use consumer::Consumer;
use kafka_protocol::messages::OffsetCommitRequest;
use tokio::time::Instant;
use uuid::Uuid;

use crate::{Client, Offsets, TopicPartition, text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GroupProtocol {
    #[default]
    Classic,
    /// KIP-848.
    Consumer,
}

#[derive(Clone, Debug)]
pub struct Membership {
    pub group: String,
    pub topics: Vec<String>,
    pub protocol: GroupProtocol,
    pub instance_id: Option<String>,
    /// `range` or `roundrobin`, or under KIP-848 any that the broker has.
    pub assignor: Option<String>,
    /// Under KIP-848 the broker sets this and the interval.
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    /// A real client's `max.poll.interval.ms`.
    pub rebalance_timeout: Duration,
    /// A fault to show: partitions that it gives to nobody when it leads a classic group.
    pub withheld: Vec<TopicPartition>,
}

impl Membership {
    pub fn new(group: &str, topics: &[&str]) -> Self {
        Self {
            group: group.to_owned(),
            topics: topics.iter().map(|topic| (*topic).to_owned()).collect(),
            protocol: GroupProtocol::Classic,
            instance_id: None,
            assignor: None,
            session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_millis(500),
            rebalance_timeout: Duration::from_secs(300),
            withheld: Vec::new(),
        }
    }
}

pub struct Member {
    client: Client,
    membership: Membership,
    id: String,
    /// Or the member epoch. 0 while it is not in the group.
    generation: i32,
    assignment: BTreeSet<TopicPartition>,
    must_rebalance: bool,
    next_heartbeat: Instant,
    /// Under KIP-848: what it owns and what it should own, as the broker names them.
    owned: Vec<(Uuid, Vec<i32>)>,
    target: Vec<(Uuid, Vec<i32>)>,
    /// For a classic leader: the partitions of each topic that it dealt out, and when it last looked at them.
    dealt: Option<(BTreeMap<String, u32>, Instant)>,
}

impl Member {
    /// It joins at its first [`rebalance`](Self::rebalance).
    pub fn new(client: &Client, membership: Membership) -> Self {
        let id = match membership.protocol {
            GroupProtocol::Classic => String::new(),
            GroupProtocol::Consumer => Uuid::new_v4().simple().to_string(),
        };
        Self {
            client: client.clone(),
            membership,
            id,
            generation: 0,
            assignment: BTreeSet::new(),
            must_rebalance: true,
            next_heartbeat: Instant::now(),
            owned: Vec::new(),
            target: Vec::new(),
            dealt: None,
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn assignment(&self) -> &BTreeSet<TopicPartition> {
        &self.assignment
    }

    /// Whether the group waits for it to call [`rebalance`](Self::rebalance).
    pub fn must_rebalance(&self) -> bool {
        self.must_rebalance
    }

    pub fn until_heartbeat(&self) -> Duration {
        self.next_heartbeat.saturating_duration_since(Instant::now())
    }

    pub fn subscribe(&mut self, topics: Vec<String>) {
        self.must_rebalance |= topics != self.membership.topics;
        self.membership.topics = topics;
    }

    /// Keeps the session alive, and learns of a rebalance without taking part. If the group has dropped this member,
    /// its assignment is empty afterwards.
    pub async fn heartbeat(&mut self) -> Result<()> {
        match self.membership.protocol {
            _ if self.generation == 0 => {
                self.next_heartbeat = Instant::now() + self.membership.heartbeat_interval;
                Ok(())
            }
            GroupProtocol::Classic => self.classic_heartbeat().await,
            GroupProtocol::Consumer => self.consumer_heartbeat().await,
        }
    }

    /// Joins, or gives up and takes partitions as the group wants. Commit first.
    pub async fn rebalance(&mut self) -> Result<()> {
        match self.membership.protocol {
            GroupProtocol::Classic => self.join_and_sync().await,
            GroupProtocol::Consumer => self.reconcile().await,
        }
    }

    pub async fn commit(&self, offsets: &Offsets) -> Result<()> {
        let committer = OffsetCommitRequest::default()
            .with_group_id(text(&self.membership.group))
            .with_member_id(text(&self.id))
            .with_generation_id_or_member_epoch(self.generation)
            .with_group_instance_id(self.membership.instance_id.as_ref().map(text));
        self.client.commit_as(committer, offsets).await
    }

    /// Only the classic protocol carries the reason. A later [`rebalance`](Self::rebalance) joins again.
    pub async fn leave(&mut self, reason: &str) -> Result<()> {
        let left = match self.membership.protocol {
            GroupProtocol::Classic => self.classic_leave(reason).await,
            GroupProtocol::Consumer => self.consumer_leave().await,
        };
        *self = Self::new(&self.client, self.membership.clone());
        left.or_else(|error| if was_dropped(&error) { Ok(()) } else { Err(error) })
    }

    /// The group has gone on without this member.
    fn lose_partitions(&mut self) {
        (self.generation, self.must_rebalance, self.dealt) = (0, true, None);
        self.assignment.clear();
        self.owned.clear();
        self.target.clear();
    }
}

fn was_dropped(error: &anyhow::Error) -> bool {
    use kafka_protocol::ResponseError::*;
    matches!(crate::refusal(error), Some(UnknownMemberId | IllegalGeneration | FencedMemberEpoch | GroupIdNotFound))
}
