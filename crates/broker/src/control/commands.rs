//! A test's commands. Any node can be given one: it passes each [`Cause`] to the node that can act.

use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::Unreachable;
use kohort_log::ShardId;
use kohort_views::control::{Command, Failure, Outcome};
use tokio::time::{Instant, sleep, timeout};

use super::causes::{Cause, away, no_producer};
use crate::broker::Broker;
use crate::metadata::TRANSACTIONS_TOPIC;
use crate::{Inspector, calls};

/// How long a cause waits for a shard to have a leader, or another one.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(20);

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
