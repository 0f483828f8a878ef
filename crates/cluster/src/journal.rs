//! The store's journal, as the shards that share it write to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kohort_log::{Done, Store};
use tokio::sync::Notify;

/// A disk that takes this long over one write is taken to have hung.
const HUNG: Duration = Duration::from_secs(5);
/// A longer gap between two looks means that this process stood still, and not its disk.
const MAX_GAP: Duration = Duration::from_millis(500);

/// Sets a store's queued records on their way, a moment after the first.
pub(crate) struct Journal {
    pub store: Arc<Store>,
    has_records: AtomicBool,
    queued: Notify,
    /// Apart, since the store holds a share of it with each write, and must not own itself.
    progress: Arc<Progress>,
}

/// Of the writes that are [`watched`](Journal::watched).
#[derive(Default)]
struct Progress {
    begun: AtomicU64,
    finished: AtomicU64,
}

impl Journal {
    pub fn start(store: Arc<Store>) -> Arc<Self> {
        let (has_records, queued, progress) = Default::default();
        let journal = Arc::new(Self { store, has_records, queued, progress });
        tokio::spawn(journal.clone().run());
        journal
    }

    pub fn commit_soon(&self) {
        if !self.has_records.swap(true, Ordering::AcqRel) {
            self.queued.notify_one();
        }
    }

    /// Has a [`Watchdog`] wait for the write that calls `done`.
    pub fn watched(&self, done: impl FnOnce() + Send + 'static) -> Done {
        let progress = self.progress.clone();
        progress.begun.fetch_add(1, Ordering::Relaxed);
        Box::new(move |_| {
            progress.finished.fetch_add(1, Ordering::Relaxed);
            done();
        })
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

/// Notices a disk that has hung. A leader would go on committing through its followers, while its own unwritten
/// entries filled its memory.
#[derive(Default)]
pub(crate) struct Watchdog {
    finished: u64,
    looked_at: Option<Instant>,
    waited: Duration,
}

impl Watchdog {
    /// To be asked several times a second.
    pub fn is_hung(&mut self, journal: &Journal) -> bool {
        let Progress { begun, finished } = &*journal.progress;
        let (now, finished) = (Instant::now(), finished.load(Ordering::Relaxed));
        let gap = self.looked_at.replace(now).map_or(Duration::ZERO, |then| MAX_GAP.min(now - then));
        let is_stuck =
            std::mem::replace(&mut self.finished, finished) == finished && begun.load(Ordering::Relaxed) > finished;
        let was_hung = self.waited >= HUNG;
        self.waited = if is_stuck { self.waited + gap } else { Duration::ZERO };
        match (was_hung, self.waited >= HUNG) {
            (false, true) => tracing::warn!("the disk has finished no write for {HUNG:?}, so other nodes are to lead"),
            (true, false) => tracing::info!("the disk finishes writes again"),
            _ => {}
        }
        self.waited >= HUNG
    }
}
