//! What a producer must be allowed.

use kafka_protocol::messages::ProduceRequest;
use kohort_log::batch::Header;

use crate::access::{Operation, Resource};
use crate::dispatch::Call;
use crate::metadata::Topic;
use crate::wire::ErrorCode;

/// One transactional batch makes the whole request need its transactional id.
pub fn check_transaction(call: &Call, request: &ProduceRequest) -> Result<(), ErrorCode> {
    let Some(id) = &request.transactional_id else { return Ok(()) };
    let mut batches = request.topic_data.iter().flat_map(|topic| &topic.partition_data).flat_map(|p| &p.records);
    match batches.any(|batch| Header::parse(batch).is_some_and(|header| header.is_transactional())) {
        true => require(call, Resource::TransactionalId, id),
        false => Ok(()),
    }
}

/// A name is judged whether or not it exists. An id that is no topic's is left to be refused as unknown.
pub fn check_topic(call: &Call, name: &str, topic: Option<&Topic>) -> Result<(), ErrorCode> {
    match topic {
        None if call.version >= 13 => Ok(()),
        _ => require(call, Resource::Topic, topic.map_or(name, |topic| &topic.name)),
    }
}

/// Without a message, which would be repeated for every partition.
fn require(call: &Call, resource: Resource, name: &str) -> Result<(), ErrorCode> {
    call.require(Operation::Write, resource, name).map_err(|error| error.kind().into())
}
