//! Binding a node's listeners, and the options of their sockets.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use kohort_cluster::{Endpoint, Profile};
use kohort_settings::{ClusterSettings, Listener, Settings, keys};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::reception::Entrance;
use crate::Error;
use crate::login::{Doors, PeerDoor};

const BACKLOG: u32 = 4096;

pub(super) struct Socket {
    pub listener: TcpListener,
    pub name: Arc<str>,
    /// Other nodes reach a broker that has no controller listener here.
    admits_peers: bool,
    pub entrance: Entrance,
}

pub struct Sockets {
    pub(super) clients: Vec<Socket>,
    pub controller: Option<std::net::TcpListener>,
    /// The node, with the ports that it got.
    pub profile: Profile,
}

impl Sockets {
    pub async fn bind(
        settings: &Settings,
        cluster: Option<&ClusterSettings>,
        mut controller: Option<std::net::TcpListener>,
    ) -> Result<Self, Error> {
        let mut profile = Profile {
            id: settings.get(keys::NODE_ID),
            is_broker: cluster.is_none_or(|cluster| cluster.is_broker),
            is_controller: cluster.is_none_or(|cluster| cluster.is_controller),
            rack: settings.get(keys::BROKER_RACK),
            ..Profile::default()
        };
        let for_peers =
            cluster.filter(|cluster| !cluster.is_controller).and_then(|cluster| cluster.inter_broker_listener);
        let mut clients = Vec::new();
        for (at, wanted) in settings.listeners().iter().enumerate() {
            let (listener, endpoint) = bind(wanted, None).await?;
            if at == for_peers.unwrap_or(0) {
                profile.address = endpoint.address();
            }
            clients.push(Socket {
                listener,
                name: wanted.name.as_str().into(),
                admits_peers: for_peers == Some(at),
                entrance: Entrance::default(),
            });
            profile.endpoints.push(endpoint);
        }
        if let Some(wanted) = cluster.and_then(|cluster| cluster.controller_listener.as_ref()) {
            let (listener, endpoint) = bind(wanted, controller).await?;
            profile.address = endpoint.address();
            controller =
                Some(listener.into_std().map_err(|cause| Error::Listen { address: endpoint.address(), cause })?);
        }
        Ok(Self { clients, controller, profile })
    }

    /// What is bound for other nodes.
    pub fn peer_address(&self) -> Option<SocketAddr> {
        match &self.controller {
            Some(controller) => controller.local_addr().ok(),
            None => self.clients.iter().find(|socket| socket.admits_peers)?.listener.local_addr().ok(),
        }
    }

    pub fn guard(&mut self, doors: &Doors, peers: Option<&PeerDoor>) {
        for (socket, door) in self.clients.iter_mut().zip(&doors.clients) {
            let peers_byte = peers.filter(|_| socket.admits_peers).map(PeerDoor::first_byte);
            socket.entrance = Entrance { door: door.clone(), peers_byte };
        }
    }
}

async fn bind(wanted: &Listener, bound: Option<std::net::TcpListener>) -> Result<(TcpListener, Endpoint), Error> {
    let endpoint = |host: &str, port| Endpoint { listener: wanted.name.clone(), host: host.to_owned(), port };
    let port = wanted.bind_port;
    let bind = async {
        let listener = match (bound, &wanted.bind_host) {
            (Some(bound), _) => bound.set_nonblocking(true).and_then(|()| TcpListener::from_std(bound)),
            // Every interface, over IPv4 alone on a host without IPv6.
            (None, None) => {
                listen((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|_| listen((Ipv4Addr::UNSPECIFIED, port).into()))
            }
            (None, Some(host)) => {
                // Like Kafka, take IPv4 for a name that has both.
                let address = tokio::net::lookup_host((host.as_str(), port)).await?.min_by_key(SocketAddr::is_ipv6);
                listen(address.ok_or(io::ErrorKind::AddrNotAvailable)?)
            }
        }?;
        let advertised =
            endpoint(&wanted.advertised_host, wanted.advertised_port.unwrap_or(listener.local_addr()?.port()));
        Ok((listener, advertised))
    };
    let address = endpoint(wanted.bind_host.as_deref().unwrap_or_default(), port).address();
    bind.await.map_err(|cause| Error::Listen { address, cause })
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

/// If an option is refused, replies are only slower.
pub(super) fn tune(socket: &TcpStream, peer: SocketAddr) {
    let _ = socket.set_nodelay(true);
    // Loopback has no congestion, and a machine's default may be BBR, whose pacing is half the cost of a large reply.
    if peer.ip().to_canonical().is_loopback() {
        #[cfg(target_os = "linux")]
        let _ = rustix::net::sockopt::set_tcp_congestion(socket, "reno");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn only_a_local_client_loses_the_machines_congestion_control() {
    let listener = listen((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let _client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let (socket, local) = listener.accept().await.unwrap();
    let algorithm = || rustix::net::sockopt::tcp_congestion(&socket).unwrap();
    let machines = algorithm();
    tune(&socket, ([192, 0, 2, 1], 1).into());
    assert_eq!(algorithm(), machines);
    tune(&socket, local);
    assert_eq!(algorithm(), "reno");
}
