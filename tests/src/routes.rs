//! Connections to the broker that a request must go to. `bootstrap` is one address or several, separated by commas.

pub use kohort_client::address;
use kohort_client::{Client, Connection, Options};

use crate::PATIENCE;

/// One of the addresses, at random, so that a suite reaches every node.
pub fn any_of(bootstrap: &str) -> &str {
    fastrand::choice(bootstrap.split(',').collect::<Vec<_>>()).unwrap().trim()
}

pub async fn to_any(bootstrap: &str) -> Connection {
    Connection::open(any_of(bootstrap), "test").await.unwrap()
}

/// A client that has learned nothing yet, and first asks one of the addresses.
pub fn client(bootstrap: &str) -> Client {
    Client::new(Options { patience: PATIENCE, ..Options::new(any_of(bootstrap), "test") })
}

pub async fn to_leader(bootstrap: &str, topic: &str, partition: i32) -> Connection {
    to_any(&client(bootstrap).leader(topic, partition).await.unwrap().address).await
}

pub async fn to_coordinator(bootstrap: &str, group: &str) -> Connection {
    to_any(&client(bootstrap).coordinator(group).await.unwrap().address).await
}
