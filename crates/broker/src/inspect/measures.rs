//! This node's share of the metrics. Each figure has one node that gives it, so a sum over nodes counts nothing twice.

use std::sync::Arc;

use kohort_cluster::View;
use kohort_groups::diagnosis;
use kohort_log::{Latencies, ShardId};
use kohort_views::{
    Group, GroupMeasures, GroupPartition, Histogram, Measures, NoView, NodeMeasures, Position, ReplicaLag,
    TopicMeasures,
};

use super::logs::{self, Log};
use super::questions::{Question, answered, ask_all};
use super::viewer::Sight;
use super::{Viewer, elsewhere, surveys, topics};
use crate::broker::Broker;
use crate::metadata::Topic;

pub async fn all(broker: Arc<Broker>, viewer: Viewer) -> Result<Vec<Measures>, NoView> {
    let outcomes = ask_all(&broker, Question::Measures(viewer)).await.into_iter();
    Ok(outcomes.filter_map(|(_, outcome)| Some(*answered!(Measures, outcome).ok()?)).collect())
}

pub async fn own(broker: Arc<Broker>, viewer: Viewer) -> Result<Measures, NoView> {
    let groups = surveys::survey(&broker, &viewer, group).await?;
    elsewhere(move || {
        let view = broker.shards.view();
        let is_controller = broker.shards.reign(ShardId::METADATA).is_some_and(|reign| reign.has_lease());
        let serving = view.brokers().filter(|node| node.is_serving);
        let brokers = serving.filter_map(|node| Some((node.profile.id, node.profile.endpoints.first()?.address())));
        let topics = broker.catalog.topics().into_iter().filter(|it| viewer.may(&broker, Sight::Topic(&it.name)));
        let sees_cluster = viewer.may(&broker, Sight::Cluster);
        Measures {
            node: broker.shards.node_id,
            brokers: is_controller.then(|| brokers.collect()),
            topics: topics.map(|one| topic(&broker, &view, &one, is_controller, sees_cluster)).collect(),
            groups,
            own: sees_cluster.then(|| node(&broker)),
        }
    })
    .await
}

fn group(group: Group) -> GroupMeasures {
    let position = |row: &GroupPartition| Position {
        partition: row.partition,
        offset: row.committed_offset.unwrap_or(-1),
        lag: row.lag.unwrap_or(-1),
        lag_seconds: row.lag_seconds.map_or(-1.0, |seconds| seconds as f32),
    };
    let topics = group.partitions.chunk_by(|a, b| a.topic == b.topic);
    let positions = topics.map(|run| run.iter().map(position).collect()).collect();
    GroupMeasures { summary: diagnosis::summary(&group), positions }
}

fn topic(broker: &Broker, view: &View, topic: &Topic, is_controller: bool, shows_size: bool) -> TopicMeasures {
    let partitions = topic.places().filter_map(|(shard, id)| {
        let has_lease = broker.leadership.reign(shard).is_some_and(|reign| reign.has_lease());
        let log = logs::led(broker, shard, id).filter(|_| has_lease).map(|partition| Log::of(&partition));
        let is_orphan = is_controller && view.shard(shard).leader.is_none();
        (log.is_some() || is_orphan).then(|| topics::partition(view, shard, id.index, log.as_ref(), shows_size))
    });
    let partition_count = is_controller.then(|| topic.partition_count());
    TopicMeasures { name: topic.name.to_string(), partition_count, partitions: partitions.collect() }
}

fn node(broker: &Broker) -> NodeMeasures {
    let histogram = |of: &Latencies| Histogram { buckets: of.buckets(), sum_seconds: of.sum().as_secs_f64() };
    let space = broker.shards.store.space().ok();
    let reigns = broker.shards.ids().filter_map(|shard| broker.shards.reign(shard)).filter(|reign| reign.has_lease());
    let replicas = reigns.flat_map(|reign| {
        reign.lags().into_iter().map(move |(replica, entries)| ReplicaLag { shard: reign.shard.0, replica, entries })
    });
    NodeMeasures {
        rebalances: broker.coordinators.rebalance_counts(),
        evictions: broker.coordinators.eviction_counts(),
        requests: broker.timings.iter().map(|(key, latencies)| (format!("{key:?}"), histogram(latencies))).collect(),
        fsyncs: histogram(broker.shards.store.fsyncs()),
        disk_free_bytes: space.as_ref().map(|space| space.free_bytes),
        disk_total_bytes: space.as_ref().map(|space| space.total_bytes),
        replicas: replicas.collect(),
    }
}
