//! What the test suites share: a broker to test, and ways to wait for it.

pub mod bare;
pub mod cluster;
pub mod errors;
pub mod faulty_disk;
pub mod history;
pub mod http;
pub mod process;
pub mod records;
pub mod requests;
pub mod routes;

use std::fmt::Display;
use std::time::{Duration, Instant};

use kohort_client::Connection;

/// How long any condition may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The settings that the suites expect.
pub const BROKER_PROPERTIES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/broker.properties");

/// A Kohort of the test's own, or else the brokers at `KOHORT_TEST_BOOTSTRAP`, which must have [`BROKER_PROPERTIES`].
/// The variable names every broker of the cluster, separated by commas.
pub struct TestBroker {
    bootstrap: String,
    own: Option<kohort::Broker>,
}

impl TestBroker {
    pub fn start() -> Self {
        if let Ok(bootstrap) = std::env::var("KOHORT_TEST_BOOTSTRAP") {
            return Self::at(&bootstrap);
        }
        Self::with(&[])
    }

    /// Always a Kohort of the test's own, with these settings over [`BROKER_PROPERTIES`]. It is a cluster if
    /// `KOHORT_TEST_NODES` is more than 1.
    pub fn with(settings: &[(&str, &str)]) -> Self {
        let nodes = std::env::var("KOHORT_TEST_NODES").map_or(1, |nodes| nodes.parse().expect("KOHORT_TEST_NODES"));
        let builder = kohort::Broker::builder().file(BROKER_PROPERTIES).nodes(nodes);
        Self::of(settings.iter().fold(builder, |builder, (key, value)| builder.set(*key, value)))
    }

    /// A Kohort just as `builder` says.
    pub fn of(builder: kohort::Builder) -> Self {
        let broker = builder.start().unwrap();
        Self { bootstrap: broker.bootstrap_servers().to_owned(), own: Some(broker) }
    }

    /// A broker that is already running.
    pub fn at(bootstrap: &str) -> Self {
        Self { bootstrap: bootstrap.to_owned(), own: None }
    }

    pub fn bootstrap(&self) -> &str {
        &self.bootstrap
    }

    /// The kit's handle, for a test that has started a Kohort of its own.
    pub fn kohort(&self) -> &kohort::Broker {
        self.own.as_ref().expect("the broker is not the test's own")
    }

    pub async fn connect(&self) -> Connection {
        routes::to_any(&self.bootstrap).await
    }
}

/// A topic or group name that no other test uses, so that tests can share a broker.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{}", uuid::Uuid::new_v4().simple())
}

/// A number from the environment, which chooses a test's long form or its seed.
pub fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.trim().parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Asks `probe` until it gives a value.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Patience::USUAL.pause).await;
    }
}

/// The same, for tests that block.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    Patience::USUAL.wait(|| probe().ok_or(what))
}

/// How long a wait may take, and how often it asks.
#[derive(Clone, Copy)]
pub struct Patience {
    pub limit: Duration,
    pub pause: Duration,
}

impl Patience {
    pub const USUAL: Self = Self { limit: PATIENCE, pause: Duration::from_millis(10) };

    /// Asks `probe` until it succeeds. Its error says what is still awaited.
    #[track_caller]
    pub fn wait<T, E: Display>(self, mut probe: impl FnMut() -> Result<T, E>) -> T {
        let started = Instant::now();
        loop {
            match probe() {
                Ok(value) => return value,
                Err(what) => assert!(started.elapsed() < self.limit, "gave up waiting for {what}"),
            }
            std::thread::sleep(self.pause);
        }
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} are in: {text}");
}

/// Runs the manual's example, which needs a client that the `kohort` crate does not have.
#[cfg(doctest)]
#[doc = include_str!("../../docs/testing-with-kohort.md")]
struct TestKitPage;
