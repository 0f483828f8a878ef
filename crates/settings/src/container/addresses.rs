//! Where a container listens, what it advertises, and its part in a cluster, where its file leaves that open.

use super::Container;
use crate::keys::*;
use crate::listeners::{Endpoint, host_and_port, join};
use crate::problem::quoted;
use crate::sources::Assignment;
use crate::value::items;
use crate::zookeeper::REPLICA_COUNTS;
use crate::{Key, Problem};

const PORT: u16 = 9092;
const CONTROLLER: &str = "CONTROLLER";

impl Container<'_> {
    pub(super) fn addresses(&mut self) -> Result<(), Problem> {
        self.client_listeners()?;
        let node_id = self.value(NODE_ID.name()).or_else(|| self.value(BROKER_ID.name()));
        let voters = self.value(CONTROLLER_QUORUM_VOTERS.name()).unwrap_or_default();
        let own =
            items(&voters).find_map(|voter| voter.strip_prefix(node_id.as_deref().unwrap_or("1"))?.strip_prefix('@'));
        if !voters.is_empty() {
            // Bitnami's older releases had these in the file that they came with.
            self.default(PROCESS_ROLES.name(), if own.is_some() { "broker,controller" } else { "broker" });
            self.default(CONTROLLER_LISTENER_NAMES.name(), CONTROLLER);
        } else if self.endpoints(LISTENERS).iter().any(|own| own.name == CONTROLLER) {
            self.default(CONTROLLER_LISTENER_NAMES.name(), CONTROLLER);
        }
        if let Some((_, port)) = own.and_then(host_and_port) {
            self.controller_listener(port);
            // A lone voter that wants more replicas than one has brokers beside it.
            if REPLICA_COUNTS.iter().any(|name| self.value(name).and_then(|count| count.parse().ok()) > Some(1)) {
                self.default(KOHORT_CLUSTER.name(), "true");
            }
        }
        Ok(())
    }

    fn client_listeners(&mut self) -> Result<(), Problem> {
        let (port, told_port) = (self.take("port"), self.take("advertised.port"));
        let told_host = self.take("advertised.host.name").or(self.take("host.name"));
        let port = port.as_ref().map_or(Ok(PORT), parse_port)?;
        let plaintext = |host: &str, port| Endpoint { name: "PLAINTEXT".to_owned(), host: host.to_owned(), port };

        let mut bound = self.endpoints(ADVERTISED_LISTENERS);
        if self.value(ADVERTISED_LISTENERS.name()).is_none() {
            let is_for_siblings = self.is_bitnami
                || [LISTENERS.name(), CONTROLLER_QUORUM_VOTERS.name(), "zookeeper.connect"]
                    .iter()
                    .any(|name| self.value(name).is_some());
            if let Some(Assignment { origin, .. }) = told_host.as_ref().or(told_port.as_ref()) {
                let host = told_host.as_ref().map_or("", |host| &host.value);
                let told = plaintext(host, told_port.as_ref().map_or(Ok(port), parse_port)?);
                self.set(ADVERTISED_LISTENERS.name(), told.to_string(), origin);
            } else if !is_for_siblings {
                self.default(ADVERTISED_LISTENERS.name(), plaintext("localhost", port).to_string());
            }
        }
        if bound.is_empty() {
            bound.push(plaintext("", port));
        }
        bound.iter_mut().for_each(|endpoint| endpoint.host.clear());
        self.default(LISTENERS.name(), join(&bound));
        Ok(())
    }

    /// Adds a voter's listener to the default ones.
    fn controller_listener(&mut self, port: u16) {
        let names = self.value(CONTROLLER_LISTENER_NAMES.name()).unwrap_or_default().to_ascii_uppercase();
        let name = items(&names).next().unwrap_or(CONTROLLER).to_owned();
        let is_broker =
            self.value(PROCESS_ROLES.name()).is_none_or(|roles| roles.to_ascii_lowercase().contains("broker"));
        let mut bound = self.endpoints(LISTENERS);
        bound.retain(|own| is_broker && own.name != name);
        bound.push(Endpoint { name, host: String::new(), port });
        self.default(LISTENERS.name(), join(&bound));
    }

    /// What is not well formed is left for the loading to refuse.
    pub(super) fn endpoints(&self, key: Key<Vec<String>>) -> Vec<Endpoint> {
        items(&self.value(key.name()).unwrap_or_default()).filter_map(Endpoint::parse).collect()
    }
}

fn parse_port(Assignment { value, origin, .. }: &Assignment) -> Result<u16, Problem> {
    value.parse().map_err(|_| Problem::new(origin, format!("{} is not a port, from 0 to 65535", quoted(value))))
}
