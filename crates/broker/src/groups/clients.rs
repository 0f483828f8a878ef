//! What the coordinators need to know of a connection: whose software it is, and when it closes.

use std::sync::atomic::Ordering::Relaxed;

use kohort_groups::Connections;

use super::Coordinators;
use crate::net::Client;
use crate::wire;

/// The groups remembered for one connection. Members of further ones wait out their sessions.
const MAX_GROUPS: usize = 1_000;

/// Holding a reply hurts some clients, so it is done only for those that are known to gain: the Java client, and
/// librdkafka under its own name or a wrapper's.
fn tolerates_holds(software: &str) -> bool {
    ["apache-kafka-java", "karafka"].contains(&software)
        || software.contains("rdkafka")
        || software.starts_with("confluent-kafka-")
}

/// Counts a connection as open until it is dropped.
pub struct Presence<'a>(&'a Connections, u64);

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        self.0.set_open(self.1, false);
    }
}

impl Coordinators {
    pub fn connection_opened(&self, client: &Client) -> Presence<'_> {
        self.shared.config.connections.set_open(client.id, true);
        Presence(&self.shared.config.connections, client.id)
    }

    /// Takes note of the software that a client names in ApiVersions.
    pub fn greet(&self, client: &Client, software: &str) {
        client.tolerates_holds.store(self.holds_replies && tolerates_holds(software), Relaxed);
        // Any name but these may be a wrapper of librdkafka.
        client.is_patient.store(["apache-kafka-java", "kgo"].contains(&software), Relaxed);
    }

    pub fn note_member(&self, client: &Client, group_id: &str) {
        if self.shared.config.disconnect_grace_ms.is_some() && group_id.len() <= i16::MAX as usize {
            let mut groups = client.groups.lock();
            if groups.len() < MAX_GROUPS && !groups.contains(group_id.as_bytes()) {
                groups.insert(wire::text(group_id));
            }
        }
    }

    pub fn connection_closed(&self, client: &Client) {
        for group_id in client.groups.lock().drain() {
            self.of(&group_id).tell(|machine, turn| machine.connection_closed(turn, &group_id, client.id));
        }
    }
}
