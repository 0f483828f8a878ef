//! A group as it is now.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Finding, Identity};

/// One page of groups, the least healthy first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupList {
    pub groups: Vec<GroupSummary>,
    /// How many match the search, on all pages.
    pub total: usize,
    /// How many of those have each health, whichever was asked for.
    pub healthy: usize,
    pub warning: usize,
    pub critical: usize,
    /// Whether some coordinator did not answer, so that groups are missing.
    pub is_partial: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupSummary {
    pub id: String,
    pub protocol: Protocol,
    /// Kafka's name for it, such as `Stable` or `Reconciling`.
    pub state: String,
    pub health: Health,
    pub members: usize,
    pub topics: Vec<String>,
    pub coverage: Option<f64>,
    pub lag: Option<i64>,
    pub lag_seconds: Option<f64>,
    pub findings: Vec<crate::FindingKind>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Group {
    pub id: String,
    pub protocol: Protocol,
    /// `consumer`, or another user of the classic protocol, such as `connect`.
    pub protocol_type: String,
    /// Kafka's name for it, such as `Stable` or `Reconciling`.
    pub state: String,
    pub health: Health,
    /// Also between the two rounds of a cooperative rebalance, when Kafka's state is `Stable`.
    pub is_rebalancing: bool,
    /// When the members' assignment was made.
    pub assigned_at_ms: Option<i64>,
    /// Or the group epoch.
    pub generation: i32,
    pub assignor: Option<String>,
    /// The id of the node that coordinates it.
    pub coordinator: i32,
    /// The share of the subscribed partitions that have an owner, from 0 to 1. Absent if none are known.
    pub coverage: Option<f64>,
    /// The sum over its partitions, in records.
    pub lag: Option<i64>,
    /// The greatest of its partitions'.
    pub lag_seconds: Option<f64>,
    pub members: Vec<Member>,
    /// Those that are subscribed to, owned or committed, in order of topic and number.
    pub partitions: Vec<GroupPartition>,
    pub findings: Vec<Finding>,
    /// Its lag over the last minutes, the oldest first.
    pub lag_samples: Vec<LagSample>,
    /// When this view was taken, by the coordinator's clock.
    pub seen_at_ms: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    #[default]
    Classic,
    /// KIP-848.
    Consumer,
    /// It commits offsets and never has members, as with `assign()` or Flink.
    SelfAssigned,
}

/// That of the gravest finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    #[default]
    Healthy,
    Warning,
    Critical,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Member {
    #[serde(flatten)]
    pub identity: Identity,
    pub is_leader: bool,
    /// The topics that it reads, in order. Absent if its metadata cannot be decoded.
    pub subscription: Option<Arc<[String]>>,
    /// The regular expression that it subscribed with, if the broker was told.
    pub pattern: Option<String>,
    /// Absent if it is opaque: not a consumer's, or not decodable.
    pub assignment: Option<Vec<TopicPartitions>>,
    pub session_timeout_ms: Option<i32>,
    /// The client's `max.poll.interval.ms`.
    pub rebalance_timeout_ms: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopicPartitions {
    pub topic: String,
    pub partitions: Vec<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupPartition {
    pub topic: String,
    pub partition: i32,
    /// Member ids. There should be one.
    pub owners: Vec<String>,
    pub committed_offset: Option<i64>,
    pub committed_at_ms: Option<i64>,
    /// When a commit last changed the offset.
    pub moved_at_ms: Option<i64>,
    /// Absent while the offset cannot expire.
    pub expires_at_ms: Option<i64>,
    /// This and what follows are absent while the partition has no leader.
    pub start_offset: Option<i64>,
    pub end_offset: Option<i64>,
    /// The records after the committed offset. Absent if there is no commit.
    pub lag: Option<i64>,
    /// The age of the first of them.
    pub lag_seconds: Option<f64>,
    /// The timestamp of that record. Without a commit, that of the first since the assignment.
    pub unread_at_ms: Option<i64>,
    /// The oldest open transaction, if the group has read all that comes before it.
    pub waits_for: Option<OpenTransaction>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OpenTransaction {
    pub producer_id: i64,
    pub transactional_id: Option<String>,
    pub first_offset: i64,
    pub started_at_ms: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LagSample {
    pub at_ms: i64,
    pub lag: i64,
    pub lag_seconds: f64,
}
