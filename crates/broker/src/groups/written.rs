//! How many of a coordinator's writes are committed. A reply leaves only once the write that it rests on is.

use std::time::Duration;

use kohort_log::{AppendResult, Done};
use tokio::sync::watch;

use crate::wire::ResponseError;

#[derive(Clone, Copy, Default)]
struct Count {
    committed: u64,
    /// A write was refused or is in doubt, so no later one counts.
    failed: bool,
}

/// Belongs to one load of a coordinator.
#[derive(Clone, Default)]
pub struct Written(watch::Sender<Count>);

impl Written {
    /// What to do when write number `write` has been applied.
    pub fn on_applied(&self, write: u64) -> Done {
        let mut outcome = Outcome { written: self.clone(), committed: None };
        Box::new(move |results: &[AppendResult]| outcome.set(results.iter().all(Result::is_ok).then_some(write)))
    }

    pub fn has_failed(&self) -> bool {
        self.0.borrow().failed
    }

    pub async fn wait_for(&self, write: u64, timeout: Duration) -> Result<(), ResponseError> {
        if write == 0 || self.0.borrow().committed >= write {
            return Ok(());
        }
        let mut receiver = self.0.subscribe();
        match tokio::time::timeout(timeout, receiver.wait_for(|count| count.committed >= write || count.failed)).await {
            Ok(Ok(count)) if count.committed >= write => Ok(()),
            Ok(_) => Err(ResponseError::NotCoordinator),
            Err(_) => Err(ResponseError::CoordinatorNotAvailable),
        }
    }
}

/// Reports when dropped, since a write in doubt is one whose callback is never called.
struct Outcome {
    written: Written,
    committed: Option<u64>,
}

impl Outcome {
    fn set(&mut self, committed: Option<u64>) {
        self.committed = committed;
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        self.written.0.send_modify(|count| match self.committed {
            Some(write) if !count.failed => count.committed = write,
            _ => count.failed = true,
        });
    }
}
