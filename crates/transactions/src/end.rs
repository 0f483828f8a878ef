//! Deciding a transaction: by EndTxn, or against its producer's will.

use kafka_protocol::ResponseError;
use kohort_machine::Reply;

use crate::transaction::LAST_EPOCH;
use crate::{Cause, Coordinator, Outcome, Producer, Protocol, Refusal, State, Step, Transaction};

impl Coordinator {
    /// Returns the id and epoch with which the producer goes on.
    pub fn end(
        &mut self,
        step: &mut Step,
        id: &str,
        claimed: Producer,
        protocol: Protocol,
        is_commit: bool,
        unused_id: Option<i64>,
    ) -> Outcome<Producer> {
        let ended = self.named(id).map_err(Refusal::from).and_then(|transaction| {
            let was_open = transaction.state == State::Ongoing;
            let has_changed = transaction.end(claimed, protocol, is_commit, unused_id)?;
            if !was_open && transaction.state.is_ending() {
                transaction.started_wall_ms = step.now.wall_ms;
            }
            Ok((has_changed, transaction.next_producer()))
        });
        if let Ok((true, _)) = ended {
            self.record(step, id, Cause::Asked);
        }
        self.outcome(id, ended.map(|(_, producer)| producer))
    }

    /// Aborts the open transaction, and raises the epoch so that its producer cannot carry on as if nothing had
    /// happened. Returns whether one was open.
    pub fn abort(&mut self, step: &mut Step, id: &str, cause: Cause) -> Reply<bool> {
        let open = self.get(id).filter(|transaction| transaction.state == State::Ongoing);
        let was_open = open.map(|transaction| transaction.decide(Protocol::V2, false)).is_some();
        if was_open {
            self.record(step, id, cause);
        }
        self.read(id, |_| was_open)
    }
}

impl Transaction {
    /// Returns whether anything changed.
    fn end(
        &mut self,
        claimed: Producer,
        protocol: Protocol,
        is_commit: bool,
        unused_id: Option<i64>,
    ) -> Result<bool, Refusal> {
        let is_v2 = protocol == Protocol::V2;
        let is_retry = self.state.is_commit().is_some() && (!is_v2 || self.is_lagging(claimed));
        if !(is_v2 && is_retry) && self.next_id != Some(claimed.id) {
            self.check(claimed)?;
        }
        if is_retry && self.state.is_commit() != Some(is_commit) {
            return Err(ResponseError::InvalidTxnState.into());
        }
        if self.state.is_ending() {
            return Err(Refusal::Ending);
        }
        if is_retry {
            // A timeout has used up the last epoch.
            let is_exhausted = self.producer.epoch > LAST_EPOCH;
            if is_exhausted {
                self.rotate(Producer::first_of(unused_id)?);
            }
            return Ok(is_exhausted);
        }
        // Under v2 a producer cannot know whether a write of its own began a transaction, so it may abort regardless.
        if self.state != State::Ongoing && (is_commit || !is_v2) {
            return Err(ResponseError::InvalidTxnState.into());
        }
        if is_v2 && self.producer.epoch == LAST_EPOCH {
            self.next_id = Some(Producer::first_of(unused_id)?.id);
        }
        self.decide(protocol, is_commit);
        Ok(true)
    }

    fn decide(&mut self, protocol: Protocol, is_commit: bool) {
        self.state = if is_commit { State::PrepareCommit } else { State::PrepareAbort };
        (self.protocol, self.may_lag) = (protocol, protocol == Protocol::V2);
        self.producer.epoch += i16::from(self.may_lag);
    }

    fn next_producer(&self) -> Producer {
        Producer::first_of(self.next_id).unwrap_or(self.producer)
    }

    pub(crate) fn complete(&mut self) {
        self.state = if self.state == State::PrepareCommit { State::CompleteCommit } else { State::CompleteAbort };
        self.partitions.clear();
        if let Ok(next) = Producer::first_of(self.next_id.take()) {
            self.rotate(next);
        }
    }
}
