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
//! The broker runs on threads of its own, so it works the same from sync and async code. It reads no environment
//! variables, and installs no subscriber or signal handler.

mod builder;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod launch;
mod nodes;
mod running;

pub use builder::Builder;
pub use running::Broker;

/// Why a broker did not start, or stopped by itself. The message says what to change.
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
