//! The broker: it reads requests from sockets, and answers them from the log and the group coordinator.
//!
//! A request goes from `net` through the table in `api` to the file of its API. A write is proposed
//! during a reign over its shard, which `leadership` has made ready. The same code serves one node and a cluster.
//!
//! This crate must not know the command line, signals or the process's environment. It has no global state, and never
//! ends the process.

mod access;
mod advertised;
mod api;
mod backup;
mod boot;
mod broker;
mod calls;
mod clock;
mod control;
mod descriptors;
mod fetch;
mod groups;
mod host;
mod housekeeping;
mod inspect;
mod leadership;
mod login;
mod metadata;
mod net;
mod operator;
mod server;
mod transactions;
mod wire;
mod writes;

pub use advertised::ADVERTISED_LOG_TARGET;
pub use backup::back_up;
pub use control::Control;
pub use inspect::{Inspector, Viewer};
pub use login::HttpDoor;
pub use metadata::check_name as check_topic_name;
pub use operator::Operator;
pub use server::{Error, Options, Server, WrapDisk, random_cluster_id};
