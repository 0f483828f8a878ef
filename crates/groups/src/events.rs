//! Notable things that happen to groups, as plain data. `Display` gives one log line, with clients' text escaped.

use std::fmt;

use kafka_protocol::protocol::StrBytes;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub group_id: StrBytes,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    /// A classic join phase began, or a KIP-848 group's epoch rose. `reason` is the client's own.
    RebalanceStarted {
        cause: Cause,
        member: Option<Identity>,
        reason: Option<StrBytes>,
    },
    /// The assignment for this generation or group epoch is known.
    Assigned {
        generation: i32,
        members: usize,
    },
    MemberRemoved {
        cause: Cause,
        member: Identity,
    },
    OffsetsExpired {
        count: usize,
    },
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    MemberJoined,
    MemberLeft,
    /// The leader joined again with nothing changed, which is how it asks for a rebalance.
    LeaderRejoined,
    StaticMemberReplaced,
    /// In a classic group: any change in what the member offers, which also starts a cooperative second round.
    SubscriptionChanged,
    PartitionsChanged,
    SessionTimeout,
    RebalanceTimeout,
    SyncTimeout,
    ConnectionClosed,
    GroupTooLarge,
    /// The coordinator loaded a group in the middle of a rebalance.
    Reloaded,
    /// The group changed to KIP-848.
    Upgraded,
    /// The group changed back to the classic protocol.
    Downgraded,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::MemberJoined => "member-joined",
            Self::MemberLeft => "member-left",
            Self::LeaderRejoined => "leader-rejoined",
            Self::StaticMemberReplaced => "static-member-replaced",
            Self::SubscriptionChanged => "subscription-changed",
            Self::PartitionsChanged => "partitions-changed",
            Self::SessionTimeout => "session-timeout",
            Self::RebalanceTimeout => "rebalance-timeout",
            Self::SyncTimeout => "sync-timeout",
            Self::ConnectionClosed => "connection-closed",
            Self::GroupTooLarge => "group-too-large",
            Self::Reloaded => "reloaded",
            Self::Upgraded => "upgraded",
            Self::Downgraded => "downgraded",
        }
    }
}

/// Who a member is, under either protocol.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub member_id: StrBytes,
    pub instance_id: Option<StrBytes>,
    pub client_id: StrBytes,
    pub client_host: StrBytes,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "member {:?} (client {:?} at {:?}", self.member_id, self.client_id, self.client_host)?;
        self.instance_id.iter().try_for_each(|id| write!(f, ", instance {id:?}"))?;
        f.write_str(")")
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Group {:?} ", self.group_id)?;
        match &self.kind {
            EventKind::RebalanceStarted { cause, member, reason } => {
                write!(f, "is rebalancing: {}", cause.name())?;
                member.iter().try_for_each(|member| write!(f, ", {member}"))?;
                reason.iter().try_for_each(|reason| write!(f, ", saying {reason:?}"))
            }
            EventKind::Assigned { generation, members } => {
                write!(f, "has its assignment: generation {generation}, members {members}")
            }
            EventKind::MemberRemoved { cause, member } => write!(f, "lost {member}: {}", cause.name()),
            EventKind::OffsetsExpired { count } => write!(f, "had offsets expire: {count}"),
            EventKind::Deleted => f.write_str("was deleted"),
        }
    }
}
