use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::{Call, Response};
use crate::access::{CLUSTER, Operation, Resource};
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(call: Call<'_>, request: InitProducerIdRequest) -> Response<InitProducerIdResponse> {
    if let Err(error) = authorize(&call, &request) {
        return Response(InitProducerIdResponse::default().with_error_code(error.code).with_producer_epoch(-1));
    }
    let is_half_named = (*request.producer_id == -1) != (request.producer_epoch == -1);
    let id = match &request.transactional_id {
        id if is_half_named || id.as_ref().is_some_and(|id| id.is_empty()) => Err(ResponseError::InvalidRequest),
        Some(id) => {
            tracing::warn!("refused transactional id {:?}: Kohort does not serve transactions", id.as_str());
            // The one error here that every client takes as final.
            Err(ResponseError::TransactionalIdAuthorizationFailed)
        }
        None => call.broker.new_producer_id().await.map_err(|_| ResponseError::CoordinatorLoadInProgress),
    };
    let response = InitProducerIdResponse::default();
    Response(match id {
        Ok(id) => response.with_producer_id(id.into()),
        Err(error) => response.with_error_code(error.code()).with_producer_epoch(-1),
    })
}

fn authorize(call: &Call, request: &InitProducerIdRequest) -> Result<(), ErrorCode> {
    match &request.transactional_id {
        Some(id) => call.require(Operation::Write, Resource::TransactionalId, id),
        None if call.access().may_write_some_topic() => Ok(()),
        None => call.require(Operation::IdempotentWrite, Resource::Cluster, CLUSTER),
    }
}
