use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};

use crate::dispatch::lists::selected;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: DescribeLogDirsRequest) -> Response<DescribeLogDirsResponse> {
    let broker = call.broker;
    let named = request.topics.as_ref().map(|topics| topics.iter().map(|topic| (&topic.topic, &topic.partitions)));
    let topics = selected(&broker.catalog, named).into_iter().filter_map(|(topic, places)| {
        let partitions = places.into_iter().filter_map(|(shard, id)| {
            let bytes = broker.shards.store.shard(shard).partition(id)?.size_bytes();
            Some(DescribeLogDirsPartition::default().with_partition_index(id.index).with_partition_size(bytes as i64))
        });
        let partitions: Vec<_> = partitions.collect();
        let described = DescribeLogDirsTopic::default().with_name(topic.name.clone());
        (!partitions.is_empty()).then(|| described.with_partitions(partitions))
    });
    let store = &broker.shards.store;
    let (total, usable) = store.space().map_or((-1, -1), |space| (space.total_bytes as i64, space.free_bytes as i64));
    let dir = DescribeLogDirsResult::default()
        .with_log_dir(store.dir().display().to_string().into())
        .with_topics(topics.collect())
        .with_total_bytes(total)
        .with_usable_bytes(usable);
    Response(DescribeLogDirsResponse::default().with_results(vec![dir]))
}

impl Request for DescribeLogDirsRequest {
    const LOOKS_UP_EACH_PARTITION: bool = true;

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(DescribeLogDirsResponse::default().with_error_code(error.code))
    }
}
