//! Kohort's settings, under Kafka's names. One table ([`keys`]) drives parsing, DescribeConfigs and the reference page.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! This crate must not know sockets, the runtime, the wire format or the process's environment. It stores nothing:
//! the broker keeps each resource's [`Overrides`] and passes them in.
//!
//! ```
//! use kohort_settings::{Resource, Sources, keys};
//!
//! let settings = Sources::new().variables([("KAFKA_NUM_PARTITIONS", "6")]).port(19092).load()?;
//! assert_eq!(settings.get(keys::NUM_PARTITIONS), 6);
//! assert_eq!(settings.listeners()[0].bind_port, 19092);
//!
//! let overrides = settings.replace(Resource::Topic, [("retention.ms", Some("60000"))])?;
//! assert_eq!(settings.topic_config(&overrides).retention_ms, Some(60_000));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alter;
mod checks;
mod cluster;
mod container;
mod describe;
mod file;
mod listeners;
mod local;
mod problem;
#[cfg(test)]
mod reference;
mod resolved;
mod resource;
mod security;
mod settings;
mod sources;
mod table;
mod topics;
mod value;
mod zookeeper;

pub use alter::Operation;
pub use cluster::ClusterSettings;
pub use describe::{Entry, Source, Synonym};
pub use file::read_properties;
pub use listeners::Listener;
pub use problem::{Origin, Problem, may_hold_secret};
pub use resolved::{Compression, GroupConfig, TopicConfig};
pub use resource::{Overrides, Refusal, Resource};
pub use settings::Settings;
pub use sources::Sources;
pub use table::{Key, keys};
pub use topics::DeclaredTopic;
pub use value::{Kind, Typed};
