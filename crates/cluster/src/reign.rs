//! A reign: an unbroken stretch in which this node leads a shard and has applied all that was committed before it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use kohort_log::{Command, Done, Refused, ShardId, encode_proposal};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::journal::Journal;
use crate::raft::{Lease, Raft, WriteOutcome};

/// Proposals share a Raft entry up to this size.
const ENTRY_BYTES: usize = 1 << 20;
const LEASE_POLL: Duration = Duration::from_millis(5);

/// What is proposed in a reign is applied in order. Once one proposal fails, the reign is over and all later ones do.
pub struct Reign {
    pub shard: ShardId,
    /// The leader epoch of the shard's partitions.
    pub term: i32,
    is_over: watch::Sender<bool>,
    commit: Commit,
}

enum Commit {
    Alone(Arc<Journal>),
    Replicated(Box<Replicated>),
}

struct Replicated {
    lease: Lease,
    /// One entry is replicated while the next fills.
    queue: Mutex<Queue>,
    queued: Notify,
    is_announced: AtomicBool,
    /// Wakes the node's steward.
    changed: Arc<Notify>,
}

#[derive(Default)]
struct Queue {
    entries: VecDeque<(Vec<u8>, Vec<Done>)>,
    is_closed: bool,
}

impl Reign {
    pub(crate) fn alone(shard: ShardId, journal: Arc<Journal>) -> Arc<Self> {
        let term = journal.store.shard(shard).term();
        Arc::new(Self { shard, term, is_over: watch::Sender::new(false), commit: Commit::Alone(journal) })
    }

    pub(crate) fn replicated(shard: ShardId, term: u64, lease: Lease, changed: Arc<Notify>) -> Arc<Self> {
        let (queue, queued, is_announced) = Default::default();
        let commit = Commit::Replicated(Box::new(Replicated { lease, queue, queued, is_announced, changed }));
        Arc::new(Self { shard, term: term as i32, is_over: watch::Sender::new(false), commit })
    }

    /// Queues commands to be applied all at once, behind all that were proposed before.
    pub fn propose(&self, now_ms: i64, commands: &[Command], done: Done) -> Result<(), Refused> {
        match &self.commit {
            Commit::Alone(journal) => {
                journal.store.propose(self.shard, self.term, now_ms, commands, done)?;
                journal.commit_soon();
            }
            Commit::Replicated(replicated) => {
                let queue = &mut *replicated.queue.lock();
                if queue.is_closed {
                    return Err(Refused);
                }
                if queue.entries.back().is_none_or(|(bytes, _)| bytes.len() >= ENTRY_BYTES) {
                    queue.entries.push_back(Default::default());
                    replicated.queued.notify_one();
                }
                let (bytes, waiters) = queue.entries.back_mut().expect("one was just made if none had room");
                encode_proposal(now_ms, commands, bytes);
                waiters.push(done);
            }
        }
        Ok(())
    }

    /// See [`Store::commit_if_large`](kohort_log::Store::commit_if_large).
    pub fn commit_if_large(&self, bytes: usize) {
        if let Commit::Alone(journal) = &self.commit {
            journal.store.commit_if_large(bytes);
        }
    }

    /// Whether one journal orders the proposals of all shards, so that none outlives one that was made before it.
    pub fn is_alone(&self) -> bool {
        matches!(self.commit, Commit::Alone(_))
    }

    /// Whether no other node can be leading the shard at this moment. Reads and evictions need that.
    pub fn has_lease(&self) -> bool {
        match &self.commit {
            Commit::Alone(_) => true,
            Commit::Replicated(replicated) => replicated.lease.is_live(),
        }
    }

    /// Waits out a lapse of the lease. Returns false if the reign ends first.
    pub async fn confirm(&self) -> bool {
        while !self.has_lease() {
            if self.is_over() {
                return false;
            }
            Box::pin(tokio::time::sleep(LEASE_POLL)).await;
        }
        true
    }

    /// The other nodes that follow the shard, and how many committed entries each lacks.
    pub fn lags(&self) -> Vec<(i32, u64)> {
        match &self.commit {
            Commit::Alone(_) => Vec::new(),
            Commit::Replicated(replicated) => replicated.lease.lags(),
        }
    }

    pub fn is_over(&self) -> bool {
        *self.is_over.borrow()
    }

    pub async fn ended(&self) {
        // The sender is our own, so it outlives the wait.
        let _ = self.is_over.subscribe().wait_for(|&is_over| is_over).await;
    }

    /// Has clients sent here: the broker is ready to serve the shard.
    pub fn announce(&self) {
        if let Commit::Replicated(replicated) = &self.commit {
            replicated.is_announced.store(true, Relaxed);
            replicated.changed.notify_one();
        }
    }

    pub(crate) fn is_announced(&self) -> bool {
        matches!(&self.commit, Commit::Replicated(replicated) if replicated.is_announced.load(Relaxed))
            && !self.is_over()
    }

    /// Gives up the lease and takes no more proposals. Those that are queued still commit, if they can.
    pub(crate) fn end(&self) {
        if let Commit::Replicated(replicated) = &self.commit {
            replicated.lease.give_up();
            replicated.queue.lock().is_closed = true;
            replicated.queued.notify_one();
            replicated.changed.notify_one();
        }
        self.is_over.send_replace(true);
    }

    /// Replicates the proposals until the reign has ended and none is left. Dropping this leaves the rest in doubt.
    pub(crate) async fn replicate(self: Arc<Self>, raft: Raft) {
        let Commit::Replicated(replicated) = &self.commit else { return };
        let _end = EndOnDrop(&self, replicated);
        loop {
            let (next, is_closed) = {
                let queue = &mut *replicated.queue.lock();
                (queue.entries.pop_front(), queue.is_closed)
            };
            let Some((bytes, waiters)) = next else {
                if is_closed {
                    return;
                }
                replicated.queued.notified().await;
                continue;
            };
            let bytes = bytes::Bytes::from(bytes);
            let results = loop {
                match crate::raft::write(&raft, self.term as u64, bytes.clone()).await {
                    WriteOutcome::Applied(results) => break results,
                    WriteOutcome::NotYet => tokio::time::sleep(LEASE_POLL).await,
                    WriteOutcome::Failed => return,
                }
            };
            waiters.into_iter().zip(results).for_each(|(done, results)| done(&results));
        }
    }
}

struct EndOnDrop<'a>(&'a Reign, &'a Replicated);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.end();
        let _dropped_outside_the_lock = std::mem::take(&mut self.1.queue.lock().entries);
    }
}
