//! One node of a cluster.

mod cluster;
mod followers;
mod founding;
mod gateway;
mod leader;
mod logins;
mod loss;
mod node_file;
mod orders;
mod placement;
mod roster;
mod steward;

use std::collections::BTreeMap;
use std::sync::Arc;

use kohort_log::ShardId;
use kohort_log::disk::Disk;
use openraft::async_runtime::WatchReceiver;
use parking_lot::{Mutex, RwLock};

pub use self::cluster::{Cluster, ClusterOptions};
pub use self::gateway::Gateway;
use self::node_file::NodeFile;
pub use self::node_file::is_clustered;
pub(crate) use self::placement::replicas;
use self::roster::Roster;
use crate::journal::Journal;
use crate::peers::Peers;
use crate::raft::{self, Member, Membership, Metrics, Raft, Storage, Vote};
use crate::{Error, Shards};

/// A member of a cluster. It has a Raft for every shard, idle for those that it holds no replica of.
struct Node {
    peers: Arc<Peers>,
    shards: Arc<Shards>,
    journal: Arc<Journal>,
    disk: Arc<dyn Disk>,
    file: Mutex<NodeFile>,
    replicas: Vec<Replica>,
}

#[derive(Default)]
struct Replica {
    /// `None` while its storage is founded or erased.
    raft: RwLock<Option<Raft>>,
    /// Held for that, and while a snapshot is received.
    rebuilding: Arc<tokio::sync::Mutex<()>>,
}

impl Node {
    async fn start(
        peers: Arc<Peers>,
        store: kohort_log::Store,
        disk: Arc<dyn Disk>,
        file: NodeFile,
    ) -> Result<Arc<Self>, Error> {
        let store = Arc::new(store);
        let shards = Shards::new(store.clone(), peers.me.id, Some(peers.clone()));
        let replicas = shards.ids().map(|_| Replica::default()).collect();
        let must_found = file.is_founder && !store.with_replica(ShardId::METADATA, |replica| replica.is_used());
        let node =
            Arc::new(Self { peers, shards, journal: Journal::start(store), disk, file: Mutex::new(file), replicas });
        for shard in node.shards.ids() {
            node.start_raft(shard).await?;
        }
        if must_found {
            node.refound(vec![ShardId::METADATA], 0).await?;
        }
        Ok(node)
    }

    fn replica(&self, shard: ShardId) -> Option<&Replica> {
        self.replicas.get(usize::from(shard.0))
    }

    fn raft(&self, shard: ShardId) -> Option<Raft> {
        self.replica(shard)?.raft.read().clone()
    }

    /// Fails if the shard's Raft has stopped by itself.
    fn observe(&self, shard: ShardId) -> Result<Option<(Raft, Metrics)>, Error> {
        let Some(raft) = self.raft(shard) else { return Ok(None) };
        let metrics = raft.metrics().borrow_watched().clone();
        match &metrics.running_state {
            Ok(()) => Ok(Some((raft, metrics))),
            Err(openraft::errors::Fatal::Stopped) => Ok(None),
            Err(fatal) => Err(Error::Node(format!("shard {} has failed: {fatal}", shard.0))),
        }
    }

    fn roster(&self) -> Option<Roster> {
        let membership = self.raft(ShardId::METADATA)?.metrics().borrow_watched().membership_config.clone();
        Some(Roster::new(&self.peers, membership))
    }

    /// Whether the committed list of nodes, and not only the latest, names this one as the founder of the data shards.
    fn is_applied_founder(&self) -> bool {
        let applied = self
            .shards
            .store
            .with_replica(ShardId::METADATA, |replica| raft::stored_membership(replica.membership.as_ref()));
        applied.is_ok_and(|applied| applied.get_node(&self.peers.me).is_some_and(|member| member.founds_data))
    }

    fn change_file(&self, change: impl FnOnce(&mut NodeFile)) -> Result<(), Error> {
        let mut file = self.file.lock();
        let mut changed = file.clone();
        change(&mut changed);
        if changed != *file {
            changed.write(&*self.disk, self.shards.store.dir())?;
            *file = changed;
        }
        Ok(())
    }

    async fn start_raft(&self, shard: ShardId) -> Result<Raft, Error> {
        let storage = Storage { journal: self.journal.clone(), shard, changed: self.peers.changed.clone() };
        let raft = raft::start(storage, self.peers.clone()).await?;
        *self.replicas[usize::from(shard.0)].raft.write() = Some(raft.clone());
        Ok(raft)
    }

    async fn stop_raft(&self, shard: ShardId) {
        let raft = self.replicas[usize::from(shard.0)].raft.write().take();
        if let Some(raft) = raft {
            // A panic in it has been reported where it happened.
            let _ = raft.shutdown().await;
        }
    }

    /// Changes the storage of `shards` behind the backs of their Rafts, and starts new ones on it.
    async fn rebuild(
        &self,
        shards: &[ShardId],
        change: impl Fn(ShardId) -> Result<(), Error>,
    ) -> Result<Vec<Raft>, Error> {
        let mut held = Vec::new();
        for &shard in shards {
            held.push(self.replicas[usize::from(shard.0)].rebuilding.lock().await);
            self.stop_raft(shard).await;
            change(shard)?;
        }
        let store = self.shards.store.clone();
        tokio::task::spawn_blocking(move || store.checkpoint()).await??;
        let mut rafts = Vec::new();
        for &shard in shards {
            rafts.push(self.start_raft(shard).await?);
        }
        self.peers.changed.notify_one();
        Ok(rafts)
    }

    async fn erase(&self, shard: ShardId) -> Result<(), Error> {
        let erase = |shard| {
            self.shards.store.erase(shard);
            Ok(())
        };
        self.rebuild(&[shard], erase).await.map(drop)
    }

    /// Makes this node the only voter of `shards`, with what it holds of them, in a term after `term`. The steward then
    /// gives them their other replicas.
    async fn refound(&self, shards: Vec<ShardId>, term: u64) -> Result<(), Error> {
        let (me, store) = (self.peers.me, &self.shards.store);
        let mut listed = BTreeMap::new();
        if let Some(roster) = self.roster() {
            listed.extend(roster.membership.nodes().map(|(node, member)| (*node, member.clone())));
            listed.insert(me, roster.entry_for(&self.peers.own()));
        }
        let refound = |shard| {
            let members = if shard == ShardId::METADATA { listed.clone() } else { [(me, Member::default())].into() };
            let membership = Membership::new(vec![[me].into()], members).expect("the voter is a member");
            let voted = store
                .with_replica(shard, |replica| replica.vote.clone())
                .and_then(|vote| raft::decode::<Vote>(&vote).ok());
            let term = term.max(voted.map_or(0, |vote| vote.term)).max(store.shard(shard).term() as u64) + 1;
            let vote = raft::encode(&Vote { term, node: me, is_committed: false });
            Ok(store.refound(shard, term, vote, raft::encode_membership(&membership))?)
        };
        for raft in self.rebuild(&shards, refound).await? {
            // Without this it would only wait out an election timeout.
            let _ = raft.trigger().elect(false).await;
        }
        Ok(())
    }
}
