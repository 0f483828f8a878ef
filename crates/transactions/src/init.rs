//! InitProducerId: a producer takes a transactional id, and fences whoever had it.

use kafka_protocol::ResponseError;

use crate::transaction::LAST_EPOCH;
use crate::{Cause, Coordinator, Outcome, Producer, Refusal, State, Step, Transaction};

impl Coordinator {
    /// `claimed` is the producer's own id and epoch, if it is only asking for the next.
    pub fn init(
        &mut self,
        step: &mut Step,
        id: &str,
        timeout_ms: i32,
        claimed: Option<Producer>,
        unused_id: Option<i64>,
    ) -> Outcome<Producer> {
        let outcome = if id.is_empty() || id.len() > i16::MAX as usize {
            Err(ResponseError::InvalidRequest.into())
        } else if !(1..=self.config.max_timeout_ms).contains(&timeout_ms) {
            Err(ResponseError::InvalidTransactionTimeout.into())
        } else {
            self.take_over(step, id, timeout_ms, claimed, unused_id)
        };
        self.outcome(id, outcome)
    }

    fn take_over(
        &mut self,
        step: &mut Step,
        id: &str,
        timeout_ms: i32,
        claimed: Option<Producer>,
        unused_id: Option<i64>,
    ) -> Result<Producer, Refusal> {
        let Some(transaction) = self.get(id) else {
            let producer = Producer::first_of(unused_id)?;
            self.insert(id, Transaction::new(producer, timeout_ms))?;
            self.record(step, id, Cause::Asked);
            return Ok(producer);
        };
        let is_retry = claimed.is_some_and(|claimed| transaction.is_lagging(claimed));
        let is_own = |claimed: Producer| claimed == transaction.producer || Some(claimed.id) == transaction.next_id;
        if !is_retry && !claimed.is_none_or(is_own) {
            return Err(ResponseError::ProducerFenced.into());
        }
        if transaction.state == State::Ongoing || transaction.state.is_ending() {
            let _ = self.abort(step, id, Cause::Fenced);
            return Err(Refusal::Ending);
        }
        let epoch = i32::from(transaction.producer.epoch) + i32::from(!is_retry);
        match i16::try_from(epoch) {
            Ok(epoch @ ..=LAST_EPOCH) => transaction.producer.epoch = epoch,
            _ => transaction.rotate(Producer::first_of(unused_id)?),
        }
        let Transaction { producer, previous_id, .. } = *transaction;
        *transaction =
            Transaction { previous_id, may_lag: claimed.is_some(), ..Transaction::new(producer, timeout_ms) };
        self.record(step, id, Cause::Asked);
        Ok(producer)
    }

    /// Does what a new producer would, but leaves the id to nobody: its producer cannot even ask for the next epoch.
    pub fn fence(&mut self, step: &mut Step, id: &str, unused_id: Option<i64>) -> Outcome<()> {
        let outcome = match self.get(id).map(|transaction| transaction.timeout_ms) {
            Some(timeout_ms) => self.take_over(step, id, timeout_ms, None, unused_id).map(drop),
            None => Err(ResponseError::TransactionalIdNotFound.into()),
        };
        self.outcome(id, outcome)
    }
}
