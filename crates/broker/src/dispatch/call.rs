use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use kafka_protocol::protocol::StrBytes;
use kohort_groups::Caller;

use super::Api;
use crate::broker::Broker;
use crate::groups::Host;
use crate::net::Client;

/// All that a handler knows besides the request's body.
pub struct Call<'a> {
    pub api: &'static Api,
    pub broker: &'a Arc<Broker>,
    pub client: &'a Client,
    pub version: i16,
    pub correlation_id: i32,
    /// Empty if the header's is null.
    pub client_id: StrBytes,
    pub spoiled: Option<Box<crate::control::Spoiled>>,
}

impl Call<'_> {
    pub fn coordinator(&self, group_id: &str) -> &Arc<Host> {
        self.broker.coordinators.of(group_id)
    }

    /// The coordinator, for a request that shows a member to be alive on this connection.
    pub fn members_coordinator(&self, group_id: &str) -> &Arc<Host> {
        self.broker.coordinators.note_member(self.client, group_id);
        self.coordinator(group_id)
    }

    /// Waits for a reply that may be held. Replies go in order, so the hold ends when another request arrives.
    pub async fn until_next_request<T>(&self, group_id: &str, member_id: &str, reply: impl Future<Output = T>) -> T {
        let mut reply = std::pin::pin!(reply);
        tokio::select! {
            biased;
            reply = &mut reply => return reply,
            () = self.client.next_request() => self.coordinator(group_id).tell(|groups, step| groups.end_hold(step, group_id, member_id)),
        }
        reply.await
    }

    pub fn caller(&self) -> Caller<'_> {
        Caller {
            version: self.version,
            client_id: &self.client_id,
            client_host: &self.client.host,
            principal: if self.broker.catalog.authorizer.is_on { self.client.principal() } else { "" },
            connection: self.client.id,
            tolerates_holds: self.client.tolerates_holds.load(Relaxed),
            is_patient: self.client.is_patient.load(Relaxed),
        }
    }
}
