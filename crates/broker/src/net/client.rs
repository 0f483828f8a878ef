//! What a connection and its requests know of each other.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI16, AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use foldhash::HashSet;
use kafka_protocol::messages::ApiKey;
use kafka_protocol::protocol::StrBytes;
use parking_lot::Mutex;

use super::limits::{Limits, Part};
use crate::access::LastDecisions;
use crate::api::RefusedStarts;
use crate::fetch::Startup;
use crate::login::Session;

pub(super) const NO_REQUEST: i16 = -1;

/// A connection's requests run in its own task, which polls the oldest whenever anything happens on the connection.
/// So the flags here need no wakers.
pub struct Client {
    /// Never 0, and never reused.
    pub id: u64,
    pub address: SocketAddr,
    /// As Kafka shows it: `/127.0.0.1`.
    pub host: String,
    /// The name of the listener that it came to.
    pub listener: Arc<str>,
    /// Of its login or its certificate. It is set before any handler runs, and a later login cannot change it.
    pub principal: Option<String>,
    /// Only on a listener with SASL.
    pub session: Option<Box<Session>>,
    pub last_decisions: LastDecisions,
    pub refused_starts: RefusedStarts,
    pub startup: Startup,
    /// Whether the software that it named in ApiVersions gains from held replies.
    pub tolerates_holds: AtomicBool,
    /// Whether it takes a very short KIP-848 heartbeat interval well. librdkafka does not, and always names itself.
    pub is_patient: AtomicBool,
    /// Whether it has sent a request that only goes to an advertised address.
    pub has_arrived: AtomicBool,
    /// The groups to tell when the connection closes.
    pub groups: Mutex<HashSet<StrBytes>>,
    /// The API of the request that is waiting behind those that have started, or [`NO_REQUEST`].
    pub(super) next_key: AtomicI16,
    /// Once it is being served.
    pub(super) limits: Option<Arc<Limits>>,
    pub(super) is_stopping: AtomicBool,
    /// The last request has proposed its writes, and only waits for them.
    pub(super) has_proposed: AtomicBool,
}

impl Client {
    pub fn new(ids: &AtomicU64, address: SocketAddr, listener: Arc<str>) -> Self {
        Self {
            id: ids.fetch_add(1, Relaxed) + 1,
            address,
            host: format!("/{}", address.ip().to_canonical()),
            listener,
            principal: None,
            session: None,
            startup: Startup::default(),
            last_decisions: LastDecisions::default(),
            refused_starts: RefusedStarts::default(),
            tolerates_holds: AtomicBool::new(false),
            is_patient: AtomicBool::new(true),
            has_arrived: AtomicBool::new(false),
            groups: Mutex::default(),
            next_key: AtomicI16::new(NO_REQUEST),
            limits: None,
            is_stopping: AtomicBool::new(false),
            has_proposed: AtomicBool::new(false),
        }
    }

    /// As ACLs name it: `User:alice`, or `User:ANONYMOUS` until it has logged in.
    pub fn principal(&self) -> &str {
        self.principal.as_deref().unwrap_or(kohort_security::ANONYMOUS)
    }

    /// Whether other replies hold so much that this one, which has counted `own_bytes`, should take no more.
    pub fn is_short_of_reply_memory(&self, own_bytes: usize) -> bool {
        self.limits.as_deref().is_some_and(|limits| limits.is_short_besides(own_bytes))
    }

    /// For counting a reply that is still being gathered, as others go on meanwhile.
    pub fn reply_memory(&self) -> Option<Part<'_>> {
        self.limits.as_deref().map(|limits| limits.unsent.part())
    }

    /// Waits, for `patience` at most, while so many are waiting that a fetch should not add to them.
    pub async fn await_reply_memory(&self, patience: Duration) {
        if let Some(limits) = self.limits.as_deref().filter(|limits| limits.is_out_of_reply_memory()) {
            let _ = Box::pin(tokio::time::timeout(patience, limits.await_reply_memory())).await;
        }
    }

    /// Lets the next write start: this one has its place in the log, so the two can share a wait for the disk.
    pub fn proposed(&self) {
        self.has_proposed.store(true, Relaxed);
    }

    /// Waits until another request has arrived, whose reply cannot leave before this one's.
    pub async fn next_request(&self) {
        until(|| self.next_key.load(Relaxed) != NO_REQUEST).await;
    }

    pub async fn next_request_is(&self, key: ApiKey) {
        until(|| self.next_key.load(Relaxed) == key as i16).await;
    }

    /// Waits until the broker is stopping.
    pub async fn stopping(&self) {
        until(|| self.is_stopping.load(Relaxed)).await;
    }
}

async fn until(holds: impl Fn() -> bool) {
    poll_fn(|_| if holds() { Poll::Ready(()) } else { Poll::Pending }).await;
}
