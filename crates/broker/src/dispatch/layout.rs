//! The brokers and the leaders, as the clients of one listener are told of them.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::BrokerId;
use kafka_protocol::protocol::StrBytes;
use kohort_cluster::{NodeView, View};
use kohort_log::ShardId;

use super::Call;
use crate::wire::{self, ResponseError};

/// A shard without a leader usually has one again within moments, and a client that is told of none backs off.
const LEADER_WAIT: Duration = Duration::from_millis(250);

pub struct Layout {
    pub view: Arc<View>,
    listener: Arc<str>,
    me: BrokerId,
}

pub struct Address {
    pub id: BrokerId,
    pub host: StrBytes,
    pub port: i32,
    pub rack: Option<StrBytes>,
    pub is_serving: bool,
}

/// Where a partition is, which is where its shard is.
pub struct Placement {
    pub error_code: i16,
    pub leader: BrokerId,
    pub epoch: i32,
    pub replicas: Vec<BrokerId>,
    pub in_sync: Vec<BrokerId>,
    pub offline: Vec<BrokerId>,
}

/// The leaders that one reply sends its client to, which spares it a Metadata request and a backoff (KIP-951).
#[derive(Default)]
pub struct Redirects {
    pub addresses: Vec<Address>,
}

impl Redirects {
    /// The leader's id and epoch, for a partition that was refused because the client's are out of date.
    pub fn add(
        &mut self,
        call: &Call,
        error_code: i16,
        shard: impl FnOnce() -> Option<ShardId>,
    ) -> Option<(BrokerId, i32)> {
        let is_stale = [ResponseError::NotLeaderOrFollower, ResponseError::FencedLeaderEpoch].map(|error| error.code());
        let shard = is_stale.contains(&error_code).then(shard)??;
        let layout = call.layout();
        let leader = layout.leader(shard)?;
        let told = (leader.id, layout.view.shard(shard).term);
        if self.addresses.iter().all(|known| known.id != leader.id) {
            self.addresses.push(leader);
        }
        Some(told)
    }
}

pub fn ids(ids: &[i32]) -> Vec<BrokerId> {
    ids.iter().copied().map(BrokerId).collect()
}

impl Call<'_> {
    pub fn layout(&self) -> Layout {
        Layout { view: self.broker.shards.view(), listener: self.client.listener.clone(), me: self.broker.node_id }
    }

    /// The layout once `shards` have leaders, or after a short wait for that.
    pub async fn settled_layout(&self, shards: impl Iterator<Item = ShardId> + Clone) -> Layout {
        let mut views = self.broker.shards.views();
        let is_settled = |view: &Arc<View>| shards.clone().all(|shard| view.shard(shard).leader.is_some());
        let _ = tokio::time::timeout(LEADER_WAIT, async { views.wait_for(is_settled).await.is_ok() }).await;
        self.layout()
    }
}

impl Layout {
    fn address(&self, node: &NodeView) -> Option<Address> {
        let endpoint = node.profile.endpoints.iter().find(|endpoint| *endpoint.listener == *self.listener)?;
        let (id, rack) = (BrokerId(node.profile.id), node.profile.rack.as_deref().map(wire::text));
        Some(Address {
            id,
            host: wire::text(&endpoint.host),
            port: endpoint.port.into(),
            rack,
            is_serving: node.is_serving,
        })
    }

    /// The brokers that have this listener, running or not.
    pub fn brokers(&self) -> impl Iterator<Item = Address> {
        self.view
            .nodes
            .iter()
            .filter(|node| node.state != kohort_cluster::NodeState::Waiting)
            .filter_map(|node| self.address(node))
    }

    /// Any broker takes admin requests. The metadata shard's leader is named if it is one.
    pub fn controller(&self) -> BrokerId {
        self.leader(ShardId::METADATA).map_or(self.me, |leader| leader.id)
    }

    pub fn leader(&self, shard: ShardId) -> Option<Address> {
        self.address(self.view.node(self.view.shard(shard).leader?)?).filter(|leader| leader.is_serving)
    }

    pub fn placement(&self, shard: ShardId) -> Placement {
        let shard = self.view.shard(shard);
        let node = |id: i32| self.view.node(id).filter(|node| node.is_serving);
        let has_listener = |id: &i32| {
            node(*id)
                .is_some_and(|node| node.profile.endpoints.iter().any(|endpoint| *endpoint.listener == *self.listener))
        };
        let leader = shard.leader.filter(has_listener);
        Placement {
            error_code: if leader.is_some() { 0 } else { ResponseError::LeaderNotAvailable.code() },
            leader: BrokerId(leader.unwrap_or(-1)),
            epoch: shard.term,
            replicas: ids(&shard.replicas),
            in_sync: ids(&shard.in_sync),
            offline: shard.replicas.iter().copied().filter(|&id| node(id).is_none()).map(BrokerId).collect(),
        }
    }
}
