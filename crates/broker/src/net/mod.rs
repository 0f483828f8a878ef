//! Sockets: listeners, and for each connection its requests in and its replies out.

mod addresses;
mod client;
mod connection;
mod encrypter;
mod inbox;
mod limits;
mod listeners;
mod outbox;
mod progress;
mod reception;
mod sockets;

pub use client::Client;
pub use listeners::Listeners;
pub use sockets::Sockets;
