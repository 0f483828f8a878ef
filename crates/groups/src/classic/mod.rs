//! Classic groups: JoinGroup, SyncGroup, Heartbeat and LeaveGroup, with assignments made by a leader among the members.

mod causes;
mod describe;
pub mod embedded;
mod habits;
mod holds;
mod join;
mod leave;
mod protocols;
mod rebalance;
mod requests;
mod sync;

use bytes::Bytes;
use holds::Holds;
pub(crate) use join::new_member_id;
use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;
pub(crate) use leave::identify_leaver;
pub(crate) use protocols::{Protocols, Support};

use crate::group::{Claim, Subscribed};
use crate::history::Trigger;
use crate::records::Key;
use crate::turn::{NEVER, Turn};
use crate::{Caller, Cause, Config, Identity, Map};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Empty,
    /// PreparingRebalance: waiting for every member's JoinGroup.
    Joining,
    /// CompletingRebalance: waiting for the leader's assignment.
    Syncing,
    Stable,
}

pub(crate) struct ClassicGroup<W> {
    pub phase: Phase,
    /// When the phase began; -1 if the group never had members.
    pub phase_wall_ms: i64,
    pub generation: i32,
    /// Empty if the group never had members.
    pub protocol_type: StrBytes,
    pub protocol: Option<StrBytes>,
    pub leader: Option<StrBytes>,
    pub members: Map<Member<W>>,
    /// Ids handed out with MEMBER_ID_REQUIRED, each with the time at which it lapses.
    pub pending: Map<u64>,
    /// The log has a record of this group.
    pub recorded: bool,
    /// Member ids by instance id.
    pub instances: Map<StrBytes>,
    support: Support,
    /// How many members have a JoinGroup waiting.
    joined: usize,
    /// While joining, when the phase ends; afterwards, when members must have synced.
    deadline_ms: u64,
    initial_delay: Option<rebalance::InitialDelay>,
    /// A static member has an id that the log lacks.
    unrecorded_instance: bool,
    /// Until this time, a cooperative second round is expected.
    second_round_ms: u64,
    discovery: Option<Box<causes::Discovery>>,
}

impl<W> Default for ClassicGroup<W> {
    fn default() -> Self {
        Self {
            phase: Phase::Empty,
            phase_wall_ms: -1,
            generation: 0,
            protocol_type: StrBytes::new(),
            protocol: None,
            leader: None,
            members: Map::default(),
            pending: Map::default(),
            recorded: false,
            instances: Map::default(),
            support: Support::default(),
            joined: 0,
            deadline_ms: NEVER,
            initial_delay: None,
            unrecorded_instance: false,
            second_round_ms: 0,
            discovery: None,
        }
    }
}

pub(crate) struct Member<W> {
    pub identity: Identity,
    pub timeouts: Timeouts,
    pub protocols: Protocols,
    pub assignment: Bytes,
    /// Its waiting JoinGroup, with that request's version.
    join: Option<(W, i16)>,
    sync: Option<W>,
    owes_sync: bool,
    /// Or when the group was loaded.
    joined_wall_ms: i64,
    session_deadline_ms: u64,
    /// Where it was last heard, or [`CUT_OFF`](crate::group::CUT_OFF).
    connection: u64,
    holds: Holds<W>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timeouts {
    pub session_ms: i32,
    pub rebalance_ms: i32,
}

impl Timeouts {
    /// Version 0 has no rebalance timeout, and goes by the session's.
    pub fn new(session_ms: i32, rebalance_ms: i32) -> Self {
        Self { session_ms, rebalance_ms: if rebalance_ms == -1 { session_ms } else { rebalance_ms } }
    }
}

impl<W> Member<W> {
    pub fn new(identity: Identity, timeouts: Timeouts, protocols: Protocols) -> Self {
        Self {
            identity,
            timeouts,
            protocols,
            assignment: Bytes::new(),
            join: None,
            sync: None,
            owes_sync: false,
            joined_wall_ms: 0,
            session_deadline_ms: NEVER,
            connection: 0,
            holds: Holds::default(),
        }
    }

    fn renew_session(&mut self, turn: &mut Turn<W>) {
        self.session_deadline_ms = turn.deadline(self.timeouts.session_ms);
    }

    fn heard(&mut self, turn: &mut Turn<W>, caller: &Caller) {
        self.connection = caller.connection;
        self.renew_session(turn);
    }

    /// When its next heartbeat should have come. Clients advise an interval of at most a third of the session.
    fn expected_ms(&self) -> u64 {
        let session_ms = self.timeouts.session_ms.max(0) as u64;
        let heard_ms = if self.session_deadline_ms == NEVER { 0 } else { self.session_deadline_ms - session_ms };
        heard_ms + self.holds.habits.longest_gap_ms().unwrap_or(session_ms / 3)
    }
}

/// Finds a member under either protocol. With an instance id, the member must be that instance's current one.
pub(crate) fn identify<M>(
    members: &Map<M>,
    instances: &Map<StrBytes>,
    member_id: &str,
    instance_id: Option<&str>,
) -> Result<usize, ResponseError> {
    if let Some(instance_id) = instance_id
        && instances.get(instance_id.as_bytes()).ok_or(ResponseError::UnknownMemberId)? != member_id
    {
        return Err(ResponseError::FencedInstanceId);
    }
    members.get_index_of(member_id.as_bytes()).ok_or(ResponseError::UnknownMemberId)
}

fn max_size(config: &Config) -> usize {
    config.max_size.min(config.limits.members)
}

impl<W> ClassicGroup<W> {
    pub fn state_name(&self) -> &'static str {
        match self.phase {
            Phase::Empty => "Empty",
            Phase::Joining => "PreparingRebalance",
            Phase::Syncing => "CompletingRebalance",
            Phase::Stable => "Stable",
        }
    }

    /// Whether metadata and assignments are in the consumer protocol, and so can be read.
    pub fn has_consumers(&self) -> bool {
        self.protocol_type.as_str() == embedded::PROTOCOL_TYPE
    }

    pub fn subscribed(&self) -> Subscribed<'_> {
        if !self.members.is_empty() && (self.protocol.is_none() || !self.has_consumers()) {
            return Subscribed::Unknown;
        }
        let mut topics = foldhash::HashSet::default();
        for member in self.members.values() {
            match embedded::topics(member.protocols.metadata(self.protocol.as_deref())) {
                Some(names) => topics.extend(names),
                None => return Subscribed::Unknown,
            }
        }
        Subscribed::Topics(topics)
    }

    /// Checks who commits, and counts the commit as a sign of life.
    pub fn admit_commit(&mut self, turn: &mut Turn<W>, caller: &Caller, claim: &Claim) -> Result<(), ResponseError> {
        if claim.generation < 0 && self.phase == Phase::Empty || claim.is_producer_alone() {
            return Ok(());
        }
        let index = self.current_member(claim)?;
        if claim.stager.is_some() {
            // It comes on a producer's connection, and says nothing of the member's own.
            return Ok(());
        }
        if self.phase == Phase::Syncing {
            return Err(ResponseError::RebalanceInProgress);
        }
        self.members[index].heard(turn, caller);
        self.members[index].holds.habits.committed(turn.now.monotonic_ms);
        Ok(())
    }

    /// Starts the sessions of a group that was just put together, and a rebalance if it needs one.
    pub fn resume(&mut self, turn: &mut Turn<W>) {
        for member in self.members.values_mut() {
            member.joined_wall_ms = turn.now.wall_ms;
            member.renew_session(turn);
        }
        let is_leaderless = self.phase == Phase::Stable && self.leader.is_none();
        if is_leaderless || self.members.len() > max_size(turn.config) {
            turn.note_cause(Trigger::of(if is_leaderless { Cause::Reloaded } else { Cause::GroupTooLarge }, None));
            self.rebalance(turn);
        }
    }

    pub fn record(&mut self, turn: &mut Turn<W>) {
        turn.record(|records, group_id| records.classic_group(group_id, self));
        (self.recorded, self.unrecorded_instance) = (true, false);
    }

    pub fn erase(&self, turn: &mut Turn<W>) {
        if self.recorded {
            turn.record(|records, group_id| records.tombstone(group_id, Key::ClassicGroup));
        }
    }

    pub fn insert(&mut self, member: Member<W>) -> usize {
        let id = member.identity.member_id.clone();
        if let Some(instance_id) = &member.identity.instance_id {
            self.instances.insert(instance_id.clone(), id.clone());
        }
        self.support.add(&member.protocols);
        self.members.insert_full(id, member).0
    }

    /// Takes a member out, and answers whatever it has waiting with `error`. The last member takes its index.
    fn take(&mut self, turn: &mut Turn<W>, index: usize, error: ResponseError) -> Member<W> {
        self.dismiss_waiters(turn, index, error);
        let (id, member) = self.members.swap_remove_index(index).expect("the index was just looked up");
        if let Some(instance_id) = &member.identity.instance_id {
            self.instances.swap_remove(instance_id);
        }
        self.support.remove(&member.protocols);
        self.leader.take_if(|leader| *leader == id);
        member
    }

    pub fn dismiss_waiters(&mut self, turn: &mut Turn<W>, index: usize, error: ResponseError) {
        let member = &mut self.members[index];
        self.joined -= usize::from(member.fail_join(turn, error));
        member.fail_sync(turn, error);
        member.holds.release(turn, Err(error));
    }

    fn current_member(&self, claim: &Claim) -> Result<usize, ResponseError> {
        let index = identify(&self.members, &self.instances, claim.member_id, claim.instance_id)?;
        if claim.generation == self.generation { Ok(index) } else { Err(ResponseError::IllegalGeneration) }
    }

    fn is_leader(&self, index: usize) -> bool {
        self.leader.as_ref() == Some(&self.members[index].identity.member_id)
    }

    fn enter(&mut self, turn: &Turn<W>, phase: Phase) {
        (self.phase, self.phase_wall_ms) = (phase, turn.now.wall_ms);
    }
}
