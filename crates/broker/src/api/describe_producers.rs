use kafka_protocol::messages::describe_producers_response::{PartitionResponse, ProducerState, TopicResponse};
use kafka_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};

use super::{Call, Response};
use crate::access::{Operation, Resource};
use crate::metadata::check_name;
use crate::wire::{Hangup, ReplySize};

pub async fn handle(
    call: Call<'_>,
    request: DescribeProducersRequest,
) -> Result<Response<DescribeProducersResponse>, Hangup> {
    let (mut response, mut size) = (DescribeProducersResponse::default(), ReplySize::new(call.version));
    for wanted in request.topics {
        let allowed =
            check_name(&wanted.name).and_then(|()| call.require(Operation::Read, Resource::Topic, &wanted.name));
        let (topic, mut rows) = (call.broker.catalog.topic(&wanted.name), Vec::new());
        for index in wanted.partition_indexes {
            let leader = match &allowed {
                Ok(()) => call.broker.leader(topic.as_deref(), index, -1).await,
                Err(error) => Err(error.clone()),
            };
            let row = PartitionResponse::default().with_partition_index(index);
            let row = match leader {
                Ok(leader) => {
                    row.with_active_producers(leader.partition.producers().into_iter().map(describe).collect())
                }
                Err(error) => row.with_error_code(error.code).with_error_message(error.message),
            };
            rows.push(size.count(row).await?);
        }
        response.topics.push(TopicResponse::default().with_name(wanted.name).with_partitions(rows));
    }
    Ok(Response(response))
}

fn describe(producer: kohort_log::ProducerState) -> ProducerState {
    ProducerState::default()
        .with_producer_id(producer.id.into())
        .with_producer_epoch(producer.fence.epoch.into())
        .with_last_sequence(producer.last_sequence.unwrap_or(-1))
        .with_last_timestamp(producer.last_timestamp)
        .with_coordinator_epoch(producer.fence.coordinator_epoch)
        .with_current_txn_start_offset(producer.first_offset.unwrap_or(-1))
}
