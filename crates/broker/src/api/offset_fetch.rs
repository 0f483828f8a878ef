use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse};
use kohort_groups::{Refuse, offset_fetch_groups, offset_fetch_response};

use super::offset_commit::ID_VERSION;
use crate::access::{Operation, Resource};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::{ErrorCode, Hangup, ReplySize};

/// The first version with a list of groups, as which the groups of every version are counted.
const LIST_VERSION: i16 = 8;

pub async fn handle(call: Call<'_>, request: OffsetFetchRequest) -> Result<Response<OffsetFetchResponse>, Hangup> {
    let (mut fetched, mut size) = (Vec::new(), ReplySize::new(call.version.max(LIST_VERSION)));
    let stable = request.require_stable;
    for mut wanted in offset_fetch_groups(request, call.version) {
        if let Err(error) = call.require(Operation::Describe, Resource::Group, &wanted.group_id) {
            fetched.push(size.count(wanted.refuse(call.version, error.kind())).await?);
            continue;
        }
        let denied = wanted.topics.as_mut().map(|topics| {
            call.take_denied(Operation::Describe, topics, |topic| match call.version {
                ID_VERSION.. => Err(topic.topic_id),
                _ => Ok(&topic.name),
            })
        });
        let coordinator = call.coordinator(&wanted.group_id);
        let reply =
            coordinator.ask(|groups, step| groups.fetch_offsets_if(step.metadata, call.version, &wanted, stable));
        let mut group = reply.await.unwrap_or_else(|error| wanted.refuse(call.version, error));
        match denied {
            None => group.topics.retain(|topic| call.may(Operation::Describe, Resource::Topic, &topic.name)),
            Some(denied) if group.error_code == 0 => {
                group.topics.extend(denied.iter().map(|(topic, error)| topic.refuse(call.version, *error)))
            }
            Some(_) => {}
        }
        fetched.push(size.count(group).await?);
    }
    Ok(Response(offset_fetch_response(fetched, call.version)))
}

impl Request for OffsetFetchRequest {
    const GROUPS: Namer<Self> = Some(|request, names| {
        names.group(&request.group_id);
        request.groups.iter().for_each(|group| names.group(&group.group_id));
    });
    const TOPICS: Namer<Self> = Some(|request, names| {
        request.topics.iter().flatten().for_each(|topic| names.topic(&topic.name));
        let listed = request.groups.iter().flat_map(|group| group.topics.iter().flatten());
        listed.for_each(|topic| names.topic_or_id(&topic.name, topic.topic_id));
    });

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        let groups = offset_fetch_groups(self, version).into_iter().map(|group| group.refuse(version, error.kind()));
        Response(offset_fetch_response(groups.collect(), version))
    }
}
