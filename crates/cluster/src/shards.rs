//! The seam between a broker and what commits its writes.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use kohort_log::{ShardId, Store};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use crate::journal::Journal;
use crate::peers::Peers;
use crate::{Endpoint, NodeState, NodeView, Profile, Reign, ShardView, View};

const WAITING_CALLS: usize = 256;

/// A request from a broker, this one or another, and where its reply goes.
pub type Call = (Bytes, oneshot::Sender<Bytes>);

/// The node did not answer, and may or may not have acted.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the node did not answer")]
pub struct Unreachable;

pub struct Shards {
    pub store: Arc<Store>,
    pub node_id: i32,
    pub(crate) reigns: Vec<watch::Sender<Option<Arc<Reign>>>>,
    pub(crate) view: watch::Sender<Arc<View>>,
    /// Leaders that were asked for, in place of the preferred ones.
    pub(crate) favourites: Mutex<BTreeMap<ShardId, i32>>,
    peers: Option<Arc<Peers>>,
    first_endpoints: OnceLock<Vec<Endpoint>>,
    calls: mpsc::Sender<Call>,
    unanswered: Mutex<Option<mpsc::Receiver<Call>>>,
}

impl Shards {
    /// A single node, which reigns over every shard for as long as it runs.
    pub fn alone(store: Store, profile: Profile) -> Arc<Self> {
        let (id, store) = (profile.id, Arc::new(store));
        let (shards, journal) = (Self::new(store.clone(), id, None), Journal::start(store.clone()));
        let shard_view = |shard| {
            let (term, replicas) = (store.shard(shard).term(), vec![id]);
            ShardView { leader: Some(id), term, in_sync: replicas.clone(), replicas, ..ShardView::default() }
        };
        shards.view.send_replace(Arc::new(View {
            cluster_id: store.identity().cluster_id.clone(),
            nodes: vec![NodeView { profile, state: NodeState::Up, is_serving: true, directory: 0 }],
            shards: shards.ids().map(shard_view).collect(),
        }));
        for (shard, reign) in shards.ids().zip(&shards.reigns) {
            reign.send_replace(Some(Reign::alone(shard, journal.clone())));
        }
        shards
    }

    pub(crate) fn new(store: Arc<Store>, node_id: i32, peers: Option<Arc<Peers>>) -> Arc<Self> {
        let count = usize::from(store.identity().data_shards) + 1;
        let (calls, unanswered) = mpsc::channel(WAITING_CALLS);
        let cluster_id = store.identity().cluster_id.clone();
        Arc::new(Self {
            reigns: (0..count).map(|_| watch::Sender::new(None)).collect(),
            view: watch::Sender::new(Arc::new(View {
                cluster_id,
                nodes: Vec::new(),
                shards: vec![ShardView::default(); count],
            })),
            favourites: Mutex::default(),
            unanswered: Mutex::new(Some(unanswered)),
            store,
            node_id,
            peers,
            first_endpoints: OnceLock::new(),
            calls,
        })
    }

    pub fn ids(&self) -> impl Iterator<Item = ShardId> + use<> {
        (0..self.reigns.len() as u16).map(ShardId)
    }

    /// This node's reign over the shard, if it has one now.
    pub fn reign(&self, shard: ShardId) -> Option<Arc<Reign>> {
        self.reigns[usize::from(shard.0)].borrow().clone()
    }

    pub fn reigns(&self, shard: ShardId) -> watch::Receiver<Option<Arc<Reign>>> {
        self.reigns[usize::from(shard.0)].subscribe()
    }

    pub fn view(&self) -> Arc<View> {
        self.view.borrow().clone()
    }

    pub fn views(&self) -> watch::Receiver<Arc<View>> {
        self.view.subscribe()
    }

    /// Changes where a single node's clients are told to connect, starting from where they were at first. Returns the
    /// endpoints if they are now different.
    pub fn advertise(&self, change: impl FnOnce(&mut [Endpoint])) -> Option<Vec<Endpoint>> {
        let mut view = View::clone(&self.view());
        let current = &mut view.nodes.first_mut().filter(|_| self.peers.is_none())?.profile.endpoints;
        let mut endpoints = self.first_endpoints.get_or_init(|| current.clone()).clone();
        change(&mut endpoints);
        (std::mem::replace(current, endpoints.clone()) != endpoints).then(|| {
            self.view.send_replace(Arc::new(view));
            endpoints
        })
    }

    /// Tells the other nodes that this one can answer clients.
    pub fn announce_serving(&self) {
        self.peers.iter().for_each(|peers| peers.change_own(|status| status.is_serving = true));
    }

    /// While this node leads the shard, it takes `leader` for the best one, if that is able to lead.
    pub fn favour(&self, shard: ShardId, leader: Option<i32>) {
        let mut favourites = self.favourites.lock();
        favourites.remove(&shard);
        favourites.extend(leader.map(|leader| (shard, leader)));
        self.peers.iter().for_each(|peers| peers.changed.notify_one());
    }

    /// Asks the broker on `node`, which may be this one.
    pub async fn call(&self, node: i32, request: Bytes) -> Result<Bytes, Unreachable> {
        match &self.peers {
            Some(peers) if node != self.node_id => peers.call_broker(node, request).await,
            _ => self.answer(request).await,
        }
    }

    pub(crate) async fn answer(&self, request: Bytes) -> Result<Bytes, Unreachable> {
        let (reply, replied) = oneshot::channel();
        self.calls.send((request, reply)).await.map_err(|_| Unreachable)?;
        replied.await.map_err(|_| Unreachable)
    }

    /// The calls to this node. Only the first caller gets them.
    pub fn take_calls(&self) -> Option<mpsc::Receiver<Call>> {
        self.unanswered.lock().take()
    }
}
