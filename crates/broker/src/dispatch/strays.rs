//! Noticing clients that cannot reach the advertised addresses.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashMap;
use kafka_protocol::messages::ApiKey;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Call;
use crate::net::Client;

/// Requests that come closer together are one attempt.
const MIN_GAP: Duration = Duration::from_millis(750);
/// A client that is stuck asks again sooner than this. One that is idle asks every few minutes.
const MAX_GAP: Duration = Duration::from_secs(15);
const ATTEMPTS_ALONE: u32 = 4;
/// In a cluster, a client may have good reason to ask here and go elsewhere.
const ATTEMPTS_IN_CLUSTER: u32 = 8;
/// The most addresses of clients that are remembered.
const MAX_SOURCES: usize = 1024;

/// Clients that keep asking where to go, and never arrive.
#[derive(Default)]
pub struct Strays(Mutex<Sources>);

#[derive(Default)]
struct Sources {
    by_address: HashMap<(IpAddr, Arc<str>), Source>,
    has_explained: bool,
}

enum Source {
    Arrived,
    Asking { attempts: u32, last_at: Instant, last_connection: u64 },
}

/// What a client wants to be directed to. Health checks list brokers or all topics, which is neither.
#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Leaders,
    Coordinator,
}

impl Strays {
    pub fn note_request(&self, client: &Client, key: ApiKey) {
        use ApiKey::*;
        let is_directed = matches!(
            key,
            Produce
                | Fetch
                | ListOffsets
                | JoinGroup
                | Heartbeat
                | ConsumerGroupHeartbeat
                | OffsetCommit
                | OffsetFetch
                | DescribeGroups
                | ConsumerGroupDescribe
                | EndTxn
        );
        if is_directed && !client.has_arrived.load(Relaxed) {
            client.has_arrived.store(true, Relaxed);
            self.0.lock().insert((client.address.ip(), client.listener.clone()), Source::Arrived);
        }
    }

    /// Notes that the reply to `call` directs its client, and explains the first that never follows.
    pub fn note_directions(&self, call: &Call, destination: Destination) {
        let client = call.client;
        let is_tool = ["adminclient", "kohort"].iter().any(|prefix| call.client_id.starts_with(prefix));
        if is_tool || client.has_arrived.load(Relaxed) {
            return;
        }
        let (source, layout) = ((client.address.ip(), client.listener.clone()), call.layout());
        let needed = if layout.view.nodes.len() == 1 { ATTEMPTS_ALONE } else { ATTEMPTS_IN_CLUSTER };
        if !self.0.lock().is_first_stray(source, client.id, destination, needed, Instant::now()) {
            return;
        }
        let told: Vec<_> = layout.brokers().map(|broker| format!("{}:{}", broker.host, broker.port)).collect();
        tracing::warn!(
            "client {:?} at {} keeps asking for metadata and never comes back, so it probably cannot reach {}. After \
             its first request, a client goes to the address that its listener advertises. Set {} in \
             advertised.listeners (KAFKA_ADVERTISED_LISTENERS) to an address that works from where the client is: \
             localhost and the published port from a container's host, or the service's name from another container. \
             Clients in both places need a listener each.",
            call.client_id.chars().take(100).collect::<String>(),
            client.address.ip().to_canonical(),
            told.join(" or "),
            client.listener,
        );
    }
}

impl Sources {
    fn insert(&mut self, address: (IpAddr, Arc<str>), source: Source) {
        if self.by_address.len() >= MAX_SOURCES {
            self.by_address.clear();
        }
        self.by_address.insert(address, source);
    }

    fn is_first_stray(
        &mut self,
        address: (IpAddr, Arc<str>),
        connection: u64,
        destination: Destination,
        needed: u32,
        now: Instant,
    ) -> bool {
        let attempts = match self.by_address.get(&address) {
            Some(Source::Arrived) => return false,
            Some(&Source::Asking { attempts, last_at, last_connection }) => match now - last_at {
                // `kcat -L -t`, which serves as a health check, asks twice in a row and leaves.
                gap if gap < MIN_GAP && last_connection == connection && destination == Destination::Leaders => {
                    let attempts = attempts.saturating_sub(1);
                    self.insert(address, Source::Asking { attempts, last_at, last_connection: 0 });
                    return false;
                }
                gap if gap < MIN_GAP => return false,
                gap if gap < MAX_GAP => attempts + 1,
                _ => 1,
            },
            None => 1,
        };
        let last_connection = if destination == Destination::Leaders { connection } else { 0 };
        self.insert(address, Source::Asking { attempts, last_at: now, last_connection });
        attempts >= needed && !std::mem::replace(&mut self.has_explained, true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address() -> (IpAddr, Arc<str>) {
        (IpAddr::from([172, 17, 0, 1]), "PLAINTEXT".into())
    }

    /// The times at which a client is explained, given the time and the connection of each of its requests.
    fn explained(mut sources: Sources, destination: Destination, asks: impl Iterator<Item = (u64, u64)>) -> Vec<u64> {
        let start = Instant::now();
        let asks = asks.filter(|&(ms, connection)| {
            let now = start + Duration::from_millis(ms);
            sources.is_first_stray(address(), connection + 1, destination, ATTEMPTS_ALONE, now)
        });
        asks.map(|(ms, _)| ms).collect()
    }

    #[test]
    fn a_stuck_client_is_explained_once_however_it_retries() {
        let on_one_connection = (0..60).map(|n| (n * 1000, 0));
        assert_eq!(explained(Sources::default(), Destination::Leaders, on_one_connection), [3000]);
        let reconnecting = (0..60).map(|n| (n * 2000, n));
        assert_eq!(explained(Sources::default(), Destination::Leaders, reconnecting), [6000]);
        let hurried = (0..600).map(|n| (n * 100, n));
        assert_eq!(explained(Sources::default(), Destination::Coordinator, hurried), [2400]);
    }

    #[test]
    fn idle_clients_health_checks_and_hosts_that_have_arrived_are_not() {
        let idle = (0..60).map(|n| (n * 300_000, 0));
        assert!(explained(Sources::default(), Destination::Leaders, idle).is_empty());
        let kcat = (0..60).flat_map(|n| [(n * 1000, n), (n * 1000 + 5, n)]);
        assert!(explained(Sources::default(), Destination::Leaders, kcat).is_empty());
        let mut sources = Sources::default();
        sources.insert(address(), Source::Arrived);
        assert!(explained(sources, Destination::Leaders, (0..60).map(|n| (n * 1000, 0))).is_empty());
    }
}
