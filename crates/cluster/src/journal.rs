//! The store's journal, as the shards that share it write to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kohort_log::Store;
use tokio::sync::Notify;

/// Sets a store's queued records on their way, a moment after the first.
pub(crate) struct Journal {
    pub store: Arc<Store>,
    has_records: AtomicBool,
    queued: Notify,
}

impl Journal {
    pub fn start(store: Arc<Store>) -> Arc<Self> {
        let journal = Arc::new(Self { store, has_records: AtomicBool::new(false), queued: Notify::new() });
        tokio::spawn(journal.clone().run());
        journal
    }

    pub fn commit_soon(&self) {
        if !self.has_records.swap(true, Ordering::AcqRel) {
            self.queued.notify_one();
        }
    }

    async fn run(self: Arc<Self>) {
        loop {
            self.queued.notified().await;
            // Every task that is ready gets its turn first, so that one frame carries all their records.
            tokio::task::yield_now().await;
            self.has_records.swap(false, Ordering::AcqRel);
            self.store.commit();
        }
    }
}
