use kafka_protocol::messages::describe_quorum_response::{Listener, Node, PartitionData, ReplicaState, TopicData};
use kafka_protocol::messages::{DescribeQuorumRequest, DescribeQuorumResponse};
use kohort_cluster::{NodeState, NodeView, View};
use kohort_log::ShardId;
use kohort_settings::keys;
use uuid::Uuid;

use crate::clock::wall_ms;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{self, ErrorCode, ResponseError};

const METADATA_TOPIC: &str = "__cluster_metadata";

/// The metadata shard, whose entries stand for offsets.
pub async fn handle(call: Call<'_>, request: DescribeQuorumRequest) -> Response<DescribeQuorumResponse> {
    let view = call.settled_layout([ShardId::METADATA].into_iter()).await.view;
    let topics = request.topics.into_iter().map(|wanted| {
        let mut is_first = true;
        let rows = wanted.partitions.iter().map(|partition| {
            let row = PartitionData::default().with_partition_index(partition.partition_index).with_error_message(None);
            match (wanted.topic_name.as_str(), partition.partition_index) {
                (METADATA_TOPIC, 0) if std::mem::take(&mut is_first) => describe(&call, &view, row),
                _ => row.with_error_code(ResponseError::UnknownTopicOrPartition.code()),
            }
        });
        TopicData::default().with_partitions(rows.collect()).with_topic_name(wanted.topic_name)
    });
    let mut response = DescribeQuorumResponse::default().with_error_message(None).with_topics(topics.collect());
    if call.version >= 2 {
        let names = call.broker.catalog.settings().get(keys::CONTROLLER_LISTENER_NAMES);
        let name = wire::text(names.first().map_or("CONTROLLER", String::as_str));
        let voters = view.nodes.iter().filter(|node| view.shard(ShardId::METADATA).replicas.contains(&node.profile.id));
        response.nodes.extend(voters.filter_map(|node| {
            let (host, port) = node.profile.address.rsplit_once(':')?;
            let listener =
                Listener::default().with_name(name.clone()).with_host(wire::text(host.trim_matches(['[', ']'])));
            Some(
                Node::default()
                    .with_node_id(node.profile.id.into())
                    .with_listeners(vec![listener.with_port(port.parse().ok()?)]),
            )
        }));
    }
    Response(response)
}

fn describe(call: &Call, view: &View, row: PartitionData) -> PartitionData {
    let shard = view.shard(ShardId::METADATA);
    let Some(leader) = shard.leader else { return row.with_error_code(ResponseError::NotLeaderOrFollower.code()) };
    // The leader's account is a moment old, and must not hide a change that this node has seen. A single node has no
    // Raft log to count.
    let applied = call.broker.shards.store.with_replica(ShardId::METADATA, |replica| replica.applied);
    let announced = shard.committed as i64;
    let committed = applied.map_or(call.broker.catalog.offset(), |id| announced.max(id.index as i64 + 1));
    let state = |node: &NodeView| {
        let id = node.profile.id;
        let held = shard.progress.iter().find(|(node, _)| *node == id).map_or(-1, |(_, held)| *held as i64);
        let held = if id == leader { held.max(committed) } else { held };
        let now_if = |is_so: bool| if is_so { wall_ms() } else { -1 };
        ReplicaState::default()
            .with_replica_id(id.into())
            .with_replica_directory_id(if call.version >= 2 {
                Uuid::from_u64_pair(0, node.directory)
            } else {
                Uuid::nil()
            })
            .with_log_end_offset(held)
            .with_last_fetch_timestamp(now_if(node.state != NodeState::Down))
            .with_last_caught_up_timestamp(now_if(node.state != NodeState::Down && held >= announced))
    };
    let members = || view.nodes.iter().filter(|node| node.state != NodeState::Waiting);
    row.with_leader_id(leader.into())
        .with_leader_epoch(shard.term)
        .with_high_watermark(committed)
        .with_current_voters(members().filter(|node| shard.replicas.contains(&node.profile.id)).map(state).collect())
        .with_observers(members().filter(|node| !shard.replicas.contains(&node.profile.id)).map(state).collect())
}

impl Request for DescribeQuorumRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(DescribeQuorumResponse::default().with_error_code(error.code).with_error_message(error.message))
    }
}
