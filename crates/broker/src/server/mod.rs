//! Starting and stopping a broker.

mod boot;
pub mod descriptors;

use std::io;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use kohort_cluster::{Cluster, ClusterOptions, Profile, Shards};
use kohort_log::disk::{Disk, OsDisk};
use kohort_log::{Identity, Store};
use kohort_settings::{Origin, Problem, Settings, keys};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use self::boot::Boot;
pub use self::boot::Gate;
use crate::broker::Broker;
use crate::control::Control;
use crate::inspect::Inspector;
use crate::login::Doors;
use crate::net::{Listeners, Sockets};

/// Replaying this much of the journal takes about a tenth of a second.
const CHECKPOINT_BYTES: u64 = 64 << 20;

/// Puts a test's disk, one that fills or loses power, around the real one.
pub type WrapDisk = fn(Arc<dyn Disk>) -> Arc<dyn Disk>;

pub struct Options {
    pub settings: Settings,
    /// Names and partition counts of topics to create, or to grow, before the first request.
    pub topics: Vec<(String, i32)>,
    /// The data goes when the broker does, so nothing is ever synced.
    pub throwaway: bool,
    /// The controller listener, if the caller had to bind it to learn its port.
    pub controller_socket: Option<std::net::TcpListener>,
    pub wrap_disk: WrapDisk,
    /// Lets tests see requests, make them go wrong, and use [`Inspector::cause`].
    pub control: Option<Arc<Control>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] Problem),
    #[error(transparent)]
    Storage(#[from] kohort_log::Error),
    #[error(transparent)]
    Cluster(#[from] kohort_cluster::Error),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot create topic {name:?}: {reason}")]
    Topic { name: String, reason: String },
    #[error("{0}")]
    Other(String),
}

/// A running node. Its tasks live on the runtime that started it, which must be its own.
pub struct Server {
    listeners: Listeners,
    storage: Storage,
    profile: Profile,
    gate: Gate,
    inspector: Inspector,
    boot: JoinHandle<Result<(), Error>>,
    failures: mpsc::Receiver<Error>,
    throwaway: bool,
}

enum Storage {
    Alone(Arc<Shards>),
    Cluster(Cluster),
}

impl Server {
    /// Returns once the node is listening. Recovery of a single node blocks the thread.
    pub async fn start(options: Options) -> Result<Self, Error> {
        let Options { settings, topics, throwaway, controller_socket, wrap_disk, control } = options;
        let clustered =
            settings.cluster().filter(|cluster| !cluster.is_alone || kohort_cluster::is_clustered(settings.data_dir()));
        let doors = Doors::new(&settings)?;
        // A port that is taken should be found before anything is written.
        let mut sockets = Sockets::bind(&settings, clustered, controller_socket).await?;
        let peer_door = clustered.map(|cluster| doors.for_peers(&settings, cluster, &sockets)).transpose()?;
        sockets.guard(&doors, peer_door.as_deref());
        let profile = sockets.profile.clone();
        let (failed, failures) = mpsc::channel(1);
        let store =
            store_options(&settings, wrap_disk(Arc::new(OsDisk { syncs: !throwaway })), throwaway, failed.clone())?;
        if clustered.is_none()
            && settings.get(keys::DEFAULT_REPLICATION_FACTOR) > 1
            && !settings.get(keys::KOHORT_ANY_REPLICATION_FACTOR)
        {
            let why = "a single node cannot give that many replicas; set it to 1, or set controller.quorum.voters";
            return Err(settings.problem(keys::DEFAULT_REPLICATION_FACTOR, why).into());
        }
        let storage = match clustered.zip(peer_door) {
            None => Storage::Alone(Shards::alone(Store::open(store)?, profile.clone())),
            Some((cluster, guard)) => {
                let failed = failed.clone();
                Storage::Cluster(Cluster::start(ClusterOptions {
                    profile: profile.clone(),
                    voters: cluster.voters.clone(),
                    listener: sockets.controller.take(),
                    guard,
                    store,
                    on_failure: Box::new(move |error| _ = failed.try_send(error.into())),
                })?)
            }
        };
        let (alone, gateway) = match &storage {
            Storage::Alone(shards) => (Some(shards.clone()), None),
            Storage::Cluster(cluster) => (None, Some(cluster.gateway())),
        };
        let gate = Gate::new(None);
        let listeners = Listeners::serve(sockets, &settings, gate.clone(), gateway.clone());
        let (is_broker, is_alone, opened) = (profile.is_broker, alone.is_some(), gate.clone());
        let inspector = Inspector::new();
        let attached = inspector.clone();
        let boot = tokio::spawn(async move {
            let shards = match gateway {
                Some(gateway) => gateway.shards().await,
                None => alone,
            };
            // A node that has failed reports that by itself.
            let Some(shards) = shards else { return std::future::pending().await };
            warn_of_fixed_settings(&settings, &shards.store);
            let broker = Broker::new(shards, &settings, control, failed);
            attached.attach(&broker, is_broker.then(|| doors.guarded().is_some()));
            doors.users.get_or_init(|| Arc::downgrade(&broker.catalog));
            Boot { broker, first_users: doors.first_users, gate: opened, topics, is_broker, is_alone }.run().await
        });
        Ok(Self { listeners, storage, profile, gate, inspector, boot, failures, throwaway })
    }

    /// The first listener's advertised `host:port`, or the controller listener's on a node that is not a broker.
    pub fn address(&self) -> String {
        let first = self.profile.endpoints.first();
        first.map_or_else(|| self.profile.address.clone(), |endpoint| endpoint.address())
    }

    pub fn inspector(&self) -> Inspector {
        self.inspector.clone()
    }

    /// Each listener's advertised port.
    pub fn ports(&self) -> Vec<u16> {
        self.profile.endpoints.iter().map(|endpoint| endpoint.port).collect()
    }

    /// Waits until every request can be answered. It may be awaited to its end only once.
    pub async fn ready(&mut self) -> Result<(), Error> {
        tokio::select! {
            booted = &mut self.boot => booted.unwrap_or_else(|panic| Err(Error::Other(panic.to_string()))),
            Some(failure) = self.failures.recv() => Err(failure),
        }
    }

    /// Waits for a fault that the node cannot go on after.
    pub async fn failure(&mut self) -> Error {
        self.failures.recv().await.unwrap_or_else(|| Error::Other("the data directory is closed".to_owned()))
    }

    /// Has other nodes take over what this one leads, before a stop.
    pub async fn hand_over(&self) {
        if let Storage::Cluster(cluster) = &self.storage {
            cluster.hand_over().await;
        }
    }

    /// Answers the requests that are waiting, closes the connections, and then the data directory.
    pub async fn stop(self) {
        self.boot.abort();
        if let Some(broker) = self.gate.send_replace(None) {
            broker.shards.ids().for_each(|shard| broker.coordinators.resign(shard));
        }
        self.listeners.stop().await;
        self.storage.close(!self.throwaway).await;
    }

    /// Cuts the connections, and leaves the data directory as a killed process would.
    pub async fn crash(self) {
        self.boot.abort();
        self.listeners.cut().await;
        self.storage.close(false).await;
    }
}

impl Storage {
    async fn close(self, checkpoint: bool) {
        match self {
            Self::Alone(shards) => _ = shards.store.close(checkpoint),
            Self::Cluster(cluster) => cluster.stop(checkpoint).await,
        }
    }
}

/// An id in the form of Kafka's.
pub fn random_cluster_id() -> String {
    base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(crate::metadata::random_id())
}

fn new_identity(chosen_id: Option<String>, data_shards: u16) -> Identity {
    let random = random_cluster_id();
    Identity { cluster_id: chosen_id.map_or(random.clone(), |chosen| format!("{chosen}+{random}")), data_shards }
}

/// A single node's store with every default.
pub(crate) fn default_store(disk: Arc<dyn Disk>, dir: &Path, data_shards: u16) -> Result<kohort_log::Options, Error> {
    Ok(kohort_log::Options {
        disk,
        dir: std::path::absolute(dir).map_err(|cause| kohort_log::Error::Io { path: dir.to_owned(), cause })?,
        identity: new_identity(None, data_shards),
        fsync: true,
        is_replicated: false,
        checkpoint_bytes: CHECKPOINT_BYTES,
        reserve_bytes: None,
        max_open_files: descriptors::for_segments(),
        on_failure: Box::new(|error| tracing::error!("{error}")),
    })
}

fn store_options(
    settings: &Settings,
    disk: Arc<dyn Disk>,
    throwaway: bool,
    failed: mpsc::Sender<Error>,
) -> Result<kohort_log::Options, Error> {
    crate::operator::check_finished(settings.data_dir())?;
    let reserve = keys::KOHORT_DISK_RESERVE_BYTES;
    let data_shards = settings.get(keys::KOHORT_SHARDS) as u16;
    Ok(kohort_log::Options {
        identity: new_identity(settings.get(keys::CLUSTER_ID), data_shards),
        fsync: settings.get(keys::KOHORT_FSYNC) && !throwaway,
        reserve_bytes: settings.is_set(reserve).then(|| settings.get(reserve).unsigned_abs()),
        on_failure: Box::new(move |error| _ = failed.try_send(error.into())),
        ..default_store(disk, settings.data_dir(), data_shards)?
    })
}

fn warn_of_fixed_settings(settings: &Settings, store: &Store) {
    let id = store.identity().public_id();
    if *settings.origin(keys::CLUSTER_ID) != Origin::Default && settings.get(keys::CLUSTER_ID).as_deref() != Some(id) {
        tracing::warn!("{}", settings.problem(keys::CLUSTER_ID, format!("the cluster keeps its id, {id:?}")));
    }
    let kept = store.identity().data_shards;
    if i32::from(kept) != settings.get(keys::KOHORT_SHARDS) && settings.is_set(keys::KOHORT_SHARDS) {
        tracing::warn!("{}", settings.problem(keys::KOHORT_SHARDS, format!("the data directory keeps its {kept}")));
    }
}
