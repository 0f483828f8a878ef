//! What has happened to a group.

mod cause;

use serde::{Deserialize, Serialize};

pub use self::cause::Cause;
use crate::{Protocol, TopicPartitions};

/// What has happened to a group, as far back as it is kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct History {
    /// The group's id.
    pub group: String,
    /// The oldest first. A rebalance that is under way is among them.
    pub events: Vec<Event>,
}

/// One thing that happened to a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Event {
    /// Of a rebalance, its start.
    pub at_ms: i64,
    /// What it was.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// What can happen to a group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EventKind {
    /// Partitions were dealt out anew, or are being.
    Rebalance(Box<Rebalance>),
    /// A member lost its place without meaning to leave.
    Eviction {
        /// Who it was.
        member: Identity,
        /// Why.
        cause: Cause,
        /// Whether the cause was worked out.
        is_inferred: bool,
        /// The setting whose time ran out, such as `session.timeout.ms`.
        timeout: Option<String>,
        /// Its value.
        timeout_ms: Option<i32>,
    },
    /// A process took a static member's place.
    MemberReplaced {
        /// The newcomer.
        member: Identity,
        /// The one that had the place.
        replaced: Identity,
    },
    /// Two running processes had one instance id, and `member` was turned away.
    MemberFenced {
        /// The one that was turned away.
        member: Identity,
        /// The one that has the place.
        holder: Identity,
        /// Like refusals in quick succession make one event.
        count: u32,
        /// When the last of them was.
        last_at_ms: i64,
    },
    /// The group refused a commit.
    CommitRefused {
        /// Whose it was.
        member: Identity,
        /// Kafka's name, such as `ILLEGAL_GENERATION`.
        error: String,
        /// Like refusals in quick succession make one event.
        count: u32,
        /// When the last of them was.
        last_at_ms: i64,
    },
    /// The group turned a client away for its settings, or for lack of room.
    JoinRefused {
        /// Who it was.
        by: Identity,
        /// Kafka's name, such as `INCONSISTENT_GROUP_PROTOCOL`.
        error: String,
        /// What did not fit.
        detail: String,
        /// Like refusals in quick succession make one event.
        count: u32,
        /// When the last of them was.
        last_at_ms: i64,
    },
    /// A group with members changed to KIP-848, or back.
    ProtocolChanged {
        /// The one that it has from then on.
        protocol: Protocol,
    },
    /// A client that is no member moved the group's offsets, other than by consuming.
    OffsetsReset {
        /// Who it was.
        by: Identity,
        /// How many were moved.
        count: usize,
        /// Those, or the first of many.
        offsets: Vec<OffsetChange>,
    },
    /// Committed offsets outlived their retention.
    OffsetsExpired {
        /// How many.
        count: usize,
        /// Theirs, or the first of many.
        partitions: Vec<TopicPartitions>,
        /// How long they were kept.
        retention_ms: i64,
    },
    /// Committed offsets were deleted.
    OffsetsDeleted {
        /// Absent if they went with their topic.
        by: Option<Identity>,
        /// How many.
        count: usize,
        /// Theirs, or the first of many.
        partitions: Vec<TopicPartitions>,
    },
    /// The group was deleted.
    GroupDeleted {
        /// Absent if it went because nothing was left in it.
        by: Option<Identity>,
    },
}

/// A rebalance, from its first cause until the group is stable. Its lists are cut to a bounded length, and
/// its counts are whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rebalance {
    /// What first called for it.
    pub cause: Cause,
    /// Whether the cause was worked out, and not stated by the client or decided by the coordinator.
    pub is_inferred: bool,
    /// The member behind it.
    pub member: Option<Identity>,
    /// The client's own words.
    pub reason: Option<String>,
    /// What the coordinator can add, such as the topics that a subscription gained.
    pub detail: Option<String>,
    /// What else called for a rebalance while this one was under way; the latest, if there were many.
    pub further_causes: Vec<Trigger>,
    /// The group's protocol.
    pub protocol: Protocol,
    /// The generation or group epoch that it led to.
    pub generation: i32,
    /// Absent while it is under way.
    pub duration_ms: Option<u64>,
    /// How many assignments it took. A cooperative group moves a partition in two.
    pub rounds: u32,
    /// Each with its time in all rounds.
    pub phases: Vec<Phase>,
    /// How many members it ended with.
    pub members: usize,
    /// How many members it gained.
    pub joined_count: usize,
    /// Those members.
    pub joined: Vec<Identity>,
    /// How many members it lost.
    pub left_count: usize,
    /// Those members.
    pub left: Vec<Identity>,
    /// How many partitions changed hands.
    pub moved: usize,
    /// Those partitions, with their owners before and after.
    pub moves: Vec<Move>,
}

/// One call for a rebalance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Trigger {
    /// When it came.
    pub at_ms: i64,
    /// Why.
    pub cause: Cause,
    /// Whether the cause was worked out.
    pub is_inferred: bool,
    /// The member behind it.
    pub member: Option<Identity>,
    /// The client's own words.
    pub reason: Option<String>,
    /// What the coordinator can add.
    pub detail: Option<String>,
}

/// A part of a rebalance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Phase {
    /// `join` and `sync`, or under KIP-848 `assign` and `reconcile`.
    pub name: String,
    /// Its time in all rounds.
    pub duration_ms: u64,
    /// The member that the phase waited for last in its longest round, or is waiting for now.
    pub held_up_by: Option<Identity>,
}

/// Partitions of one topic that passed from one member to another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Move {
    /// The topic's name.
    pub topic: String,
    /// Their numbers.
    pub partitions: Vec<i32>,
    /// The old owner's member id; absent for nobody.
    pub from: Option<String>,
    /// The same, for the new owner.
    pub to: Option<String>,
}

/// A committed offset before and after a reset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OffsetChange {
    /// The topic's name.
    pub topic: String,
    /// The partition's number.
    pub partition: i32,
    /// Absent if there was none.
    pub from: Option<i64>,
    /// The new offset.
    pub to: i64,
}

/// Who a client is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Identity {
    /// Empty if it is no member.
    pub member_id: String,
    /// Its `group.instance.id`.
    pub instance_id: Option<String>,
    /// Its `client.id`.
    pub client_id: String,
    /// The address that it connects from.
    pub host: String,
}
