//! Sockets: listeners, and for each connection its requests in and its replies out.

mod client;
mod connection;
mod inbox;
mod listeners;
mod outbox;

pub use client::{Client, Endpoint};
pub use listeners::Listeners;
