//! A Kafka-compatible broker inside your process.
//!
//! ```
//! let broker = kohort::Broker::builder().topic("orders", 6).start()?;
//! // Give this to any Kafka client as `bootstrap.servers`.
//! let address = broker.bootstrap_servers();
//! # std::net::TcpStream::connect(address)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A test can then [wait](Broker::wait) for a group in place of sleeping, cause a [rebalance](Broker::rebalance) or a
//! [crash](Broker::crash), [inject](Broker::inject) faults, and look at a [group](Broker::group) or the
//! [requests](Broker::requests) that came.
//!
//! The broker runs on threads of its own, so it works the same from sync and async code, under a paused clock, and from
//! a `static`. It reads no environment variables, and installs no subscriber, signal handler or TLS provider.
//!
//! The default feature, `cli`, builds the `kohort` command and its console, which a test does not need. What this page
//! shows is the whole API: the `kohort-*` crates behind it promise nothing.

#![warn(missing_docs, missing_debug_implementations)]

mod broker;
// Public only because a binary is a crate of its own. It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod control;
mod nodes;

pub use broker::{Broker, Builder};
pub use kohort_views::control::{Filter, Rule, SeenRequest, Until};

/// What [`Broker::group`], [`Broker::history`] and [`Broker::topic`] give: the HTTP API's JSON, as plain data.
///
/// A field named `…_at_ms` is a time since the Unix epoch, and any other `…_ms` is a duration. Views are for reading.
/// Any release may add fields, so build none, and take one apart only with `..`. That goes for [`SeenRequest`] too.
pub mod views {
    pub use kohort_views::{
        Cause, Event, EventKind, Finding, FindingKind, Group, GroupPartition, Health, History, Identity, LagSample,
        Member, Move, OffsetChange, OpenTransaction, Partition, Phase, Protocol, Rebalance, Topic, TopicPartitions,
        Trigger,
    };
}

/// Why a broker did not start or stopped by itself, or why a wait or a cause failed. The message says what to change.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// The message, since that is what `unwrap` and a failing test print.
impl std::fmt::Debug for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}
