//! Who is at the other end of a connection: TLS and SASL, on the listeners for clients, between nodes and for HTTP.
//!
//! What a caller may then do is for `access` to say.

mod door;
mod http;
mod lobby;
mod peers;
mod session;
mod wire;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};

use anyhow::Context;
pub use door::Door;
pub use http::HttpDoor;
use kohort_security::sasl::scram::{self, Credential, Hash};
use kohort_security::{ANONYMOUS, Config};
use kohort_settings::{ClusterSettings, Settings, keys};
use lobby::Lobby;
pub use peers::PeerDoor;
pub use session::Session;

use crate::Error;
use crate::metadata::Catalog;
use crate::net::Sockets;

const FIRST_USERS: &str = "kohort.add.scram";

/// Where stored users are found, from the moment that the node has a catalog.
pub type Users = Arc<OnceLock<Weak<Catalog>>>;

/// The security of all of a node's listeners.
pub struct Doors {
    /// In the order of the listeners. `None` is plain text with no login.
    pub clients: Vec<Option<Arc<Door>>>,
    pub users: Users,
    pub first_users: Vec<(String, Hash, Credential)>,
}

impl Doors {
    /// Reads every store and JAAS setting, so that a mistake stops the start.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let (users, lobby) = (Users::default(), Arc::new(Lobby::yielding()));
        let door = |name: &str| {
            let door = Door::new(name, &config_of(settings, name)?, settings, &users, &lobby);
            door.map(|door| door.map(Arc::new)).with_context(|| format!("listener {name}"))
        };
        let clients = settings.listeners().iter().map(|listener| door(&listener.name)).collect::<Result<_, _>>();
        let first_users = settings.security().find(|(name, _)| *name == FIRST_USERS);
        let first_users = first_users.map(|(name, text)| scram::parse_users(name, text)).transpose();
        let doors = Self {
            clients: clients.map_err(refusal)?,
            first_users: first_users.map_err(refusal)?.unwrap_or_default(),
            users,
        };
        for door in doors.clients.iter().flatten().filter(|door| door.sasl.as_ref().is_some_and(|it| it.lacks_users()))
        {
            tracing::warn!("listener {} offers PLAIN, and its JAAS settings have no user_NAME=\"password\"", door.name);
        }
        Ok(doors)
    }

    /// The first listener that lets nobody in without a login or a certificate.
    pub fn guarded(&self) -> Option<&Arc<Door>> {
        self.clients.iter().flatten().find(|door| door.authenticates())
    }

    pub fn for_peers(
        &self,
        settings: &Settings,
        cluster: &ClusterSettings,
        sockets: &Sockets,
    ) -> Result<Arc<PeerDoor>, Error> {
        let peers = PeerDoor::new(settings, cluster, &self.users).map_err(refusal)?;
        if let Some(address) = sockets.peer_address().filter(|address| !address.ip().to_canonical().is_loopback()) {
            self.check_exposed(settings, &peers, address)?;
            let replicates_in_clear = cluster.is_broker && !cluster.is_alone && !peers.has_tls();
            if let Some(setting) = asks_for_tls_between_brokers(settings).filter(|_| replicates_in_clear) {
                return Err(Error::Other(format!(
                    "{setting} asks for TLS between brokers, but Kohort replicates records under the controller \
                     listener's security, which has none. Make that listener SSL or SASL_SSL in \
                     listener.security.protocol.map on every node, or keep {address} on loopback"
                )));
            }
        }
        Ok(Arc::new(peers))
    }

    /// For a port for nodes that other machines can reach.
    fn check_exposed(&self, settings: &Settings, peers: &PeerDoor, address: SocketAddr) -> Result<(), Error> {
        let open = |what: &str| {
            Err(Error::Other(format!(
                "{what}, but anyone who reaches {address} could act as a node. Give the controller listener \
                 SASL_SSL, or SSL with ssl.client.auth=required, or keep that port on loopback"
            )))
        };
        match self.guarded() {
            Some(guarded) if !peers.authenticates() => open(&format!("listener {} needs authentication", guarded.name)),
            _ if peers.takes_anyone() && restricts_anonymous(settings) => {
                open("ACLs are on and User:ANONYMOUS is not in super.users")
            }
            _ => Ok(()),
        }
    }
}

/// Whether Kafka's authorizer would keep a caller with no login from acting as a node.
fn restricts_anonymous(settings: &Settings) -> bool {
    !settings.get(keys::AUTHORIZER_CLASS_NAME).is_empty()
        && !settings.get(keys::ALLOW_EVERYONE_IF_NO_ACL_FOUND)
        && !settings.super_users().iter().any(|principal| principal == ANONYMOUS)
}

/// The setting under which Kafka would encrypt replication, if it would.
fn asks_for_tls_between_brokers(settings: &Settings) -> Option<&'static str> {
    let (listener, protocol) = (keys::INTER_BROKER_LISTENER_NAME, keys::SECURITY_INTER_BROKER_PROTOCOL);
    match settings.get(listener).filter(|name| !name.is_empty()) {
        Some(name) => {
            settings.protocol_of(&name.to_ascii_uppercase()).ok()?.ends_with("SSL").then_some(listener.name())
        }
        None => settings.get(protocol).to_ascii_uppercase().ends_with("SSL").then_some(protocol.name()),
    }
}

fn refusal(error: anyhow::Error) -> Error {
    Error::Other(format!("{error:#}"))
}

/// The settings that apply to a listener, with its protocol.
fn config_of(settings: &Settings, listener: &str) -> anyhow::Result<Config> {
    let protocol = settings.protocol_of(listener)?;
    let mut config: Config = settings.security().collect();
    // As on Kafka, a listener with SASL asks for certificates only if told so under its own name.
    if protocol == "SASL_SSL" {
        config = config.without("ssl.client.auth");
    }
    Ok(config.under(&format!("listener.name.{listener}")).with([("security.protocol", protocol)]))
}
