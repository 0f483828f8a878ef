//! The cluster as one node sees it.

use kohort_log::ShardId;
use serde::{Deserialize, Serialize};

/// Where clients of one listener are told to connect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub listener: String,
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    /// `host:port`
    pub fn address(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

/// What a node is configured as.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub id: i32,
    /// Where other nodes reach it: `host:port`.
    pub address: String,
    pub is_broker: bool,
    pub is_controller: bool,
    pub rack: Option<String>,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeState {
    Up,
    Down,
    /// Running, but not a member until it is added.
    Waiting,
    /// Being removed. It serves its shards until they have moved.
    Leaving,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeView {
    pub profile: Profile,
    pub state: NodeState,
    /// Whether clients should be sent to it.
    pub is_serving: bool,
    pub directory: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShardView {
    pub leader: Option<i32>,
    /// The leader epoch of the shard's partitions.
    pub term: i32,
    /// The preferred leader first.
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
    /// Nodes that are to become replicas, and those that they replace.
    pub joining: Vec<i32>,
    pub leaving: Vec<i32>,
    /// Of the metadata shard only: how many entries are committed, and how many each node has.
    pub committed: u64,
    pub progress: Vec<(i32, u64)>,
}

impl ShardView {
    /// Whether the node is to hold the shard, and has yet to catch up on it.
    pub fn is_behind(&self, node: i32) -> bool {
        self.joining.contains(&node) || self.replicas.contains(&node) && !self.in_sync.contains(&node)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub cluster_id: String,
    /// In order of id.
    pub nodes: Vec<NodeView>,
    /// The metadata shard, then the data shards.
    pub shards: Vec<ShardView>,
}

impl View {
    pub fn shard(&self, id: ShardId) -> &ShardView {
        &self.shards[usize::from(id.0)]
    }

    pub fn node(&self, id: i32) -> Option<&NodeView> {
        self.nodes.iter().find(|node| node.profile.id == id)
    }

    /// The replicas that the nodes as listed here call for, of the shard at this place.
    fn wanted(&self, at: usize) -> Vec<i32> {
        let members = self.nodes.iter().filter(|node| matches!(node.state, NodeState::Up | NodeState::Down));
        let has_role = |node: &&NodeView| if at == 0 { node.profile.is_controller } else { node.profile.is_broker };
        let ids: Vec<_> = members.filter(has_role).map(|node| node.profile.id).collect();
        if at == 0 { ids } else { crate::node::replicas(ShardId(at as u16), &ids) }
    }

    /// Whether the shard at this place has a leader, and just the replicas that it should have.
    pub fn is_placed(&self, at: usize) -> bool {
        let shard = &self.shards[at];
        shard.leader.is_some() && shard.replicas == self.wanted(at) && shard.joining.is_empty()
    }

    /// Whether the shard at this place has a leader, and waits only for nodes that are down to join it.
    pub fn is_held_up(&self, at: usize) -> bool {
        let (shard, mut missing) = (&self.shards[at], self.wanted(at));
        missing.retain(|id| !shard.replicas.contains(id) || shard.joining.contains(id));
        let is_down = |id: &i32| self.node(*id).is_some_and(|node| node.state == NodeState::Down);
        shard.leader.is_some() && !missing.is_empty() && missing.iter().all(is_down)
    }

    /// A node that is cut off goes on naming the leaders that it last knew, since clients may still reach them. In
    /// this view, a node that is down leads nothing and is in sync with nothing.
    pub fn for_operators(&self) -> Self {
        let is_running = |id: &i32| self.node(*id).is_none_or(|node| node.state != NodeState::Down);
        let mut view = self.clone();
        for shard in &mut view.shards {
            shard.leader = shard.leader.filter(is_running);
            shard.in_sync.retain(is_running);
        }
        view
    }

    /// The brokers that hold shards, whether or not they are running.
    pub fn brokers(&self) -> impl Iterator<Item = &NodeView> {
        self.nodes.iter().filter(|node| node.profile.is_broker && matches!(node.state, NodeState::Up | NodeState::Down))
    }
}
