//! Serving the data shards that this node leads. Each reign begins with catching up, and ends with letting go.

use std::sync::Arc;

use kohort_cluster::{Reign, Shards};
use kohort_log::{Partition, ShardId};
use tokio::sync::watch;

use crate::broker::Broker;
use crate::metadata::Topic;
use crate::wire::{ErrorCode, ResponseError};

/// For each shard, the reign in which it is being served.
pub struct Leadership(Vec<watch::Sender<Option<Arc<Reign>>>>);

/// A partition that this broker leads.
#[derive(Clone)]
pub struct Leader {
    pub partition: Arc<Partition>,
    pub reign: Arc<Reign>,
}

impl Leader {
    /// The last leader epoch up to `epoch`, and the offset at which it ended. `None` if `epoch` has not begun.
    pub fn end_of_epoch(&self, epoch: i32) -> Option<(i32, i64)> {
        match epoch {
            current if current == self.reign.term => Some((current, self.partition.bounds().end)),
            past => (0..self.reign.term).contains(&past).then(|| self.partition.end_of_epoch(past)),
        }
    }
}

impl Leadership {
    pub fn new(shards: &Shards) -> Self {
        Self(shards.ids().map(|_| watch::Sender::new(None)).collect())
    }

    pub fn reign(&self, shard: ShardId) -> Option<Arc<Reign>> {
        self.0[usize::from(shard.0)].borrow().clone()
    }

    pub async fn served(&self, shard: ShardId) {
        // The sender is our own, so it outlives the wait.
        let _ = self.0[usize::from(shard.0)].subscribe().wait_for(Option::is_some).await;
    }
}

impl Broker {
    /// `client_epoch` is the leader epoch that the client believes in, or -1.
    pub async fn leader(&self, topic: Option<&Topic>, index: i32, client_epoch: i32) -> Result<Leader, ErrorCode> {
        // A request may name 100,000 partitions, and the thread's other connections need a turn meanwhile.
        tokio::task::coop::consume_budget().await;
        let (shard, id) = topic.and_then(|topic| topic.place(index)).ok_or(ResponseError::UnknownTopicOrPartition)?;
        let reign = self.leadership.reign(shard).ok_or(ResponseError::NotLeaderOrFollower)?;
        match client_epoch {
            ..0 => {}
            older if older < reign.term => return Err(ResponseError::FencedLeaderEpoch.into()),
            newer if newer > reign.term => return Err(ResponseError::UnknownLeaderEpoch.into()),
            _ => {}
        }
        if !reign.confirm().await {
            return Err(ResponseError::NotLeaderOrFollower.into());
        }
        let open = || self.shards.store.shard(shard).partition(id);
        let partition = match open() {
            Some(partition) => partition,
            // A topic is known a moment before its partitions are open.
            None => {
                Box::pin(self.catalog.aligned()).await;
                open().ok_or(ResponseError::UnknownTopicOrPartition)?
            }
        };
        Ok(Leader { partition, reign })
    }

    /// Serves a data shard in each of this node's reigns over it.
    pub async fn lead(self: Arc<Self>, shard: ShardId) {
        let serving = &self.leadership.0[usize::from(shard.0)];
        let mut reigns = self.shards.reigns(shard);
        while let Some(reign) = next_reign(&mut reigns).await {
            let is_ready = tokio::select! {
                is_ready = self.prepare(&reign) => is_ready,
                () = reign.ended() => false,
            };
            if is_ready {
                serving.send_replace(Some(reign.clone()));
                reign.announce();
            }
            reign.ended().await;
            serving.send_replace(None);
            self.coordinators.resign(shard);
            self.transactions.resign(shard).await;
            // Parked fetches then find that they have come to the wrong broker.
            self.shards.store.shard(shard).partitions().iter().for_each(|partition| partition.wake_watchers());
        }
    }

    async fn prepare(self: &Arc<Self>, reign: &Arc<Reign>) -> bool {
        // With stale metadata, a partition that the last leader opened would be taken for a deleted one.
        self.sync_metadata().await;
        // Once this is applied, so is all that an earlier reign left in doubt.
        self.catalog.align(reign).applied().await.is_ok()
            && self.coordinators.load(reign).await.map_err(|error| self.fail(error)).is_ok()
            && self.load_transactions(reign).await
    }
}

pub async fn next_reign(reigns: &mut watch::Receiver<Option<Arc<Reign>>>) -> Option<Arc<Reign>> {
    reigns.wait_for(|reign| reign.as_ref().is_some_and(|reign| !reign.is_over())).await.ok()?.clone()
}
