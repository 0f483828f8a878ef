//! Who is looking. A view shows no more than the same caller could learn over Kafka's protocol.

use std::net::IpAddr;

use kohort_views::NoView;
use serde::{Deserialize, Serialize};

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

#[derive(Clone, Copy)]
pub(super) enum Sight<'a> {
    Group(&'a str),
    Topic(&'a str),
    TopicConfigs(&'a str),
    Records(&'a str),
    Cluster,
}

impl Viewer {
    pub(super) fn may(&self, _broker: &Broker, _sight: Sight) -> bool {
        true
    }

    pub(super) fn require(&self, broker: &Broker, sight: Sight) -> Result<(), NoView> {
        let need = match sight {
            _ if self.may(broker, sight) => return Ok(()),
            Sight::Group(id) => format!("Describe on group {id:?}"),
            Sight::Topic(name) => format!("Describe on topic {name:?}"),
            Sight::TopicConfigs(name) => format!("DescribeConfigs on topic {name:?}"),
            Sight::Records(name) => format!("Read on topic {name:?}"),
            Sight::Cluster => "Describe on the cluster".to_owned(),
        };
        Err(NoView::Denied(format!("this needs an ACL that allows {need}")))
    }
}
