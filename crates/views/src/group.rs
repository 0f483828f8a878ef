//! A group as it is now.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Finding, Identity};

/// One page of groups, the least healthy first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupList {
    /// Those on this page.
    pub groups: Vec<GroupSummary>,
    /// How many match the search, on all pages.
    pub total: usize,
    /// How many of those have each health, whichever was asked for.
    pub healthy: usize,
    /// As `healthy`.
    pub warning: usize,
    /// As `healthy`.
    pub critical: usize,
    /// Whether some coordinator did not answer, so that groups are missing.
    pub is_partial: bool,
}

/// A row of the list of groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupSummary {
    /// Its `group.id`.
    pub id: String,
    /// How its members get their partitions.
    pub protocol: Protocol,
    /// Kafka's name for it, such as `Stable` or `Reconciling`.
    pub state: String,
    /// That of its gravest finding.
    pub health: Health,
    /// How many it has.
    pub members: usize,
    /// Those that it reads.
    pub topics: Vec<String>,
    /// The share of the subscribed partitions that have an owner, from 0 to 1.
    pub coverage: Option<f64>,
    /// The sum over its partitions, in records.
    pub lag: Option<i64>,
    /// The greatest of its partitions'.
    pub lag_seconds: Option<f64>,
    /// The records in those partitions of its topics for which it has no committed offset. They are no part of `lag`.
    #[serde(default)]
    pub uncommitted_records: i64,
    /// What is wrong with it.
    pub findings: Vec<crate::FindingKind>,
}

/// A group, with its members, offsets and findings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Group {
    /// Its `group.id`.
    pub id: String,
    /// How its members get their partitions.
    pub protocol: Protocol,
    /// `consumer`, or another user of the classic protocol, such as `connect`.
    pub protocol_type: String,
    /// Kafka's name for it, such as `Stable` or `Reconciling`.
    pub state: String,
    /// That of its gravest finding.
    pub health: Health,
    /// Also between the two rounds of a cooperative rebalance, when Kafka's state is `Stable`.
    pub is_rebalancing: bool,
    /// When the members' assignment was made.
    pub assigned_at_ms: Option<i64>,
    /// Or the group epoch.
    pub generation: i32,
    /// Such as `range`, if one has been chosen.
    pub assignor: Option<String>,
    /// The id of the node that coordinates it.
    pub coordinator: i32,
    /// The share of the subscribed partitions that have an owner, from 0 to 1. Absent if none are known.
    pub coverage: Option<f64>,
    /// The sum over its partitions, in records.
    pub lag: Option<i64>,
    /// The greatest of its partitions'.
    pub lag_seconds: Option<f64>,
    /// The records in those partitions of its topics for which it has no committed offset. They are no part of `lag`.
    #[serde(default)]
    pub uncommitted_records: i64,
    /// Those that are in it now.
    pub members: Vec<Member>,
    /// Those that are subscribed to, owned or committed, in order of topic and number.
    pub partitions: Vec<GroupPartition>,
    /// What is wrong with it.
    pub findings: Vec<Finding>,
    /// Its lag over the last minutes, the oldest first.
    pub lag_samples: Vec<LagSample>,
    /// When this view was taken, by the coordinator's clock.
    pub seen_at_ms: i64,
}

/// How a group's members get their partitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Protocol {
    /// By JoinGroup and SyncGroup.
    #[default]
    Classic,
    /// KIP-848.
    Consumer,
    /// It commits offsets and never has members, as with `assign()` or Flink.
    SelfAssigned,
}

/// How grave a finding is, or a group's gravest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    /// It has no findings.
    #[default]
    Healthy,
    /// It works, but something needs a look.
    Warning,
    /// It is not doing all of its work.
    Critical,
}

/// A member of a group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Member {
    /// Who it is.
    #[serde(flatten)]
    pub identity: Identity,
    /// Whether it makes the assignment of a classic group.
    pub is_leader: bool,
    /// The topics that it reads, in order. Absent if its metadata cannot be decoded.
    pub subscription: Option<Arc<[String]>>,
    /// The regular expression that it subscribed with, if the broker was told.
    pub pattern: Option<String>,
    /// Absent if it is opaque: not a consumer's, or not decodable.
    pub assignment: Option<Vec<TopicPartitions>>,
    /// How long it may be silent.
    pub session_timeout_ms: Option<i32>,
    /// The client's `max.poll.interval.ms`.
    pub rebalance_timeout_ms: Option<i32>,
}

/// Some partitions of one topic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopicPartitions {
    /// The topic's name.
    pub topic: String,
    /// Their numbers.
    pub partitions: Vec<i32>,
}

/// A partition, and how far a group has read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupPartition {
    /// The topic's name.
    pub topic: String,
    /// Its number.
    pub partition: i32,
    /// Member ids. There should be one.
    pub owners: Vec<String>,
    /// That of the next record to read.
    pub committed_offset: Option<i64>,
    /// When it was last committed.
    pub committed_at_ms: Option<i64>,
    /// When a commit last changed the offset.
    pub moved_at_ms: Option<i64>,
    /// Absent while the offset cannot expire.
    pub expires_at_ms: Option<i64>,
    /// Where the log starts. This and what follows are absent while the partition has no leader.
    pub start_offset: Option<i64>,
    /// The high watermark.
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

/// A transaction that has written to a partition, and has not ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OpenTransaction {
    /// Whose it is.
    pub producer_id: i64,
    /// Absent if it could not be found out.
    pub transactional_id: Option<String>,
    /// Of its first record in the partition.
    pub first_offset: i64,
    /// When that was written.
    pub started_at_ms: i64,
}

/// A group's lag at one time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LagSample {
    /// When it was measured.
    pub at_ms: i64,
    /// The sum over its partitions, in records.
    pub lag: i64,
    /// The greatest of its partitions'.
    pub lag_seconds: f64,
}

impl GroupPartition {
    /// How many offsets its log spans, if that is known.
    pub fn log_length(&self) -> Option<i64> {
        Some(self.end_offset? - self.start_offset?)
    }
}
