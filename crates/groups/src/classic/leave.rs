//! How members go: by LeaveGroup, or by a deadline.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::protocol::StrBytes;

use super::{ClassicGroup, Member, Phase, identify};
use crate::group::{Closed, is_gone};
use crate::history::Departure;
use crate::turn::{NEVER, Turn};
use crate::{Caller, Cause, Map};

/// The member that a LeaveGroup entry names. An administrator gives only the instance id.
pub(crate) fn identify_leaver<M>(
    members: &Map<M>,
    instances: &Map<StrBytes>,
    leaver: &MemberIdentity,
) -> Result<usize, ResponseError> {
    let by_instance = leaver.group_instance_id.as_ref().filter(|_| leaver.member_id.is_empty());
    let member_id = by_instance.and_then(|id| instances.get(id)).unwrap_or(&leaver.member_id);
    identify(members, instances, member_id, leaver.group_instance_id.as_deref())
}

impl<W> ClassicGroup<W> {
    pub fn leave(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        leavers: &[MemberIdentity],
    ) -> Vec<Result<(), ResponseError>> {
        let size = self.members.len();
        let outcomes = leavers.iter().map(|leaver| {
            if self.pending.swap_remove(&leaver.member_id).is_none() {
                let index = identify_leaver(&self.members, &self.instances, leaver)?;
                self.evict(turn, index, Departure::asked(caller, leaver, &self.members[index].identity));
            }
            Ok(())
        });
        let outcomes = outcomes.collect();
        self.carry_on(turn, size);
        outcomes
    }

    pub fn wake(&mut self, turn: &mut Turn<W>, closed: &Closed) {
        self.pending.retain(|_, lapse_ms| !turn.is_due(*lapse_ms));
        self.end_due_holds(turn);
        let syncs_overdue = self.phase != Phase::Joining && turn.is_due(self.deadline_ms);
        if syncs_overdue {
            self.deadline_ms = NEVER;
        }
        self.members.values_mut().for_each(|member| closed.cut_off(&member.identity, &mut member.connection));
        let size = self.members.len();
        self.evict_where(turn, |turn, member| {
            if is_gone(turn, member.connection, member.expected_ms()) {
                Some(Cause::ConnectionClosed)
            } else if member.join.is_none() && member.sync.is_none() && turn.is_due(member.session_deadline_ms) {
                Some(Cause::SessionTimeout)
            } else {
                (syncs_overdue && member.owes_sync).then_some(Cause::SyncTimeout)
            }
        });
        self.carry_on(turn, size);
        if self.phase == Phase::Joining && turn.is_due(self.deadline_ms) {
            self.join_phase_timed_out(turn);
        }
    }

    /// After members or pending ids may have gone from a group of `size` members.
    fn carry_on(&mut self, turn: &mut Turn<W>, size: usize) {
        if self.members.len() < size { self.rebalance(turn) } else { self.end_join_phase_if_complete(turn) }
    }

    /// The caller sees to the rebalance.
    pub fn evict<'a>(&mut self, turn: &mut Turn<W>, index: usize, why: impl Into<Departure<'a>>) {
        let was_awaited = self.waits_for(index);
        let member = self.take(turn, index, ResponseError::UnknownMemberId);
        turn.note_departure(self.seat(&member), why.into());
        if was_awaited {
            turn.note_waited_for(&member.identity);
        }
    }

    pub(super) fn evict_where(
        &mut self,
        turn: &mut Turn<W>,
        mut cause: impl FnMut(&mut Turn<W>, &Member<W>) -> Option<Cause>,
    ) {
        for index in (0..self.members.len()).rev() {
            if let Some(cause) = cause(turn, &self.members[index]) {
                self.evict(turn, index, cause);
            }
        }
    }
}
