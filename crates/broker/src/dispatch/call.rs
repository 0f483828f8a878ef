use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use kafka_protocol::protocol::StrBytes;
use kohort_groups::{Answer, Caller, Coordinator, Step};

use super::Api;
use crate::broker::Broker;
use crate::groups::{Host, Waiter};
use crate::net::Client;
use crate::wire::ResponseError;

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

    /// Takes a member's step, whose answer may be held. Replies go in order, so the hold ends at the next request.
    pub async fn park(
        &self,
        group_id: &str,
        member_id: &str,
        act: impl FnOnce(&mut Coordinator<Waiter>, &mut Step<Waiter>, &Caller, Waiter),
    ) -> Result<Answer, ResponseError> {
        let coordinator = self.members_coordinator(group_id);
        let mut answer = pin!(coordinator.park(|groups, step, waiter| act(groups, step, &self.caller(), waiter)));
        tokio::select! {
            biased;
            answer = &mut answer => return answer,
            () = self.client.next_request() => coordinator.tell(|groups, step| groups.end_hold(step, group_id, member_id)),
        }
        answer.await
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
