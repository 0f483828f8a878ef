//! The brokers of the cluster, be they one or many.

use metadata_response::MetadataResponseBroker;

use super::*;

pub fn address_of(broker: &MetadataResponseBroker) -> String {
    routes::address(&broker.host, broker.port)
}

pub fn ids_of(brokers: &[MetadataResponseBroker]) -> Vec<BrokerId> {
    sorted(brokers.iter().map(|broker| broker.node_id))
}

impl Client {
    /// In the order of their ids.
    pub fn brokers(&self) -> Vec<MetadataResponseBroker> {
        let mut brokers = self.ask(&metadata(&[])).brokers;
        brokers.sort_by_key(|broker| broker.node_id);
        brokers
    }

    /// The broker that this client is connected to.
    pub fn node_id(&self) -> BrokerId {
        let mut brokers = self.brokers();
        if brokers.len() > 1 {
            brokers.retain(|broker| address_of(broker) == self.address());
        }
        only(brokers).node_id
    }

    /// A new socket to that broker.
    pub fn on(&self, node: BrokerId) -> Self {
        let broker = self.brokers().into_iter().find(|broker| broker.node_id == node);
        self.at(&address_of(&broker.unwrap_or_else(|| panic!("no broker has id {}", node.0))))
    }

    /// A new socket to each broker, in the order of their ids.
    pub fn on_each(&self) -> Vec<Self> {
        self.brokers().iter().map(|broker| self.at(&address_of(broker))).collect()
    }

    /// An assignment that this client's broker leads: three replicas, or one on each broker if there are fewer.
    pub fn replicas(&self) -> Vec<BrokerId> {
        let (mut ids, own) = (ids_of(&self.brokers()), self.node_id());
        let first = ids.iter().position(|id| *id == own).unwrap();
        ids.rotate_left(first);
        ids.truncate(3);
        ids
    }
}
