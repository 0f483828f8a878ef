//! From an accepted socket to a caller with a name, who is passed to the broker or to the cluster.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::{Gateway, MAGIC_BYTE, NodeState, Rights};
use kohort_security::Stream;
use kohort_settings::{Settings, keys};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::addresses::Addresses;
use super::limits::Limits;
use super::{Client, connection, sockets};
use crate::access::{Authorizer, CLUSTER, Operation, Resource};
use crate::broker::Broker;
use crate::login::{Door, Session};
use crate::server::Gate;
use crate::server::descriptors;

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
    /// They too apply until then.
    first_settings: Arc<Settings>,
    /// The connections that leave the store its descriptors.
    affordable: usize,
}

impl Reception {
    pub fn new(settings: &Settings, gate: Gate, gateway: Option<Gateway>) -> Self {
        let (limits, early) = (Arc::new(Limits::new(settings)), Authorizer::new(settings));
        Self {
            gate,
            gateway,
            limits,
            early,
            first_settings: settings.clone().into(),
            affordable: descriptors::for_clients(),
        }
    }

    /// Whether another may join the open `connections`, of which `recent` came within this second.
    pub fn has_room(&self, connections: usize, recent: usize) -> bool {
        let settings = self.settings();
        connections < self.affordable.min(settings.get(keys::MAX_CONNECTIONS) as usize)
            && recent < settings.get(keys::MAX_CONNECTION_CREATION_RATE) as usize
    }

    fn settings(&self) -> Arc<Settings> {
        self.gate.borrow().as_ref().map_or_else(|| self.first_settings.clone(), |broker| broker.catalog.settings())
    }

    /// Counts a connection from `address`, unless that has too many.
    pub async fn count(&self, addresses: &mut Addresses, address: IpAddr) -> bool {
        let counted = addresses.admit(address, &self.settings()).await;
        counted.inspect_err(|most| tracing::info!("refused {address}: max.connections.per.ip allows it {most}")).is_ok()
    }

    pub async fn receive(
        self: Arc<Self>,
        socket: TcpStream,
        client: Client,
        entrance: Entrance,
        mut stop: oneshot::Receiver<()>,
    ) {
        sockets::tune(&socket, client.address);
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
                // It counts against the limits on connections until it ends.
                let _ = gateway.adopt_peer(socket.into_std().ok()?).await;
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
                let _ = gateway.adopt_operator(stream, client.address, self.rights(&client)).await;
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
