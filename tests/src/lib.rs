//! What the test suites share: a broker to test, and ways to wait for it.

pub mod errors;
pub mod records;
pub mod requests;

use std::time::{Duration, Instant};

use kohort_client::Connection;

/// How long any condition may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The broker at `KOHORT_TEST_BOOTSTRAP`, which must run with `tests/broker.properties`.
pub struct TestBroker {
    bootstrap: String,
}

impl TestBroker {
    pub fn start() -> Self {
        Self { bootstrap: std::env::var("KOHORT_TEST_BOOTSTRAP").expect("KOHORT_TEST_BOOTSTRAP names a broker") }
    }

    pub fn bootstrap(&self) -> &str {
        &self.bootstrap
    }

    pub async fn connect(&self) -> Connection {
        Connection::open(&self.bootstrap, "test").await.unwrap()
    }
}

/// A topic or group name that no other test uses, so that tests can share a broker.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{}", uuid::Uuid::new_v4().simple())
}

/// Asks `probe` until it gives a value.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
