//! The seam between requests and storage: an entry proposed here ends as applied, refused or in doubt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kohort_log::{AppendResult, Command, Done, Refused, Shard, ShardId, Store};
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout_at};

use crate::clock;
use crate::wire::ResponseError;

/// A client's timeout can be 0, which on Kafka still allows for the leader's own write.
const MIN_WRITE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Shards {
    pub store: Store,
    has_proposals: AtomicBool,
    proposed: Notify,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum WriteError {
    #[error("the write was refused")]
    Refused,
    #[error("the write may or may not have been stored")]
    InDoubt,
}

impl From<WriteError> for ResponseError {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Refused => Self::NotLeaderOrFollower,
            WriteError::InDoubt => Self::RequestTimedOut,
        }
    }
}

/// An entry on its way. It keeps its place in the shard's log whether or not anyone waits for it.
pub struct Proposal(Result<oneshot::Receiver<Vec<AppendResult>>, Refused>);

impl Proposal {
    /// The result of each append in the entry.
    pub async fn applied(self) -> Result<Vec<AppendResult>, WriteError> {
        self.0.map_err(|Refused| WriteError::Refused)?.await.map_err(|_| WriteError::InDoubt)
    }

    pub async fn applied_by(self, deadline: Instant) -> Result<Vec<AppendResult>, WriteError> {
        timeout_at(deadline, self.applied()).await.unwrap_or(Err(WriteError::InDoubt))
    }
}

/// When to give up on a write that a client allows `timeout_ms`.
pub fn deadline(timeout_ms: i32) -> Instant {
    Instant::now() + clock::millis(timeout_ms).max(MIN_WRITE_TIMEOUT)
}

impl Shards {
    pub fn start(store: Store) -> Arc<Self> {
        let shards = Arc::new(Self { store, has_proposals: AtomicBool::new(false), proposed: Notify::new() });
        tokio::spawn(shards.clone().commit_proposals());
        shards
    }

    pub fn get(&self, id: ShardId) -> &Shard {
        self.store.shard(id)
    }

    pub fn propose(&self, shard: ShardId, commands: &[Command]) -> Proposal {
        let (sender, receiver) = oneshot::channel();
        let done = Box::new(move |results: &[AppendResult]| _ = sender.send(results.to_vec()));
        Proposal(self.propose_in(shard, self.get(shard).term(), clock::wall_ms(), commands, done).map(|()| receiver))
    }

    /// For a writer whose state dates from `term`, and must not reach the log in any other.
    pub fn propose_in(
        &self,
        shard: ShardId,
        term: i32,
        now_ms: i64,
        commands: &[Command],
        done: Done,
    ) -> Result<(), Refused> {
        self.store.propose(shard, term, now_ms, commands, done)?;
        if !self.has_proposals.swap(true, Ordering::AcqRel) {
            self.proposed.notify_one();
        }
        Ok(())
    }

    async fn commit_proposals(self: Arc<Self>) {
        loop {
            self.proposed.notified().await;
            // Every connection that is ready gets its turn first, so that one frame carries all their entries.
            tokio::task::yield_now().await;
            self.has_proposals.swap(false, Ordering::AcqRel);
            self.store.commit();
        }
    }
}
