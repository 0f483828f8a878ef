//! The causes of rebalances and evictions.

use serde::{Deserialize, Serialize};

/// Why a group rebalanced, or lost a member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// A new member came.
    #[default]
    MemberJoined,
    /// A member said that it was leaving.
    MemberLeft,
    /// No heartbeat came in time.
    SessionTimeout,
    /// A member did not join again, or give up its partitions, in time.
    RebalanceTimeout,
    /// A member asked for other topics.
    SubscriptionChanged,
    /// A topic that the group reads was created, deleted or grown.
    PartitionsChanged,
    /// A member left because its application had not polled for `max.poll.interval.ms`.
    PollTimeout,
    /// A member joined, and then did not ask for its assignment in time.
    SyncTimeout,
    /// A member's connection closed, under `kohort.group.evict.on.disconnect`.
    ConnectionClosed,
    /// An administrator removed a member.
    MemberRemoved,
    /// A member joined again with nothing changed, which is how it asks for a rebalance.
    MemberRejoined,
    /// A process took a static member's place.
    StaticMemberReplaced,
    /// A member asked for another assignor.
    AssignorChanged,
    /// The group had more members than its settings allow.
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
    #[doc(hidden)] // Its type changes with each new cause.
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
