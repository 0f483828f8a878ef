//! Where this container's broker is. `docker exec` runs commands beside it, and 9092 is often not its port, or
//! advertises an address that works only on the host.

use std::fs;
use std::net::IpAddr;
use std::path::Path;

use kohort_client::address;
use kohort_settings::{Listener, Settings, keys};

const NOTE: &str = "bootstrap";

/// Comes before the node is ready, since `kohort cluster status` is most wanted while it is not.
pub fn note(root: &Path, settings: &Settings) {
    let controller = settings.cluster().and_then(|cluster| cluster.controller_listener.as_ref());
    let Some(listener) = best_from_inside(settings).or(controller) else { return };
    let is_any = |host: &&str| host.parse::<IpAddr>().is_ok_and(|address| address.is_unspecified());
    let host = listener.bind_host.as_deref().filter(|host| !is_any(host)).unwrap_or("localhost");
    // Without the note, commands have their usual default.
    let _ = fs::write(super::note(root, NOTE), address(host, listener.bind_port.into()));
}

/// `None` outside the image, and in a container that runs no broker.
pub fn own_bootstrap() -> Option<String> {
    fs::read_to_string(super::note(&super::root()?, NOTE)).ok()
}

/// One that needs no login, and then one whose advertised address a container is likeliest to reach.
fn best_from_inside(settings: &Settings) -> Option<&Listener> {
    let for_brokers = settings.get(keys::INTER_BROKER_LISTENER_NAME).unwrap_or_default();
    settings.listeners().iter().filter(|listener| listener.bind_port != 0).min_by_key(|listener| {
        let is_secured = !matches!(settings.protocol_of(&listener.name), Ok("PLAINTEXT"));
        let is_mapped = listener.advertised_port.is_some_and(|port| port != listener.bind_port);
        let is_for_host = listener.advertised_host == "localhost" || listener.advertised_host.contains(['.', ':']);
        (is_secured, !listener.name.eq_ignore_ascii_case(&for_brokers), is_mapped, is_for_host)
    })
}

/// The ready line has only the first listener, which is seldom the one for the host.
pub fn log(settings: &Settings) {
    for Listener { name, bind_port, advertised_host, advertised_port, .. } in settings.listeners() {
        let advertised = address(advertised_host, advertised_port.unwrap_or(*bind_port).into());
        if *bind_port != 0 {
            tracing::info!(
                "listener {name} is on the container's port {bind_port}, and is set to advertise {advertised}"
            );
        }
    }
}
