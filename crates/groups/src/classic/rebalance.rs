//! The join phase: how it starts, and how it ends in a new generation.

use bytes::Bytes;
use kafka_protocol::ResponseError;

use super::{ClassicGroup, Phase};
use crate::turn::{NEVER, Turn};
use crate::{Answer, Cause};

/// An empty group's first join phase, which goes on for as long as new members keep coming.
pub(super) struct InitialDelay {
    pub saw_newcomer: bool,
    remaining_ms: i32,
}

impl<W> ClassicGroup<W> {
    /// Starts a join phase unless one is under way, and ends it if nobody is missing. The caller has noted why.
    pub fn rebalance(&mut self, turn: &mut Turn<W>) {
        if self.phase != Phase::Joining {
            self.start_join_phase(turn);
        }
        self.end_join_phase_if_complete(turn);
    }

    fn start_join_phase(&mut self, turn: &mut Turn<W>) {
        self.members.values().for_each(|member| turn.note_holding(&member.identity, || self.holding(member)));
        for member in self.members.values_mut() {
            if self.phase == Phase::Syncing {
                member.assignment = Bytes::new();
            }
            member.fail_sync(turn, ResponseError::RebalanceInProgress);
            member.holds.release(turn, Err(ResponseError::RebalanceInProgress));
        }
        let mut timeout_ms = self.rebalance_timeout_ms();
        if self.phase == Phase::Empty {
            let delay_ms = turn.config.initial_rebalance_delay_ms;
            self.initial_delay =
                Some(InitialDelay { saw_newcomer: false, remaining_ms: timeout_ms.saturating_sub(delay_ms) });
            timeout_ms = delay_ms;
        }
        self.enter(turn, Phase::Joining);
        self.deadline_ms = turn.deadline(timeout_ms);
    }

    pub(super) fn end_join_phase_if_complete(&mut self, turn: &mut Turn<W>) {
        let complete = match self.initial_delay {
            Some(_) => turn.config.initial_rebalance_delay_ms <= 0 || self.members.is_empty(),
            None => self.joined == self.members.len() && self.pending.is_empty(),
        };
        if self.phase == Phase::Joining && complete {
            self.end_join_phase(turn);
        }
    }

    pub(super) fn join_phase_timed_out(&mut self, turn: &mut Turn<W>) {
        match &mut self.initial_delay {
            Some(delay) if delay.saw_newcomer && delay.remaining_ms > 0 => {
                let wait_ms = delay.remaining_ms.min(turn.config.initial_rebalance_delay_ms);
                *delay = InitialDelay { saw_newcomer: false, remaining_ms: delay.remaining_ms - wait_ms };
                self.deadline_ms = turn.deadline(wait_ms);
            }
            _ => self.end_join_phase(turn),
        }
    }

    fn end_join_phase(&mut self, turn: &mut Turn<W>) {
        self.initial_delay = None;
        self.evict_where(turn, |_, member| {
            (member.join.is_none() && member.identity.instance_id.is_none()).then_some(Cause::RebalanceTimeout)
        });
        if self.joined == 0 && !self.members.is_empty() {
            // Only silent static members are left, and none of them can lead.
            self.deadline_ms = turn.deadline(self.rebalance_timeout_ms().max(1000));
            return;
        }
        if self.leader.as_ref().is_none_or(|leader| self.members[leader].join.is_none()) {
            self.leader = self.members.iter().find(|(_, member)| member.join.is_some()).map(|(id, _)| id.clone());
        }
        self.generation += 1;
        self.protocol = self.elect_protocol();
        if self.members.is_empty() {
            self.enter(turn, Phase::Empty);
            self.deadline_ms = NEVER;
            return self.record(turn);
        }
        self.enter(turn, Phase::Syncing);
        self.deadline_ms = turn.deadline(self.rebalance_timeout_ms());
        // Otherwise a restart now would bring back the instance's former id, and fence the live process for good.
        if self.unrecorded_instance && self.recorded {
            self.record(turn);
        }
        for member in self.members.values_mut() {
            member.owes_sync = true;
            member.renew_session(turn);
            member.holds.new_generation(turn);
        }
        self.answer_or_hold_joins(turn);
    }

    pub(super) fn answer_join(&mut self, turn: &mut Turn<W>, index: usize) {
        if let Some((waiter, _)) = self.members[index].join.take() {
            self.joined -= 1;
            self.members[index].renew_session(turn);
            turn.release(waiter, Answer::Join(self.join_response(index)));
        }
    }

    pub(super) fn rebalance_timeout_ms(&self) -> i32 {
        self.members.values().map(|member| member.timeouts.rebalance_ms).max().unwrap_or(0)
    }
}
