//! Settings written for Kafka with ZooKeeper. One such broker runs as a single node. Several would each be a cluster of
//! their own, since nothing in their settings names the others.

use std::net::IpAddr;

use crate::keys::*;
use crate::listeners::{Endpoint, check_addresses, endpoints, host_name, is_loopback, join, listener};
use crate::problem::quoted;
use crate::{Listener, Origin, Problem, Resource, Settings, table};

/// Settings that one broker cannot satisfy above 1.
pub(crate) const REPLICA_COUNTS: [&str; 4] = [
    "offsets.topic.replication.factor",
    "default.replication.factor",
    "min.insync.replicas",
    "transaction.state.log.replication.factor",
];

/// Files with one broker also give it ids such as 0, 42 and 1001. These come from counting.
const COUNTED: std::ops::RangeInclusive<i32> = 2..=9;

impl Settings {
    /// `zookeeper.connect`, unless there are voters to take its place.
    pub fn zookeeper(&self) -> Option<&str> {
        let given = self.zookeeper.as_ref().filter(|_| self.cluster.is_none())?;
        Some(given.text.as_str()).filter(|text| !text.is_empty())
    }

    /// What shows that this broker is one of several that share a ZooKeeper.
    pub fn sign_of_peers(&self) -> Option<String> {
        self.zookeeper()?;
        let count = |name| {
            let row = table::find(Resource::Broker, name).filter(|_| self.given.contains_key(name))?;
            self.resolve(row)?.parse::<i32>().ok()
        };
        // Kafka's default of 3 leaves one broker without groups, so files for one set it. Some forget the transactions'.
        let is_for_one = count(REPLICA_COUNTS[0]) == Some(1);
        let binding = &REPLICA_COUNTS[..REPLICA_COUNTS.len() - usize::from(is_for_one)];
        if let Some((name, count)) = binding.iter().find_map(|name| Some((name, count(name).filter(|n| *n > 1)?))) {
            return Some(format!("{name} is {count}"));
        }
        if let Some(topic) = self.topics.iter().find(|topic| topic.replicas > 1) {
            return Some(format!("topic {} is to have {} replicas", quoted(&topic.name), topic.replicas));
        }
        let (id, host) = (self.get(NODE_ID), self.host_for_peers());
        let is_its_number = |number| !self.is_set(NODE_ID) || number == id % 100 || number - 1 == id && id > 0;
        if numbered(&host).is_some_and(|(_, number, _)| COUNTED.contains(&number) && is_its_number(number)) {
            return Some(format!("it is named {host}"));
        }
        (COUNTED.contains(&id) && !is_for_one).then(|| format!("broker.id is {id}"))
    }

    /// Says why this broker cannot go on, and what to add. `peers` are the ids and hosts of those that are known.
    pub fn ask_for_voters(&self, sign: &str, peers: &[(i32, String)]) -> String {
        let (id, host) = (self.get(NODE_ID), self.host_for_peers());
        let mut bound = endpoints(self, LISTENERS).unwrap_or_default();
        let port = (19_099..).find(|port| bound.iter().all(|own| own.port != *port)).unwrap_or_default();
        bound.push(Endpoint { name: "CONTROLLER".to_owned(), host: String::new(), port });
        let mut voters = [peers, &[(id, host.clone())]].concat();
        voters.sort();
        if peers.is_empty() || voters.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            voters = guess_voters(id, &host);
        }
        let voters: Vec<_> = voters.iter().map(|(id, host)| format!("{id}@{host}:{port}")).collect();
        let lines = [
            (NODE_ID.name(), id.to_string()),
            (PROCESS_ROLES.name(), "broker,controller".to_owned()),
            (CONTROLLER_QUORUM_VOTERS.name(), voters.join(",")),
            (CONTROLLER_LISTENER_NAMES.name(), "CONTROLLER".to_owned()),
            (LISTENERS.name(), join(&bound)),
        ];
        let lines = lines.map(|(name, value)| match self.zookeeper.as_ref().map(|given| &given.origin) {
            Some(Origin::Variable(theirs)) => {
                let prefix = if theirs.starts_with("KAFKA_CFG_") { "KAFKA_CFG_" } else { "KAFKA_" };
                format!("  {prefix}{}: {value}\n", name.to_ascii_uppercase().replace('.', "_"))
            }
            _ => format!("  {name}={value}\n"),
        });
        format!(
            "this broker seems to be one of several that share a ZooKeeper: {sign}. Kohort's nodes do not find each \
             other through ZooKeeper, so each would be a cluster of its own. Give every broker lines like these, with \
             its own id and listeners, and with every broker's id and host among the voters:\n\n{}\n\
             If this is the only broker, remove zookeeper.connect.",
            lines.concat()
        )
    }

    /// Where other brokers would reach this one.
    pub fn host_for_peers(&self) -> String {
        let preferred = self.get(INTER_BROKER_LISTENER_NAME).unwrap_or_default();
        let reachable = self.listeners.iter().filter(|own| !is_loopback(&own.advertised_host));
        let chosen = reachable.min_by_key(|own| !own.name.eq_ignore_ascii_case(&preferred));
        chosen.map_or_else(host_name, |own| own.advertised_host.clone())
    }

    /// Kafka let this one be altered while it had ZooKeeper, and Testcontainers for Rust relies on that.
    pub(crate) fn may_alter_advertised(&self, name: &str) -> bool {
        name == ADVERTISED_LISTENERS.name() && self.zookeeper().is_some()
    }

    /// The listeners, if `advertised.listeners` has been altered since the start.
    pub fn altered_listeners(&self) -> Result<Option<Vec<Listener>>, Problem> {
        if !self.node_overrides.contains_key(ADVERTISED_LISTENERS.name()) {
            return Ok(None);
        }
        let (bound, advertised) = (endpoints(self, LISTENERS)?, endpoints(self, ADVERTISED_LISTENERS)?);
        check_addresses(self, &bound, &advertised)?;
        Ok(Some(bound.iter().map(|own| listener(own, &advertised)).collect()))
    }
}

/// The parts of a name such as `kafka-2.example.com` before its number, the number, and those after it.
fn numbered(host: &str) -> Option<(&str, i32, &str)> {
    let (label, domain) = host.split_at(host.find('.').unwrap_or(host.len()));
    // Docker names a container by the start of its id.
    let is_made_up = host.parse::<IpAddr>().is_ok() || label.bytes().all(|byte| byte.is_ascii_hexdigit());
    let number: i32 = label.get(label.trim_end_matches(|c: char| c.is_ascii_digit()).len()..)?.parse().ok()?;
    (!is_made_up).then(|| (label.strip_suffix(&number.to_string()).unwrap_or(label), number, domain))
}

/// Three brokers or more, named and numbered like this one.
fn guess_voters(id: i32, host: &str) -> Vec<(i32, String)> {
    let (stem, number, domain) =
        numbered(host).filter(|(_, number, _)| *number <= *COUNTED.end()).unwrap_or(("kafka", id.clamp(1, 3), ""));
    let first = number.min(1);
    let voter = |other: i32| match other == number {
        true => Some((id, host.to_owned())),
        false => Some((id.checked_add(other - number).filter(|id| *id >= 0)?, format!("{stem}{other}{domain}"))),
    };
    (first..=number.max(first + 2)).filter_map(voter).collect()
}
