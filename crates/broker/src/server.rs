//! Starting and stopping a broker.

use std::io;
use std::sync::Arc;

use base64::Engine;
use kohort_log::disk::OsDisk;
use kohort_log::{Identity, Store};
use kohort_settings::{Problem, Settings, keys};
use tokio::sync::mpsc;

use crate::broker::Broker;
use crate::fetch::Sessions;
use crate::groups::Coordinators;
use crate::metadata::{Catalog, ProducerIds};
use crate::net::Listeners;
use crate::shards::{Shards, WriteError};
use crate::{housekeeping, wire};

/// Replaying this much of the journal takes about a tenth of a second.
const CHECKPOINT_BYTES: u64 = 64 << 20;

pub struct Options {
    pub settings: Settings,
    /// Names and partition counts of topics to create, or to grow, before the first request.
    pub topics: Vec<(String, i32)>,
    /// The data goes when the broker does, so nothing is ever synced.
    pub throwaway: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] Problem),
    #[error(transparent)]
    Storage(#[from] kohort_log::Error),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot create topic {name:?}: {reason}")]
    Topic { name: String, reason: String },
    #[error("cannot write to the data directory")]
    Write,
}

impl From<WriteError> for Error {
    fn from(_: WriteError) -> Self {
        Self::Write
    }
}

/// A running broker. Its tasks live on the runtime that started it, which must be its own.
pub struct Server {
    broker: Arc<Broker>,
    listeners: Listeners,
    failures: mpsc::Receiver<kohort_log::Error>,
    throwaway: bool,
}

impl Server {
    /// Returns once every request can be answered. Recovery blocks the thread.
    pub async fn start(Options { settings, topics, throwaway }: Options) -> Result<Self, Error> {
        // A port that is taken should be found before anything is written.
        let sockets = Listeners::bind(&settings).await?;
        let (failed, failures) = mpsc::channel(1);
        let store = open_store(&settings, throwaway, failed)?;
        let shards = Shards::start(store);
        let catalog = Catalog::load(shards.clone(), &settings, &topics).await?;
        let broker = Arc::new(Broker {
            node_id: settings.get(keys::NODE_ID).into(),
            cluster_id: wire::text(&shards.store.identity().cluster_id),
            rack: settings.get(keys::BROKER_RACK).map(Into::into),
            coordinators: Coordinators::load(&shards, &catalog)?,
            producer_ids: ProducerIds::default(),
            fetch_sessions: Sessions::new(&settings),
            shards,
            catalog,
        });
        housekeeping::start(&broker);
        let listeners = Listeners::serve(sockets, &broker);
        Ok(Self { broker, listeners, failures, throwaway })
    }

    /// The first listener's advertised `host:port`.
    pub fn bootstrap_servers(&self) -> &str {
        self.listeners.bootstrap_servers()
    }

    /// Waits for a fault that the broker cannot go on after.
    pub async fn failure(&mut self) -> Error {
        self.failures.recv().await.map_or(Error::Write, Error::Storage)
    }

    /// Answers the requests that are waiting, closes the connections, and then the data directory.
    pub async fn stop(self) {
        self.broker.coordinators.resign();
        self.listeners.stop().await;
        self.broker.shards.store.close(!self.throwaway);
    }
}

fn open_store(settings: &Settings, throwaway: bool, failed: mpsc::Sender<kohort_log::Error>) -> Result<Store, Error> {
    let dir = settings.data_dir();
    let dir = std::path::absolute(dir).map_err(|cause| kohort_log::Error::Io { path: dir.to_owned(), cause })?;
    let data_shards = settings.get(keys::KOHORT_SHARDS) as u16;
    let cluster_id = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(crate::metadata::random_id());
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    let reserve = keys::KOHORT_DISK_RESERVE_BYTES;
    let store = Store::open(kohort_log::Options {
        disk: Arc::new(OsDisk { syncs: !throwaway }),
        dir,
        identity: Identity { cluster_id, data_shards },
        fsync: settings.get(keys::KOHORT_FSYNC) && !throwaway,
        checkpoint_bytes: CHECKPOINT_BYTES,
        reserve_bytes: settings.is_set(reserve).then(|| settings.get(reserve).unsigned_abs()),
        // The rest are for sockets, and for the program that may embed the broker.
        max_open_files: (descriptors / 4).clamp(16, 16_384) as usize,
        on_failure: Box::new(move |error| _ = failed.try_send(error)),
    })?;
    let kept = store.identity().data_shards;
    if kept != data_shards && settings.is_set(keys::KOHORT_SHARDS) {
        tracing::warn!("{}", settings.problem(keys::KOHORT_SHARDS, format!("the data directory keeps its {kept}")));
    }
    Ok(store)
}
