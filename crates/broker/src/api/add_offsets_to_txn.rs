use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use kohort_transactions::{Producer, Protocol};

use super::add_partitions_to_txn::fenced_since;
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::OFFSETS_TOPIC;
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: AddOffsetsToTxnRequest) -> Response<AddOffsetsToTxnResponse> {
    let producer = Producer { id: *request.producer_id, epoch: request.producer_epoch };
    let index = call.coordinator(&request.group_id).partition.index;
    let partitions = || std::iter::once((OFFSETS_TOPIC, index));
    let added = call.broker.add_to_transaction(&request.transactional_id, producer, Protocol::Old, partitions).await;
    let code = added.err().map_or(0, |error| fenced_since(2, call.version, error).code());
    Response(AddOffsetsToTxnResponse::default().with_error_code(code))
}

impl Request for AddOffsetsToTxnRequest {
    const GROUPS: Namer<Self> = Some(|request, names| names.group(&request.group_id));

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(AddOffsetsToTxnResponse::default().with_error_code(error.code))
    }
}
