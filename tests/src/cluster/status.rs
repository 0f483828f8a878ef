//! What `kohort cluster status --json` prints.

use serde::Deserialize;

use super::NodeId;

#[derive(Clone, Debug, Deserialize)]
pub struct Status {
    pub cluster_id: String,
    pub nodes: Vec<NodeStatus>,
    /// The metadata shard comes first.
    pub shards: Vec<ShardStatus>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct NodeStatus {
    pub id: NodeId,
    pub address: String,
    pub broker: bool,
    pub controller: bool,
    pub state: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ShardStatus {
    pub id: u16,
    pub leader: Option<NodeId>,
    pub term: u64,
    pub replicas: Vec<NodeId>,
    pub in_sync: Vec<NodeId>,
    pub joining: Vec<NodeId>,
}

impl Status {
    /// Every node is up, and every shard has a leader and all of its replicas in sync.
    pub fn is_whole(&self) -> bool {
        let is_whole = |shard: &ShardStatus| {
            let is_in_sync = shard.replicas.iter().all(|replica| shard.in_sync.contains(replica));
            shard.leader.is_some() && is_in_sync && shard.joining.is_empty()
        };
        self.nodes.iter().all(|node| node.state == "up") && self.shards.iter().all(is_whole)
    }

    /// How many data shards the node leads.
    pub fn led_by(&self, id: NodeId) -> usize {
        self.shards[1..].iter().filter(|shard| shard.leader == Some(id)).count()
    }

    /// Whole, and no broker leads two data shards more than another.
    pub fn is_balanced(&self) -> bool {
        let counts = || self.nodes.iter().filter(|node| node.broker).map(|node| self.led_by(node.id));
        self.is_whole() && counts().max() <= counts().min().map(|fewest| fewest + 1)
    }
}
