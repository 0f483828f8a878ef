//! A node that is the only voter runs alone, which is quicker. But its settings are the same if the file has brokers
//! beside it, and only their call can tell.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use kohort_settings::{Listener, Settings, Sources, keys};
use tokio::sync::mpsc::Sender;

use super::Interruption;
use crate::Error;

/// A node speaks as soon as it has connected.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn watch(sources: &Sources, settings: &Settings, interrupt: Sender<Interruption>) -> Option<()> {
    let wanted = settings.cluster().filter(|cluster| cluster.is_alone)?.controller_listener.as_ref()?;
    if settings.is_set(keys::KOHORT_CLUSTER) || kohort_cluster::is_clustered(settings.data_dir()) {
        return None;
    }
    // Whoever calls is taken for a node, which only a broker that already trusts everyone can afford.
    let is_plain = |listener: &Listener| settings.protocol_of(&listener.name) == Ok("PLAINTEXT");
    if !(settings.listeners().iter().chain([wanted]).all(is_plain)
        && settings.get(keys::AUTHORIZER_CLASS_NAME).is_empty())
    {
        return None;
    }
    // Settings that a cluster would refuse must not stop a running node.
    sources.clone().override_flag(keys::KOHORT_CLUSTER.name(), "true").load().ok()?;
    let (host, port) = (wanted.bind_host.clone().unwrap_or(Ipv4Addr::UNSPECIFIED.to_string()), wanted.bind_port);
    std::thread::spawn(move || match TcpListener::bind((host.as_str(), port)) {
        Ok(listener) if listener.incoming().map_while(Result::ok).any(is_a_node) => {
            tracing::info!("another node wants to join, so this one starts again as the first of a cluster");
            // The broker may be stopping already.
            let _ = interrupt.try_send(Interruption::IsJoined);
        }
        Ok(_) => {}
        Err(error) => tracing::warn!("no other node can join this one: cannot listen on {host}:{port}: {error}"),
    });
    Some(())
}

fn is_a_node(mut stream: TcpStream) -> bool {
    let mut first = [0];
    stream.set_read_timeout(Some(PATIENCE)).and_then(|()| stream.read_exact(&mut first)).is_ok()
        && first == [kohort_cluster::MAGIC_BYTE]
}

/// Returns only if it fails. From then on, the data directory says that it is a cluster's.
pub fn restart_as_cluster() -> Error {
    let restart =
        |program| Command::new(program).args(std::env::args_os().skip(1)).env("KOHORT_CLUSTER", "true").exec();
    let error = std::env::current_exe().map_or_else(|error| error, restart);
    Error::new(format!("cannot start again as a cluster: {error}"))
}
