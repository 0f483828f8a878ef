use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse};
use kohort_transactions::{Producer, Protocol};

use super::add_partitions_to_txn::fenced_since;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: EndTxnRequest) -> Response<EndTxnResponse> {
    let producer = Producer { id: *request.producer_id, epoch: request.producer_epoch };
    let protocol = if call.version >= 5 { Protocol::V2 } else { Protocol::Old };
    let response = EndTxnResponse::default();
    Response(
        match call.broker.end_transaction(&request.transactional_id, producer, protocol, request.committed).await {
            Ok(next) => response.with_producer_id(next.id.into()).with_producer_epoch(next.epoch),
            Err(error) => response.with_error_code(fenced_since(2, call.version, error).code()),
        },
    )
}

impl Request for EndTxnRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(EndTxnResponse::default().with_error_code(error.code))
    }
}
