//! Where the classic protocol's four requests enter: checks that need no group, then the group's turn.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::leave_group_response::MemberResponse;
use kafka_protocol::messages::{
    HeartbeatRequest, HeartbeatResponse, JoinGroupRequest, LeaveGroupRequest, LeaveGroupResponse, SyncGroupRequest,
};

use super::holds::heartbeat_response;
use crate::config::MAX_STRING_BYTES;
use crate::coordinator::Wait;
use crate::group::Membership;
use crate::refusals::{code, sync_error};
use crate::{Answer, Caller, Config, Coordinator, Refuse, Reply, Step};

impl<W> Coordinator<W> {
    /// The answer goes to `waiter`, in this step or a later one.
    pub fn join_group(&mut self, step: &mut Step<W>, caller: &Caller, request: &JoinGroupRequest, waiter: W) {
        let index = check_join(&self.config, caller, request).and_then(|()| match request.member_id.is_empty() {
            true => self.find_or_create(&request.group_id),
            false => self.group_of_member(&request.group_id),
        });
        match index {
            Err(error) => {
                let (least_ms, most_ms) = (self.config.min_session_timeout_ms, self.config.max_session_timeout_ms);
                self.note_refused_join(step, &request.group_id, caller, error, || {
                    let asked_ms = request.session_timeout_ms;
                    format!("Its session.timeout.ms is {asked_ms}, and the broker allows {least_ms} to {most_ms}.")
                });
                self.turn_away(step, waiter, Answer::Join(request.refuse(caller.version, error)));
            }
            Ok(index) => self.run(step, index, |group, turn| {
                group.note_if_fenced(turn, caller, &request.member_id, request.group_instance_id.as_deref());
                if request.member_id.is_empty()
                    && matches!(&group.membership, Membership::Consumer(group) if group.members.is_empty())
                {
                    group.erase_membership(turn);
                }
                let response = match &mut group.membership {
                    Membership::Classic(group) => return group.join(turn, caller, request, waiter),
                    Membership::Consumer(group) if group.members.is_empty() => {
                        request.refuse(caller.version, ResponseError::UnknownMemberId)
                    }
                    Membership::Consumer(group) => group.classic_join(turn, caller, request),
                };
                let response = group.downgrade_for_joiner(turn, caller.version, response);
                turn.release(waiter, Answer::Join(response));
            }),
        }
    }

    /// The answer goes to `waiter`, in this step or a later one.
    pub fn sync_group(&mut self, step: &mut Step<W>, caller: &Caller, request: &SyncGroupRequest, waiter: W) {
        let names_protocol = caller.version < 5 || (request.protocol_type.is_some() && request.protocol_name.is_some());
        let index = if names_protocol {
            self.group_of_member(&request.group_id)
        } else {
            Err(ResponseError::InconsistentGroupProtocol)
        };
        match index {
            Err(error) => self.turn_away(step, waiter, Answer::Sync(sync_error(error))),
            Ok(index) => self.run(step, index, |group, turn| {
                group.note_if_fenced(turn, caller, &request.member_id, request.group_instance_id.as_deref());
                match &mut group.membership {
                    Membership::Classic(group) => group.sync(turn, caller, request, waiter),
                    Membership::Consumer(group) => {
                        let response = group.classic_sync(turn, caller, request).unwrap_or_else(sync_error);
                        turn.release(waiter, Answer::Sync(response));
                    }
                }
            }),
        }
    }

    pub fn heartbeat(
        &mut self,
        step: &mut Step<W>,
        caller: &Caller,
        request: &HeartbeatRequest,
    ) -> Reply<HeartbeatResponse> {
        self.beat(step, caller, request, &mut None).map(heartbeat_response)
    }

    /// As [`heartbeat`](Self::heartbeat), for a caller that tolerates holds: while the group has no news, the answer
    /// waits until just before the member's next heartbeat is due. It goes to `waiter`, in this step or a later one.
    pub fn hold_heartbeat(&mut self, step: &mut Step<W>, caller: &Caller, request: &HeartbeatRequest, waiter: W) {
        let mut waiter = Some(waiter);
        let reply = self.beat(step, caller, request, &mut waiter);
        if let Some(waiter) = waiter {
            step.output.released.push((waiter, reply.map(heartbeat_response).map(Answer::Heartbeat)));
        }
    }

    /// Answers the member's held request now, if it has one. Call it when another request arrives behind a Heartbeat,
    /// JoinGroup or SyncGroup on its connection, since replies go in order.
    pub fn end_hold(&mut self, step: &mut Step<W>, group_id: &str, member_id: &str) {
        if let Some(index) = self.find(group_id) {
            self.run(step, index, |group, turn| match &mut group.membership {
                Membership::Classic(group) => group.end_hold(turn, member_id),
                Membership::Consumer(_) => {}
            });
        }
    }

    /// Answers the member's waiting JoinGroup with REBALANCE_IN_PROGRESS. Call it when a LeaveGroup arrives behind
    /// that, or a member that is closing would be given partitions, and keep them for a whole session.
    pub fn abandon_join(&mut self, step: &mut Step<W>, group_id: &str, member_id: &str) {
        if let Some(index) = self.find(group_id) {
            self.run(step, index, |group, turn| match &mut group.membership {
                Membership::Classic(group) => group.abandon_join(turn, member_id),
                Membership::Consumer(_) => {}
            });
        }
    }

    pub fn leave_group(
        &mut self,
        step: &mut Step<W>,
        caller: &Caller,
        request: &LeaveGroupRequest,
    ) -> Reply<LeaveGroupResponse> {
        if request.group_id.is_empty() {
            return Reply::at_once(request.refuse(caller.version, ResponseError::InvalidGroupId));
        }
        let only = [MemberIdentity::default().with_member_id(request.member_id.clone())];
        let leavers = if caller.version < 3 { &only[..] } else { &request.members };
        let outcomes = match self.find(&request.group_id) {
            None => self.absent(vec![Err(ResponseError::UnknownMemberId); leavers.len()]),
            Some(index) => self.visit(step, index, Wait::Membership, |group, turn| {
                let outcomes = match &mut group.membership {
                    Membership::Classic(group) => group.leave(turn, caller, leavers),
                    Membership::Consumer(group) => group.classic_leave(turn, caller, leavers),
                };
                group.downgrade_if_all_classic(turn);
                outcomes
            }),
        };
        outcomes.map(|outcomes| {
            if caller.version < 3 {
                return LeaveGroupResponse::default().with_error_code(code(outcomes[0]));
            }
            let members = leavers.iter().zip(outcomes).map(|(leaver, outcome)| {
                MemberResponse::default()
                    .with_member_id(leaver.member_id.clone())
                    .with_group_instance_id(leaver.group_instance_id.clone())
                    .with_error_code(code(outcome))
            });
            LeaveGroupResponse::default().with_members(members.collect())
        })
    }

    /// Takes the waiter if the heartbeat is held.
    fn beat(
        &mut self,
        step: &mut Step<W>,
        caller: &Caller,
        request: &HeartbeatRequest,
        waiter: &mut Option<W>,
    ) -> Reply<Result<(), ResponseError>> {
        match self.group_of_member(&request.group_id) {
            Err(error) => self.absent(Err(error)),
            Ok(index) => self.visit(step, index, Wait::Membership, |group, turn| {
                let outcome = match &mut group.membership {
                    Membership::Classic(group) => group.heartbeat(turn, caller, request, waiter),
                    Membership::Consumer(group) => group.classic_heartbeat(turn, caller, request),
                };
                if outcome == Err(ResponseError::FencedInstanceId) {
                    group.note_if_fenced(turn, caller, &request.member_id, request.group_instance_id.as_deref());
                }
                outcome
            }),
        }
    }

    fn group_of_member(&self, group_id: &str) -> Result<usize, ResponseError> {
        if group_id.is_empty() {
            return Err(ResponseError::InvalidGroupId);
        }
        self.find(group_id).ok_or(ResponseError::UnknownMemberId)
    }

    fn turn_away(&self, step: &mut Step<W>, waiter: W, answer: Answer) {
        step.output.released.push((waiter, self.absent(answer)));
    }
}

fn check_join(config: &Config, caller: &Caller, request: &JoinGroupRequest) -> Result<(), ResponseError> {
    if request.group_id.is_empty() {
        return Err(ResponseError::InvalidGroupId);
    }
    if !(config.min_session_timeout_ms..=config.max_session_timeout_ms).contains(&request.session_timeout_ms) {
        return Err(ResponseError::InvalidSessionTimeout);
    }
    let instance_id = request.group_instance_id.as_deref().unwrap_or("");
    let names = request.protocols.iter().map(|protocol| protocol.name.as_str());
    let mut strings = names.chain([instance_id, &request.member_id, &request.protocol_type, caller.client_id]);
    let size_bytes: usize =
        request.protocols.iter().map(|protocol| protocol.name.len() + protocol.metadata.len()).sum();
    if request.protocols.len() > config.limits.member_protocols
        || size_bytes > config.limits.member_metadata_bytes
        || strings.any(|text| text.len() > MAX_STRING_BYTES)
    {
        return Err(ResponseError::InvalidRequest);
    }
    Ok(())
}
