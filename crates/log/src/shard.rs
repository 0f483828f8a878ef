//! A shard: an ordered log of entries, and the partitions that they are applied to.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use crate::entry::Sequencing::{Lenient, Strict};
use crate::entry::{AppendError, AppendResult, Command, PartitionId};
use crate::error::Result;
use crate::partition::{Partition, PartitionManifest, Terms};
use crate::replica::Replica;
use crate::volume::Volume;

/// A shard as of one applied entry. Part of the checkpoint's format.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ShardManifest {
    term: i32,
    applied_index: u64,
    partitions: Vec<PartitionManifest>,
    replica: Replica,
}

impl ShardManifest {
    pub fn is_possible(&self) -> bool {
        self.partitions.iter().all(PartitionManifest::is_possible)
    }
}

pub struct Shard {
    pub(crate) volume: Arc<Volume>,
    pub(crate) term: AtomicI32,
    /// Held while an entry is applied, so that a manifest never sees half of one.
    pub(crate) applied_index: Mutex<u64>,
    pub(crate) partitions: RwLock<HashMap<PartitionId, Arc<Partition>>>,
    /// Empty on a single node. Locked after `applied_index`.
    pub(crate) replica: Mutex<Replica>,
}

impl Shard {
    /// The term of the last applied entry, which is the leader epoch of the shard's partitions.
    pub fn term(&self) -> i32 {
        self.term.load(Ordering::Acquire)
    }

    pub fn partition(&self, id: PartitionId) -> Option<Arc<Partition>> {
        self.partitions.read().get(&id).cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.partitions.read().is_empty()
    }

    pub fn partitions(&self) -> Vec<Arc<Partition>> {
        self.partitions.read().values().cloned().collect()
    }

    pub(crate) fn restore(volume: &Arc<Volume>, manifest: ShardManifest) -> Self {
        let partitions = manifest.partitions.into_iter().map(|partition| Partition::restore(volume.clone(), partition));
        Self {
            volume: volume.clone(),
            term: AtomicI32::new(manifest.term),
            applied_index: Mutex::new(manifest.applied_index),
            replica: Mutex::new(manifest.replica),
            partitions: RwLock::new(partitions.map(|partition| (partition.id(), Arc::new(partition))).collect()),
        }
    }

    pub(crate) fn applied_index(&self) -> u64 {
        *self.applied_index.lock()
    }

    /// Applies an entry of a single node's journal, and adds to `results` one for each append.
    pub(crate) fn apply_entry(
        &self,
        term: i32,
        index: u64,
        time_ms: i64,
        commands: &[Command],
        results: &mut Vec<AppendResult>,
    ) {
        let mut applied_index = self.applied_index.lock();
        // Replay starts a little before the checkpoint of each shard.
        if index > *applied_index {
            *applied_index = index;
            self.apply(term, time_ms, commands, results);
        }
    }

    /// It reads nothing but its arguments and the shard, so replay and every replica give the same results.
    pub(crate) fn apply(&self, term: i32, time_ms: i64, commands: &[Command], results: &mut Vec<AppendResult>) {
        self.term.store(term, Ordering::Release);
        for command in commands {
            let mut write = |id, write: &dyn Fn(&Partition) -> AppendResult| {
                results.push(self.with(id, write).unwrap_or(Err(AppendError::UnknownPartition)));
            };
            let append = |partition: &Partition, batch, sequencing, markers| {
                partition.append(batch, Terms { sequencing, markers }, term, time_ms)
            };
            match *command {
                Command::Append { partition, batch } => write(partition, &|p| append(p, batch, Lenient, None)),
                Command::AppendAt { partition, offset, batch } => write(partition, &|p| {
                    if p.bounds().end == offset { append(p, batch, Lenient, None) } else { Err(AppendError::Overtaken) }
                }),
                Command::AppendInSequence { partition, batch } => write(partition, &|p| append(p, batch, Strict, None)),
                Command::AppendInTransaction { partition, markers, sequencing, batch } => {
                    write(partition, &|p| append(p, batch, sequencing, Some(markers)));
                }
                Command::Mark { partition, marker } => write(partition, &|p| p.mark(&marker, term, time_ms)),
                Command::AdvanceStart { partition, offset } => {
                    self.with(partition, |partition| partition.advance_start(offset));
                }
                Command::Open { partition, rolling } => {
                    let open = || Arc::new(Partition::new(self.volume.clone(), partition, rolling));
                    self.partitions.write().entry(partition).or_insert_with(open).state.lock().ledger.rolling = rolling;
                }
                Command::Drop { partition } => {
                    if let Some(partition) = self.partitions.write().remove(&partition) {
                        partition.drop_data();
                    }
                }
                Command::ExpireProducers { partition, before_ms } => {
                    self.with(partition, |partition| partition.state.lock().ledger.producers.expire(before_ms));
                }
                Command::Barrier => {}
            }
        }
    }

    fn with<T>(&self, id: PartitionId, change: impl FnOnce(&Partition) -> T) -> Option<T> {
        self.partitions.read().get(&id).map(|partition| change(partition))
    }

    /// Writes out all that the manifest names. It holds once the files added to `unsynced` are synced.
    pub(crate) fn manifest(&self, unsynced: &mut Vec<PathBuf>) -> Result<ShardManifest> {
        // Most of the writing is done before entries are held up.
        self.partitions().iter().try_for_each(|partition| partition.flush())?;
        let applied_index = self.applied_index.lock();
        let partitions = self.partitions.read().values().map(|p| p.manifest(unsynced)).collect::<Result<_>>()?;
        Ok(ShardManifest {
            term: self.term(),
            applied_index: *applied_index,
            partitions,
            replica: self.replica.lock().unapplied(),
        })
    }
}
