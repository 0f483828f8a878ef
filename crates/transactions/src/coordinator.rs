//! The table of transactional ids, and what is common to every step: records, write numbers and alarms.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kohort_machine::{Reply, Time};

use crate::{Cause, Decision, Outcome, Refusal, State, Step, Transaction, records};

const NEVER: u64 = u64::MAX;
/// Ids woken in one step. More stay due, so that requests get the lock in between.
const WAKES_PER_STEP: usize = 256;
/// How long the record of a finished transaction waits for another to share its write.
const LINGER_MS: u64 = 100;

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub max_timeout_ms: i32,
    pub id_expiration_ms: i32,
    /// The most transactional ids of one coordinator.
    pub max_ids: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_timeout_ms: 900_000, id_expiration_ms: 604_800_000, max_ids: 100_000 }
    }
}

struct Slot {
    transaction: Transaction,
    /// What an answer about it waits for.
    last_write: u64,
    alarm_ms: u64,
}

/// The transactional ids of one `__transaction_state` partition. A [`Loader`](crate::Loader) makes one.
pub struct Coordinator {
    pub(crate) config: Config,
    slots: BTreeMap<Arc<str>, Slot>,
    /// When each transaction times out, or each idle id expires.
    alarms: BTreeSet<(u64, Arc<str>)>,
    /// When the records that wait in the output are written.
    flush_ms: u64,
    last_write: u64,
}

impl Coordinator {
    pub(crate) fn new(config: Config, step: &mut Step, loaded: impl Iterator<Item = (Arc<str>, Transaction)>) -> Self {
        let mut coordinator =
            Self { config, slots: BTreeMap::new(), alarms: BTreeSet::new(), flush_ms: NEVER, last_write: 0 };
        for (id, transaction) in loaded {
            coordinator.slots.insert(id.clone(), Slot { transaction, last_write: 0, alarm_ms: NEVER });
            coordinator.follow_up(step, &id, Cause::Loaded);
        }
        coordinator
    }

    /// Answers from a transaction without changing it.
    pub fn read<T>(&self, id: &str, answer: impl FnOnce(Option<&Transaction>) -> T) -> Reply<T> {
        let slot = self.slots.get(id);
        let after_write = slot.map_or(self.last_write, |slot| slot.last_write);
        Reply { after_write, response: answer(slot.map(|slot| &slot.transaction)) }
    }

    /// What `pick` makes of each transaction, in order of id.
    pub fn list<T>(&self, mut pick: impl FnMut(&str, &Transaction) -> Option<T>) -> Reply<Vec<T>> {
        let picked = self.slots.iter().filter_map(|(id, slot)| pick(id, &slot.transaction));
        Reply { after_write: self.last_write, response: picked.collect() }
    }

    /// The monotonic time at which to call [`wake`](Self::wake). Any step may bring it forward.
    pub fn next_alarm(&self) -> Option<u64> {
        Some(self.alarms.first().map_or(NEVER, |(at_ms, _)| *at_ms).min(self.flush_ms)).filter(|&at_ms| at_ms != NEVER)
    }

    /// Aborts transactions that have timed out, and forgets ids that have expired.
    pub fn wake(&mut self, step: &mut Step) {
        for _ in 0..WAKES_PER_STEP {
            let Some((_, id)) = self.alarms.first().filter(|(at_ms, _)| *at_ms <= step.now.monotonic_ms) else { break };
            let id = id.clone();
            if !self.abort(step, &id, Cause::TimedOut).response {
                self.forget(step, &id);
            }
        }
        if self.flush_ms <= step.now.monotonic_ms {
            self.flush(step);
        }
    }

    /// Aborts every open transaction, and forgets each id that awaits no markers.
    pub fn forget_all(&mut self, step: &mut Step) -> Outcome<()> {
        for id in self.slots.keys().cloned().collect::<Vec<_>>() {
            let _ = self.abort(step, &id, Cause::Fenced);
            if !self.slots[&id].transaction.state.is_ending() {
                self.forget(step, &id);
            }
        }
        self.outcome("", if self.slots.is_empty() { Ok(()) } else { Err(Refusal::Ending) })
    }

    fn forget(&mut self, step: &mut Step, id: &Arc<str>) {
        let slot = self.slots.remove(id).expect("it was just read");
        self.alarms.remove(&(slot.alarm_ms, id.clone()));
        records::erase(&mut step.output.records, id);
        self.flush(step);
    }

    /// Finishes a transaction that was decided.
    pub fn markers_written(&mut self, step: &mut Step, id: &str) {
        let Some(transaction) = self.get(id).filter(|transaction| transaction.state.is_ending()) else { return };
        transaction.complete();
        transaction.updated_wall_ms = step.now.wall_ms;
        // No reply waits for this record: if it is lost, the decision before it leads to the same state.
        records::put(&mut step.output.records, id, transaction);
        self.flush_ms = self.flush_ms.min(step.now.monotonic_ms + LINGER_MS);
        self.follow_up(step, id, Cause::Asked);
    }

    pub(crate) fn get(&mut self, id: &str) -> Option<&mut Transaction> {
        self.slots.get_mut(id).map(|slot| &mut slot.transaction)
    }

    /// The transaction that a request names.
    pub(crate) fn named(&mut self, id: &str) -> Result<&mut Transaction, ResponseError> {
        let error = if id.is_empty() { ResponseError::InvalidRequest } else { ResponseError::InvalidProducerIdMapping };
        self.get(id).ok_or(error)
    }

    /// To be followed by [`record`](Self::record).
    pub(crate) fn insert(&mut self, id: &str, transaction: Transaction) -> Result<(), ResponseError> {
        if self.slots.len() >= self.config.max_ids {
            return Err(ResponseError::PolicyViolation);
        }
        self.slots.insert(id.into(), Slot { transaction, last_write: 0, alarm_ms: NEVER });
        Ok(())
    }

    pub(crate) fn outcome<T>(&self, id: &str, outcome: Result<T, Refusal>) -> Outcome<T> {
        match outcome {
            Err(Refusal::Ending | Refusal::NeedsProducerId) => Reply::at_once(outcome),
            _ => self.read(id, |_| outcome),
        }
    }

    /// Writes a transaction that has changed. `cause` matters if it has been decided.
    pub(crate) fn record(&mut self, step: &mut Step, id: &str, cause: Cause) {
        let write = self.flush(step);
        let slot = self.slots.get_mut(id).expect("it was just changed");
        (slot.last_write, slot.transaction.updated_wall_ms) = (write, step.now.wall_ms);
        records::put(&mut step.output.records, id, &slot.transaction);
        self.follow_up(step, id, cause);
    }

    fn flush(&mut self, step: &mut Step) -> u64 {
        (self.flush_ms, self.last_write) = (NEVER, step.output.flush());
        self.last_write
    }

    /// Sets the alarm or asks for the markers that a transaction's new state calls for.
    fn follow_up(&mut self, step: &mut Step, id: &str, cause: Cause) {
        let (id, Slot { transaction, last_write, alarm_ms }) =
            self.slots.get_key_value(id).expect("it was just changed");
        let id = id.clone();
        self.alarms.remove(&(*alarm_ms, id.clone()));
        let alarm_ms = match transaction.state {
            State::PrepareCommit | State::PrepareAbort => {
                step.output.decisions.push(Decision {
                    transactional_id: id.clone(),
                    producer: transaction.producer,
                    is_commit: transaction.state == State::PrepareCommit,
                    partitions: transaction.partitions.clone(),
                    after_write: *last_write,
                    cause,
                });
                NEVER
            }
            State::Ongoing => deadline(step.now, transaction.started_wall_ms, transaction.timeout_ms),
            _ => deadline(step.now, transaction.updated_wall_ms, self.config.id_expiration_ms),
        };
        self.slots.get_mut(&id).expect("it was just read").alarm_ms = alarm_ms;
        self.alarms.extend((alarm_ms != NEVER).then_some((alarm_ms, id)));
    }
}

/// A start that lies ahead, by another node's clock, counts as now.
fn deadline(now: Time, since_wall_ms: i64, span_ms: i32) -> u64 {
    let passed_ms = now.wall_ms.saturating_sub(since_wall_ms).max(0);
    now.monotonic_ms + i64::from(span_ms).saturating_sub(passed_ms).max(0) as u64
}
