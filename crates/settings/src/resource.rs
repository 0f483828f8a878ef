//! The things that have configs, in the terms of DescribeConfigs and the two AlterConfigs.

use std::collections::BTreeMap;

use crate::problem::quoted;
use crate::{Settings, keys};

/// The configs set on one resource, as the broker stores them.
pub type Overrides = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Topic,
    /// This broker, named by its id.
    Broker,
    /// What applies to every broker, named by the empty string.
    ClusterDefault,
    Group,
}

impl Resource {
    pub(crate) fn is_broker(self) -> bool {
        matches!(self, Self::Broker | Self::ClusterDefault)
    }
}

/// Why a request about configs is refused, under the name of Kafka's error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    InvalidConfig(String),
    #[error("{0}")]
    InvalidRequest(String),
}

impl Refusal {
    /// Kafka's error code.
    pub fn code(&self) -> i16 {
        match self {
            Self::InvalidConfig(_) => 40,
            Self::InvalidRequest(_) => 42,
        }
    }
}

impl Settings {
    /// The resource that a request names. Whether a topic exists is for the caller to find out.
    pub fn resource(&self, resource_type: i8, name: &str) -> Result<Resource, Refusal> {
        let node_id = self.get(keys::NODE_ID);
        Err(Refusal::InvalidRequest(match (resource_type, name) {
            (2, _) => return Ok(Resource::Topic),
            (4, "") => return Ok(Resource::ClusterDefault),
            (4, _) if name.parse() == Ok(node_id) => return Ok(Resource::Broker),
            (4, _) => {
                format!("A broker is named by its id, {node_id}, or by \"\" for the default, not {}", quoted(name))
            }
            (32, "") => "A group's name must not be empty".to_owned(),
            (32, _) => return Ok(Resource::Group),
            _ => format!("Resources of type {resource_type} have no configs; topics, brokers and groups do"),
        }))
    }
}
