//! What a host hands to a step, and what it gets back.

use kafka_protocol::messages::{HeartbeatResponse, JoinGroupResponse, SyncGroupResponse};
use kafka_protocol::protocol::StrBytes;
pub use kohort_machine::{Reply, Time};
use uuid::Uuid;

use crate::{GroupConfig, Job, Notice, Records};

/// The surroundings of one step.
pub struct Step<'a, W> {
    pub now: Time,
    pub metadata: &'a dyn Metadata,
    pub output: &'a mut Output<W>,
}

/// The cluster's topics and per-group settings, as of now.
pub trait Metadata {
    fn topic(&self, name: &str) -> Option<Topic>;
    fn topic_name(&self, id: Uuid) -> Option<StrBytes>;
    fn topic_created_at_ms(&self, name: &str) -> Option<i64>;
    fn for_each_topic_name(&self, visit: &mut dyn FnMut(&str));
    /// Called on every KIP-848 heartbeat, so it should be quick.
    fn group_config(&self, group_id: &str) -> GroupConfig;

    /// Whether a [`Caller`] with this principal and host may be told of the topic.
    fn may_describe(&self, _principal: &str, _client_host: &str, _topic: &str) -> bool {
        true
    }

    /// Whether the host can make a difference to [`Self::may_describe`].
    fn tells_hosts_apart(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic {
    pub id: Uuid,
    pub partitions: i32,
}

impl Topic {
    pub(crate) fn has(self, partition: i32) -> bool {
        (0..self.partitions).contains(&partition)
    }
}

/// Who sent a request, and at which version.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caller<'a> {
    pub version: i16,
    /// Empty if the header's is null.
    pub client_id: &'a str,
    /// As Kafka shows it: `/127.0.0.1`.
    pub client_host: &'a str,
    /// Empty if the broker has no authorizer.
    pub principal: &'a str,
    /// Tells connections apart. Never 0 and never reused.
    pub connection: u64,
    /// The client's software is known to gain from held replies, and holding is on. Such a client times each
    /// heartbeat from when it sent the last one, not from the reply.
    pub tolerates_holds: bool,
    /// The client's software is known to wait for a KIP-848 heartbeat's reply, however short the interval.
    pub is_patient: bool,
}

/// The response to a request that came with a waiter; always of that request's kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Join(JoinGroupResponse),
    Sync(SyncGroupResponse),
    Heartbeat(HeartbeatResponse),
}

/// What steps leave for the host to do. Keep one for each coordinator and drain it, so that steps need not allocate.
pub struct Output<W> {
    /// To append as one atomic batch, then clear. Steps taken before it is cleared share one write.
    pub records: Records,
    /// The same, for the partition that holds this coordinator's history.
    pub history: Records,
    /// The number of the write that these form, if there are any: 1, 2, 3... since the coordinator was loaded.
    pub write: u64,
    pub released: Vec<(W, Reply<Answer>)>,
    pub notices: Vec<Notice>,
    pub jobs: Vec<Job>,
}

impl<W> Output<W> {
    pub fn has_write(&self) -> bool {
        !self.records.is_empty() || !self.history.is_empty()
    }
}

impl<W> Default for Output<W> {
    fn default() -> Self {
        Self {
            records: Records::default(),
            history: Records::default(),
            write: 0,
            released: Vec::new(),
            notices: Vec::new(),
            jobs: Vec::new(),
        }
    }
}
