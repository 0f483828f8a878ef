//! The load: librdkafka's producers and consumers, transactions, and an observer of offsets. Each notes what it is
//! told.

mod churner;
mod consumer;
mod observer;
mod producer;
mod transactor;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

pub use churner::{churn, churned_topics};
pub use consumer::{GROUPS, consume};
pub use observer::observe;
pub use producer::produce;
use rdkafka::ClientConfig;
pub use transactor::{PROTOCOLS, TRANSFERS, read_committed, transact};

/// The topic that the clients share.
pub const LEDGER: &str = "ledger";
/// One in each data shard.
pub const PARTITIONS: i32 = 12;

/// A client on a thread of its own. Dropping it tells it to stop, without waiting.
pub struct Client {
    must_stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Client {
    /// `run` is given a way to ask whether it should go on.
    fn start(run: impl FnOnce(&dyn Fn() -> bool) + Send + 'static) -> Self {
        let must_stop = Arc::<AtomicBool>::default();
        let seen = must_stop.clone();
        Self { must_stop, thread: Some(thread::spawn(move || run(&|| !seen.load(Relaxed)))) }
    }

    pub fn tell_to_stop(&self) {
        self.must_stop.store(true, Relaxed);
    }

    /// Waits while the client finishes its work and leaves.
    pub fn stop(mut self) {
        self.tell_to_stop();
        let thread = self.thread.take().unwrap();
        kohort_tests::wait_for("a client to stop", || thread.is_finished().then_some(()));
        thread.join().unwrap();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.tell_to_stop();
    }
}

/// Short backoffs keep the clients at work during faults that last only a second.
fn config(bootstrap: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", bootstrap)
        // A long run replaces every node, and a client that went back to its first list would find none.
        .set("metadata.recovery.strategy", "none")
        .set("reconnect.backoff.ms", "20")
        .set("reconnect.backoff.max.ms", "200")
        .set("retry.backoff.ms", "20")
        .set("retry.backoff.max.ms", "200")
        .set("topic.metadata.refresh.interval.ms", "500");
    config
}
