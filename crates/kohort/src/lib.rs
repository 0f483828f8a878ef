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

mod builder;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod control;
mod descriptors;
mod launch;
mod nodes;
mod running;
mod scratch;
mod steering;

pub use builder::Builder;
/// What [`Broker::group`], [`Broker::history`] and [`Broker::topic`] give.
pub use kohort_views as views;
pub use kohort_views::control::{Filter, Rule, SeenRequest, Until};
pub use running::Broker;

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
