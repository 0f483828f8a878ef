//! openraft's own tests of a log store and a state machine.

use std::io;
use std::os::unix::net::UnixStream;

use futures_util::Stream;
use kohort_log::disk::OsDisk;
use kohort_log::{Identity, Options, Store};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf};
use openraft::{RaftSnapshotBuilder, StorageError};
use tempfile::TempDir;

use super::*;

const SHARD: ShardId = ShardId(1);

impl From<u64> for NodeId {
    fn from(id: u64) -> Self {
        Self { id: id as i32, directory: 0 }
    }
}

/// The suite hands one machine's snapshot straight to another. This makes the transfer that the network would.
struct Transferring(StateMachine);

type Source = SnapshotOf<Types, Arc<Store>>;

impl RaftSnapshotBuilder<Types> for Transferring {
    type SnapshotData = Arc<Store>;

    async fn build_snapshot(&mut self) -> io::Result<Source> {
        Ok(Source { meta: self.0.build_snapshot().await?.meta, snapshot: self.0.0.journal.store.clone() })
    }
}

impl RaftStateMachine<Types> for Transferring {
    type SnapshotData = Arc<Store>;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<RaftLogId>, StoredMembership)> {
        self.0.applied_state().await
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        self.0.apply(entries).await
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        Self(self.0.get_snapshot_builder().await)
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMetaOf<Types>, source: Arc<Store>) -> io::Result<()> {
        let (near, far) = UnixStream::pair()?;
        let sender = std::thread::spawn(move || source.send_snapshot(SHARD, far));
        let staged = self.0.0.journal.store.receive_snapshot(SHARD, near, 0, |_| false)?;
        sender.join().unwrap()?;
        self.0.install_snapshot(meta, Some(staged)).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Source>> {
        let snapshot = self.0.0.journal.store.clone();
        Ok(self.0.get_current_snapshot().await?.map(|current| Source { meta: current.meta, snapshot }))
    }
}

struct Builder;

impl StoreBuilder<Types, LogStore, Transferring, TempDir> for Builder {
    async fn build(&self) -> Result<(TempDir, LogStore, Transferring), StorageError<Types>> {
        let dir = TempDir::new().unwrap();
        let store = Store::open(Options {
            disk: Arc::new(OsDisk { syncs: false }),
            dir: dir.path().to_owned(),
            identity: Identity { cluster_id: "suite".to_owned(), data_shards: 1 },
            fsync: true,
            is_replicated: true,
            checkpoint_bytes: 1 << 20,
            reserve_bytes: Some(0),
            max_open_files: 16,
            on_failure: Box::new(|error| panic!("{error}")),
        });
        let storage =
            Storage { journal: Journal::start(Arc::new(store.unwrap())), shard: SHARD, changed: Arc::default() };
        Ok((dir, LogStore(storage.clone()), Transferring(StateMachine(storage))))
    }
}

#[tokio::test]
async fn openrafts_storage_suite_passes() {
    Suite::test_all(Builder).await.unwrap();
}
