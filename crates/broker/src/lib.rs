//! The broker: it reads requests from sockets, and answers them from the log and the group coordinator.
//!
//! A request goes from `net` through the table in `api` to the file of its API. Writes go through `shards`.
//!
//! This crate must not know the command line, signals or the process's environment. It has no global state, and never
//! ends the process.

mod api;
mod broker;
mod clock;
mod fetch;
mod groups;
mod housekeeping;
mod metadata;
mod net;
mod server;
mod shards;
mod wire;

pub use metadata::check_name as check_topic_name;
pub use server::{Error, Options, Server};
