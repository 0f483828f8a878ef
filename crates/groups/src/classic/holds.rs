//! Heartbeats, and telling members of a rebalance at once.
//!
//! A member hears of a rebalance only in a reply. So a reply that has no news is held back, for clients that tolerate
//! it: a Heartbeat until the next one is nearly due, and a SyncGroup when a cooperative second round is certain.

use foldhash::HashSet;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};

use super::{ClassicGroup, Phase, embedded};
use crate::group::Claim;
use crate::refusals::code;
use crate::turn::Turn;
use crate::{Answer, Caller};

/// The pace taken for a member until it shows its own: the clients' default.
const DEFAULT_PACE_MS: u64 = 3_000;
/// Keeps a hold well inside the clients' request timeouts, which the broker is not told.
const MAX_HOLD_MS: u64 = 5_000;
/// A shorter hold would not be worth its timer.
const MIN_HOLD_MS: u64 = 20;
/// How long a SyncGroup waits for the second round.
const SECOND_ROUND_WAIT_MS: i32 = 1_000;

pub(super) fn heartbeat_response(outcome: Result<(), ResponseError>) -> HeartbeatResponse {
    HeartbeatResponse::default().with_error_code(code(outcome))
}

/// One member's held heartbeat, and what is known of its habits.
pub(super) struct Holds<W> {
    /// With the time at which it is answered, news or not.
    held: Option<(W, u64)>,
    /// When it was last heard, and whether that was a heartbeat rather than a join.
    last: Option<(u64, bool)>,
    pace_ms: u64,
    /// It once went to another connection in the middle of a hold, so its request timeout may be shorter than one.
    gave_up: bool,
    /// As of its last SyncGroup.
    pub tolerated: bool,
    /// This generation's assignment takes partitions from it, so it will join again by itself.
    pub revokes: bool,
}

impl<W> Default for Holds<W> {
    fn default() -> Self {
        Self { held: None, last: None, pace_ms: DEFAULT_PACE_MS, gave_up: false, tolerated: false, revokes: false }
    }
}

impl<W> Holds<W> {
    pub fn release(&mut self, turn: &mut Turn<W>, outcome: Result<(), ResponseError>) {
        if let Some((waiter, _)) = self.held.take() {
            turn.release(waiter, Answer::Heartbeat(heartbeat_response(outcome)));
        }
    }

    pub fn new_generation(&mut self, turn: &Turn<W>) {
        self.last = Some((turn.now.monotonic_ms, false));
        self.revokes = false;
    }

    /// Learns from a heartbeat's arrival, and returns for how long it may be held.
    fn observe(&mut self, now_ms: u64, session_ms: u64) -> u64 {
        // After a load, nothing says how much of its session the client thinks it has left.
        let Some((last_ms, was_heartbeat)) = self.last.replace((now_ms, true)) else { return 0 };
        let gap_ms = now_ms - last_ms;
        if was_heartbeat {
            self.pace_ms = gap_ms;
        }
        // The broker counts the session from this arrival. The client counts it from the last reply, which was at
        // most `gap_ms` ago. A hold takes only a part of what either has left.
        let safe_ms = (session_ms / 3).min(session_ms.saturating_sub(gap_ms) / 2);
        (self.pace_ms - self.pace_ms / 64).min(safe_ms).min(MAX_HOLD_MS)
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
        member.holds.gave_up |= member.holds.held.is_some() && member.connection != caller.connection;
        member.holds.release(turn, Ok(()));
        member.heard(turn, caller);
        let hold_ms = member.holds.observe(turn.now.monotonic_ms, member.timeouts.session_ms.max(0) as u64);
        if self.phase == Phase::Joining {
            return Err(ResponseError::RebalanceInProgress);
        }
        if self.phase == Phase::Stable && caller.tolerates_holds && !member.holds.gave_up && hold_ms >= MIN_HOLD_MS {
            member.holds.held = waiter.take().map(|waiter| (waiter, turn.deadline(hold_ms as i32)));
        }
        Ok(())
    }

    pub fn end_hold(&mut self, turn: &mut Turn<W>, member_id: &str) {
        if let Some(index) = self.members.get_index_of(member_id.as_bytes()).filter(|_| self.phase == Phase::Stable) {
            self.members[index].holds.release(turn, Ok(()));
            self.answer_sync(turn, index);
        }
    }

    pub(super) fn end_due_holds(&mut self, turn: &mut Turn<W>) {
        let syncs_due = self.phase == Phase::Stable && turn.is_due(self.second_round_ms);
        for index in 0..self.members.len() {
            let holds = &mut self.members[index].holds;
            if holds.held.as_ref().is_some_and(|(_, until_ms)| turn.is_due(*until_ms)) {
                holds.release(turn, Ok(()));
            }
            if syncs_due {
                self.answer_sync(turn, index);
            }
        }
    }

    /// A cooperative leader moves a partition in two rounds: in the first, its owner loses it and nobody gets it.
    pub(super) fn foresee_second_round(&mut self, turn: &mut Turn<W>) {
        self.second_round_ms = 0;

        let revokers = self.revokers().unwrap_or_default();
        if !revokers.is_empty() {
            let shortest_ms =
                self.members.values().map(|member| member.timeouts.session_ms.min(member.timeouts.rebalance_ms)).min();
            self.second_round_ms = turn.deadline(SECOND_ROUND_WAIT_MS.min(shortest_ms.unwrap_or(0) / 3));
        }
        revokers.into_iter().for_each(|index| self.members[index].holds.revokes = true);
    }

    /// The members that own a partition which the assignment gives to nobody.
    pub(super) fn revokers(&self) -> Option<Vec<usize>> {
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

    /// Whether the member's SyncGroup waits for the second round. Answered now, the member would hear of that round
    /// only at its next heartbeat.
    pub(super) fn holds_sync(&self, turn: &mut Turn<W>, index: usize) -> bool {
        let holds = &self.members[index].holds;
        self.phase == Phase::Stable && holds.tolerated && !holds.revokes && !turn.is_due(self.second_round_ms)
    }
}
