//! Causing what would otherwise take time or luck. Any node can be asked: it passes each cause to the one that can act.

use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::Unreachable;
use kohort_groups::Unforced;
use kohort_log::ShardId;
use kohort_views::control::{Command, Failure, Outcome};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use crate::broker::Broker;
use crate::metadata::TRANSACTIONS_TOPIC;
use crate::shards::housekeeping;
use crate::wire::ResponseError;
use crate::{Inspector, calls};

/// How long a cause waits for a shard to have a leader, or another one.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(20);

/// What one node is asked to do to what it holds.
#[derive(Clone, Serialize, Deserialize)]
pub enum Cause {
    ExpireMember {
        group: String,
        member: String,
    },
    Rebalance {
        group: String,
    },
    ExpireOffsets {
        group: String,
    },
    Favour {
        shard: ShardId,
        leader: Option<i32>,
    },
    Retention,
    Compaction,
    /// Empties the coordinators of this shard.
    Reset(ShardId),
    FenceProducer(String),
    TimeOutTransaction(String),
}

impl Inspector {
    /// Carries out those commands that act on groups and topics. A reset makes the `declared` topics anew.
    pub async fn cause(&self, command: Command, declared: Vec<(String, i32)>) -> Result<Outcome, Failure> {
        self.run(|broker| async move { Ok(broker.cause(command, &declared).await) }).await?
    }
}

impl Broker {
    async fn cause(self: &Arc<Self>, command: Command, declared: &[(String, i32)]) -> Result<Outcome, Failure> {
        self.require_coordinators()?;
        let shard = |group: &str| self.coordinators.of(group).shard;
        match command {
            Command::ExpireMember { group, member } => {
                self.cause_at_leader(shard(&group), Cause::ExpireMember { group, member }).await?
            }
            Command::Rebalance { group } => self.cause_at_leader(shard(&group), Cause::Rebalance { group }).await?,
            Command::ExpireOffsets { group } => {
                self.cause_at_leader(shard(&group), Cause::ExpireOffsets { group }).await?
            }
            Command::MoveCoordinator { group, to } => {
                return Ok(Outcome::Moved { coordinator: self.move_leader(shard(&group), to).await? });
            }
            Command::FenceProducer { transactional_id: id } => {
                self.cause_at_leader(self.transaction_shard(&id).await?, Cause::FenceProducer(id)).await?
            }
            Command::TimeOutTransaction { transactional_id: id } => {
                self.cause_at_leader(self.transaction_shard(&id).await?, Cause::TimeOutTransaction(id)).await?
            }
            Command::RunRetention {} => self.cause_everywhere(Cause::Retention).await?,
            Command::RunCompaction {} => self.cause_everywhere(Cause::Compaction).await?,
            Command::Reset {} => self.reset(declared).await?,
            other => return Err(Failure::Invalid(format!("{other:?} is not for a node to carry out"))),
        }
        Ok(Outcome::Done {})
    }

    async fn transaction_shard(self: &Arc<Self>, id: &str) -> Result<ShardId, Failure> {
        if id.is_empty() || self.catalog.topic(TRANSACTIONS_TOPIC).is_none() {
            return Err(no_producer(id));
        }
        Ok(self.transaction_host(id).await.map_err(away)?.shard)
    }

    fn require_coordinators(&self) -> Result<(), Failure> {
        let why = || Failure::Unavailable(format!("node {} is still starting, or is only a controller", *self.node_id));
        self.coordinators.all().first().map(drop).ok_or_else(why)
    }

    /// This node's part in a cause.
    pub async fn answer_control(self: Arc<Self>, cause: Cause) -> Result<(), Failure> {
        if self.control.is_none() {
            return Err(Failure::Conflict(format!("node {} was not started with --control", *self.node_id)));
        }
        self.require_coordinators()?;
        let of = |group: &str| self.coordinators.of(group);
        match &cause {
            Cause::ExpireMember { group, member } => {
                forced(of(group).ask(|groups, step| groups.force_expiry(step, group, member)).await)?
            }
            Cause::Rebalance { group } => {
                forced(of(group).ask(|groups, step| groups.force_rebalance(step, group)).await)?
            }
            Cause::ExpireOffsets { group } => {
                forced(of(group).ask(|groups, step| groups.force_offsets_expiry(step, group)).await)?
            }
            Cause::Favour { shard, leader } => self.shards.favour(*shard, *leader),
            Cause::Retention => {
                for proposal in housekeeping::propose_retention(&self) {
                    proposal.applied().await.map_err(|error| away(error.into()))?;
                }
            }
            Cause::Compaction => {
                let compacted = tokio::task::spawn_blocking(move || housekeeping::compact_now(&self)).await;
                compacted.map_err(|panic| Failure::Unavailable(panic.to_string()))?
            }
            Cause::FenceProducer(id) => {
                match self.transact(id, |ids, step, unused| ids.fence(step, id, unused)).await {
                    Err(ResponseError::TransactionalIdNotFound) => return Err(no_producer(id)),
                    fenced => fenced.map_err(away)?,
                }
            }
            Cause::TimeOutTransaction(id) => match self.time_out_transaction(id).await {
                Ok(true) => {}
                Ok(false) => return Err(Failure::Conflict(format!("transactional id {id:?} has no open transaction"))),
                Err(ResponseError::TransactionalIdNotFound) => return Err(no_producer(id)),
                Err(error) => return Err(away(error)),
            },
            Cause::Reset(shard) => self.reset_coordinators(*shard).await?,
        }
        Ok(())
    }

    async fn cause_at(&self, node: i32, cause: Cause) -> Result<(), Failure> {
        let answer = self.call(node, &calls::Call::Control(cause)).await;
        answer.unwrap_or_else(|Unreachable| Err(Failure::Unavailable(format!("node {node} did not answer"))))
    }

    /// Tries again while the shard is between leaders.
    pub(super) async fn cause_at_leader(&self, shard: ShardId, cause: Cause) -> Result<(), Failure> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.cause_at(self.await_leader(shard, |_| true).await?, cause.clone()).await {
                Err(Failure::Unavailable(_)) if Instant::now() < deadline => sleep(RETRY).await,
                outcome => return outcome,
            }
        }
    }

    /// Every shard is given a leader first, so that none is passed over.
    async fn cause_everywhere(&self, cause: Cause) -> Result<(), Failure> {
        let mut leaders = Vec::new();
        for shard in self.shards.store.data_shards() {
            leaders.push(self.await_leader(shard, |_| true).await?);
        }
        leaders.sort_unstable();
        leaders.dedup();
        for leader in leaders {
            self.cause_at(leader, cause.clone()).await?;
        }
        Ok(())
    }

    async fn await_leader(&self, shard: ShardId, is_wanted: impl Fn(i32) -> bool) -> Result<i32, Failure> {
        let mut views = self.shards.views();
        let led = views.wait_for(|view| view.shard(shard).leader.is_some_and(&is_wanted));
        let leader = timeout(PATIENCE, led).await.ok().and_then(|view| view.ok()?.shard(shard).leader);
        leader.ok_or_else(|| Failure::Unavailable(format!("shard {} found no leader within {PATIENCE:?}", shard.0)))
    }

    /// Returns once the new leader serves the shard.
    async fn move_leader(&self, shard: ShardId, to: Option<i32>) -> Result<i32, Failure> {
        let from = self.await_leader(shard, |_| true).await?;
        let view = self.shards.view();
        if view.brokers().count() < 2 {
            let why = "a single node has no other to move a coordinator to; run a cluster, as with --nodes 3";
            return Err(Failure::Conflict(why.to_owned()));
        }
        let is_serving = |id: &i32| view.node(*id).is_some_and(|node| node.is_serving);
        let mut able: Vec<_> = view.shard(shard).replicas.iter().copied().filter(is_serving).collect();
        // One that is behind is handed the shard once it has caught up.
        able.sort_by_key(|id| !view.shard(shard).in_sync.contains(id));
        let Some(&to) = able.iter().find(|&&id| to.map_or(id != from, |to| id == to)) else {
            return Err(Failure::Conflict(format!("node {from} is the coordinator, and only nodes {able:?} could be")));
        };
        // The new leader is told first, or it would hand the shard back to its preferred one.
        let favour = |leader| Cause::Favour { shard, leader };
        self.cause_at(to, favour(Some(to))).await?;
        self.cause_at(from, favour(Some(to))).await?;
        let moved = self.await_leader(shard, |leader| leader == to).await;
        if from != to {
            // If it does not answer, it has lost the favour with its memory.
            let _ = self.cause_at(from, favour(None)).await;
        }
        moved
    }
}

pub(super) fn away(error: ResponseError) -> Failure {
    Failure::Unavailable(format!("the leader has changed: {error}"))
}

fn no_producer(id: &str) -> Failure {
    Failure::NotFound(format!("no producer has transactional id {id:?}"))
}

fn forced(outcome: Result<Result<(), Unforced>, ResponseError>) -> Result<(), Failure> {
    outcome.map_err(away)?.map_err(|unforced| match unforced {
        Unforced::NotFound(why) => Failure::NotFound(why),
        Unforced::Unfit(why) => Failure::Conflict(why),
    })
}
