//! TLS and SASL for both ends of a connection, set up from Kafka's settings.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! - [`tls`] reads key stores, decides whom to trust, and names a certificate's principal.
//! - [`sasl`] has the mechanisms, as exchanges of bytes.
//! - [`Stream`] is a socket with or without TLS.
//!
//! This crate must not know Kafka's frames, the broker or ACLs. It installs nothing in the process, and no error or
//! `Debug` of its own holds a secret.

mod blocking;
mod config;
mod http;
pub mod sasl;
mod stream;
pub mod tls;

pub use blocking::Blocking;
pub use config::{Config, Protocol};
pub use stream::Stream;

/// The principal of a caller who has not logged in.
pub const ANONYMOUS: &str = "User:ANONYMOUS";

fn principal(name: &str) -> String {
    format!("User:{name}")
}
