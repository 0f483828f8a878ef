//! Starting and stopping a node. It has a runtime of its own, so that no load from clients delays its heartbeats.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kohort_log::{Options, Store};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::time::timeout;

use super::founding::{Way, find_way};
use super::node_file::{NodeFile, this_boot};
use super::steward::Steward;
use super::{Gateway, Node};
use crate::peers::{Data, Peers, Status};
use crate::{Error, Guard, Profile, View};

/// How long a stop waits for other nodes to take over.
const HANDOVER: Duration = Duration::from_secs(5);
const RAFT_STOP: Duration = Duration::from_secs(1);

pub struct ClusterOptions {
    pub profile: Profile,
    /// `controller.quorum.voters`
    pub voters: BTreeMap<i32, String>,
    /// The controller listener, which must not block.
    pub listener: Option<std::net::TcpListener>,
    pub guard: Arc<dyn Guard>,
    /// Its identity is used only if this node founds the cluster.
    pub store: Options,
    /// Told of a fault that the node cannot go on after.
    pub on_failure: Box<dyn FnOnce(Error) + Send>,
}

pub struct Cluster {
    runtime: Option<Runtime>,
    gateway: Gateway,
}

impl Cluster {
    /// Returns at once, having checked the directory. The node then finds its cluster in the background.
    pub fn start(options: ClusterOptions) -> Result<Self, Error> {
        let ClusterOptions { profile, voters, listener, guard, store, on_failure } = options;
        let (file, data) = identify(&store, profile.id)?;
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(threads).thread_name("kohort-raft").enable_all().build();
        let runtime = runtime.map_err(|error| Error::Node(error.to_string()))?;

        let entered = runtime.enter();
        let (controller, is_serving, is_stopping, cannot_write, claims, leaderless) = Default::default();
        let (node, has_joined, serial) = (file.node, file.has_joined, crate::wall_ms() as u64 * 1000);
        let own = Status {
            node,
            serial,
            profile,
            data,
            has_joined,
            controller,
            is_serving,
            is_stopping,
            cannot_write,
            claims,
            leaderless,
            reaches_controller: false,
        };
        let (peers, node) = (Peers::start(own, voters, guard), watch::Sender::new(None));
        let gateway = Gateway {
            runtime: runtime.handle().clone(),
            peers: peers.clone(),
            node: node.subscribe(),
            logins: Arc::default(),
        };
        listener.into_iter().for_each(|listener| _ = tokio::spawn(gateway.clone().accept(listener)));
        tokio::spawn(async move {
            let run = tokio::spawn(async move {
                let started = join(peers, store, file).await?;
                node.send_replace(Some(started.clone()));
                Err::<(), _>(Steward::run(started).await)
            });
            if let Err(error) = run.await.unwrap_or_else(|panic| Err(panic.into())) {
                on_failure(error);
            }
        });
        drop(entered);
        Ok(Self { runtime: Some(runtime), gateway })
    }

    pub fn gateway(&self) -> Gateway {
        self.gateway.clone()
    }

    /// Hands the shards that this node leads to others, as far as there are others to take them.
    pub async fn hand_over(&self) {
        let Some(node) = self.gateway.node() else { return };
        node.peers.change_own(|own| own.is_stopping = true);
        node.shards.ids().filter_map(|shard| node.raft(shard)).for_each(|raft| raft.runtime_config().elect(false));
        let me = node.peers.me;
        let is_handed_over = |view: &Arc<View>| {
            let fit = node.roster().map(|roster| roster.fit()).unwrap_or_default();
            view.shards.iter().filter(|shard| shard.replicas.contains(&me.id)).all(|shard| {
                let others = shard.in_sync.iter().filter(|&&id| fit.iter().any(|node| node.id == id)).count();
                // Without a majority after this node is gone, a new leader would be of no use.
                shard.leader.is_some_and(|leader| leader != me.id) || others * 2 <= shard.replicas.len()
            })
        };
        let mut views = node.shards.views();
        let handed_over = async {
            while !is_handed_over(&views.borrow_and_update().clone()) {
                // Another node that starts to stop changes the answer, but not the view.
                let _ = timeout(Duration::from_millis(50), views.changed()).await;
            }
        };
        if timeout(HANDOVER, handed_over).await.is_err() {
            tracing::warn!("stopping before every shard has another leader");
        }
    }

    /// With `checkpoint`, all that the node holds is synced.
    pub async fn stop(self, checkpoint: bool) {
        let Some(node) = self.gateway.node() else { return };
        // A Raft that waits for a full disk to take its vote stops only when the store is closed.
        let _ = timeout(RAFT_STOP, join_all(node.shards.ids().map(|shard| node.stop_raft(shard)))).await;
        let is_synced = node.shards.store.close(checkpoint);
        if is_synced && let Err(error) = node.change_file(|file| file.unsynced_boot.clear()) {
            tracing::warn!("cannot record the clean stop: {error}");
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // It may be dropped within another runtime, where it must not wait.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn identify(store: &Options, id: i32) -> Result<(NodeFile, Data), Error> {
    let identity = Store::inspect(&*store.disk, &store.dir)?;
    Ok(match (identity, NodeFile::read(&*store.disk, &store.dir)?) {
        (None, _) => (NodeFile::new(id), Data::Empty),
        (Some(identity), None) => (NodeFile::new(id), Data::Alone(identity)),
        (Some(_), Some(file)) if file.node.id != id => {
            let (dir, owner) = (store.dir.display(), file.node.id);
            return Err(Error::Node(format!("{dir} belongs to node {owner}, but node.id is {id}")));
        }
        (Some(identity), Some(file)) if file.may_have_lost_writes() => {
            tracing::warn!("this node ran without fsync and the machine has restarted, so it rejoins as a new replica");
            (NodeFile::new(id), Data::Member(identity))
        }
        (Some(identity), Some(file)) => (file, Data::Member(identity)),
    })
}

async fn join(peers: Arc<Peers>, mut options: Options, mut file: NodeFile) -> Result<Arc<Node>, Error> {
    if !matches!(peers.own().data, Data::Member(_)) {
        match find_way(&peers).await? {
            Way::Found => file.is_founder = true,
            Way::Join(identity) => options.identity = identity,
        }
    }
    file.unsynced_boot = if options.fsync { String::new() } else { this_boot() };
    let (disk, written) = (options.disk.clone(), file.clone());
    let open = move || {
        let (disk, dir) = (options.disk.clone(), options.dir.clone());
        let write = || {
            if NodeFile::read(&*disk, &dir)?.as_ref() == Some(&written) { Ok(()) } else { written.write(&*disk, &dir) }
        };
        // A new directory gets the file first, or a crash would leave what looks like a single node's data. An old one
        // gets it last, once what a killed process left in the page cache has been synced.
        if Store::inspect(&*disk, &dir)?.is_none() {
            write()?;
        }
        let store = Store::open(Options { is_replicated: true, ..options })?;
        if !crate::is_clustered(&dir) && store.with_replica(kohort_log::ShardId::METADATA, |replica| replica.is_used())
        {
            return Err(Error::Node(format!(
                "{} holds a cluster's data, but its file kohort.node is missing",
                dir.display()
            )));
        }
        write().map(|()| store)
    };
    let store = tokio::task::spawn_blocking(open).await??;
    let identity = store.identity().clone();
    let node = Node::start(peers.clone(), store, disk, file).await?;
    peers.change_own(|own| own.data = Data::Member(identity));
    Ok(node)
}
