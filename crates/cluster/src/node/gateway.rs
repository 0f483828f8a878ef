//! Connections from other nodes and from operators.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kohort_log::{ShardId, read_message, write_message};
use kohort_security::{Blocking, Stream};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::Node;
use super::logins::Logins;
use crate::Shards;
use crate::admin::{Order, Outcome};
use crate::peers::{self, Peers, Purpose, Reply, Request, Rights};
use crate::raft::{self, Offer};

/// How long a connection may stay silent while something is expected of it.
const STALL: Duration = Duration::from_secs(5);
/// A backup's own disk may keep it from reading for longer.
const BACKUP_STALL: Duration = Duration::from_secs(120);
/// An order, or the shard to back up. It is read before the caller's rights are looked at.
const MAX_ORDER_BYTES: usize = 1 << 10;
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// The way in to a node, for connections that arrive on any of its listeners.
#[derive(Clone)]
pub struct Gateway {
    pub(super) runtime: Handle,
    pub(super) peers: Arc<Peers>,
    pub(super) node: watch::Receiver<Option<Arc<Node>>>,
    pub(super) logins: Arc<Logins>,
}

impl Gateway {
    /// Takes over a connection that is to be treated like one to the controller listener.
    pub fn adopt_peer(&self, socket: std::net::TcpStream) -> JoinHandle<io::Result<()>> {
        let gateway = self.clone();
        self.runtime.spawn(async move { gateway.admit(TcpStream::from_std(socket)?).await })
    }

    /// Takes over a client's connection whose next byte is [`MAGIC_BYTE`](crate::MAGIC_BYTE).
    pub fn adopt_operator(&self, stream: Stream, address: SocketAddr, rights: Rights) -> JoinHandle<io::Result<()>> {
        self.runtime.spawn(self.clone().serve(stream, address, rights))
    }

    /// Waits until the node is part of a cluster. `None` if it has failed first.
    pub async fn shards(&self) -> Option<Arc<Shards>> {
        let mut nodes = self.node.clone();
        let node = nodes.wait_for(Option::is_some).await.ok()?;
        node.as_ref().map(|node| node.shards.clone())
    }

    pub(super) fn node(&self) -> Option<Arc<Node>> {
        self.node.borrow().clone()
    }

    pub(super) async fn accept(self, listener: std::net::TcpListener) -> io::Result<()> {
        let listener = TcpListener::from_std(listener)?;
        loop {
            match listener.accept().await {
                Ok((stream, _)) => _ = tokio::spawn(self.clone().admit(stream)),
                Err(_) => tokio::time::sleep(ACCEPT_BACKOFF).await,
            }
        }
    }

    async fn admit(self, socket: TcpStream) -> io::Result<()> {
        let address = socket.peer_addr()?;
        socket.set_nodelay(true)?;
        let (stream, rights) = tokio::select! {
            biased;
            admitted = self.peers.guard.admit(socket, address) => admitted?,
            _ = self.logins.enter(address.ip()) => return Err(ErrorKind::ConnectionAborted.into()),
        };
        self.serve(stream, address, rights).await
    }

    async fn serve(self, mut stream: Stream, address: SocketAddr, rights: Rights) -> io::Result<()> {
        let mut greeting = [0; 4];
        timeout(STALL, stream.read_exact(&mut greeting)).await??;
        let outcome = match Purpose::of(greeting) {
            Some(Purpose::Peer) if rights.is_node => {
                Err(peers::serve(stream, |request| self.clone().answer(request)).await)
            }
            Some(Purpose::Snapshot) if rights.is_node => self.on_thread(stream, STALL, Self::take_snapshot).await,
            Some(Purpose::Admin) => {
                let order: Order = timeout(STALL, read_order(&mut stream)).await??;
                self.on_thread(stream, STALL, move |gateway, stream| gateway.take_order(stream, order, rights)).await
            }
            Some(Purpose::Backup) => {
                let shard: ShardId = timeout(STALL, read_order(&mut stream)).await??;
                self.on_thread(stream, BACKUP_STALL, move |gateway, stream| gateway.send_backup(stream, shard, rights))
                    .await
            }
            Some(_) => Err(ErrorKind::PermissionDenied.into()),
            None => {
                Err(io::Error::new(ErrorKind::InvalidData, "it does not speak the protocol of this release's nodes"))
            }
        };
        outcome.inspect_err(|error| match error.kind() {
            ErrorKind::InvalidData => tracing::warn!("closed the connection from {address}: {error}"),
            _ => tracing::debug!("the connection from {address} has ended: {error}"),
        })
    }

    async fn on_thread(
        self,
        stream: Stream,
        stall: Duration,
        serve: impl FnOnce(&Self, Blocking) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let (stream, _hang_up) = Blocking::new(stream, stall);
        tokio::task::spawn_blocking(move || serve(&self, stream)).await?
    }

    async fn answer(self, request: Request) -> Reply {
        let node = |route| self.node().filter(|_| self.peers.is_for_me(route));
        let reply = async {
            Some(match request {
                Request::Status(status) => {
                    self.peers.hear(*status, false);
                    Reply::Status(Box::new(self.peers.own()))
                }
                Request::Raft { route, shard, request } => {
                    let node = node(route)?;
                    Reply::Raft(raft::answer(&node.raft(shard)?, &node.shards.store, shard, request).await?)
                }
                Request::Broker { route, request } => Reply::Broker(node(route)?.shards.answer(request).await.ok()?),
                Request::Order { route, order } => Reply::Order(node(route)?.carry_out(order).await),
            })
        };
        reply.await.unwrap_or(Reply::Refused)
    }

    fn take_snapshot(&self, mut stream: Blocking) -> io::Result<()> {
        let offer: Offer = read_message(&mut stream)?;
        let node = self.node().filter(|_| self.peers.is_for_me(offer.route)).ok_or(ErrorKind::NotConnected)?;
        let _alone = node
            .replica(offer.shard)
            .and_then(|replica| replica.rebuilding.try_lock().ok())
            .ok_or(ErrorKind::ResourceBusy)?;
        raft::receive_snapshot(
            &node.raft(offer.shard).ok_or(ErrorKind::ResourceBusy)?,
            &node.shards.store,
            stream,
            &offer,
        )
    }

    fn take_order(&self, mut stream: Blocking, order: Order, rights: Rights) -> io::Result<()> {
        let outcome = match self.node() {
            _ if matches!(order, Order::Status) && !rights.may_describe => Outcome::Refused(denial("Describe")),
            _ if !matches!(order, Order::Status) && !rights.may_alter => Outcome::Refused(denial("Alter")),
            Some(node) => self.runtime.block_on(node.take_order(order)),
            None => Outcome::Later("this node has not joined a cluster yet".to_owned()),
        };
        write_message(&mut stream, &outcome)
    }

    fn send_backup(&self, mut stream: Blocking, shard: ShardId, rights: Rights) -> io::Result<()> {
        if !rights.may_back_up {
            return write_message(&mut stream, &Err::<(), _>(denial("ClusterAction")));
        }
        write_message(&mut stream, &Ok::<_, String>(()))?;
        let node = self.node().filter(|node| node.replica(shard).is_some()).ok_or(ErrorKind::NotConnected)?;
        // Only a leader is sure to have all that was acknowledged.
        node.shards.reign(shard).filter(|reign| reign.has_lease()).ok_or(ErrorKind::NotConnected)?;
        node.shards.store.send_snapshot(shard, stream)
    }
}

/// Takes no thread and little memory, since any client may send one.
async fn read_order<T: serde::de::DeserializeOwned>(stream: &mut Stream) -> io::Result<T> {
    let length = stream.read_u32().await? as usize;
    if length > MAX_ORDER_BYTES {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; length];
    stream.read_exact(&mut bytes).await?;
    postcard::from_bytes(&bytes).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

fn denial(operation: &str) -> String {
    format!("this needs a super user, or on a broker that is serving clients an ACL for {operation} on the cluster")
}
