//! Connections between nodes. Both ends follow the settings of the controller listener.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kohort_client::{Denied, Security};
use kohort_cluster::{Guard, Opening, Rights};
use kohort_security::Stream;
use kohort_security::sasl::Credentials;
use kohort_security::tls::Connector;
use kohort_settings::{ClusterSettings, Settings, keys};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Door, Users, config_of};
use crate::net::Client;

/// A broker that is no controller has no port for nodes alone. This first byte tells its listener for clients to apply
/// the controller listener's security in place of its own. Neither TLS nor a Kafka request starts with it.
const KNOCK: u8 = 0xfe;
/// A node that is refused tries again ten times a second.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);

pub struct PeerDoor {
    /// `None` is plain text with no login.
    door: Option<Arc<Door>>,
    security: Security,
    voters: Vec<String>,
    /// The principals that may act as nodes. `None` is all who get through the door, as on Kafka with no authorizer.
    nodes: Option<Vec<String>>,
    complained_at: Mutex<Option<Instant>>,
}

impl PeerDoor {
    pub(super) fn new(settings: &Settings, cluster: &ClusterSettings, users: &Users) -> Result<Self> {
        let name = settings.get(keys::CONTROLLER_LISTENER_NAMES).first().map(|name| name.to_ascii_uppercase());
        let voters = cluster.voters.values().cloned().collect();
        let mut peers =
            Self { door: None, security: Security::default(), voters, nodes: None, complained_at: None.into() };
        if let Some(name) = name {
            peers.secure(&name, settings, users).with_context(|| format!("controller listener {name}"))?;
        }
        Ok(peers)
    }

    fn secure(&mut self, name: &str, settings: &Settings, users: &Users) -> Result<()> {
        let config = config_of(settings, name)?;
        let Some(mut door) = Door::new(name, &config, settings, users, &Arc::default())? else { return Ok(()) };
        door.awaits_broker = false;
        let credentials = door.sasl.is_some().then(|| Credentials::of_node(&config, name)).transpose()?;
        let own = match door.sasl.as_mut().zip(credentials.as_ref()) {
            Some((sasl, credentials)) => {
                sasl.admit(credentials);
                credentials.principal()
            }
            None => Connector::own_principal(&config)?,
        };
        let mut nodes = settings.super_users();
        // Where a certificate is only requested, whoever shows none is ANONYMOUS, and no node.
        let names_callers = door.sasl.is_some() || door.tls.as_ref().is_some_and(|tls| tls.asks_for_certificate);
        if names_callers && (!nodes.is_empty() || !settings.get(keys::AUTHORIZER_CLASS_NAME).is_empty()) {
            nodes.extend(own);
            self.nodes = Some(nodes);
        }
        self.security = Security::new(door.tls.is_some().then(|| Connector::new(&config)).transpose()?, credentials);
        self.door = Some(Arc::new(door));
        Ok(())
    }

    /// What a node sends first to a broker that is no controller.
    pub fn first_byte(&self) -> u8 {
        if self.door.is_some() { KNOCK } else { kohort_cluster::MAGIC_BYTE }
    }

    pub fn authenticates(&self) -> bool {
        self.door.as_ref().is_some_and(|door| door.authenticates())
    }

    /// Whether a caller with no login and no certificate passes for a node, whoever the super users are.
    pub(super) fn takes_anyone(&self) -> bool {
        !self.authenticates() && self.nodes.is_none()
    }

    pub(super) fn has_tls(&self) -> bool {
        self.door.as_ref().is_some_and(|door| door.tls.is_some())
    }

    fn complain(&self, complaint: std::fmt::Arguments) {
        let mut last = self.complained_at.lock();
        if last.is_none_or(|at| at.elapsed() >= COMPLAINT_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("{complaint}");
        }
    }
}

impl Guard for PeerDoor {
    fn dial<'a>(&'a self, mut socket: TcpStream, address: &'a str) -> Opening<'a, Stream> {
        Box::pin(async move {
            if self.door.is_some() && !self.voters.iter().any(|voter| voter == address) {
                socket.write_u8(KNOCK).await?;
            }
            let connection = self.security.secure(socket, address, "kohort-node").await.map_err(|error| {
                if error.is::<Denied>() {
                    self.complain(format_args!(
                        "cannot connect to the node at {address}: {}",
                        error.to_string().escape_debug()
                    ));
                }
                io::Error::other(error)
            });
            Ok(connection?.into_stream())
        })
    }

    fn admit(&self, mut socket: TcpStream, address: SocketAddr) -> Opening<'_, (Stream, Rights)> {
        Box::pin(async move {
            let Some(door) = &self.door else { return Ok((Stream::Plain(socket), Rights::NODE)) };
            let mut first = [0];
            timeout(door.deadline, socket.peek(&mut first)).await??;
            if first == [KNOCK] {
                socket.read_u8().await?;
            }
            let client = Client::new(&AtomicU64::new(0), address, door.name.as_str().into());
            let (stream, client) = door.admit(socket, client, None).await.ok_or(io::ErrorKind::PermissionDenied)?;
            let principal = client.principal();
            if self.nodes.as_ref().is_none_or(|nodes| nodes.iter().any(|node| node == principal)) {
                return Ok((stream, Rights::NODE));
            }
            self.complain(format_args!("refused {principal:?} from {address} as a node: it is not in super.users"));
            Ok((stream, Rights::default()))
        })
    }
}
