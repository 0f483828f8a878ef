//! Turns the listener settings into the addresses to bind and to advertise.

mod endpoint;
mod protocol;

use std::collections::HashSet;

pub(crate) use self::endpoint::{Endpoint, address, host_and_port, host_name, is_any_host, is_loopback, join};
pub(crate) use self::protocol::protocols;
use crate::cluster::has_role;
use crate::keys::{ADVERTISED_LISTENERS, CONTROLLER_LISTENER_NAMES, LISTENERS};
use crate::problem::{Origin, Problem, quoted};
use crate::value::items;
use crate::{Key, Settings};

pub(crate) const MAX_LISTENERS: usize = 64;

/// IPv6 hosts come without brackets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case.
    pub name: String,
    /// A name or an address. `None` is every interface.
    pub bind_host: Option<String>,
    /// 0 is any free port.
    pub bind_port: u16,
    pub advertised_host: String,
    /// `None` is the port that was bound.
    pub advertised_port: Option<u16>,
}

impl Settings {
    /// The host and port to bind for HTTP, unless it is off.
    pub fn http_listener(&self) -> Result<Option<(String, u16)>, Problem> {
        let (key, text) = (crate::keys::KOHORT_HTTP_LISTENER, self.get(crate::keys::KOHORT_HTTP_LISTENER));
        if text.is_empty() || text.eq_ignore_ascii_case("off") {
            return Ok(None);
        }
        let why = "write it as HOST:PORT, such as 0.0.0.0:9308, or as off";
        let (host, port) = host_and_port(&text).ok_or_else(|| self.problem(key, why))?;
        Ok(Some((if host.is_empty() { "0.0.0.0" } else { host }.to_owned(), port)))
    }
}

pub(crate) fn is_controller(settings: &Settings, endpoint: &Endpoint) -> bool {
    is_controller_name(settings, &endpoint.name)
}

fn is_controller_name(settings: &Settings, name: &str) -> bool {
    items(settings.text(CONTROLLER_LISTENER_NAMES).unwrap_or_default()).any(|listed| listed.eq_ignore_ascii_case(name))
}

pub(crate) fn endpoints(settings: &Settings, key: Key<Vec<String>>) -> Result<Vec<Endpoint>, Problem> {
    let (mut found, mut names) = (Vec::new(), HashSet::new());
    for text in settings.get(key) {
        let Some(endpoint) = Endpoint::parse(&text) else {
            let why = format!("{} is not NAME://host:port, as in PLAINTEXT://localhost:9092", quoted(&text));
            return Err(settings.problem(key, why));
        };
        if !names.insert(endpoint.name.clone()) {
            return Err(settings.problem(key, format!("two listeners are named {}", endpoint.name)));
        }
        found.push(endpoint);
    }
    if found.len() > MAX_LISTENERS {
        return Err(settings.problem(key, format!("the limit is {MAX_LISTENERS} listeners")));
    }
    Ok(found)
}

/// Fills in `settings.listeners`, and rewrites the two settings where they are not what applies.
pub(crate) fn resolve(settings: &mut Settings, port: Option<u16>) -> Result<(), Problem> {
    let mut advertised = endpoints(settings, ADVERTISED_LISTENERS)?;
    if !settings.is_set(LISTENERS) && !advertised.is_empty() {
        follow_advertised(settings, &advertised);
    }
    let mut bound = endpoints(settings, LISTENERS)?;
    protocols(settings, LISTENERS, bound.iter().map(|own| own.name.as_str()))?;
    protocols(settings, ADVERTISED_LISTENERS, advertised.iter().map(|told| told.name.as_str()))?;
    if !has_role(settings, "broker") {
        return require_no_clients(settings, &bound, port);
    }

    let Some(first) = bound.iter_mut().find(|endpoint| !is_controller(settings, endpoint)) else {
        return Err(settings.problem(LISTENERS, "clients need a listener that is not in controller.listener.names"));
    };
    if let Some(port) = port {
        if let Some(told) = advertised.iter_mut().find(|told| told.name == first.name && told.port == first.port) {
            told.port = port;
            settings.give(ADVERTISED_LISTENERS, join(&advertised), settings.origin(ADVERTISED_LISTENERS).clone());
        }
        first.port = port;
        settings.give(LISTENERS, join(&bound), Origin::Flag("--port"));
    }

    bound.retain(|endpoint| !is_controller(settings, endpoint));
    advertised.retain(|endpoint| !is_controller(settings, endpoint));
    check_addresses(settings, &bound, &advertised)?;
    settings.listeners = bound.iter().map(|endpoint| listener(endpoint, &advertised)).collect();
    Ok(())
}

fn require_no_clients(settings: &Settings, bound: &[Endpoint], port: Option<u16>) -> Result<(), Problem> {
    const WHY: &str = "node that is only a controller serves no clients";
    if let Some(own) = bound.iter().find(|own| !is_controller(settings, own)) {
        let why = format!("a {WHY}, and {} is not in controller.listener.names", own.name);
        return Err(settings.problem(LISTENERS, why));
    }
    port.map_or(Ok(()), |_| Err(Problem::new(&Origin::Flag("--port"), format!("A {WHY}; set its port in listeners"))))
}

/// Kafka's images listen wherever the variables advertise. Anywhere else, leaving loopback has to be asked for.
fn follow_advertised(settings: &mut Settings, advertised: &[Endpoint]) {
    let origin = settings.origin(ADVERTISED_LISTENERS).clone();
    if matches!(origin, Origin::Variable(_)) {
        let open = |told: &Endpoint| Endpoint { host: "0.0.0.0".to_owned(), ..told.clone() };
        settings.give(LISTENERS, join(&advertised.iter().map(open).collect::<Vec<_>>()), origin);
    } else if !advertised.iter().all(|told| is_loopback(&told.host)) {
        let message = "advertised.listeners is set but listeners is not, so only this machine can connect; \
                       listeners=PLAINTEXT://:9092 opens every interface";
        settings.warnings.push(Problem::new(&origin, message));
    }
}

pub(crate) fn check_distinct(settings: &Settings, bound: &[Endpoint]) -> Result<(), Problem> {
    let mut addresses = HashSet::new();
    if let Some(twin) = bound.iter().find(|own| own.port != 0 && !addresses.insert((&own.host, own.port))) {
        return Err(settings.problem(LISTENERS, format!("two listeners have port {}", twin.port)));
    }
    Ok(())
}

pub(crate) fn check_addresses(settings: &Settings, bound: &[Endpoint], advertised: &[Endpoint]) -> Result<(), Problem> {
    check_distinct(settings, bound)?;
    for told in advertised {
        let why = if is_any_host(&told.host) && !told.host.is_empty() {
            format!("clients cannot connect to {}; give a name or an address that they can reach", told.host)
        } else if !bound.iter().any(|own| own.name == told.name) {
            format!("listeners has none named {}", told.name)
        } else {
            continue;
        };
        return Err(settings.problem(ADVERTISED_LISTENERS, why));
    }
    Ok(())
}

pub(crate) fn listener(own: &Endpoint, advertised: &[Endpoint]) -> Listener {
    let told = advertised.iter().find(|told| told.name == own.name).unwrap_or(own);
    Listener {
        name: own.name.clone(),
        bind_host: Some(own.host.clone()).filter(|host| !host.is_empty()),
        bind_port: own.port,
        advertised_host: if is_any_host(&told.host) { host_name() } else { told.host.clone() },
        advertised_port: Some(told.port).filter(|port| *port != 0),
    }
}
