//! SyncGroup: relaying the leader's assignment.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};

use super::{ClassicGroup, Member, Phase};
use crate::group::Claim;
use crate::refusals::sync_error;
use crate::turn::Turn;
use crate::{Answer, Caller};

impl<W> ClassicGroup<W> {
    pub fn sync(&mut self, turn: &mut Turn<W>, caller: &Caller, request: &SyncGroupRequest, waiter: W) {
        let index = match self.check_sync(caller, request) {
            Ok(index) => index,
            Err(error) => return turn.release(waiter, Answer::Sync(sync_error(error))),
        };
        let member = &mut self.members[index];
        member.fail_sync(turn, ResponseError::RebalanceInProgress);
        member.sync = Some(waiter);
        member.owes_sync = false;
        member.connection = caller.connection;
        member.holds.tolerated = caller.tolerates_holds;
        if self.phase != Phase::Syncing {
            self.answer_or_hold(turn, index);
        } else if self.is_leader(index) {
            turn.note_waited_for(&self.members[index].identity);
            self.assign(turn, request);
        }
    }

    fn check_sync(&self, caller: &Caller, request: &SyncGroupRequest) -> Result<usize, ResponseError> {
        let index =
            self.current_member(&Claim::new(&request.member_id, &request.group_instance_id, request.generation_id))?;
        // A group that has just turned classic has no leader, and each member was told its own first choice.
        if request.protocol_type.as_ref().is_some_and(|named| *named != self.protocol_type)
            || (request.protocol_name.is_some() && request.protocol_name != self.protocol && self.leader.is_some())
        {
            return Err(ResponseError::InconsistentGroupProtocol);
        }
        // A quicker member may have started the second round already. One that has partitions to give up still gets
        // its assignment, as if it had asked a moment sooner: otherwise they would take a third round.
        let member = &self.members[index];
        let late_revoker = caller.tolerates_holds && member.holds.revokes && member.owes_sync && member.join.is_none();
        if self.phase == Phase::Joining && !late_revoker {
            return Err(ResponseError::RebalanceInProgress);
        }
        Ok(index)
    }

    fn assign(&mut self, turn: &mut Turn<W>, request: &SyncGroupRequest) {
        self.members.values_mut().for_each(|member| member.assignment = Bytes::new());
        for given in &request.assignments {
            if let Some(member) = self.members.get_mut(&given.member_id) {
                member.assignment = Bytes::copy_from_slice(&given.assignment);
            }
        }
        self.enter(turn, Phase::Stable);
        self.record(turn);
        self.foresee_second_round(turn);
        (0..self.members.len()).for_each(|index| self.answer_or_hold(turn, index));
    }

    fn answer_or_hold(&mut self, turn: &mut Turn<W>, index: usize) {
        if !self.awaits_second_round(turn, index) {
            self.answer_join(turn, index);
            self.answer_sync(turn, index);
        }
    }

    pub(super) fn answer_sync(&mut self, turn: &mut Turn<W>, index: usize) {
        let member = &mut self.members[index];
        let response = || {
            SyncGroupResponse::default()
                .with_protocol_type(Some(self.protocol_type.clone()))
                .with_protocol_name(self.protocol.clone())
        };
        member.release_sync(turn, |member| response().with_assignment(member.assignment.clone()));
    }
}

impl<W> Member<W> {
    pub(super) fn fail_sync(&mut self, turn: &mut Turn<W>, error: ResponseError) {
        self.release_sync(turn, |_| sync_error(error));
    }

    /// A session does not run out while a request waits, and starts again at the answer.
    fn release_sync(&mut self, turn: &mut Turn<W>, response: impl FnOnce(&Self) -> SyncGroupResponse) {
        if let Some(waiter) = self.sync.take() {
            turn.release(waiter, Answer::Sync(response(self)));
            self.renew_session(turn);
        }
    }
}
