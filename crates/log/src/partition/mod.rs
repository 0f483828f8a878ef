//! One partition's log. Only its shard's `apply` changes what it holds; the cleaner changes only how it is stored.

mod append;
mod backlog;
mod epochs;
mod fence;
mod index;
mod producers;
mod range;
mod read;
mod scan;
mod segment;
mod spool;
mod transactions;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) use self::append::Terms;
pub use self::backlog::Backlog;
use self::epochs::Epochs;
pub use self::fence::Fence;
pub use self::producers::ProducerState;
use self::producers::Producers;
pub use self::range::FileRange;
pub use self::read::{Read, ReadError, ReadLimit};
pub use self::scan::Found;
use self::segment::SegmentManifest;
pub(crate) use self::segment::{Segment, Summary};
pub(crate) use self::transactions::AbortedSet;
use self::transactions::Transactions;
pub use self::transactions::{Aborted, Open};
use crate::cleaner::Progress;
use crate::entry::{PartitionId, Rolling};
use crate::error::Result;
use crate::volume::Volume;

/// Someone waiting for a partition to change.
pub trait Watcher: Send + Sync {
    /// Called under the partition's lock, so it must be quick and must not touch the partition.
    fn changed(&self, partition: PartitionId);
}

/// The offsets that a partition holds. Only committed batches reach it, so the end is also the high watermark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    pub start: i64,
    pub end: i64,
}

/// All of a partition's state but its segments. Part of the checkpoint's format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub bounds: Bounds,
    pub rolling: Rolling,
    epochs: Epochs,
    pub producers: Producers,
    pub transactions: Transactions,
    pub cleaned: Progress,
}

impl Ledger {
    pub fn stable_offset(&self) -> i64 {
        self.transactions.stable_offset(self.bounds)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PartitionManifest {
    id: PartitionId,
    ledger: Ledger,
    segments: Vec<SegmentManifest>,
}

impl PartitionManifest {
    pub fn is_possible(&self) -> bool {
        (0..=self.ledger.bounds.end).contains(&self.ledger.bounds.start)
    }
}

pub(crate) struct State {
    pub ledger: Ledger,
    pub segments: Vec<Segment>,
    pub dropped: bool,
    /// How often a snapshot has replaced records that a reader may have seen.
    pub rewrites: u64,
    /// Shared with a snapshot that is being received, which counts on the segments staying as they are.
    pub pin: Option<std::sync::Weak<()>>,
    /// By address. Each is told once, and then forgotten.
    watchers: HashMap<usize, Arc<dyn Watcher>>,
}

impl State {
    /// The first segment that ends after `offset`.
    fn segment_after(&self, offset: i64) -> Option<&Segment> {
        self.segments.get(self.segments.partition_point(|segment| segment.summary.end_offset <= offset))
    }

    pub fn is_pinned(&self) -> bool {
        self.pin.as_ref().is_some_and(|pin| pin.strong_count() > 0)
    }
}

pub struct Partition {
    id: PartitionId,
    pub(crate) volume: Arc<Volume>,
    pub(crate) state: Mutex<State>,
    pub(crate) compacting: Mutex<()>,
}

fn address(watcher: &Arc<dyn Watcher>) -> usize {
    Arc::as_ptr(watcher).cast::<()>() as usize
}

impl Partition {
    pub fn id(&self) -> PartitionId {
        self.id
    }

    pub fn bounds(&self) -> Bounds {
        self.state.lock().ledger.bounds
    }

    /// The last stable offset. It moves only when the bounds do.
    pub fn stable_offset(&self) -> i64 {
        self.state.lock().ledger.stable_offset()
    }

    pub fn fence(&self, producer_id: i64) -> Fence {
        self.state.lock().ledger.producers.fence(producer_id)
    }

    pub fn producers(&self) -> Vec<ProducerState> {
        self.state.lock().ledger.producers.describe()
    }

    pub fn rolling(&self) -> Rolling {
        self.state.lock().ledger.rolling
    }

    /// Rises when a snapshot replaces the log. A reader that follows it must then start over, having missed tombstones.
    pub fn rewrites(&self) -> u64 {
        self.state.lock().rewrites
    }

    pub fn size_bytes(&self) -> u64 {
        self.state.lock().segments.iter().map(|segment| segment.log.bytes()).sum()
    }

    /// `None` while it is empty.
    pub fn max_timestamp(&self) -> Option<i64> {
        self.state.lock().segments.iter().map(|segment| segment.summary.max_timestamp).max()
    }

    /// The leader epoch in which `offset` was written.
    pub fn epoch_at(&self, offset: i64) -> Option<i32> {
        self.state.lock().ledger.epochs.at(offset)
    }

    /// The last epoch up to `epoch` that wrote here, and the offset at which it ended.
    pub fn end_of_epoch(&self, epoch: i32) -> (i32, i64) {
        let ledger = &self.state.lock().ledger;
        let (epoch, end) = ledger.epochs.end_of(epoch);
        (epoch, end.unwrap_or(ledger.bounds.end))
    }

    pub fn has_producers_idle_since(&self, before_ms: i64) -> bool {
        self.state.lock().ledger.producers.any_idle_since(before_ms)
    }

    /// Tells `watcher` once when the bounds are no longer `seen`, or the partition is dropped. That may be now.
    pub fn watch(&self, seen: Bounds, watcher: &Arc<dyn Watcher>) {
        let mut state = self.state.lock();
        if state.dropped || state.ledger.bounds != seen {
            watcher.changed(self.id);
        } else {
            state.watchers.entry(address(watcher)).or_insert_with(|| watcher.clone());
        }
    }

    pub fn unwatch(&self, watcher: &Arc<dyn Watcher>) {
        self.state.lock().watchers.remove(&address(watcher));
    }

    /// Tells every watcher now, as when the broker stops leading the partition.
    pub fn wake_watchers(&self) {
        self.notify(&mut self.state.lock());
    }

    pub(crate) fn notify(&self, state: &mut State) {
        if !state.watchers.is_empty() {
            state.watchers.drain().for_each(|(_, watcher)| watcher.changed(self.id));
        }
    }

    pub(crate) fn new(volume: Arc<Volume>, id: PartitionId, rolling: Rolling) -> Self {
        let (bounds, epochs, producers, transactions, cleaned) = Default::default();
        let ledger = Ledger { bounds, rolling, epochs, producers, transactions, cleaned };
        Self::restore(volume, PartitionManifest { id, ledger, segments: Vec::new() })
    }

    pub(crate) fn restore(volume: Arc<Volume>, PartitionManifest { id, ledger, segments }: PartitionManifest) -> Self {
        let segments = segments.into_iter().map(|segment| Segment::restore(&volume, id, segment)).collect();
        Self {
            id,
            volume,
            compacting: Mutex::new(()),
            state: Mutex::new(State {
                ledger,
                segments,
                dropped: false,
                rewrites: 0,
                pin: None,
                watchers: HashMap::default(),
            }),
        }
    }

    pub(crate) fn advance_start(&self, offset: i64) {
        let state = &mut *self.state.lock();
        let start = offset.clamp(state.ledger.bounds.start, state.ledger.bounds.end);
        state.ledger.bounds.start = start;
        state.ledger.epochs.forget_before(start);
        state.ledger.transactions.forget_before(start);
        let behind = state.segments.partition_point(|segment| segment.summary.end_offset <= start);
        state.segments.drain(..behind).for_each(|segment| segment.discard(&self.volume));
        self.notify(state);
    }

    pub(crate) fn drop_data(&self) {
        let state = &mut *self.state.lock();
        state.dropped = true;
        state.segments.drain(..).for_each(|segment| segment.discard(&self.volume));
        self.notify(state);
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.state.lock().segments.iter_mut().try_for_each(|segment| segment.flush(&self.volume))
    }

    /// Writes out all that the manifest names. It holds once the files added to `unsynced` are synced.
    pub(crate) fn manifest(&self, unsynced: &mut Vec<PathBuf>) -> Result<PartitionManifest> {
        let state = &mut *self.state.lock();
        for segment in &mut state.segments {
            segment.flush(&self.volume)?;
            for spool in [&mut segment.log, &mut segment.index] {
                if spool.take_unsynced() {
                    unsynced.push(spool.file.path.clone());
                }
            }
        }
        let segments = state.segments.iter().map(Segment::manifest).collect();
        Ok(PartitionManifest { id: self.id, ledger: state.ledger.clone(), segments })
    }
}
