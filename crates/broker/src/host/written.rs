//! How many of a coordinator's writes are committed. A reply leaves only once the write that it rests on is.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use kohort_cluster::Reign;
use kohort_log::{AppendResult, Command, Done};
use kohort_machine::Time;
use tokio::sync::watch;

use crate::wire::ResponseError;

#[derive(Clone, Copy, Default)]
struct Count {
    committed: u64,
    /// A write was refused or is in doubt, so no later one counts.
    failed: bool,
}

/// Belongs to one load of a coordinator.
pub struct Written {
    /// Writes are tied to the reign of the load, since after it another leader may have changed the log.
    pub reign: Arc<Reign>,
    count: watch::Sender<Count>,
    /// The size of the last write, until a reply waits for it. Under the coordinator's lock it cannot be committed.
    last_bytes: AtomicUsize,
}

impl Written {
    pub fn new(reign: Arc<Reign>) -> Arc<Self> {
        Arc::new(Self { reign, count: watch::Sender::default(), last_bytes: AtomicUsize::new(0) })
    }

    /// Proposes write number `write`. If any of its appends fails, so does the load.
    pub fn propose(self: &Arc<Self>, write: u64, now: Time, commands: &[Command]) {
        let bytes = |command: &Command| if let Command::Append { batch, .. } = command { batch.len() } else { 0 };
        self.last_bytes.store(commands.iter().map(bytes).sum(), Relaxed);
        // A refusal drops the callback, which marks the load as failed.
        let _ = self.reign.propose(now.wall_ms, commands, self.on_applied(write));
    }

    fn on_applied(self: &Arc<Self>, write: u64) -> Done {
        let mut outcome = Outcome { written: self.clone(), committed: None };
        Box::new(move |results: &[AppendResult]| outcome.set(results.iter().all(Result::is_ok).then_some(write)))
    }

    pub fn committed(&self) -> u64 {
        self.count.borrow().committed
    }

    pub fn has_failed(&self) -> bool {
        self.count.borrow().failed
    }

    /// Waits until a reply that rests on `write` may leave. `earlier_write` was the last one before its request came.
    pub async fn wait_for(&self, write: u64, earlier_write: u64, timeout: Duration) -> Result<(), ResponseError> {
        if write != 0 && self.count.borrow().committed < write {
            // A large group's assignment is then on its way while the other members' requests are read.
            self.reign.commit_if_large(self.last_bytes.swap(0, Relaxed));
            let mut receiver = self.count.subscribe();
            let is_settled = |count: &Count| count.committed >= write || count.failed;
            match tokio::time::timeout(timeout, receiver.wait_for(is_settled)).await {
                Ok(Ok(count)) if count.committed >= write => {}
                Ok(_) => return Err(ResponseError::NotCoordinator),
                Err(_) => return Err(ResponseError::CoordinatorNotAvailable),
            }
        }
        // A deposed leader would answer from stale memory. Only a write made since the request shows that this one is
        // not: a majority's answers to an earlier write may have been on their way while another leader took over.
        if write > earlier_write || self.reign.confirm().await { Ok(()) } else { Err(ResponseError::NotCoordinator) }
    }
}

/// Reports when dropped, since a write in doubt is one whose callback is never called.
struct Outcome {
    written: Arc<Written>,
    committed: Option<u64>,
}

impl Outcome {
    fn set(&mut self, committed: Option<u64>) {
        self.committed = committed;
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        self.written.count.send_modify(|count| match self.committed {
            Some(write) if !count.failed => count.committed = write,
            _ => count.failed = true,
        });
    }
}
