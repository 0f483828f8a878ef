//! Coordinators do not use this. It is for `kafka-transactions abort`.

use kafka_protocol::messages::write_txn_markers_request::WritableTxnMarker;
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
use kohort_log::{Marker, Origin};

use crate::access::{CLUSTER, Operation, Resource};
use crate::dispatch::{Call, Request, Respond, Response};
use crate::metadata::TRANSACTIONS_TOPIC;
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(call: Call<'_>, request: WriteTxnMarkersRequest) -> Response<WriteTxnMarkersResponse> {
    let allowed = match call.may(Operation::Alter, Resource::Cluster, CLUSTER) {
        true => Ok(()),
        false => call.require(Operation::ClusterAction, Resource::Cluster, CLUSTER).map_err(|error| error.kind()),
    };
    let mut response = WriteTxnMarkersResponse::default();
    for wanted in request.markers {
        let marker = Marker {
            producer_id: *wanted.producer_id,
            producer_epoch: wanted.producer_epoch,
            is_commit: wanted.transaction_result,
            coordinator_epoch: wanted.coordinator_epoch,
            origin: Origin::Operator { raises_epoch: wanted.transaction_version >= 2 },
        };
        let mut checked = Vec::new();
        for named in &wanted.topics {
            let topic = call.broker.catalog.topic(&named.name);
            let is_valid = marker.producer_id >= 0 && named.name.as_str() != TRANSACTIONS_TOPIC;
            checked.extend(named.partition_indexes.iter().map(|&index| {
                allowed?;
                let place =
                    topic.as_ref().and_then(|it| it.place(index)).ok_or(ResponseError::UnknownTopicOrPartition)?;
                if is_valid { Ok(place) } else { Err(ResponseError::InvalidRequest) }
            }));
        }
        // All at once, so that they share a write.
        let places: Vec<_> = checked.iter().flatten().copied().collect();
        let mut marked = call.broker.mark_here(marker, &places).await.into_iter();
        let codes = checked.iter().filter_map(|place| place.map_or_else(|error| Some(error.code()), |_| marked.next()));
        response.markers.push(result(wanted, codes));
    }
    Response(response)
}

/// `codes` has one for each partition.
fn result(marker: WritableTxnMarker, mut codes: impl Iterator<Item = i16>) -> WritableTxnMarkerResult {
    let row =
        |(index, code)| WritableTxnMarkerPartitionResult::default().with_partition_index(index).with_error_code(code);
    let topics = marker.topics.into_iter().map(|topic| {
        let rows = topic.partition_indexes.into_iter().zip(&mut codes).map(row).collect();
        WritableTxnMarkerTopicResult::default().with_name(topic.name).with_partitions(rows)
    });
    WritableTxnMarkerResult::default().with_producer_id(marker.producer_id).with_topics(topics.collect())
}

impl Request for WriteTxnMarkersRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let markers = self.markers.into_iter().map(|marker| result(marker, std::iter::repeat(error.code)));
        Response(WriteTxnMarkersResponse::default().with_markers(markers.collect()))
    }
}
