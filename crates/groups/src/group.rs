//! A group: its offsets, and its members under one protocol or the other.

use foldhash::HashSet;
use kafka_protocol::protocol::StrBytes;
use kohort_views::EventKind;

use crate::classic::ClassicGroup;
use crate::consumer::ConsumerGroup;
use crate::history::Watch;
use crate::offsets::Offsets;
use crate::turn::{NEVER, Turn};
use crate::{Caller, Identity};

pub(crate) struct Group<W> {
    pub membership: Membership<W>,
    pub offsets: Offsets,
    pub last_write: u64,
    pub membership_write: u64,
    pub alarm_ms: u64,
    /// Made for the request at hand, which may yet be refused.
    pub on_trial: bool,
    /// Closed connections, each with the time at which members last heard on it are cut off.
    pub closed: Vec<(u64, u64)>,
    pub watch: Option<Box<Watch>>,
}

pub(crate) enum Membership<W> {
    /// Also that of a group which only ever had offsets.
    Classic(Box<ClassicGroup<W>>),
    Consumer(Box<ConsumerGroup>),
}

impl<W> Default for Group<W> {
    fn default() -> Self {
        Self {
            membership: Membership::Classic(Box::default()),
            offsets: Offsets::default(),
            last_write: 0,
            membership_write: 0,
            alarm_ms: NEVER,
            on_trial: false,
            closed: Vec::new(),
            watch: None,
        }
    }
}

/// Who a request says it is from.
pub(crate) struct Claim<'a> {
    pub member_id: &'a str,
    pub instance_id: Option<&'a str>,
    /// Or member epoch. Negative in a commit from a client that is no member.
    pub generation: i32,
    /// The producer in whose transaction a commit is made.
    pub stager: Option<i64>,
}

impl<'a> Claim<'a> {
    pub fn new(member_id: &'a str, instance_id: &'a Option<StrBytes>, generation: i32) -> Self {
        Self { member_id, instance_id: instance_id.as_deref(), generation, stager: None }
    }

    /// Producers from before KIP-447 commit for a group without naming a member.
    pub fn is_producer_alone(&self) -> bool {
        self.stager.is_some() && self.generation < 0 && self.member_id.is_empty() && self.instance_id.is_none()
    }
}

/// The connections whose grace has run out.
pub(crate) struct Closed(HashSet<u64>);

impl Closed {
    /// A static member is meant to outlive its process, so it is left alone.
    pub fn cut_off(&self, member: &Identity, connection: &mut u64) {
        if member.instance_id.is_none() && self.0.contains(connection) {
            *connection = CUT_OFF;
        }
    }
}

/// Stands for a member's connection once that has closed and its grace has run out.
pub(crate) const CUT_OFF: u64 = u64::MAX;

/// A live client has no reason to connect again before its next heartbeat, so it must have missed that too.
pub(crate) fn is_gone<W>(turn: &mut Turn<W>, connection: u64, expected_ms: u64) -> bool {
    connection == CUT_OFF && turn.is_due(expected_ms + turn.config.disconnect_grace_ms.unwrap_or(0) / 2)
}

/// The topics that a group's members read.
pub(crate) enum Subscribed<'a> {
    /// Their metadata does not say, so any topic may be in use.
    Unknown,
    Topics(HashSet<&'a str>),
}

impl Subscribed<'_> {
    pub fn contains(&self, topic: &str) -> bool {
        match self {
            Self::Unknown => true,
            Self::Topics(topics) => topics.contains(topic),
        }
    }
}

impl<W> Group<W> {
    pub fn member_count(&self) -> usize {
        match &self.membership {
            Membership::Classic(group) => group.members.len(),
            Membership::Consumer(group) => group.members.len(),
        }
    }

    /// No member is here or on its way.
    pub fn is_deserted(&self) -> bool {
        match &self.membership {
            Membership::Classic(group) => group.members.is_empty() && group.pending.is_empty(),
            Membership::Consumer(group) => group.members.is_empty(),
        }
    }

    /// There is nothing to remember about it.
    pub fn is_blank(&self) -> bool {
        self.is_deserted()
            && self.offsets.is_empty()
            && matches!(&self.membership, Membership::Classic(group) if !group.recorded)
    }

    pub fn subscribed(&self) -> Subscribed<'_> {
        match &self.membership {
            Membership::Classic(group) => group.subscribed(),
            Membership::Consumer(group) => Subscribed::Topics(group.subscriptions.topic_names().collect()),
        }
    }

    pub fn wake(&mut self, turn: &mut Turn<W>) {
        let due = self.closed.extract_if(.., |(_, due_ms)| turn.is_due(*due_ms));
        let closed = Closed(due.map(|(connection, _)| connection).collect());
        match &mut self.membership {
            Membership::Classic(group) => group.wake(turn, &closed),
            Membership::Consumer(group) => group.wake(turn, &closed),
        }
        self.downgrade_if_all_classic(turn);
        // Waking looks at every member. A large group does it less often, or losing them one by one would be quadratic.
        let rest_ms = self.member_count() as u64 / 256;
        turn.effects.wake_ms = turn.effects.wake_ms.max(turn.now.monotonic_ms + rest_ms);
    }

    pub fn connection_closed(&mut self, turn: &mut Turn<W>, connection: u64, grace_ms: u64) {
        if self.member_count() > 0 && self.closed.len() < turn.config.limits.members {
            let due_ms = turn.now.monotonic_ms.saturating_add(grace_ms);
            self.closed.push((connection, due_ms));
            turn.wake_by(due_ms);
        }
    }

    /// Erases the records of a group without members, and leaves it as if it only ever had offsets.
    pub fn erase_membership(&mut self, turn: &mut Turn<W>) {
        match &self.membership {
            Membership::Classic(group) => group.erase(turn),
            Membership::Consumer(group) => group.erase(turn),
        }
        self.membership = Membership::Classic(Box::default());
    }

    /// With no caller, it goes because nothing is left in it.
    pub fn delete(&mut self, turn: &mut Turn<W>, by: Option<&Caller>) {
        self.offsets.erase(turn);
        self.erase_membership(turn);
        turn.effects.deleted = true;
        turn.note_event(EventKind::GroupDeleted { by: by.map(|by| by.clipped("", None)) });
    }
}
