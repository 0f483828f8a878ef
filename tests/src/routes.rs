//! Connections to the broker that a request must go to. `bootstrap` is one address or several, separated by commas.

use kohort_client::Connection;

use crate::errors::NONE;
use crate::eventually;
use crate::requests::{find_coordinators, metadata};

pub fn address(host: &str, port: i32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// One of the addresses, at random, so that a suite reaches every node.
pub fn any_of(bootstrap: &str) -> &str {
    fastrand::choice(bootstrap.split(',').collect::<Vec<_>>()).unwrap().trim()
}

pub async fn to_any(bootstrap: &str) -> Connection {
    Connection::open(any_of(bootstrap), "test").await.unwrap()
}

pub async fn to_leader(bootstrap: &str, topic: &str, partition: i32) -> Connection {
    let mut connection = to_any(bootstrap).await;
    let leader = eventually("a leader", async || {
        let reply = connection.call(12, &metadata(&[topic])).await.unwrap();
        let id = reply.topics[0].partitions.iter().find(|found| found.partition_index == partition)?.leader_id;
        reply.brokers.into_iter().find(|broker| broker.node_id == id)
    });
    let leader = leader.await;
    to_any(&address(&leader.host, leader.port)).await
}

pub async fn to_coordinator(bootstrap: &str, group: &str) -> Connection {
    let mut connection = to_any(bootstrap).await;
    let coordinator = eventually("a coordinator", async || {
        let found = connection.call(4, &find_coordinators(&[group])).await.unwrap().coordinators.remove(0);
        (found.error_code == NONE).then_some(found)
    });
    let coordinator = coordinator.await;
    to_any(&address(&coordinator.host, coordinator.port)).await
}
