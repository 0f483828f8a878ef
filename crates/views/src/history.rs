//! What has happened to a group.

use serde::{Deserialize, Serialize};

use crate::{Protocol, TopicPartitions};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct History {
    pub group: String,
    /// The oldest first. A rebalance that is under way is among them.
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Event {
    /// Of a rebalance, its start.
    pub at_ms: i64,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum EventKind {
    Rebalance(Box<Rebalance>),
    /// A member lost its place without meaning to leave.
    Eviction {
        member: Identity,
        cause: Cause,
        /// Whether the cause was worked out.
        is_inferred: bool,
        /// The setting whose time ran out, such as `session.timeout.ms`.
        timeout: Option<String>,
        timeout_ms: Option<i32>,
    },
    /// A process took a static member's place.
    MemberReplaced {
        member: Identity,
        replaced: Identity,
    },
    /// Two running processes had one instance id, and `member` was turned away.
    MemberFenced {
        member: Identity,
        /// The one that has the place.
        holder: Identity,
        /// Like refusals in quick succession make one event.
        count: u32,
        last_at_ms: i64,
    },
    CommitRefused {
        member: Identity,
        /// Kafka's name, such as `ILLEGAL_GENERATION`.
        error: String,
        /// Like refusals in quick succession make one event.
        count: u32,
        last_at_ms: i64,
    },
    /// A client that is no member moved the group's offsets, other than by consuming.
    OffsetsReset {
        by: Identity,
        count: usize,
        offsets: Vec<OffsetChange>,
    },
    OffsetsExpired {
        count: usize,
        partitions: Vec<TopicPartitions>,
        retention_ms: i64,
    },
    /// `by` is absent if they went with their topic.
    OffsetsDeleted {
        by: Option<Identity>,
        count: usize,
        partitions: Vec<TopicPartitions>,
    },
    /// `by` is absent if it went because nothing was left in it.
    GroupDeleted {
        by: Option<Identity>,
    },
}

/// Its lists are cut to a bounded length; its counts are whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rebalance {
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
    pub joined_count: usize,
    pub joined: Vec<Identity>,
    pub left_count: usize,
    pub left: Vec<Identity>,
    /// How many partitions changed hands.
    pub moved: usize,
    pub moves: Vec<Move>,
}

/// One call for a rebalance. The fields are as in [`Rebalance`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Trigger {
    pub at_ms: i64,
    pub cause: Cause,
    pub is_inferred: bool,
    pub member: Option<Identity>,
    pub reason: Option<String>,
    pub detail: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Phase {
    /// `join` and `sync`, or under KIP-848 `assign` and `reconcile`.
    pub name: String,
    pub duration_ms: u64,
    /// The member that the phase waited for last in its longest round, or is waiting for now.
    pub held_up_by: Option<Identity>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Move {
    pub topic: String,
    pub partitions: Vec<i32>,
    /// Member ids; absent for nobody.
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OffsetChange {
    pub topic: String,
    pub partition: i32,
    pub from: Option<i64>,
    pub to: i64,
}

/// Who a client is. The member id is empty if it is no member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Identity {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    #[default]
    MemberJoined,
    MemberLeft,
    /// No heartbeat came in time.
    SessionTimeout,
    /// A member did not join again, or give up its partitions, in time.
    RebalanceTimeout,
    SubscriptionChanged,
    /// A topic that the group reads was created, deleted or grown.
    PartitionsChanged,
    /// A member left because its application had not polled for `max.poll.interval.ms`.
    PollTimeout,
    /// A member joined, and then did not ask for its assignment in time.
    SyncTimeout,
    ConnectionClosed,
    /// An administrator removed a member.
    MemberRemoved,
    /// A member joined again with nothing changed, which is how it asks for a rebalance.
    MemberRejoined,
    StaticMemberReplaced,
    AssignorChanged,
    GroupTooLarge,
    /// A coordinator took the group over in the middle of a rebalance.
    Reloaded,
    /// The group changed to KIP-848.
    Upgraded,
    /// The group changed back to the classic protocol.
    Downgraded,
    /// A test asked the broker for it.
    Forced,
}

impl Cause {
    pub const ALL: [Self; 18] = [
        Self::MemberJoined,
        Self::MemberLeft,
        Self::SessionTimeout,
        Self::RebalanceTimeout,
        Self::SubscriptionChanged,
        Self::PartitionsChanged,
        Self::PollTimeout,
        Self::SyncTimeout,
        Self::ConnectionClosed,
        Self::MemberRemoved,
        Self::MemberRejoined,
        Self::StaticMemberReplaced,
        Self::AssignorChanged,
        Self::GroupTooLarge,
        Self::Reloaded,
        Self::Upgraded,
        Self::Downgraded,
        Self::Forced,
    ];

    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::MemberJoined => "member-joined",
            Self::MemberLeft => "member-left",
            Self::SessionTimeout => "session-timeout",
            Self::RebalanceTimeout => "rebalance-timeout",
            Self::SubscriptionChanged => "subscription-changed",
            Self::PartitionsChanged => "partitions-changed",
            Self::PollTimeout => "poll-timeout",
            Self::SyncTimeout => "sync-timeout",
            Self::ConnectionClosed => "connection-closed",
            Self::MemberRemoved => "member-removed",
            Self::MemberRejoined => "member-rejoined",
            Self::StaticMemberReplaced => "static-member-replaced",
            Self::AssignorChanged => "assignor-changed",
            Self::GroupTooLarge => "group-too-large",
            Self::Reloaded => "reloaded",
            Self::Upgraded => "upgraded",
            Self::Downgraded => "downgraded",
            Self::Forced => "forced",
        }
    }
}
