//! Who a member is, under either protocol.

use kafka_protocol::protocol::StrBytes;

use crate::Caller;
use crate::turn::keep;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Identity {
    pub member_id: StrBytes,
    pub instance_id: Option<StrBytes>,
    pub client_id: StrBytes,
    pub client_host: StrBytes,
}

impl Identity {
    pub fn new(member_id: StrBytes, instance_id: Option<&str>, caller: &Caller) -> Self {
        Self {
            member_id,
            instance_id: instance_id.map(keep),
            client_id: keep(caller.client_id),
            client_host: keep(caller.client_host),
        }
    }

    pub fn view(&self) -> kohort_views::Identity {
        kohort_views::Identity {
            member_id: self.member_id.to_string(),
            instance_id: self.instance_id.as_ref().map(StrBytes::to_string),
            client_id: self.client_id.to_string(),
            host: host(&self.client_host).to_owned(),
        }
    }
}

/// Without the slash that Kafka's protocol puts before it.
pub(crate) fn host(client_host: &str) -> &str {
    client_host.strip_prefix('/').unwrap_or(client_host)
}
