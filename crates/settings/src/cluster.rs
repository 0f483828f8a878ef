//! A node's place in a cluster, from the settings that Kafka uses in KRaft mode.

use std::collections::{BTreeMap, HashSet};

use crate::keys::*;
use crate::listeners::{self, endpoints, host_and_port, host_name, is_any_host, is_controller, is_loopback};
use crate::problem::quoted;
use crate::{Listener, Problem, Settings};

/// What a node that has `controller.quorum.voters` knows of its cluster before it has heard from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterSettings {
    /// Each voter's `host:port` by its node id, with IPv6 in brackets. Never empty.
    pub voters: BTreeMap<i32, String>,
    pub is_broker: bool,
    pub is_controller: bool,
    /// Where other nodes reach a controller. `None` exactly if this node is not one.
    pub controller_listener: Option<Listener>,
    /// Which of [`Settings::listeners`] is for other nodes. `None` exactly if this node is not a broker.
    pub inter_broker_listener: Option<usize>,
    /// Whether these are Kafka's settings for one node: it is the only voter, has both roles and expects no other.
    pub is_alone: bool,
}

pub(crate) fn has_role(settings: &Settings, role: &str) -> bool {
    let roles = settings.get(PROCESS_ROLES);
    roles.is_empty() || roles.iter().any(|own| own == role)
}

/// Reads the voters and the roles. [`add_listeners`] does the rest, once the client listeners are known.
pub(crate) fn read(settings: &Settings) -> Result<Option<ClusterSettings>, Problem> {
    let voters = voters(settings)?;
    check_bootstrap_servers(settings, &voters)?;
    let (is_broker, is_controller) = (has_role(settings, "broker"), has_role(settings, "controller"));
    let expects_others = settings.get(KOHORT_CLUSTER);
    if voters.is_empty() {
        let needs_voters = "needs controller.quorum.voters, with each controller as id@host:port";
        return if !(is_broker && is_controller) {
            Err(settings.problem(PROCESS_ROLES, format!("a node without both roles {needs_voters}")))
        } else if expects_others {
            Err(settings.problem(KOHORT_CLUSTER, format!("a cluster {needs_voters}")))
        } else {
            Ok(None)
        };
    }

    let node_id = settings.get(NODE_ID);
    let is_only_voter = voters.keys().eq([&node_id]);
    let refuse = |why: String| Err(settings.problem(CONTROLLER_QUORUM_VOTERS, why));
    if !is_only_voter && !settings.is_set(NODE_ID) {
        return refuse("each node of a cluster needs a node.id of its own".to_owned());
    }
    if !is_only_voter && (!settings.is_set(PROCESS_ROLES) || settings.get(PROCESS_ROLES).is_empty()) {
        return refuse(
            "each node of a cluster needs process.roles: broker, controller or broker,controller".to_owned(),
        );
    }
    if !is_controller && voters.contains_key(&node_id) {
        return refuse(format!("node {node_id} is not a controller; give it that role, or an id that no voter has"));
    }
    let is_alone = is_only_voter && is_broker && !expects_others;
    if !is_alone {
        check_voter_addresses(settings, &voters)?;
    }
    let (controller_listener, inter_broker_listener) = (None, None);
    Ok(Some(ClusterSettings { voters, is_broker, is_controller, controller_listener, inter_broker_listener, is_alone }))
}

fn voters(settings: &Settings) -> Result<BTreeMap<i32, String>, Problem> {
    let mut voters = BTreeMap::new();
    for voter in settings.get(CONTROLLER_QUORUM_VOTERS) {
        let parsed = voter
            .split_once('@')
            .and_then(|(id, address)| Some((id.parse::<i32>().ok().filter(|id| *id >= 0)?, host_and_port(address)?)));
        let why = match parsed {
            None => format!("{} is not id@host:port, as in 1@localhost:9093", quoted(&voter)),
            Some((id, _)) if voters.contains_key(&id) => format!("two voters have id {id}"),
            Some((id, (host, port))) => {
                voters.insert(id, listeners::address(host, port));
                continue;
            }
        };
        return Err(settings.problem(CONTROLLER_QUORUM_VOTERS, why));
    }
    Ok(voters)
}

fn check_voter_addresses(settings: &Settings, voters: &BTreeMap<i32, String>) -> Result<(), Problem> {
    let mut seen = HashSet::new();
    for (id, address) in voters {
        // A node never dials itself, and some files list it at the address that it binds.
        let is_own = *id == settings.get(NODE_ID);
        let why = if host_and_port(address).is_none_or(|(host, port)| port == 0 || is_any_host(host) && !is_own) {
            format!("nodes cannot connect to voter {id} at {address}; give a host and a port that they can reach")
        } else if !seen.insert(address.to_ascii_lowercase()) {
            format!("two voters have the address {address}")
        } else {
            continue;
        };
        return Err(settings.problem(CONTROLLER_QUORUM_VOTERS, why));
    }
    Ok(())
}

/// Founding a cluster takes the voters' ids, which Kafka's dynamic quorum gets from its format step.
fn check_bootstrap_servers(settings: &Settings, voters: &BTreeMap<i32, String>) -> Result<(), Problem> {
    let servers = settings.get(CONTROLLER_QUORUM_BOOTSTRAP_SERVERS);
    let is_voter = |server: &String| voters.values().any(|address| address.eq_ignore_ascii_case(server));
    if servers.iter().all(is_voter) || servers.len() == 1 && is_own_controller(settings, &servers[0])? {
        return Ok(());
    }
    let line: Vec<_> = servers.iter().zip(1..).map(|(server, id)| format!("{id}@{server}")).collect();
    let line = quoted(&format!("{}={}", CONTROLLER_QUORUM_VOTERS.name(), line.join(",")));
    let why = format!("Kohort needs the controllers' ids; write {line} in its place, with each one's own node.id");
    Err(settings.problem(CONTROLLER_QUORUM_BOOTSTRAP_SERVERS, why))
}

/// Judged by names alone, since looking one up could hold up the start.
fn is_own_controller(settings: &Settings, address: &str) -> Result<bool, Problem> {
    let Some((host, port)) = host_and_port(address) else { return Ok(false) };
    let own = [endpoints(settings, LISTENERS)?, endpoints(settings, ADVERTISED_LISTENERS)?].concat();
    let is_own_host = is_loopback(host)
        || host.eq_ignore_ascii_case(&host_name())
        || own.iter().any(|endpoint| endpoint.host.eq_ignore_ascii_case(host));
    Ok(is_own_host && own.iter().any(|endpoint| endpoint.port == port && is_controller(settings, endpoint)))
}

pub(crate) fn add_listeners(settings: &Settings, mut cluster: ClusterSettings) -> Result<ClusterSettings, Problem> {
    for name in settings.get(CONTROLLER_LISTENER_NAMES) {
        listeners::protocols(settings, CONTROLLER_LISTENER_NAMES, [name.to_ascii_uppercase().as_str()])?;
    }
    cluster.controller_listener = controller_listener(settings, &cluster)?;
    cluster.inter_broker_listener = cluster.is_broker.then(|| inter_broker_listener(settings, &cluster)).transpose()?;
    let inter_broker = cluster.inter_broker_listener.map(|index| &settings.listeners[index]);
    if let Some(for_peers) = cluster.controller_listener.as_ref().or(inter_broker).filter(|_| !cluster.is_alone) {
        check_reachable(settings, &cluster, for_peers)?;
    }
    Ok(cluster)
}

fn controller_listener(settings: &Settings, cluster: &ClusterSettings) -> Result<Option<Listener>, Problem> {
    let bound = endpoints(settings, LISTENERS)?;
    if !cluster.is_controller {
        let stray = bound.iter().find(|own| is_controller(settings, own));
        return stray.map_or(Ok(None), |stray| {
            let why = format!("{} is a controller listener, and process.roles does not include controller", stray.name);
            Err(settings.problem(LISTENERS, why))
        });
    }
    let voter = cluster.voters.get(&settings.get(NODE_ID)).and_then(|address| host_and_port(address));
    let example = |name: &str| format!("{name}://:{}", voter.map_or(9093, |(_, port)| port));
    let Some(name) = settings.get(CONTROLLER_LISTENER_NAMES).into_iter().next() else {
        let why = format!(
            "a controller needs a listener for other nodes; set controller.listener.names=CONTROLLER and add {} to \
             listeners",
            example("CONTROLLER")
        );
        return Err(settings.problem(CONTROLLER_QUORUM_VOTERS, why));
    };
    let Some(own) = bound.iter().find(|own| own.name.eq_ignore_ascii_case(&name)) else {
        let why = format!("a controller must listen there; add {} to listeners", quoted(&example(&name)));
        return Err(settings.problem(CONTROLLER_LISTENER_NAMES, why));
    };
    if !cluster.is_alone {
        listeners::check_distinct(settings, &bound)?;
    }
    let mut listener = listeners::listener(own, &endpoints(settings, ADVERTISED_LISTENERS)?);
    if let Some((host, port)) = voter.filter(|(host, port)| !is_any_host(host) && *port != 0) {
        (listener.advertised_host, listener.advertised_port) = (host.to_owned(), Some(port));
    }
    Ok(Some(listener))
}

fn inter_broker_listener(settings: &Settings, cluster: &ClusterSettings) -> Result<usize, Problem> {
    let find = |name: &str| settings.listeners.iter().position(|listener| listener.name.eq_ignore_ascii_case(name));
    if let Some(name) = settings.get(INTER_BROKER_LISTENER_NAME).filter(|name| !name.is_empty()) {
        let why = "it must name one of listeners that is not in controller.listener.names";
        return find(&name).ok_or_else(|| settings.problem(INTER_BROKER_LISTENER_NAME, why));
    }
    // A controller is reached on its controller listener, so any will do for it.
    let no_choice = cluster.is_controller || settings.listeners.len() == 1;
    let protocol = settings.get(SECURITY_INTER_BROKER_PROTOCOL);
    let why =
        format!("none is named {protocol}, so set inter.broker.listener.name to the one that other nodes can reach");
    find(&protocol).or(no_choice.then_some(0)).ok_or_else(|| settings.problem(LISTENERS, why))
}

/// Nodes on other machines would wait for this one for ever.
fn check_reachable(settings: &Settings, cluster: &ClusterSettings, listener: &Listener) -> Result<(), Problem> {
    let is_remote = |(host, _): (&str, u16)| !is_loopback(host) && !is_any_host(host);
    let Some((id, _)) = cluster.voters.iter().find(|(_, address)| host_and_port(address).is_some_and(is_remote)) else {
        return Ok(());
    };
    let name = &listener.name;
    let why = |fault| format!("voter {id} is not on loopback, and other machines cannot reach {name} if it {fault}");
    if listener.bind_host.as_deref().is_some_and(is_loopback) {
        let fault = format!("is; {name}://:{} opens every interface", listener.bind_port);
        Err(settings.problem(LISTENERS, why(fault)))
    } else if is_loopback(&listener.advertised_host) && !cluster.voters.contains_key(&settings.get(NODE_ID)) {
        Err(settings.problem(ADVERTISED_LISTENERS, why(format!("is advertised as {}", listener.advertised_host))))
    } else {
        Ok(())
    }
}
