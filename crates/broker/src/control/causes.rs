//! Causing, on this node, what would otherwise take time or luck.

use std::sync::Arc;

use kohort_groups::Unforced;
use kohort_log::ShardId;
use kohort_views::control::Failure;
use serde::{Deserialize, Serialize};

use crate::broker::Broker;
use crate::shards::housekeeping;
use crate::wire::ResponseError;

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

impl Broker {
    pub(super) fn require_coordinators(&self) -> Result<(), Failure> {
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
}

pub(super) fn away(error: ResponseError) -> Failure {
    Failure::Unavailable(format!("the leader has changed: {error}"))
}

pub(super) fn no_producer(id: &str) -> Failure {
    Failure::NotFound(format!("no producer has transactional id {id:?}"))
}

fn forced(outcome: Result<Result<(), Unforced>, ResponseError>) -> Result<(), Failure> {
    outcome.map_err(away)?.map_err(|unforced| match unforced {
        Unforced::NotFound(why) => Failure::NotFound(why),
        Unforced::Unfit(why) => Failure::Conflict(why),
    })
}
