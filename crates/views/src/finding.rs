//! What is wrong with a group.

use serde::{Deserialize, Serialize};

use crate::{Health, TopicPartitions};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Finding {
    pub kind: FindingKind,
    pub severity: Health,
    /// One sentence.
    pub summary: String,
    /// The facts that it rests on, a sentence each.
    pub evidence: Vec<String>,
    /// What to change.
    pub advice: String,
    /// The ids of the members that it is about.
    pub members: Vec<String>,
    pub partitions: Vec<TopicPartitions>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    UnownedPartitions,
    PartitionOwnedTwice,
    UnevenAssignment,
    IdleMembers,
    SubscriptionsDiffer,
    RebalanceStorm,
    SlowMember,
    DuplicateInstanceId,
    StalledPartition,
    OffsetsExpiring,
    OffsetsBehindLogStart,
    BlockedByTransaction,
}
