use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse};
use kohort_groups::{Refuse, offset_fetch_groups, offset_fetch_response};

use super::{Call, Response};
use crate::wire::{Hangup, ReplySize};

/// The first version with a list of groups, as which the groups of every version are counted.
const LIST_VERSION: i16 = 8;

pub async fn handle(call: Call<'_>, request: OffsetFetchRequest) -> Result<Response<OffsetFetchResponse>, Hangup> {
    let (mut fetched, mut size) = (Vec::new(), ReplySize::new(call.version.max(LIST_VERSION)));
    for wanted in offset_fetch_groups(request, call.version) {
        let coordinator = call.coordinator(&wanted.group_id);
        let reply = coordinator.ask(|groups, step| groups.fetch_offsets(step.metadata, call.version, &wanted));
        fetched.push(size.count(reply.await.unwrap_or_else(|error| wanted.refuse(call.version, error))).await?);
    }
    Ok(Response(offset_fetch_response(fetched, call.version)))
}
