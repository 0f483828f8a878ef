//! Who is looking. A view shows no more than the same caller could learn over Kafka's protocol.

use std::net::IpAddr;

use kohort_settings::Settings;
use kohort_views::NoView;
use serde::{Deserialize, Serialize};

use crate::access::{Access, Authorizer, CLUSTER, Operation, Resource};
use crate::broker::Broker;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Viewer {
    /// The program that embeds the broker.
    Owner,
    Caller {
        principal: String,
        address: IpAddr,
    },
}

/// What a view can show, by the ACL that Kafka's own request for it needs.
#[derive(Clone, Copy)]
pub(super) enum Sight<'a> {
    Group(&'a str),
    Topic(&'a str),
    TopicConfigs(&'a str),
    /// Also who writes them.
    Records(&'a str),
    Transaction(&'a str),
    /// The nodes, their disks, and the space that partitions take on them.
    Cluster,
}

impl<'a> Sight<'a> {
    fn need(self) -> (Operation, Resource, &'a str) {
        match self {
            Self::Group(id) => (Operation::Describe, Resource::Group, id),
            Self::Topic(name) => (Operation::Describe, Resource::Topic, name),
            Self::TopicConfigs(name) => (Operation::DescribeConfigs, Resource::Topic, name),
            Self::Records(name) => (Operation::Read, Resource::Topic, name),
            Self::Transaction(id) => (Operation::Describe, Resource::TransactionalId, id),
            Self::Cluster => (Operation::Describe, Resource::Cluster, CLUSTER),
        }
    }
}

impl Viewer {
    /// Whether it may use control. No ACL would let it stop nodes or watch others' requests, so only a super user may.
    pub fn may_control(&self, settings: &Settings) -> bool {
        match self {
            Self::Owner => true,
            Self::Caller { principal, address } => Authorizer::new(settings).access(principal, *address).is_unlimited(),
        }
    }

    pub(super) fn access<'a>(&'a self, broker: &'a Broker) -> Access<'a> {
        match self {
            Self::Owner => Access::UNLIMITED,
            Self::Caller { principal, address } => broker.access(principal, *address),
        }
    }

    pub(super) fn may(&self, broker: &Broker, sight: Sight) -> bool {
        let (operation, resource, name) = sight.need();
        self.access(broker).may(operation, resource, name)
    }

    pub(super) fn require(&self, broker: &Broker, sight: Sight) -> Result<(), NoView> {
        let (operation, resource, name) = sight.need();
        self.access(broker).require("an HTTP request", operation, resource, name).map_err(|_| {
            NoView::Denied(format!("this needs an ACL that allows {operation:?} on {resource:?} {name:?}"))
        })
    }
}
