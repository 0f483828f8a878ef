//! From an accepted socket to a caller with a name, who is passed to the broker or to the cluster.

use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::{Gateway, MAGIC_BYTE, NodeState, Rights};
use kohort_security::Stream;
use kohort_settings::{Settings, keys};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::inbox::Limits;
use super::{Client, connection};
use crate::access::{Authorizer, CLUSTER, Operation, Resource};
use crate::boot::Gate;
use crate::broker::Broker;
use crate::login::{Door, Session};

/// A node that has not caught up with its cluster within this time sends the client away to try another.
const GATE_WAIT: Duration = Duration::from_secs(1);

/// What applies to the connections of one listener.
#[derive(Clone, Default)]
pub(super) struct Entrance {
    /// `None` is plain text with no login.
    pub door: Option<Arc<Door>>,
    /// The first byte of another node, where those reach a broker that has no controller listener.
    pub peers_byte: Option<u8>,
}

pub(super) struct Reception {
    gate: Gate,
    /// Only in a cluster.
    gateway: Option<Gateway>,
    limits: Arc<Limits>,
    /// It has no ACLs, and decides until the node has caught up: an operator needs a cluster most when it is down.
    early: Authorizer,
}

impl Reception {
    pub fn new(settings: &Settings, gate: Gate, gateway: Option<Gateway>) -> Self {
        Self { gate, gateway, limits: Arc::new(Limits::new(settings)), early: Authorizer::new(settings) }
    }

    pub fn has_room(&self, connections: usize) -> bool {
        self.gate
            .borrow()
            .as_ref()
            .is_none_or(|broker| connections < broker.catalog.settings().get(keys::MAX_CONNECTIONS) as usize)
    }

    pub async fn receive(
        self: Arc<Self>,
        socket: TcpStream,
        client: Client,
        entrance: Entrance,
        mut stop: oneshot::Receiver<()>,
    ) {
        // Without it replies are only slower.
        let _ = socket.set_nodelay(true);
        // Boxed, so that its memory goes when the client is in.
        let admitted = tokio::select! {
            biased;
            admitted = Box::pin(self.admit(socket, client, entrance)) => admitted,
            _ = &mut stop => None,
        };
        if let Some((broker, stream, client)) = admitted {
            connection::serve(broker, stream, client, self.limits.clone(), stop).await;
        }
    }

    /// Gives a Kafka client, once the broker can answer it.
    async fn admit(
        &self,
        socket: TcpStream,
        client: Client,
        entrance: Entrance,
    ) -> Option<(Arc<Broker>, Stream, Client)> {
        let patience = entrance.door.as_ref().map_or(self.limits.idle, |door| door.deadline);
        if let Some((byte, gateway)) = entrance.peers_byte.zip(self.gateway.as_ref()) {
            let mut first = [0];
            timeout(patience, socket.peek(&mut first)).await.ok()?.ok()?;
            if first == [byte] {
                gateway.adopt_peer(socket.into_std().ok()?);
                return None;
            }
        }
        let (mut stream, client) = match entrance.door {
            Some(door) => door.admit(socket, client, self.broker().await).await?,
            None => (Stream::Plain(socket), client),
        };
        if let Some(gateway) = &self.gateway
            && timeout(self.limits.idle, stream.peek()).await.ok()?.ok()? == MAGIC_BYTE
        {
            if client.session.as_deref().is_none_or(Session::is_valid) {
                gateway.adopt_operator(stream, client.address, self.rights(&client));
            }
            return None;
        }
        Some((self.broker().await?, stream, client))
    }

    async fn broker(&self) -> Option<Arc<Broker>> {
        let mut gate = self.gate.subscribe();
        let opened = async { gate.wait_for(Option::is_some).await.ok()?.clone() };
        if self.gateway.is_none() {
            return opened.await;
        }
        let broker = timeout(GATE_WAIT, opened).await.ok()??;
        // A node that was removed hears of no more changes.
        broker.shards.view().node(*broker.node_id).filter(|node| node.state != NodeState::Waiting)?;
        Some(broker)
    }

    fn rights(&self, client: &Client) -> Rights {
        let broker = self.gate.borrow().clone();
        let authorizer = broker.as_ref().map_or(&self.early, |broker| &broker.catalog.authorizer);
        let access = authorizer.access(client.principal(), client.address.ip());
        let may =
            |operation| access.is_unlimited() || broker.is_some() && access.may(operation, Resource::Cluster, CLUSTER);
        Rights {
            may_describe: may(Operation::Describe),
            may_alter: may(Operation::Alter),
            // What a follower needs on Kafka to read every partition.
            may_back_up: may(Operation::ClusterAction),
            is_node: false,
        }
    }
}
