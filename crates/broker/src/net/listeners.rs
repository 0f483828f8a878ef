//! Accepting connections.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Poll;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use kohort_cluster::Gateway;
use kohort_settings::Settings;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;

use super::addresses::Addresses;
use super::reception::Reception;
use super::sockets::Socket;
use super::{Client, Sockets};
use crate::server::Gate;

/// How long a stop waits for clients to take their last replies.
const FAREWELL: Duration = Duration::from_secs(2);
/// Accepting fails while the process is out of descriptors, and trying again at once would only spin.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub struct Listeners {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Listeners {
    pub fn serve(sockets: Sockets, settings: &Settings, gate: Gate, gateway: Option<Gateway>) -> Self {
        let (stop, stopped) = oneshot::channel();
        let reception = Arc::new(Reception::new(settings, gate, gateway));
        Self { stop, task: tokio::spawn(reception.accept(sockets.clients, stopped)) }
    }

    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }

    /// Closes every connection, with no last replies.
    pub async fn cut(self) {
        self.task.abort();
        let _ = self.task.await;
    }
}

impl Reception {
    async fn accept(self: Arc<Self>, mut sockets: Vec<Socket>, mut stopped: oneshot::Receiver<()>) {
        let ids = AtomicU64::new(0);
        let mut connections = JoinSet::new();
        // Dropping a connection's sender tells it to stop.
        let mut stoppers = HashMap::default();
        let mut addresses = Addresses::default();
        // When the current second began, and how many have been accepted in it.
        let (mut second, mut recent) = (Instant::now(), 0);
        loop {
            if second.elapsed() >= Duration::from_secs(1) {
                (second, recent) = (Instant::now(), 0);
            }
            let has_room = self.has_room(connections.len(), recent);
            tokio::select! {
                biased;
                _ = &mut stopped => break,
                Some(ended) = connections.join_next_with_id() => {
                    if let Some((_, ip)) = stoppers.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id)) {
                        addresses.release(ip);
                    }
                }
                // The limit can be raised while no connection ends.
                () = tokio::time::sleep(ACCEPT_BACKOFF), if !has_room => {}
                // Past `max.connections` or the rate, clients wait in the backlog, as on Kafka.
                accepted = next(&mut sockets), if has_room => match accepted {
                    Ok((stream, address, socket)) => {
                        recent += 1;
                        let ip = address.ip().to_canonical();
                        if !self.count(&mut addresses, ip).await {
                            continue;
                        }
                        let (stop, stopped) = oneshot::channel::<()>();
                        let client = Client::new(&ids, address, socket.name.clone());
                        let serve = self.clone().receive(stream, client, socket.entrance.clone(), stopped);
                        stoppers.insert(connections.spawn(serve).id(), (stop, ip));
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_BACKOFF).await;
                    }
                },
            }
        }
        drop((sockets, stoppers));
        let _ = timeout(FAREWELL, async { while connections.join_next().await.is_some() {} }).await;
        connections.shutdown().await;
    }
}

async fn next(sockets: &mut [Socket]) -> io::Result<(TcpStream, SocketAddr, &Socket)> {
    // Taking turns keeps a busy listener from starving the others.
    sockets.rotate_left(usize::from(!sockets.is_empty()));
    let sockets = &*sockets;
    poll_fn(|context| {
        let accepts = sockets
            .iter()
            .map(|socket| socket.listener.poll_accept(context).map_ok(|(stream, address)| (stream, address, socket)));
        { accepts }.find(Poll::is_ready).unwrap_or(Poll::Pending)
    })
    .await
}
