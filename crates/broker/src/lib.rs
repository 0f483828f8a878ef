//! The broker: it reads requests from sockets, and answers them from the log and the group coordinator.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! A request goes from `net` through `dispatch` to its file in `api`. A write is proposed
//! during a reign over its shard, which `shards` has made ready. The same code serves one node and a cluster.
//!
//! This crate must not know the command line, signals or the process's environment. It has no global state, and never
//! ends the process.

mod access;
mod api;
mod broker;
mod calls;
mod clock;
mod control;
mod dispatch;
mod fetch;
mod groups;
mod host;
mod inspect;
mod login;
mod metadata;
mod net;
mod operator;
mod server;
mod shards;
mod transactions;
mod wire;

/// An ACL and its terms, for the commands that manage them.
pub mod acl {
    pub use crate::access::{Acl, CLUSTER, Operation, Pattern, Permission, Resource};
}

pub use control::Control;
pub use inspect::{Inspector, Viewer};
pub use login::HttpDoor;
pub use metadata::{ADVERTISED_LOG_TARGET, check_name as check_topic_name};
pub use operator::{Operator, back_up};
pub use server::{Error, Options, Server, WrapDisk, random_cluster_id};

/// Fails if a newer Kohort has written the data directory. It changes nothing.
pub fn check_format(dir: &std::path::Path) -> Result<(), Error> {
    Ok(kohort_log::check_format(&kohort_log::disk::OsDisk { syncs: false }, dir)?)
}
