//! Asking a coordinator. Where Kafka has its client back off and try again, the request is held instead.

use std::sync::Arc;
use std::time::Duration;

use kohort_log::ShardId;
use kohort_transactions::{Cause, Coordinator, Outcome, Producer, Protocol, Refusal, Step, Transaction};
use tokio::time::{Instant, timeout_at};

use super::Host;
use crate::broker::Broker;
use crate::host::Tenant;
use crate::wire::ResponseError;

/// How long a request waits for the markers of the last transaction. They take longer only while a leader is missing.
const HOLD: Duration = Duration::from_secs(1);

impl Broker {
    /// Takes a step as often as its refusals ask. `act` is given an unused producer id once it has asked for one.
    pub async fn transact<R>(
        self: &Arc<Self>,
        id: &str,
        act: impl FnMut(&mut Coordinator, &mut Step, Option<i64>) -> Outcome<R>,
    ) -> Result<R, ResponseError> {
        self.transact_before(id, false, act).await
    }

    /// If `writes_next`, the answer only leads to a write. On a single node that lands behind the coordinator's own
    /// in the journal, so the two can share a sync.
    pub(super) async fn transact_before<R>(
        self: &Arc<Self>,
        id: &str,
        writes_next: bool,
        act: impl FnMut(&mut Coordinator, &mut Step, Option<i64>) -> Outcome<R>,
    ) -> Result<R, ResponseError> {
        if id.is_empty() {
            return Err(ResponseError::InvalidRequest);
        }
        self.hold(self.transaction_host(id).await?, writes_next, act).await
    }

    async fn hold<R>(
        self: &Arc<Self>,
        host: &Arc<Host>,
        writes_next: bool,
        mut act: impl FnMut(&mut Coordinator, &mut Step, Option<i64>) -> Outcome<R>,
    ) -> Result<R, ResponseError> {
        let (mut deadline, mut unused_id) = (None, None);
        loop {
            let completed = host.setup.completed.notified();
            let outcome = host.ask_tenant(|ids, written, now| {
                let mut outcome = ids.step(now, &self.catalog, |machine, step| act(machine, step, unused_id));
                if writes_next && written.reign.is_alone() && outcome.response.is_ok() {
                    outcome.after_write = 0;
                }
                outcome
            });
            match outcome.await? {
                Ok(answer) => return Ok(answer),
                Err(Refusal::Error(error)) => return Err(error),
                Err(Refusal::Ending) => {
                    let held = timeout_at(*deadline.get_or_insert_with(|| Instant::now() + HOLD), completed).await;
                    held.map_err(|_| ResponseError::ConcurrentTransactions)?;
                }
                Err(Refusal::NeedsProducerId) => {
                    let id = Box::pin(self.new_producer_id()).await;
                    unused_id = Some(id.map_err(|_| ResponseError::CoordinatorLoadInProgress)?);
                }
            }
        }
    }

    pub async fn add_to_transaction<'a, Named: Iterator<Item = (&'a str, i32)>>(
        self: &Arc<Self>,
        id: &str,
        producer: Producer,
        protocol: Protocol,
        partitions: impl Fn() -> Named,
    ) -> Result<(), ResponseError> {
        self.check_room_for_transactions()?;
        self.transact(id, |ids, step, _| ids.add(step, id, producer, protocol, partitions())).await
    }

    /// Also waits a while for the markers, so that a producer finds what it has just committed.
    pub async fn end_transaction(
        self: &Arc<Self>,
        id: &str,
        producer: Producer,
        protocol: Protocol,
        is_commit: bool,
    ) -> Result<Producer, ResponseError> {
        let next =
            self.transact(id, |ids, step, unused| ids.end(step, id, producer, protocol, is_commit, unused)).await?;
        self.await_markers(id).await;
        Ok(next)
    }

    /// Aborts an open transaction as its timeout would. Returns whether there was one.
    pub async fn time_out_transaction(self: &Arc<Self>, id: &str) -> Result<bool, ResponseError> {
        let abort = |ids: &mut Coordinator, step: &mut Step, _| {
            let known =
                ids.read(id, |found| found.map(drop).ok_or(ResponseError::TransactionalIdNotFound.into())).response;
            ids.abort(step, id, Cause::TimedOut).map(|was_open| known.map(|()| was_open))
        };
        let was_open = self.transact(id, abort).await?;
        self.await_markers(id).await;
        Ok(was_open)
    }

    /// Aborts the transactions that the shard coordinates, and forgets their ids.
    pub async fn forget_transactions(self: &Arc<Self>, shard: ShardId) -> Result<(), ResponseError> {
        self.load_transactions(&self.leadership.reign(shard).ok_or(ResponseError::NotCoordinator)?).await;
        for host in self.transactions.all().iter().filter(|host| host.shard == shard) {
            self.hold(host, false, |ids, step, _| ids.forget_all(step)).await?;
        }
        Ok(())
    }

    async fn await_markers(self: &Arc<Self>, id: &str) {
        let ended = |ids: &mut Coordinator, _: &mut Step, _| {
            let is_ending = ids.read(id, |found| found.is_some_and(|found| found.state.is_ending())).response;
            Outcome::at_once(if is_ending { Err(Refusal::Ending) } else { Ok(()) })
        };
        // The outcome is settled whatever comes of this.
        let _ = self.transact(id, ended).await;
    }

    /// What `pick` makes of each transactional id that this node coordinates.
    pub async fn list_transactions<T>(
        &self,
        pick: impl Fn(&str, &Transaction) -> Option<T>,
    ) -> Result<Vec<T>, ResponseError> {
        let mut picked = Vec::new();
        for host in self.transactions.all() {
            match host.ask(|ids, _| ids.list(&pick)).await {
                Ok(some) => picked.extend(some),
                Err(ResponseError::NotCoordinator) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(picked)
    }

    /// Refuses to begin what a full disk would only keep open. Ending a transaction may use the reserve.
    pub fn check_room_for_transactions(&self) -> Result<(), ResponseError> {
        if self.shards.store.has_room_for(0) { Ok(()) } else { Err(ResponseError::CoordinatorNotAvailable) }
    }
}
