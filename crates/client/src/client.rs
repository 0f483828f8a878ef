//! Connections to a cluster's brokers, and trying again until a deadline.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use futures_util::future::BoxFuture;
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
        let mut link = self.take_link(address).await?;
        let version = link.version(R::KEY, R::VERSIONS)?;
        // What cannot be encoded is the caller's fault, and must not be tried again.
        let frame = link.connection.encode(version, request)?;
        let reply = self.exchange(&mut link, R::KEY, frame).await;
        let reply = reply.and_then(|frame| link.connection.decode::<R>(version, frame));
        let reply = reply.map_err(|error| self.lose_links(address, error))?;
        self.shared.has_answered.store(true, Relaxed);
        self.keep_link(address, link);
        Ok(reply)
    }

    /// This and [`Self::take_link`] are boxed, so that they are not compiled again for each kind of request.
    fn exchange<'a>(&self, link: &'a mut Link, key: i16, frame: Bytes) -> BoxFuture<'a, Result<Bytes>> {
        let waits_for_others = [ApiKey::JoinGroup as i16, ApiKey::SyncGroup as i16].contains(&key);
        Box::pin(within(if waits_for_others { self.patience } else { REQUEST_TIMEOUT }, async move {
            link.connection.send_bytes(&frame).await?;
            link.connection.receive_frame().await
        }))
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

    fn take_link<'a>(&'a self, address: &'a str) -> BoxFuture<'a, Result<Link>> {
        let Options { client_id, security, .. } = &self.shared.options;
        let take = async move {
            let idle = self.shared.idle.lock().get_mut(address).and_then(Vec::pop);
            match idle {
                Some(mut link) => link.connection.renew_login().await.map(|()| link),
                None => Link::negotiate(Connection::open_with(address, client_id, security).await?).await,
            }
        };
        Box::pin(async move { within(CONNECT_TIMEOUT, take).await.map_err(|error| self.lose_links(address, error)) })
    }

    /// The others were most likely closed with the one that failed.
    fn lose_links(&self, address: &str, error: anyhow::Error) -> anyhow::Error {
        self.shared.idle.lock().remove(address);
        self.unreachable(address, error)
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
        match timeout_at(self.began + self.client.patience, attempt).await {
            Ok(Ok(value)) => return Ok(Some(value)),
            Ok(Err(error)) => self.note(error)?,
            Err(_) => {}
        }
        sleep(self.next_pause()?).await;
        Ok(None)
    }

    /// Passes on an error that trying again cannot mend.
    fn note(&mut self, error: anyhow::Error) -> Result<()> {
        let shared = &self.client.shared;
        if !is_passing(&error) || !(shared.options.waits_for_start || shared.has_answered.load(Relaxed)) {
            return Err(error);
        }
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
        Ok(())
    }

    /// Fails if the pause would pass the deadline.
    fn next_pause(&mut self) -> Result<Duration> {
        let (client, pause) = (self.client, self.pause);
        client.routes().forget();
        if self.began.elapsed() + pause >= client.patience {
            let silence = || client.unreachable(&client.shared.bootstrap.join(","), anyhow!("it was silent"));
            let error = self.last.take().unwrap_or_else(silence);
            return Err(error.context(format!("gave up after {} s", client.patience.as_secs_f32())));
        }
        self.pause = LONGEST_PAUSE.min(pause * 2);
        Ok(pause)
    }
}
