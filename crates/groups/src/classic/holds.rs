//! Heartbeats, and telling members of a rebalance at once.
//!
//! A member hears of a rebalance only in a reply. So a reply that has no news is held back, for clients that tolerate
//! it: a Heartbeat until the next one is nearly due, and a JoinGroup or SyncGroup when a cooperative second round is
//! certain.

use foldhash::HashSet;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};

use super::habits::Habits;
use super::{ClassicGroup, Member, Phase, embedded};
use crate::group::Claim;
use crate::refusals::code;
use crate::turn::Turn;
use crate::{Answer, Caller};

/// How long a JoinGroup waits for the leader's assignment, and either it or a SyncGroup for the second round.
const SECOND_ROUND_WAIT_MS: i32 = 1_000;

pub(super) fn heartbeat_response(outcome: Result<(), ResponseError>) -> HeartbeatResponse {
    HeartbeatResponse::default().with_error_code(code(outcome))
}

/// One member's held heartbeat, and what decides whether its replies are held.
pub(super) struct Holds<W> {
    /// With the time at which it is answered, news or not.
    held: Option<(W, u64)>,
    pub habits: Habits,
    /// As of its last JoinGroup or SyncGroup, unless another request came behind that.
    pub tolerated: bool,
    /// This generation's assignment takes partitions from it, so it will join again by itself.
    pub revokes: bool,
}

impl<W> Default for Holds<W> {
    fn default() -> Self {
        Self { held: None, habits: Habits::default(), tolerated: false, revokes: false }
    }
}

impl<W> Holds<W> {
    pub fn release(&mut self, turn: &mut Turn<W>, outcome: Result<(), ResponseError>) {
        if let Some((waiter, _)) = self.held.take() {
            turn.release(waiter, Answer::Heartbeat(heartbeat_response(outcome)));
        }
    }

    pub fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    pub fn new_generation(&mut self, turn: &Turn<W>) {
        self.habits.joined(turn.now.monotonic_ms);
        self.revokes = false;
    }
}

impl<W> ClassicGroup<W> {
    /// Takes the waiter, if there is one and the heartbeat is held.
    pub fn heartbeat(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        request: &HeartbeatRequest,
        waiter: &mut Option<W>,
    ) -> Result<(), ResponseError> {
        let index =
            self.current_member(&Claim::new(&request.member_id, &request.group_instance_id, request.generation_id))?;
        let member = &mut self.members[index];
        member.holds.release(turn, Ok(()));
        member.heard(turn, caller);
        let session_ms = member.timeouts.session_ms.max(0) as u64;
        let hold_ms = member.holds.habits.heartbeat(turn.now.monotonic_ms, caller.connection, session_ms);
        if self.phase == Phase::Joining {
            return Err(ResponseError::RebalanceInProgress);
        }
        if let Some(hold_ms) = hold_ms.filter(|_| self.phase == Phase::Stable && caller.tolerates_holds)
            && let Some(waiter) = waiter.take()
        {
            member.holds.held = Some((waiter, turn.deadline(hold_ms as i32)));
            member.holds.habits.held_on(caller.connection);
        }
        Ok(())
    }

    pub fn end_hold(&mut self, turn: &mut Turn<W>, member_id: &str) {
        let Some(index) = self.members.get_index_of(member_id.as_bytes()) else { return };
        let member = &mut self.members[index];
        // A JoinGroup or SyncGroup that still waits for others must not be held afterwards.
        member.holds.tolerated &= member.join.is_none() && member.sync.is_none();
        if self.phase != Phase::Joining {
            self.answer_join(turn, index);
        }
        if self.phase == Phase::Stable {
            self.members[index].holds.habits.sent_during_hold();
            self.members[index].holds.release(turn, Ok(()));
            self.answer_sync(turn, index);
        }
    }

    pub(super) fn end_due_holds(&mut self, turn: &mut Turn<W>) {
        let wait_is_over = self.phase != Phase::Joining && turn.is_due(self.second_round_ms);
        for index in 0..self.members.len() {
            let holds = &mut self.members[index].holds;
            if holds.held.as_ref().is_some_and(|(_, until_ms)| turn.is_due(*until_ms)) {
                holds.habits.hold_ran_out(turn.now.monotonic_ms);
                holds.release(turn, Ok(()));
            }
            if wait_is_over {
                self.answer_join(turn, index);
            }
            if wait_is_over && self.phase == Phase::Stable {
                self.answer_sync(turn, index);
            }
        }
    }

    /// Answers the joins of a new generation, except those of newcomers to a cooperative group. They get nothing from
    /// a first round, and a join that still waits counts for the second. Made to join again, librdkafka would first
    /// pause for a second or two.
    pub(super) fn answer_or_hold_joins(&mut self, turn: &mut Turn<W>) {
        let owns = |member: &Member<W>| {
            let subscription = embedded::subscription(member.protocols.metadata(self.protocol.as_deref()));
            subscription.is_some_and(|subscription| embedded::each(&subscription.owned).next().is_some())
        };
        let may_hold = self.has_consumers() && self.members.values().any(|member| member.holds.tolerated);
        let owners: Vec<_> = self.members.values().filter(|_| may_hold).map(owns).collect();
        let is_cooperative = owners.contains(&true);
        self.second_round_ms = 0;
        if is_cooperative {
            self.await_second_round(turn);
        }
        for index in 0..self.members.len() {
            let is_newcomer = is_cooperative && owners.get(index) == Some(&false) && !self.is_leader(index);
            if !(is_newcomer && self.members[index].holds.tolerated) {
                self.answer_join(turn, index);
            }
        }
    }

    fn await_second_round(&mut self, turn: &mut Turn<W>) {
        let timeouts = self.members.values().map(|member| member.timeouts);
        let shortest_ms = timeouts.map(|timeouts| timeouts.session_ms.min(timeouts.rebalance_ms)).min();
        self.second_round_ms = turn.deadline(SECOND_ROUND_WAIT_MS.min(shortest_ms.unwrap_or(0) / 3));
    }

    /// A cooperative leader moves a partition in two rounds: in the first, its owner loses it and nobody gets it.
    pub(super) fn foresee_second_round(&mut self, turn: &mut Turn<W>) {
        self.second_round_ms = 0;
        let revokers = self.revokers().unwrap_or_default();
        if !revokers.is_empty() {
            self.await_second_round(turn);
        }
        turn.note_assignment((!revokers.is_empty()).then(|| self.rebalance_timeout_ms()));
        revokers.into_iter().for_each(|index| self.members[index].holds.revokes = true);
    }

    /// The members that own a partition which the assignment gives to nobody.
    pub fn revokers(&self) -> Option<Vec<usize>> {
        if !self.has_consumers() {
            return None;
        }
        let metadata = self.members.values().map(|member| member.protocols.metadata(self.protocol.as_deref()));
        let subscriptions: Vec<_> = metadata.map(|bytes| embedded::subscription(bytes)).collect::<Option<_>>()?;
        if subscriptions.iter().all(|subscription| subscription.owned.is_empty()) {
            return None;
        }
        let mut assigned = HashSet::default();
        for member in self.members.values() {
            assigned.extend(embedded::each(&embedded::assignment(&member.assignment)?.partitions));
        }
        let revokes =
            |index: &usize| embedded::each(&subscriptions[*index].owned).any(|owned| !assigned.contains(&owned));
        Some((0..subscriptions.len()).filter(revokes).collect())
    }

    /// Whether the member's JoinGroup or SyncGroup waits for the second round. Answered now, the member would hear of that round
    /// only at its next heartbeat.
    pub(super) fn awaits_second_round(&self, turn: &mut Turn<W>, index: usize) -> bool {
        let holds = &self.members[index].holds;
        self.phase == Phase::Stable && holds.tolerated && !holds.revokes && !turn.is_due(self.second_round_ms)
    }
}
