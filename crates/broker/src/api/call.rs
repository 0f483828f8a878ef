use std::sync::Arc;

use kafka_protocol::protocol::StrBytes;
use kohort_groups::Caller;

use crate::broker::Broker;
use crate::groups::Host;
use crate::net::Client;

/// What a caller may do to a resource, as a bit for each of Kafka's ACL operations. With no authorizer, that is all.
#[derive(Clone, Copy)]
pub enum Operations {
    Topic = 0b1101_1111_1000,
    Group = 0b1101_0100_1000,
    Cluster = 0b1_1111_1010_0000,
}

impl Operations {
    pub fn if_asked(self, is_asked: bool) -> i32 {
        if is_asked { self as i32 } else { i32::MIN }
    }
}

/// All that a handler knows besides the request's body.
pub struct Call<'a> {
    pub broker: &'a Arc<Broker>,
    pub client: &'a Client,
    pub version: i16,
    pub correlation_id: i32,
    /// Empty if the header's is null.
    pub client_id: StrBytes,
}

impl Call<'_> {
    pub fn coordinator(&self, group_id: &str) -> &Arc<Host> {
        self.broker.coordinators.of(group_id)
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller {
            version: self.version,
            client_id: &self.client_id,
            client_host: &self.client.host,
            connection: self.client.id,
            tolerates_holds: false,
        }
    }
}
