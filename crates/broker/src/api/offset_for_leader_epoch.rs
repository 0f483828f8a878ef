use kafka_protocol::messages::offset_for_leader_epoch_request::OffsetForLeaderPartition;
use kafka_protocol::messages::offset_for_leader_epoch_response::{EpochEndOffset, OffsetForLeaderTopicResult};
use kafka_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use crate::access::{CLUSTER, Operation, Resource};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::Topic;
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: OffsetForLeaderEpochRequest) -> Response<OffsetForLeaderEpochResponse> {
    let mut response = OffsetForLeaderEpochResponse::default();
    let is_broker = call.may(Operation::ClusterAction, Resource::Cluster, CLUSTER);
    for wanted in request.topics {
        let is_allowed = is_broker || call.require(Operation::Describe, Resource::Topic, &wanted.topic).is_ok();
        let (topic, mut rows) = (call.broker.catalog.topic(&wanted.topic), Vec::new());
        for partition in &wanted.partitions {
            rows.push(match is_allowed {
                true => end_of(&call, topic.as_deref(), partition).await,
                false => EpochEndOffset::default()
                    .with_partition(partition.partition)
                    .with_error_code(Resource::Topic.denial().code()),
            });
        }
        response.topics.push(OffsetForLeaderTopicResult::default().with_topic(wanted.topic).with_partitions(rows));
    }
    Response(response)
}

async fn end_of(call: &Call<'_>, topic: Option<&Topic>, wanted: &OffsetForLeaderPartition) -> EpochEndOffset {
    let row = EpochEndOffset::default().with_partition(wanted.partition);
    let leader = call.broker.leader(topic, wanted.partition, wanted.current_leader_epoch).await;
    match leader.map(|leader| leader.end_of_epoch(wanted.leader_epoch)) {
        Ok(Some((epoch, end_offset))) => row.with_leader_epoch(epoch).with_end_offset(end_offset),
        Ok(None) => row,
        Err(error) => row.with_error_code(error.code),
    }
}

impl Request for OffsetForLeaderEpochRequest {
    const TOPICS: Namer<Self> =
        Some(|request, names| request.topics.iter().for_each(|topic| names.topic(&topic.topic)));

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = EpochEndOffset::default().with_error_code(error.code);
        let topics = self.topics.into_iter().map(|topic| {
            let rows = topic.partitions.iter().map(|partition| row.clone().with_partition(partition.partition));
            OffsetForLeaderTopicResult::default().with_partitions(rows.collect()).with_topic(topic.topic)
        });
        Response(OffsetForLeaderEpochResponse::default().with_topics(topics.collect()))
    }
}
