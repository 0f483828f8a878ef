//! Views of the nodes, and whether this one is fit to serve.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kohort_cluster::{NodeState, NodeView, ShardView};
use kohort_log::ShardId;
use kohort_views::{Cluster, NoView, Node};
use serde::{Deserialize, Serialize};

use super::questions::{Question, answered, ask_all};
use super::viewer::Sight;
use super::{Viewer, unavailable};
use crate::broker::Broker;

const QUORUM_WAIT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Load {
    groups: usize,
    free_disk_bytes: Option<u64>,
}

pub async fn load(broker: &Broker) -> Load {
    let groups = broker.coordinators.group_count();
    Load { groups, free_disk_bytes: broker.shards.store.space().ok().map(|space| space.free_bytes) }
}

pub async fn cluster(broker: Arc<Broker>, viewer: Viewer) -> Result<Cluster, NoView> {
    viewer.require(&broker, Sight::Cluster)?;
    let load = |(node, outcome): (i32, Result<_, _>)| Some((node, answered!(Load, outcome).ok()?));
    let loads: HashMap<_, _> = ask_all(&broker, Question::Load).await.into_iter().filter_map(load).collect();
    let view = broker.shards.view().for_operators();
    let node = |NodeView { profile, state, .. }: &NodeView| {
        let (id, load) = (profile.id, loads.get(&profile.id));
        let count = |holds: &dyn Fn(&ShardView) -> bool| view.shards.iter().filter(|shard| holds(shard)).count();
        Node {
            id,
            state: format!("{state:?}").to_lowercase(),
            is_broker: profile.is_broker,
            is_controller: profile.is_controller,
            rack: profile.rack.clone(),
            listeners: profile.endpoints.iter().map(|one| format!("{}://{}", one.listener, one.address())).collect(),
            shards_led: count(&|shard| shard.leader == Some(id)),
            shards_held: count(&|shard| shard.replicas.contains(&id)),
            shards_behind: count(&|shard| shard.is_behind(id)),
            groups: load.map(|load| load.groups),
            free_disk_bytes: load.and_then(|load| load.free_disk_bytes),
        }
    };
    Ok(Cluster {
        cluster_id: broker.cluster_id.to_string(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        controller: view.shard(ShardId::METADATA).leader,
        nodes: view.nodes.iter().map(node).collect(),
    })
}

pub async fn readiness(broker: Arc<Broker>) -> Result<(), NoView> {
    // A node that is cut off still names the leaders that it last knew, so only an answer shows that it is in quorum.
    let in_quorum = tokio::time::timeout(QUORUM_WAIT, broker.sync_metadata()).await;
    in_quorum.map_err(|_| unavailable("the node is not in touch with a majority of the controllers"))?;
    let (me, view) = (broker.shards.node_id, broker.shards.view());
    let node = view.node(me).filter(|node| node.state != NodeState::Waiting);
    let node = node.ok_or_else(|| unavailable("the node is not a member of the cluster"))?;
    let is_unfit = |id: &ShardId| match view.shard(*id) {
        shard if shard.leader.is_none() => shard.replicas.is_empty() || shard.replicas.contains(&me),
        shard if shard.leader == Some(me) => *id != ShardId::METADATA && broker.leadership.reign(*id).is_none(),
        shard => shard.is_behind(me),
    };
    let own = broker.shards.ids().filter(|id| node.profile.is_broker || *id == ShardId::METADATA);
    let unfit: Vec<_> = own.filter(is_unfit).map(|id| id.0).collect();
    match unfit[..] {
        [] if node.is_serving || !node.profile.is_broker => Ok(()),
        [] => Err(unavailable("the node is starting")),
        _ => Err(unavailable(format_args!("shards {unfit:?} have no leader, or the node is catching up on them"))),
    }
}
