use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse, TopicName};
use kohort_cluster::View;
use kohort_log::ShardId;

use crate::dispatch::lists::distinct;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::shards::writes;
use crate::wire::{ErrorCode, ResponseError};

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

/// Preferred leaders take over by themselves, so this waits for that. A replica that may lack acknowledged records
/// is never elected.
pub async fn handle(call: Call<'_>, request: ElectLeadersRequest) -> Response<ElectLeadersResponse> {
    if ![PREFERRED, UNCLEAN].contains(&request.election_type) {
        return Response(ElectLeadersResponse::default().with_error_code(ResponseError::InvalidRequest.code()));
    }
    let catalog = &call.broker.catalog;
    let names_all = request.topic_partitions.is_none();
    let wanted: Vec<(TopicName, Vec<i32>)> = match request.topic_partitions {
        Some(topics) => topics.into_iter().map(|topic| (topic.topic, topic.partitions)).collect(),
        None => {
            catalog.topics().iter().map(|topic| (topic.name.clone(), (0..topic.partition_count()).collect())).collect()
        }
    };
    let shard_of = |name: &TopicName, index: i32| Some(catalog.topic(name)?.place(index)?.0);
    let shards = wanted.iter().flat_map(|(name, indexes)| indexes.iter().filter_map(|&index| shard_of(name, index)));
    let shards = distinct(shards.collect(), |shard| *shard);

    let mut views = call.broker.shards.views();
    let before = views.borrow_and_update().clone();
    let is_due = |view: &View, shard: ShardId| verdict(request.election_type, view, shard).is_none();
    let elected = async { views.wait_for(|view| shards.iter().all(|&shard| !is_due(view, shard))).await.is_ok() };
    let _ = tokio::time::timeout_at(writes::deadline(request.timeout_ms), elected).await;
    let after = call.broker.shards.view();

    let results = wanted.iter().map(|(name, indexes)| {
        let rows = indexes.iter().filter_map(|&index| {
            let error = match shard_of(name, index)
                .map(|shard| (is_due(&before, shard), verdict(request.election_type, &after, shard)))
            {
                None => Some(ResponseError::UnknownTopicOrPartition),
                Some((true, Some(ResponseError::ElectionNotNeeded))) => None,
                Some((false, Some(ResponseError::ElectionNotNeeded))) if names_all => return None,
                Some((_, verdict)) => verdict.or(Some(ResponseError::RequestTimedOut)),
            };
            let row = PartitionResult::default().with_partition_id(index).with_error_message(None);
            Some(row.with_error_code(error.map_or(0, |error| error.code())))
        });
        ReplicaElectionResult::default().with_topic(name.clone()).with_partition_result(rows.collect())
    });
    Response(ElectLeadersResponse::default().with_replica_election_results(results.collect()))
}

/// Why there is no election to wait for.
fn verdict(election_type: i8, view: &View, shard: ShardId) -> Option<ResponseError> {
    let shard = view.shard(shard);
    // A shard without a leader keeps its last in-sync set, which may name nodes that have since gone.
    let is_running = |id: &i32| view.node(*id).is_some_and(|node| node.is_serving);
    let has_majority = shard.replicas.iter().filter(|id| is_running(id)).count() * 2 > shard.replicas.len();
    let preferred = shard.replicas.first();
    match election_type {
        PREFERRED if shard.leader.is_some() && shard.leader.as_ref() == preferred => {
            Some(ResponseError::ElectionNotNeeded)
        }
        PREFERRED if has_majority && preferred.is_some_and(|id| is_running(id) && shard.in_sync.contains(id)) => None,
        PREFERRED => Some(ResponseError::PreferredLeaderNotAvailable),
        _ if shard.leader.is_some() => Some(ResponseError::ElectionNotNeeded),
        _ => Some(ResponseError::EligibleLeadersNotAvailable),
    }
}

impl Request for ElectLeadersRequest {
    const LOOKS_UP_EACH_PARTITION: bool = true;

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        let code = if version > 0 { error.code } else { 0 };
        let row = PartitionResult::default().with_error_code(error.code).with_error_message(error.message);
        let topics = self.topic_partitions.into_iter().flatten().map(|topic| {
            let rows = topic.partitions.iter().map(|&index| row.clone().with_partition_id(index));
            ReplicaElectionResult::default().with_partition_result(rows.collect()).with_topic(topic.topic)
        });
        Response(ElectLeadersResponse::default().with_replica_election_results(topics.collect()).with_error_code(code))
    }
}
