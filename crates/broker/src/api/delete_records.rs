use kafka_protocol::messages::delete_records_request::DeleteRecordsPartition;
use kafka_protocol::messages::delete_records_response::{DeleteRecordsPartitionResult, DeleteRecordsTopicResult};
use kafka_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse};
use kohort_log::Command;

use crate::access::{Operation, Resource};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::Topic;
use crate::shards::leadership::Leader;
use crate::shards::writes::{self, Proposal};
use crate::wire::{ErrorCode, ResponseError};

const HIGH_WATERMARK: i64 = -1;

pub async fn handle(call: Call<'_>, request: DeleteRecordsRequest) -> Response<DeleteRecordsResponse> {
    let deadline = writes::deadline(request.timeout_ms);
    // All are proposed before any is awaited, so that they share a write.
    let mut proposed = Vec::new();
    for wanted in &request.topics {
        let (topic, mut proposals) = (call.broker.catalog.topic(&wanted.name), Vec::new());
        let allowed = call.require(Operation::Delete, Resource::Topic, &wanted.name);
        for partition in &wanted.partitions {
            proposals.push(match allowed.clone() {
                Ok(()) => propose(&call, topic.as_deref(), partition).await,
                Err(error) => Err(error),
            });
        }
        proposed.push(proposals);
    }
    let mut response = DeleteRecordsResponse::default();
    for (wanted, proposals) in request.topics.into_iter().zip(proposed) {
        let mut rows = Vec::new();
        for (partition, proposed) in wanted.partitions.iter().zip(proposals) {
            let row = DeleteRecordsPartitionResult::default().with_partition_index(partition.partition_index);
            let start = async {
                let (leader, proposal) = proposed?;
                proposal.applied_by(deadline).await.map_err(ResponseError::from)?;
                Ok::<_, ErrorCode>(leader.partition.bounds().start)
            };
            rows.push(match start.await {
                Ok(start) => row.with_low_watermark(start),
                Err(error) => row.with_low_watermark(-1).with_error_code(error.code),
            });
        }
        response.topics.push(DeleteRecordsTopicResult::default().with_name(wanted.name).with_partitions(rows));
    }
    Response(response)
}

async fn propose(
    call: &Call<'_>,
    topic: Option<&Topic>,
    wanted: &DeleteRecordsPartition,
) -> Result<(Leader, Proposal), ErrorCode> {
    if topic.is_some_and(Topic::is_internal) {
        return Err(ResponseError::InvalidTopicException.into());
    }
    let leader = call.broker.leader(topic, wanted.partition_index, -1).await?;
    let topic = topic.ok_or(ResponseError::UnknownTopicOrPartition)?;
    let end = leader.partition.bounds().end;
    let offset = if wanted.offset == HIGH_WATERMARK { end } else { wanted.offset };
    if topic.config.compact && !topic.config.delete {
        Err(ResponseError::PolicyViolation.into())
    } else if !(0..=end).contains(&offset) {
        Err(ResponseError::OffsetOutOfRange.into())
    } else {
        let proposal =
            Proposal::new(&leader.reign, &[Command::AdvanceStart { partition: leader.partition.id(), offset }]);
        Ok((leader, proposal))
    }
}

impl Request for DeleteRecordsRequest {
    const TOPICS: Namer<Self> = Some(|request, names| request.topics.iter().for_each(|topic| names.topic(&topic.name)));

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = DeleteRecordsPartitionResult::default().with_low_watermark(-1).with_error_code(error.code);
        let topics = self.topics.into_iter().map(|topic| {
            let rows =
                topic.partitions.iter().map(|partition| row.clone().with_partition_index(partition.partition_index));
            DeleteRecordsTopicResult::default().with_partitions(rows.collect()).with_name(topic.name)
        });
        Response(DeleteRecordsResponse::default().with_topics(topics.collect()))
    }
}
