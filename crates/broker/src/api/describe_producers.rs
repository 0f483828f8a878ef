use kafka_protocol::messages::describe_producers_response::{PartitionResponse, ProducerState, TopicResponse};
use kafka_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};

use crate::access::{Operation, Resource};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::check_name;
use crate::wire::{ErrorCode, Hangup, ReplySize};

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

impl Request for DescribeProducersRequest {
    const TOPICS: Namer<Self> = Some(|request, names| request.topics.iter().for_each(|topic| names.topic(&topic.name)));

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = PartitionResponse::default().with_error_code(error.code).with_error_message(error.message);
        let topics = self.topics.into_iter().map(|topic| {
            let rows = topic.partition_indexes.iter().map(|&index| row.clone().with_partition_index(index));
            TopicResponse::default().with_partitions(rows.collect()).with_name(topic.name)
        });
        Response(DescribeProducersResponse::default().with_topics(topics.collect()))
    }
}
