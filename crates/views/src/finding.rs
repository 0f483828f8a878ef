//! What is wrong with a group.

use serde::{Deserialize, Serialize};

use crate::{Health, TopicPartitions};

/// Something that is wrong with a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Finding {
    /// What is wrong.
    pub kind: FindingKind,
    /// A warning, or critical.
    pub severity: Health,
    /// One sentence.
    pub summary: String,
    /// The facts that it rests on, a sentence each.
    pub evidence: Vec<String>,
    /// What to change.
    pub advice: String,
    /// The ids of the members that it is about.
    pub members: Vec<String>,
    /// The partitions that it is about.
    pub partitions: Vec<TopicPartitions>,
}

/// What can be wrong with a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// No member owns some of the subscribed partitions.
    UnownedPartitions,
    /// Several members own one partition.
    PartitionOwnedTwice,
    /// Some members own many more partitions than others.
    UnevenAssignment,
    /// Some members own nothing.
    IdleMembers,
    /// Members subscribe to different topics.
    SubscriptionsDiffer,
    /// The group keeps rebalancing.
    RebalanceStorm,
    /// A member takes too long between polls.
    SlowMember,
    /// Two running processes have one `group.instance.id`.
    DuplicateInstanceId,
    /// A partition has lag, and its committed offset does not move.
    StalledPartition,
    /// Committed offsets will soon expire.
    OffsetsExpiring,
    /// Records were deleted before the group read them.
    OffsetsBehindLogStart,
    /// An open transaction keeps `read_committed` consumers waiting.
    BlockedByTransaction,
    /// A member commits nothing, although records wait for it.
    StuckMember,
    /// A subscribed topic does not exist.
    MissingTopic,
    /// A client tries to join, and is turned away.
    JoinRefused,
}
