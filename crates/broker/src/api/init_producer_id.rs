use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use kohort_transactions::Producer;

use super::add_partitions_to_txn::fenced_since;
use crate::access::{CLUSTER, Operation, Resource};
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(call: Call<'_>, request: InitProducerIdRequest) -> Response<InitProducerIdResponse> {
    if let Err(error) = authorize(&call, &request) {
        return Response(refused(error.code));
    }
    let is_half_named = (*request.producer_id == -1) != (request.producer_epoch == -1);
    let producer = match &request.transactional_id {
        _ if is_half_named => Err(ResponseError::InvalidRequest),
        Some(id) => take_over(&call, id, &request).await,
        None => {
            let id = call.broker.new_producer_id().await.map_err(|_| ResponseError::CoordinatorLoadInProgress);
            id.map(|id| Producer { id, epoch: 0 })
        }
    };
    let response = InitProducerIdResponse::default();
    Response(match producer {
        Ok(producer) => response.with_producer_id(producer.id.into()).with_producer_epoch(producer.epoch),
        Err(error) => refused(error.code()),
    })
}

fn refused(error_code: i16) -> InitProducerIdResponse {
    InitProducerIdResponse::default().with_error_code(error_code).with_producer_epoch(-1)
}

async fn take_over(call: &Call<'_>, id: &str, request: &InitProducerIdRequest) -> Result<Producer, ResponseError> {
    call.broker.check_room_for_transactions()?;
    let claimed = Some(Producer { id: *request.producer_id, epoch: request.producer_epoch }).filter(|it| it.id != -1);
    let timeout_ms = request.transaction_timeout_ms;
    let producer = call.broker.transact(id, |ids, step, unused| ids.init(step, id, timeout_ms, claimed, unused)).await;
    producer.map_err(|error| fenced_since(4, call.version, error))
}

fn authorize(call: &Call, request: &InitProducerIdRequest) -> Result<(), ErrorCode> {
    match &request.transactional_id {
        Some(id) => call.require(Operation::Write, Resource::TransactionalId, id),
        None if call.access().may_write_some_topic() => Ok(()),
        None => call.require(Operation::IdempotentWrite, Resource::Cluster, CLUSTER),
    }
}

impl Request for InitProducerIdRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(refused(error.code))
    }
}
