//! JoinGroup: who is let in, and whether that takes a rebalance.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use kafka_protocol::protocol::StrBytes;

use super::causes::subscription_hash;
use super::{ClassicGroup, Member, Phase, Protocols, Timeouts, identify, max_size};
use crate::history::Trigger;
use crate::refusals::join_error;
use crate::turn::{Turn, keep};
use crate::{Answer, Caller, Cause, Identity};

/// How much of a client id or instance id goes into a member id.
const MAX_ID_PREFIX_CHARS: usize = 1024;

pub(crate) fn new_member_id<W>(turn: &mut Turn<W>, caller: &Caller, instance_id: Option<&str>) -> StrBytes {
    let prefix: String = instance_id.unwrap_or(caller.client_id).chars().take(MAX_ID_PREFIX_CHARS).collect();
    keep(&format!("{prefix}-{}", turn.random_uuid()))
}

enum Admission {
    /// The member at this index waits for the join phase to end.
    Wait(usize),
    Answer(JoinGroupResponse),
}

impl<W> ClassicGroup<W> {
    pub fn join(&mut self, turn: &mut Turn<W>, caller: &Caller, request: &JoinGroupRequest, waiter: W) {
        let admission = self.admit(turn, caller, request);
        if request.member_id.is_empty() {
            turn.note_return(caller, || subscription_hash(&Protocols::of(request)));
        }
        match admission {
            Ok(Admission::Wait(index)) => {
                // A join that the member gave up on may still be here.
                self.dismiss_waiters(turn, index, ResponseError::RebalanceInProgress);
                let member = &mut self.members[index];
                member.join = Some((waiter, caller.version));
                member.connection = caller.connection;
                member.holds.tolerated = caller.tolerates_holds;
                self.joined += 1;
                if self.phase != Phase::Syncing {
                    turn.note_waited_for(&member.identity);
                }
                self.rebalance(turn);
            }
            Ok(Admission::Answer(response)) => turn.release(waiter, Answer::Join(response)),
            Err(error) => {
                if !self.members.is_empty() {
                    turn.note_refused_join(caller, error, || self.support.misfit(&self.protocol_type, request));
                }
                let forgotten = error == ResponseError::GroupMaxSizeReached;
                let member_id = if forgotten { StrBytes::new() } else { request.member_id.clone() };
                turn.release(waiter, Answer::Join(join_error(caller.version, member_id, error)));
            }
        }
    }

    fn admit(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &JoinGroupRequest,
    ) -> Result<Admission, ResponseError> {
        let instance_id = request.group_instance_id.as_deref();
        let (protocols, reason) = (Protocols::of(request), request.reason.as_deref());
        let timeouts = Timeouts::new(request.session_timeout_ms, request.rebalance_timeout_ms);
        let is_new = request.member_id.is_empty();
        let predecessor = instance_id.filter(|_| is_new).and_then(|id| self.instances.get(id.as_bytes()));
        let known = self.members.get_index_of(predecessor.unwrap_or(&request.member_id));

        self.check_room(turn, request, known, &protocols)?;
        let type_fits = match self.phase {
            Phase::Empty => !request.protocol_type.is_empty(),
            _ => request.protocol_type == self.protocol_type,
        };
        if !type_fits || self.support.first_shared(&protocols).is_none() {
            return Err(ResponseError::InconsistentGroupProtocol);
        }

        let member_id = if is_new {
            new_member_id(turn, caller, instance_id)
        } else if instance_id.is_none()
            && let Some((member_id, _)) = self.pending.swap_remove_entry(&request.member_id)
        {
            member_id
        } else {
            let index = identify(&self.members, &self.instances, &request.member_id, instance_id)?;
            // A join that it gave up on must not stand for it in the next round.
            self.abandon_join(turn, &request.member_id);
            return Ok(self.rejoin(turn, index, caller, timeouts, protocols, reason));
        };
        if is_new && instance_id.is_none() && caller.version >= 4 {
            if self.pending.len() >= turn.config.limits.pending_members {
                return Err(ResponseError::CoordinatorNotAvailable);
            }
            self.pending.insert(member_id.clone(), turn.deadline(timeouts.session_ms));
            return Ok(Admission::Answer(join_error(caller.version, member_id, ResponseError::MemberIdRequired)));
        }

        let mut member = Member::new(Identity::new(member_id, instance_id, caller), timeouts, protocols);
        member.joined_wall_ms = turn.now.wall_ms;
        self.unrecorded_instance |= instance_id.is_some();
        if let Some(index) = known {
            return Ok(self.replace_static(turn, caller, index, member, reason));
        }
        if self.phase == Phase::Empty {
            self.protocol_type = keep(&request.protocol_type);
        }
        if let Some(delay) = &mut self.initial_delay {
            delay.saw_newcomer = true;
        }
        turn.note_arrival(&member.identity, reason);
        Ok(Admission::Wait(self.insert(member)))
    }

    fn check_room(
        &mut self,
        turn: &mut Turn<W>,
        request: &JoinGroupRequest,
        known: Option<usize>,
        protocols: &Protocols,
    ) -> Result<(), ResponseError> {
        let member = known.map(|index| &self.members[index]);
        let others_bytes = self.support.size_bytes - member.map_or(0, |member| member.protocols.size_bytes());
        // In a join phase only those who have joined count, which is how a group shrinks to a lowered limit.
        let has_seat = match self.phase {
            Phase::Joining => member.is_some_and(|member| member.join.is_some()) || self.joined < max_size(turn.config),
            _ => known.is_some() || self.members.len() < max_size(turn.config),
        };
        let within_limits = others_bytes + protocols.size_bytes() <= turn.config.limits.group_metadata_bytes
            && (known.is_some() || self.members.len() < turn.config.limits.members);
        if has_seat && within_limits {
            return Ok(());
        }
        self.pending.swap_remove(&request.member_id);
        if let Some(index) = known.filter(|_| !has_seat) {
            self.evict(turn, index, Cause::GroupTooLarge);
        }
        self.end_join_phase_if_complete(turn);
        Err(ResponseError::GroupMaxSizeReached)
    }

    fn rejoin(
        &mut self,
        turn: &mut Turn<W>,
        index: usize,
        caller: &Caller,
        timeouts: Timeouts,
        protocols: Protocols,
        reason: Option<&str>,
    ) -> Admission {
        let unchanged = self.members[index].protocols == protocols;
        if unchanged && (self.phase == Phase::Syncing || (self.phase == Phase::Stable && !self.is_leader(index))) {
            self.members[index].connection = caller.connection;
            return Admission::Answer(self.join_response(index));
        }
        self.note_rejoin(turn, index, &protocols, reason);
        let member = &mut self.members[index];
        member.timeouts = timeouts;
        if !unchanged {
            self.support.add(&protocols);
            self.support.remove(&std::mem::replace(&mut member.protocols, protocols));
        }
        Admission::Wait(index)
    }

    /// A static member has restarted. It takes over from its former self, with no rebalance if the group can do
    /// without one.
    fn replace_static(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        index: usize,
        mut member: Member<W>,
        reason: Option<&str>,
    ) -> Admission {
        let (old_leader, leads) = (self.leader.clone(), self.is_leader(index));
        // Its former self would have started a cooperative second round. The new process does not know to.
        let owed_round =
            self.phase == Phase::Stable && self.revokers().is_some_and(|revokers| revokers.contains(&index));
        self.note_succession(turn, caller, index, &member.identity);
        let old = self.take(turn, index, ResponseError::FencedInstanceId);
        let new_topics = self.new_topics(turn, &old, &member.protocols);
        (member.assignment, member.owes_sync) = (old.assignment, old.owes_sync);
        member.heard(turn, caller);
        if leads {
            self.leader = Some(member.identity.member_id.clone());
        }
        // It keeps its place, which breaks ties in the vote.
        let last = self.insert(member);
        self.members.swap_indices(index, last);

        let trigger = match new_topics {
            None if self.phase != Phase::Stable || owed_round => Some(Trigger::of(Cause::StaticMemberReplaced, None)),
            None if self.elect_protocol() != self.protocol => Some(Trigger::of(Cause::AssignorChanged, None)),
            new_topics => new_topics,
        };
        if let Some(trigger) = trigger {
            turn.note_cause(Trigger { member: Some(&self.members[index].identity), reason, ..trigger });
            return Admission::Wait(index);
        }
        self.record(turn);
        Admission::Answer(self.takeover_response(index, caller.version, old_leader.unwrap_or_default()))
    }

    /// For a member that takes its place in a stable group. If it leads, it must watch the topics but not assign.
    pub fn takeover_response(&self, index: usize, version: i16, old_leader: StrBytes) -> JoinGroupResponse {
        let response = self.join_response(index);
        match version {
            9.. => response.with_skip_assignment(self.is_leader(index)),
            // An older client cannot be told to skip the assignment, so it must not learn that it leads.
            _ => response.with_leader(old_leader).with_members(Vec::new()),
        }
    }

    pub fn abandon_join(&mut self, turn: &mut Turn<W>, member_id: &str) {
        if let Some(member) = self.members.get_mut(member_id.as_bytes())
            && member.fail_join(turn, ResponseError::RebalanceInProgress)
        {
            self.joined -= 1;
            member.renew_session(turn);
        }
    }

    pub fn elect_protocol(&self) -> Option<StrBytes> {
        self.support.elect(self.members.values().map(|member| &member.protocols))
    }

    pub(super) fn join_response(&self, index: usize) -> JoinGroupResponse {
        let listed = if self.is_leader(index) { self.members.len() } else { 0 };
        let members = self.members.values().take(listed).map(|member| {
            JoinGroupResponseMember::default()
                .with_member_id(member.identity.member_id.clone())
                .with_group_instance_id(member.identity.instance_id.clone())
                .with_metadata(member.protocols.metadata(self.protocol.as_deref()).clone())
        });
        JoinGroupResponse::default()
            .with_generation_id(self.generation)
            .with_protocol_type(Some(self.protocol_type.clone()))
            .with_protocol_name(self.protocol.clone())
            .with_leader(self.leader.clone().unwrap_or_default())
            .with_member_id(self.members[index].identity.member_id.clone())
            .with_members(members.collect())
    }
}

impl<W> Member<W> {
    /// Returns whether it had a JoinGroup waiting.
    pub(super) fn fail_join(&mut self, turn: &mut Turn<W>, error: ResponseError) -> bool {
        let Some((waiter, version)) = self.join.take() else { return false };
        let forgotten = error == ResponseError::UnknownMemberId;
        let member_id = if forgotten { StrBytes::new() } else { self.identity.member_id.clone() };
        turn.release(waiter, Answer::Join(join_error(version, member_id, error)));
        true
    }
}
