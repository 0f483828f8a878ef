//! The settings of each node of a cluster that runs in one process.

use std::collections::BTreeMap;

use crate::keys::*;
use crate::listeners::{Endpoint, endpoints, join};
use crate::{Key, Problem, Settings, Sources};

const FLAG: &str = "--nodes";
const CONTROLLER: &str = "CONTROLLER";
const LOOPBACK: &str = "127.0.0.1";

impl Sources {
    /// These sources for node `node_id` of a local cluster, whose nodes are numbered from 1 and have both roles.
    /// `controller_ports` has a port on loopback for each node. Client ports other than 0 rise by one from node to
    /// node, and the data goes in `node-N` under the data directory.
    ///
    /// # Panics
    /// If `controller_ports` has no port for the node.
    pub fn local_node(&self, node_id: usize, controller_ports: &[u16]) -> Result<Self, Problem> {
        let settings = self.load()?;
        require_unset(&settings, NODE_ID)?;
        for key in [PROCESS_ROLES, CONTROLLER_QUORUM_VOTERS, CONTROLLER_QUORUM_BOOTSTRAP_SERVERS] {
            require_unset(&settings, key)?;
        }
        require_unset(&settings, CONTROLLER_LISTENER_NAMES)?;
        check_room(&settings, controller_ports.len())?;

        let mut bound = shifted(&settings, LISTENERS, node_id)?;
        let port = controller_ports[node_id - 1];
        bound.push(Endpoint { name: CONTROLLER.to_owned(), host: LOOPBACK.to_owned(), port });
        let voters = controller_ports.iter().zip(1..).map(|(port, id)| format!("{id}@{LOOPBACK}:{port}"));
        let mut derived = vec![
            (NODE_ID.name(), node_id.to_string()),
            (PROCESS_ROLES.name(), "broker,controller".to_owned()),
            (CONTROLLER_QUORUM_VOTERS.name(), voters.collect::<Vec<_>>().join(",")),
            (CONTROLLER_LISTENER_NAMES.name(), CONTROLLER.to_owned()),
            (LISTENERS.name(), join(&bound)),
        ];
        if settings.is_set(ADVERTISED_LISTENERS) {
            derived.push((ADVERTISED_LISTENERS.name(), join(&shifted(&settings, ADVERTISED_LISTENERS, node_id)?)));
        }
        let mut sources = self.clone().data_dir(settings.data_dir().join(format!("node-{node_id}")));
        // The listeners above have been moved already.
        sources.port = None;
        Ok(derived.into_iter().fold(sources, |sources, (name, value)| sources.flag(name.to_owned(), value, FLAG)))
    }
}

fn require_unset<T>(settings: &Settings, key: Key<T>) -> Result<(), Problem> {
    let why = format!("{FLAG} sets up the cluster itself; leave out one or the other");
    if settings.is_set(key) { Err(settings.problem(key, why)) } else { Ok(()) }
}

/// Refuses listeners so close together that one node's port would be another's.
fn check_room(settings: &Settings, nodes: usize) -> Result<(), Problem> {
    let mut last_ports = BTreeMap::new();
    let mut bound = endpoints(settings, LISTENERS)?;
    bound.sort_by_key(|own| own.port);
    for own in bound.iter().filter(|own| own.port != 0) {
        if let Some(last) = last_ports.insert(&own.host, own.port).filter(|last| usize::from(own.port - last) < nodes) {
            let why = format!("{nodes} nodes take {nodes} ports from {last} up, and {} is among them", own.port);
            return Err(settings.problem(LISTENERS, why));
        }
    }
    Ok(())
}

fn shifted(settings: &Settings, key: Key<Vec<String>>, node_id: usize) -> Result<Vec<Endpoint>, Problem> {
    let mut endpoints = endpoints(settings, key)?;
    for endpoint in endpoints.iter_mut().filter(|endpoint| endpoint.port != 0) {
        let port = usize::from(endpoint.port) + node_id - 1;
        let why = || format!("node {node_id} would have port {port}, and the highest is {}", u16::MAX);
        endpoint.port = port.try_into().map_err(|_| settings.problem(key, why()))?;
    }
    Ok(endpoints)
}
