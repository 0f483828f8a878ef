//! The other nodes: how to reach each, and what it last said of itself.

mod frames;
mod guard;
mod link;
mod messages;
mod serve;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use kohort_security::Stream;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

pub use self::guard::{Guard, Opening, Rights};
use self::link::Link;
pub use self::messages::MAGIC_BYTE;
pub(crate) use self::messages::{Claim, Data, Purpose, Reply, Request, Route, Status};
pub(crate) use self::serve::serve;
use crate::Unreachable;
use crate::raft::NodeId;

const STATUS_INTERVAL: Duration = Duration::from_millis(300);
/// A node that cannot be reached is tried this often, or at once when it is heard from.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// A node that has said nothing for this long is down.
const SILENCE: Duration = Duration::from_millis(1500);
/// How long a running node must be out of reach before that is logged, and logged again.
const FIRST_COMPLAINT: Duration = Duration::from_secs(2);
const NEXT_COMPLAINT: Duration = Duration::from_secs(30);
/// The most nodes that are remembered, members or not.
const MAX_NODES: usize = 1_000;

/// Heartbeats, votes and statuses have a connection of their own, so that entries never hold them up.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Control,
    Data,
}

impl Lane {
    fn patience(self) -> Duration {
        match self {
            Self::Control => Duration::from_secs(2),
            // Its replies wait for the disk. A cut shows on the control lane first, and closes both.
            Self::Data => Duration::from_secs(30),
        }
    }
}

pub(crate) struct Peers {
    pub me: NodeId,
    /// `controller.quorum.voters`. These addresses come before what a node announces.
    pub voters: BTreeMap<i32, String>,
    /// Wakes the node's steward.
    pub changed: Arc<Notify>,
    pub guard: Arc<dyn Guard>,
    cluster: OnceLock<u32>,
    runtime: Handle,
    own: watch::Sender<Status>,
    table: Mutex<BTreeMap<i32, Peer>>,
}

#[derive(Default)]
struct Peer {
    address: String,
    links: [Option<Arc<Link>>; 2],
    heard: Option<Heard>,
    exchange: Option<AbortHandle>,
}

#[derive(Clone)]
pub(crate) struct Heard {
    pub status: Arc<Status>,
    at: Instant,
    /// When it last replied to this node, which is when this node last reached it.
    replied_at: Option<Instant>,
    /// Its connection has closed since, which tells of a stop sooner than silence does.
    has_left: bool,
}

impl Heard {
    pub fn is_live(&self) -> bool {
        !self.has_left && self.at.elapsed() < SILENCE
    }

    pub fn is_reachable(&self) -> bool {
        self.replied_at.is_some_and(|at| at.elapsed() < SILENCE)
    }
}

impl Peers {
    pub fn start(own: Status, voters: BTreeMap<i32, String>, guard: Arc<dyn Guard>) -> Arc<Self> {
        let (me, runtime, own) = (own.node, Handle::current(), watch::Sender::new(own));
        let (changed, cluster, table) = Default::default();
        let peers = Arc::new(Self { me, voters, changed, guard, cluster, runtime, own, table });
        peers.know(BTreeMap::new());
        peers
    }

    pub fn own(&self) -> Status {
        self.own.borrow().clone()
    }

    /// The others hear of a change at once.
    pub fn change_own(&self, change: impl FnOnce(&mut Status)) {
        let is_changed = self.own.send_if_modified(|own| {
            let before = own.clone();
            change(own);
            if let Data::Member(identity) = &own.data {
                self.cluster.get_or_init(|| {
                    identity.cluster_id.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(131) ^ u32::from(byte))
                });
            }
            own.serial += u64::from(*own != before);
            own.serial != before.serial
        });
        if is_changed {
            self.changed.notify_one();
        }
    }

    pub fn route(&self, to: NodeId) -> Route {
        Route { cluster: self.cluster.get().copied().unwrap_or(0), to }
    }

    pub fn is_for_me(&self, route: Route) -> bool {
        self.cluster.get().is_some() && route == self.route(self.me)
    }

    /// The last status of each other node.
    pub fn heard(&self) -> BTreeMap<i32, Heard> {
        self.table.lock().iter().filter_map(|(&id, peer)| Some((id, peer.heard.clone()?))).collect()
    }

    /// Keeps in touch with the voters and these `members`, by their addresses, and forgets the other silent nodes.
    pub fn know(self: &Arc<Self>, mut members: BTreeMap<i32, String>) {
        members.extend(self.voters.clone());
        members.remove(&self.me.id);
        let mut table = self.table.lock();
        table.retain(|id, peer| {
            let is_member = members.contains_key(id);
            peer.exchange.take_if(|_| !is_member).inspect(AbortHandle::abort);
            is_member || peer.heard.as_ref().is_some_and(Heard::is_live)
        });
        for (id, address) in members {
            let peer = table.entry(id).or_default();
            if peer.heard.is_none() || self.voters.contains_key(&id) {
                peer.address = address;
            }
            peer.exchange.get_or_insert_with(|| self.runtime.spawn(self.clone().exchange_statuses(id)).abort_handle());
        }
    }

    /// Takes in a status that came as a request or as a reply.
    pub fn hear(&self, status: Status, is_reply: bool) {
        let id = status.node.id;
        let is_stranger = matches!((&status.data, &self.own.borrow().data), (Data::Member(theirs), Data::Member(ours)) if theirs != ours);
        let mut table = self.table.lock();
        // Only a node that we were told to ask can show that the fault is ours.
        if id == self.me.id || is_stranger && !is_reply || table.len() >= MAX_NODES && !table.contains_key(&id) {
            return;
        }
        let peer = table.entry(id).or_default();
        let last = peer.heard.as_ref().filter(|last| last.is_live());
        // A second process with the id of a running one is not listened to.
        if last.is_some_and(|last| last.status.node != status.node && !is_reply) {
            return;
        }
        let replied_at = if is_reply { Some(Instant::now()) } else { last.and_then(|last| last.replied_at) };
        let status = match last.map(|last| &last.status) {
            Some(last) if last.node == status.node && last.serial >= status.serial => last.clone(),
            _ => {
                self.changed.notify_one();
                Arc::new(status)
            }
        };
        if !self.voters.contains_key(&id) {
            peer.address.clone_from(&status.profile.address);
        }
        peer.heard = Some(Heard { status, at: Instant::now(), replied_at, has_left: false });
    }

    async fn exchange_statuses(self: Arc<Self>, id: i32) {
        let (mut own, mut complain_at) = (self.own.subscribe(), None);
        loop {
            let request = Request::Status(Box::new(own.borrow_and_update().clone()));
            let asked = Instant::now();
            match self.call(id, Lane::Control, &request).await {
                Ok(Reply::Status(status)) if status.node.id == id => {
                    self.hear(*status, true);
                    complain_at = None;
                    let _ = timeout(STATUS_INTERVAL, own.changed()).await;
                }
                _ => {
                    self.lose(id, asked);
                    complain_at = self.complain_if_running(id, complain_at);
                    sleep(RETRY_INTERVAL).await;
                }
            }
        }
    }

    fn lose(&self, id: i32, asked: Instant) {
        if let Some(peer) = self.table.lock().get_mut(&id) {
            std::mem::take(&mut peer.links).into_iter().flatten().for_each(|link| link.close());
            // One that has spoken since it was asked is running, though we cannot reach it. So may be one that we have
            // never reached, and only its silence can tell.
            let has_stopped = |heard: &&mut Heard| heard.at <= asked && heard.replied_at.is_some() && !heard.has_left;
            if let Some(heard) = peer.heard.as_mut().filter(has_stopped) {
                heard.has_left = true;
                self.changed.notify_one();
            }
        }
    }

    /// For a node that has just failed to answer. Takes and gives the time at which to log that it still speaks.
    fn complain_if_running(&self, id: i32, due: Option<Instant>) -> Option<Instant> {
        let table = self.table.lock();
        let Peer { address, heard, .. } = table.get(&id)?;
        let announced = &heard.as_ref().filter(|heard| heard.is_live())?.status.profile.address;
        let now = Instant::now();
        if due.is_none_or(|due| now < due) {
            return due.or(Some(now + FIRST_COMPLAINT));
        }
        let hint = match announced == address {
            true => String::new(),
            false => format!(", its address in controller.quorum.voters. It says that it is at {announced:?}"),
        };
        tracing::warn!("node {id} is running, but cannot be reached at {}{hint}", address.escape_debug());
        Some(now + NEXT_COMPLAINT)
    }

    /// Returns once `node` is no longer running.
    pub async fn lost(&self, node: NodeId) {
        let is_live = |heard: &Heard| heard.is_live() && heard.status.node == node;
        while self.table.lock().get(&node.id).and_then(|peer| peer.heard.as_ref()).is_some_and(is_live) {
            sleep(STATUS_INTERVAL).await;
        }
    }

    pub async fn call(&self, id: i32, lane: Lane, request: &Request) -> Result<Reply, Unreachable> {
        let link = {
            let mut table = self.table.lock();
            let Peer { links, address, .. } = table.get_mut(&id).ok_or(Unreachable)?;
            let link = &mut links[lane as usize];
            link.take_if(|link| link.has_failed());
            link.get_or_insert_with(|| Link::open(&self.runtime, self.guard.clone(), address.clone())).clone()
        };
        link.call(request, lane.patience()).await
    }

    /// The route to whichever directory node `id` now has.
    pub fn route_to(&self, id: i32) -> Result<Route, Unreachable> {
        let node = self.table.lock().get(&id).and_then(|peer| Some(peer.heard.as_ref()?.status.node));
        node.map(|node| self.route(node)).ok_or(Unreachable)
    }

    pub async fn call_broker(&self, id: i32, request: Bytes) -> Result<Bytes, Unreachable> {
        match self.call(id, Lane::Data, &Request::Broker { route: self.route_to(id)?, request }).await? {
            Reply::Broker(reply) => Ok(reply),
            _ => Err(Unreachable),
        }
    }

    /// A connection of its own.
    pub async fn open_transfer(&self, id: i32, purpose: Purpose) -> io::Result<Stream> {
        let address = self.table.lock().get(&id).map(|peer| peer.address.clone()).ok_or(io::ErrorKind::NotFound)?;
        link::dial(&*self.guard, &address, purpose).await
    }
}
