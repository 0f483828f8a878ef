//! Following a change to the advertised addresses.

use kohort_cluster::{Endpoint, Shards};
use kohort_settings::Settings;

/// The target of the log line that says that clients are now told other addresses.
pub const ADVERTISED_LOG_TARGET: &str = "kohort::advertised";

/// Makes clients hear of an altered `advertised.listeners`, or of the first one again.
pub fn follow(shards: &Shards, settings: &Settings) {
    let altered = settings.altered_listeners().ok().flatten().unwrap_or_default();
    let changed = shards.advertise(|endpoints| {
        for (endpoint, listener) in endpoints.iter_mut().filter_map(|endpoint| {
            let listener = altered.iter().find(|listener| listener.name == endpoint.listener)?;
            Some((endpoint, listener))
        }) {
            endpoint.host.clone_from(&listener.advertised_host);
            endpoint.port = listener.advertised_port.unwrap_or(endpoint.port);
        }
    });
    if let Some(endpoints) = changed {
        let addresses: Vec<_> = endpoints.iter().map(Endpoint::address).collect();
        tracing::info!(target: ADVERTISED_LOG_TARGET, "clients are now told to connect to {}", addresses.join(", "));
    }
}
