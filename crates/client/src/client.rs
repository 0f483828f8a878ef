//! Connections to a cluster's brokers, and trying again until a deadline.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, anyhow};
use kafka_protocol::messages::ApiKey;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::protocol::Request;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::errors::{Unreachable, is_passing};
use crate::link::Link;
use crate::routes::Routes;
use crate::{Connection, Denied, Security};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A delay is reported after this long, and then no other for ten times as long.
const QUIET: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Options {
    /// One `host:port` or several, with commas between them.
    pub bootstrap: String,
    pub client_id: String,
    /// How long one operation is tried.
    pub patience: Duration,
    /// Whether to wait for a broker that is still starting. Otherwise it is an error at once if none answers.
    pub waits_for_start: bool,
    pub security: Security,
    /// Hears why an operation is being tried again, once it has taken some seconds.
    pub on_delay: fn(&anyhow::Error),
}

impl Options {
    pub fn new(bootstrap: &str, client_id: &str) -> Self {
        let patience = Duration::from_secs(30);
        Self {
            bootstrap: bootstrap.to_owned(),
            client_id: client_id.to_owned(),
            patience,
            waits_for_start: false,
            security: Security::default(),
            on_delay: |_| (),
        }
    }
}

/// A cluster. Clones share connections, and every call is safe to cancel.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    patience: Duration,
}

struct Shared {
    options: Options,
    bootstrap: Vec<String>,
    /// Counts the brokers that failed to answer for the cluster, so that the next one is asked.
    turn: AtomicUsize,
    /// More than ApiVersions, which a listener answers even to a client that it will not serve.
    has_answered: AtomicBool,
    reported_at: Mutex<Option<Instant>>,
    /// By address. A call takes its link out, so no call waits behind another.
    idle: Mutex<HashMap<String, Vec<Link>>>,
    routes: Mutex<Routes>,
}

impl Client {
    /// It connects when it is first used.
    pub fn new(options: Options) -> Self {
        // Kafka's clients also take `PLAINTEXT://host:port`.
        let bare = |address: &str| address.rsplit("://").next().unwrap_or(address).trim().to_owned();
        let bootstrap = options.bootstrap.split(',').map(bare).filter(|address| !address.is_empty()).collect();
        let patience = options.patience;
        let (turn, has_answered, reported_at, idle, routes) = Default::default();
        Self {
            shared: Arc::new(Shared { options, bootstrap, turn, has_answered, reported_at, idle, routes }),
            patience,
        }
    }

    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { shared: self.shared.clone(), patience }
    }

    pub fn patience(&self) -> Duration {
        self.patience
    }

    /// How long a broker may take over a request that has a timeout: less than this client waits for it.
    pub(crate) fn timeout_ms(&self) -> i32 {
        (self.patience.min(REQUEST_TIMEOUT) * 5 / 6).as_millis() as i32
    }

    pub(crate) fn routes(&self) -> parking_lot::MutexGuard<'_, Routes> {
        self.shared.routes.lock()
    }

    /// Repeats `attempt` while it fails in a way that passes, finding its routes anew each time.
    pub async fn retry<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let mut tries = self.tries();
        loop {
            if let Some(value) = tries.run(attempt()).await? {
                return Ok(value);
            }
        }
    }

    pub(crate) fn tries(&self) -> Tries<'_> {
        Tries { client: self, began: Instant::now(), pause: FIRST_PAUSE, last: None }
    }

    /// One attempt, at the newest version that both sides know.
    pub async fn call_at<R: Request>(&self, address: &str, request: &R) -> Result<R::Response> {
        let waits_for_others = [ApiKey::JoinGroup as i16, ApiKey::SyncGroup as i16].contains(&R::KEY);
        let limit = if waits_for_others { self.patience } else { REQUEST_TIMEOUT };
        let mut link = self.take_link(address).await?;
        let version = link.version::<R>()?;
        // What cannot be encoded is the caller's fault, and must not be tried again.
        request.compute_size(version)?;
        match within(limit, link.connection.call(version, request)).await {
            Ok(reply) => {
                self.shared.has_answered.store(true, Relaxed);
                self.keep_link(address, link);
                Ok(reply)
            }
            Err(error) => {
                // The others were most likely closed with it.
                self.shared.idle.lock().remove(address);
                Err(self.unreachable(address, error))
            }
        }
    }

    /// One attempt at each broker in turn, until one answers.
    pub async fn call_any<R: Request>(&self, request: &R) -> Result<R::Response> {
        let mut addresses = self.shared.bootstrap.clone();
        addresses.extend(self.routes().brokers.iter().map(|broker| broker.address.clone()));
        let mut first_failure = None;
        let turn = self.shared.turn.load(Relaxed);
        for at in (turn..).take(addresses.len()).map(|turn| turn % addresses.len()) {
            match self.call_at(&addresses[at], request).await {
                Err(error) if error.is::<Unreachable>() => _ = first_failure.get_or_insert(error),
                outcome => {
                    self.shared.turn.store(at, Relaxed);
                    return outcome;
                }
            }
        }
        Err(first_failure.unwrap_or_else(|| anyhow!("no broker's address was given")))
    }

    /// What the broker at `address` answers to ApiVersions.
    pub async fn api_versions(&self, address: &str) -> Result<Vec<ApiVersion>> {
        let link = self.retry(|| self.take_link(address)).await?;
        let versions = link.versions.clone();
        self.keep_link(address, link);
        Ok(versions)
    }

    async fn take_link(&self, address: &str) -> Result<Link> {
        let idle = self.shared.idle.lock().get_mut(address).and_then(Vec::pop);
        if let Some(link) = idle {
            return Ok(link);
        }
        let Options { client_id, security, .. } = &self.shared.options;
        let open = async { Link::negotiate(Connection::open_with(address, client_id, security).await?).await };
        within(CONNECT_TIMEOUT, open).await.map_err(|error| self.unreachable(address, error))
    }

    fn keep_link(&self, address: &str, link: Link) {
        self.shared.idle.lock().entry(address.to_owned()).or_default().push(link);
    }

    fn unreachable(&self, address: &str, error: anyhow::Error) -> anyhow::Error {
        if error.is::<Denied>() {
            return error.context(address.to_owned());
        }
        let is_advertised = !self.shared.bootstrap.iter().any(|given| given == address);
        Unreachable { address: address.to_owned(), is_advertised, cause: error.root_cause().to_string() }.into()
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(limit, work).await.unwrap_or_else(|_| Err(anyhow!("it was silent for {} s", limit.as_secs())))
}

/// The attempts at one operation.
pub(crate) struct Tries<'a> {
    client: &'a Client,
    began: Instant,
    pause: Duration,
    last: Option<anyhow::Error>,
}

impl Tries<'_> {
    /// Gives `None`, after a pause, if the attempt should be made again.
    pub async fn run<T>(&mut self, attempt: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let (shared, deadline) = (&self.client.shared, self.began + self.client.patience);
        let may_wait = || shared.options.waits_for_start || shared.has_answered.load(Relaxed);
        match timeout_at(deadline, attempt).await {
            Ok(Ok(value)) => return Ok(Some(value)),
            Ok(Err(error)) if !is_passing(&error) || !may_wait() => return Err(error),
            Ok(Err(error)) => {
                if !error.is::<Unreachable>() {
                    // A broker that is cut off from the others answers, but knows no leaders.
                    shared.turn.fetch_add(1, Relaxed);
                }
                let mut reported_at = shared.reported_at.lock();
                if self.began.elapsed() > QUIET && reported_at.is_none_or(|at| at.elapsed() > 10 * QUIET) {
                    *reported_at = Some(Instant::now());
                    (shared.options.on_delay)(&error);
                }
                self.last = Some(error);
            }
            Err(_) => {}
        }
        self.client.routes().forget();
        if Instant::now() + self.pause >= deadline {
            let silence = || self.client.unreachable(&shared.bootstrap.join(","), anyhow!("it was silent"));
            let error = self.last.take().unwrap_or_else(silence);
            return Err(error.context(format!("gave up after {} s", self.client.patience.as_secs_f32())));
        }
        sleep(self.pause).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        Ok(None)
    }
}
