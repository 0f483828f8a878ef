//! Binding the listeners and accepting connections.

use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Poll;
use std::time::Duration;

use foldhash::HashMap;
use kohort_settings::{Listener, Settings, keys};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};

use super::inbox::Limits;
use super::{Client, Endpoint, connection};
use crate::Error;
use crate::broker::Broker;
use crate::wire;

const BACKLOG: u32 = 4096;
/// How long a stop waits for clients to take their last replies.
const FAREWELL: Duration = Duration::from_secs(2);
/// Accepting fails while the process is out of descriptors, and trying again at once would only spin.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub struct Socket {
    listener: TcpListener,
    endpoint: Arc<Endpoint>,
}

pub struct Listeners {
    bootstrap_servers: String,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Listeners {
    /// Clients that connect from now on wait in the backlog until the broker is ready.
    pub async fn bind(settings: &Settings) -> Result<Vec<Socket>, Error> {
        let mut sockets = Vec::new();
        for listener in settings.listeners() {
            let address = join(listener.bind_host.as_deref().unwrap_or_default(), listener.bind_port.into());
            sockets.push(bind(listener).await.map_err(|cause| Error::Listen { address, cause })?);
        }
        Ok(sockets)
    }

    pub fn serve(sockets: Vec<Socket>, broker: &Arc<Broker>) -> Self {
        let Endpoint { host, port } = &*sockets[0].endpoint;
        let bootstrap_servers = join(host, *port);
        let (stop, stopped) = oneshot::channel();
        Self { bootstrap_servers, stop, task: tokio::spawn(accept(sockets, broker.clone(), stopped)) }
    }

    pub fn bootstrap_servers(&self) -> &str {
        &self.bootstrap_servers
    }

    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}

fn join(host: &str, port: i32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

async fn bind(listener: &Listener) -> io::Result<Socket> {
    let port = listener.bind_port;
    let bound = match &listener.bind_host {
        // Every interface, over IPv4 alone on a host without IPv6.
        None => listen((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|_| listen((Ipv4Addr::UNSPECIFIED, port).into())),
        Some(host) => {
            // Like Kafka, take IPv4 for a name that has both.
            let address = tokio::net::lookup_host((host.as_str(), port)).await?.min_by_key(SocketAddr::is_ipv6);
            listen(address.ok_or(io::ErrorKind::AddrNotAvailable)?)
        }
    }?;
    let port = listener.advertised_port.unwrap_or(bound.local_addr()?.port()).into();
    Ok(Socket { listener: bound, endpoint: Arc::new(Endpoint { host: wire::text(&listener.advertised_host), port }) })
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    if address.is_ipv6() {
        rustix::net::sockopt::set_ipv6_v6only(&socket, false)?;
    }
    socket.set_reuseaddr(true)?;
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept(mut sockets: Vec<Socket>, broker: Arc<Broker>, mut stopped: oneshot::Receiver<()>) {
    let limits = Arc::new(Limits::new(&broker.catalog.settings()));
    let ids = AtomicU64::new(0);
    let mut connections = JoinSet::new();
    // Dropping a connection's sender tells it to stop.
    let mut stoppers = HashMap::default();
    loop {
        tokio::select! {
            biased;
            _ = &mut stopped => break,
            Some(ended) = connections.join_next_with_id() => {
                stoppers.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
            }
            // Past `max.connections`, clients wait in the backlog, as on Kafka.
            accepted = next(&mut sockets), if has_room(&broker, connections.len()) => match accepted {
                Ok((stream, address, endpoint)) => {
                    let (stop, stopped) = oneshot::channel::<()>();
                    let client = Client::new(&ids, address, endpoint);
                    let serve = connection::serve(broker.clone(), stream, client, limits.clone(), stopped);
                    stoppers.insert(connections.spawn(serve).id(), stop);
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            },
        }
    }
    drop((sockets, stoppers));
    let _ = tokio::time::timeout(FAREWELL, async { while connections.join_next().await.is_some() {} }).await;
    connections.shutdown().await;
}

fn has_room(broker: &Broker, connections: usize) -> bool {
    connections < broker.catalog.settings().get(keys::MAX_CONNECTIONS) as usize
}

async fn next(sockets: &mut [Socket]) -> io::Result<(TcpStream, SocketAddr, Arc<Endpoint>)> {
    // Taking turns keeps a busy listener from starving the others.
    sockets.rotate_left(1);
    poll_fn(|context| {
        let accept = |socket: &Socket| {
            socket.listener.poll_accept(context).map_ok(|(stream, address)| (stream, address, socket.endpoint.clone()))
        };
        sockets.iter().map(accept).find(Poll::is_ready).unwrap_or(Poll::Pending)
    })
    .await
}
