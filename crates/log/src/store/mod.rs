//! A node's shards, with the journal that commits their entries and the checkpoints that trim it.

mod commit;
mod maintenance;
mod recovery;
mod replication;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex};

use self::commit::{Queue, Writer};
use self::maintenance::Chores;
use crate::directory::{Directory, Identity};
use crate::disk::{Disk, Space};
use crate::entry::{AppendResult, Command};
use crate::error::{At, Error, Result};
use crate::journal::Files;
use crate::latencies::Latencies;
use crate::shard::Shard;
use crate::volume::Volume;

/// So much gains nothing from sharing a frame, and is best written while it is still in the processor's cache.
const LARGE_BYTES: usize = 128 << 10;

pub struct Options {
    pub disk: Arc<dyn Disk>,
    /// An absolute path.
    pub dir: PathBuf,
    /// For a new directory. An existing one keeps its own.
    pub identity: Identity,
    /// Whether every entry is synced before it is applied. The metadata shard's entries always are.
    pub fsync: bool,
    /// Whether the shards are replicas in a cluster. Then [`Store::append`] and [`Store::apply`] write to them, in
    /// place of [`Store::propose`], and terms are the cluster's to raise.
    pub is_replicated: bool,
    /// Journal bytes between checkpoints, which bounds the replay after a crash. Large checkpoints raise it.
    pub checkpoint_bytes: u64,
    /// Free space that [`Store::has_room_for`] keeps back. `None` is 64 MiB, or an eighth of a smaller disk.
    pub reserve_bytes: Option<u64>,
    pub max_open_files: usize,
    /// Told once of a fault after which nothing more is written.
    pub on_failure: Box<dyn Fn(Error) + Send + Sync>,
}

/// Shard 0 holds the metadata, and the data shards follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ShardId(pub u16);

impl ShardId {
    pub const METADATA: Self = Self(0);
}

/// Called once an entry is applied, with a result for each of its appends. It holds up later entries, so it must be
/// quick, and it must not propose. If it is dropped uncalled, the entry is in doubt.
pub type Done = Box<dyn FnOnce(&[AppendResult]) + Send>;

/// The entry was not written and never will be: its term is over, or the store is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refused;

pub struct Store {
    shared: Arc<Shared>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

struct Shared {
    options: Options,
    /// Taken at closing, which frees the directory for the next broker.
    directory: Mutex<Option<Directory>>,
    volume: Arc<Volume>,
    shards: Vec<Shard>,
    files: Files,
    queue: Mutex<Queue>,
    queued: Condvar,
    writer: Mutex<Writer>,
    chores: Mutex<Chores>,
    chores_changed: Condvar,
    /// Journal bytes that no checkpoint has set out to cover.
    unchecked_bytes: AtomicU64,
    /// How many of the usual intervals lie between checkpoints.
    checkpoint_rarity: AtomicU32,
    fsyncs: Latencies,
}

impl Store {
    /// Recovers the directory, or founds it, and starts a new term.
    pub fn open(options: Options) -> Result<Self> {
        let store = Self { shared: Arc::new(recovery::recover(options)?), threads: Mutex::default() };
        store.spawn("kohort-journal", Shared::run_commits)?;
        store.spawn("kohort-checkpoint", Shared::run_chores)?;
        Ok(store)
    }

    /// The identity of the directory, unless it is yet to be founded. It fails where [`Store::open`] would refuse it.
    pub fn inspect(disk: &dyn Disk, dir: &Path) -> Result<Option<Identity>> {
        Ok(Directory::open(disk, dir)?.1)
    }

    fn spawn(&self, name: &str, run: fn(&Shared)) -> Result<()> {
        let shared = self.shared.clone();
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || run(&shared)).at(self.dir())?;
        self.threads.lock().push(thread);
        Ok(())
    }

    pub fn dir(&self) -> &Path {
        &self.shared.options.dir
    }

    pub fn identity(&self) -> &Identity {
        &self.shared.options.identity
    }

    pub fn shard(&self, id: ShardId) -> &Shard {
        &self.shared.shards[usize::from(id.0)]
    }

    pub fn data_shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        (1..=self.identity().data_shards).map(ShardId)
    }

    pub fn space(&self) -> Result<Space> {
        self.shared.options.disk.space(self.dir()).at(self.dir())
    }

    /// Of the journal.
    pub fn fsyncs(&self) -> &Latencies {
        &self.shared.fsyncs
    }

    /// Whether batches of `bytes` may be proposed. What keeps the broker alive or frees space need not ask.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        // Once in the journal and once in a segment.
        self.shared.volume.admit(2 * bytes as u64)
    }

    /// Queues an entry behind all that were proposed before. It is written after the next [`Store::commit`].
    pub fn propose(
        &self,
        shard: ShardId,
        term: i32,
        now_ms: i64,
        commands: &[Command],
        done: Done,
    ) -> std::result::Result<(), Refused> {
        if term != self.shard(shard).term() {
            return Err(Refused);
        }
        let bytes = self.shared.queue.lock().push_entry(shard, term, now_ms, commands, done)?;
        self.shared.volume.queued_bytes.fetch_add(bytes as i64, Relaxed);
        Ok(())
    }

    /// Sets the queued entries on their way. It never waits for an fsync, but a small write that needs none is done
    /// here and now, which saves two switches between threads.
    pub fn commit(&self) {
        self.shared.commit_or_hand_over();
    }

    /// For a caller that has just proposed `bytes`, and holds no lock that a waiter may want.
    pub fn commit_if_large(&self, bytes: usize) {
        if bytes >= LARGE_BYTES && !self.is_replicated() {
            self.commit();
        }
    }

    pub fn is_replicated(&self) -> bool {
        self.shared.options.is_replicated
    }

    pub fn is_closed(&self) -> bool {
        self.shared.queue.lock().closed
    }

    /// Commits what is queued and stops. With `checkpoint`, the next start has nothing to replay. Returns whether
    /// that checkpoint was written.
    pub fn close(&self, checkpoint: bool) -> bool {
        self.shared.queue.lock().closed = true;
        self.shared.queued.notify_all();
        self.shared.ask(|chores| chores.stop = true);
        let mut threads = self.threads.lock();
        if threads.is_empty() {
            return false;
        }
        for thread in threads.drain(..) {
            // A panic has been reported where it happened.
            let _ = thread.join();
        }
        self.shared.volume.writers.stop();
        let report = |error| self.shared.report("cannot write the closing checkpoint", error);
        let is_tidy =
            checkpoint && !self.shared.queue.lock().has_failed() && self.shared.tidy_up().map_err(report).is_ok();
        self.shared.directory.lock().take();
        is_tidy
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close(false);
    }
}

impl Shared {
    /// Logs a fault that may pass, and stops the store on one that will not.
    fn report(&self, what: &str, error: Error) {
        if matches!(error, Error::Io { .. }) {
            self.volume.forget_space();
            tracing::warn!("{what}: {error}");
        } else if self.fail() {
            (self.options.on_failure)(error);
        }
    }
}
