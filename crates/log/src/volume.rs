//! What all partitions share of the disk: descriptors, write buffers, free space, and files waiting to be removed.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::behind::Writers;
use crate::disk::{Disk, File, Space};
use crate::error::{At, Error, Result};

/// The most memory that segments hold in bytes not yet written to their files.
const MAX_BUFFERED_BYTES: i64 = 16 << 20;
const DEFAULT_RESERVE_BYTES: u64 = 64 << 20;
/// Free space is measured again after this much was promised, or when `forget_space` says that time has passed.
const MEASURE_EVERY_BYTES: i64 = 8 << 20;

pub(crate) struct Volume {
    pub disk: Arc<dyn Disk>,
    pub segments_dir: PathBuf,
    descriptors: Arc<Descriptors>,
    reserve_bytes: Option<u64>,
    /// What may still be promised without measuring.
    credit_bytes: AtomicI64,
    pub buffered_bytes: Arc<AtomicI64>,
    pub writers: Arc<Writers>,
    /// Promised, and waiting for the journal.
    pub queued_bytes: AtomicI64,
    /// Set while the journal cannot be written.
    pub stalled: AtomicBool,
    /// While space is short, the room that ends the shortage. A smaller write that still fits does not end it.
    lacking_bytes: Mutex<Option<i64>>,
    /// No longer part of a partition, but perhaps still named by the checkpoint on disk.
    discarded: Mutex<Vec<Arc<StoredFile>>>,
}

impl Volume {
    pub fn new(disk: Arc<dyn Disk>, segments_dir: PathBuf, max_open_files: usize, reserve_bytes: Option<u64>) -> Self {
        Self {
            descriptors: Arc::new(Descriptors { disk: disk.clone(), limit: max_open_files, open: Mutex::default() }),
            disk,
            segments_dir,
            reserve_bytes,
            credit_bytes: AtomicI64::new(0),
            buffered_bytes: Arc::default(),
            writers: Arc::default(),
            queued_bytes: AtomicI64::new(0),
            stalled: AtomicBool::new(false),
            lacking_bytes: Mutex::default(),
            discarded: Mutex::default(),
        }
    }

    pub fn file(&self, name: &str) -> Arc<StoredFile> {
        let path = self.segments_dir.join(name);
        Arc::new(StoredFile { path, handle: Mutex::default(), descriptors: self.descriptors.clone() })
    }

    pub fn count_buffered(&self, before_bytes: usize, after_bytes: usize) {
        if before_bytes != after_bytes {
            self.buffered_bytes.fetch_add(after_bytes as i64 - before_bytes as i64, Relaxed);
        }
    }

    pub fn buffers_are_full(&self) -> bool {
        self.buffered_bytes.load(Relaxed) > MAX_BUFFERED_BYTES
    }

    /// Promises `bytes` of disk space, unless that would touch the reserve.
    pub fn admit(&self, bytes: u64) -> bool {
        let bytes = bytes as i64;
        if self.stalled.load(Relaxed) {
            return false;
        }
        if self.credit_bytes.fetch_sub(bytes, Relaxed) >= bytes {
            return true;
        }
        let spare_bytes = self.spare_bytes();
        let left = spare_bytes - bytes;
        self.credit_bytes.store(left.min(MEASURE_EVERY_BYTES), Relaxed);
        let (mut lacking, dir) = (self.lacking_bytes.lock(), self.segments_dir.display());
        if left < 0 {
            if lacking.is_none() {
                tracing::warn!("the disk of {dir} is down to its reserve: records and commits are refused");
            }
            *lacking = lacking.max(Some(bytes.min(MEASURE_EVERY_BYTES)));
        } else if lacking.take_if(|lacking_bytes| spare_bytes >= *lacking_bytes).is_some() {
            tracing::info!("the disk of {dir} has room again");
        }
        left >= 0
    }

    pub fn room_bytes(&self) -> u64 {
        self.spare_bytes().max(0) as u64
    }

    /// Free space beyond the reserve and beyond what is still owed to the journal and the segments.
    fn spare_bytes(&self) -> i64 {
        self.beyond(|reserve| reserve)
    }

    /// Whether half of the reserve is gone too. A follower goes on until then, so that a cluster whose leaders refuse
    /// records can still replicate the deletions that free its disks.
    pub fn is_exhausted(&self) -> bool {
        self.stalled.load(Relaxed) || !self.admit(0) && self.beyond(|reserve| reserve / 2) < 0
    }

    fn beyond(&self, kept: fn(u64) -> u64) -> i64 {
        // Some network and FUSE file systems report nothing. They are left to fail on a write.
        let Ok(Space { total_bytes: total @ 1.., free_bytes }) = self.disk.space(&self.segments_dir) else {
            return i64::MAX / 2;
        };
        let reserve = self.reserve_bytes.unwrap_or(DEFAULT_RESERVE_BYTES.min(total / 8));
        let owed = self.buffered_bytes.load(Relaxed) + 2 * self.queued_bytes.load(Relaxed);
        let signed = |bytes: u64| bytes.min(i64::MAX as u64 / 2) as i64;
        signed(free_bytes) - signed(kept(reserve)) - owed
    }

    /// Whether even the reserve is gone.
    pub fn is_full(&self) -> bool {
        self.disk.space(&self.segments_dir).is_ok_and(|space| space.total_bytes > 0 && space.free_bytes == 0)
    }

    /// Makes the next `admit` measure, since other programs use the disk too.
    pub fn forget_space(&self) {
        self.credit_bytes.store(-1, Relaxed);
    }

    pub fn is_short_of_space(&self) -> bool {
        self.lacking_bytes.lock().is_some() || self.stalled.load(Relaxed)
    }

    pub fn discard(&self, file: Arc<StoredFile>) {
        self.discarded.lock().push(file);
    }

    pub fn has_discarded(&self) -> bool {
        !self.discarded.lock().is_empty()
    }

    pub fn take_discarded(&self) -> Vec<Arc<StoredFile>> {
        std::mem::take(&mut self.discarded.lock())
    }
}

/// A store that is refused halfway through its replay may have started the writers too.
impl Drop for Volume {
    fn drop(&mut self) {
        self.writers.stop();
    }
}

/// Bounds the open segment files, closing the one that has been open longest.
struct Descriptors {
    disk: Arc<dyn Disk>,
    limit: usize,
    open: Mutex<VecDeque<Weak<StoredFile>>>,
}

/// A file that is opened on demand. It is not removed while anyone holds it.
pub(crate) struct StoredFile {
    pub path: PathBuf,
    handle: Mutex<Option<Arc<dyn File>>>,
    descriptors: Arc<Descriptors>,
}

impl StoredFile {
    pub fn open(self: &Arc<Self>, create: bool) -> Result<Arc<dyn File>> {
        if let Some(file) = &*self.handle.lock() {
            return Ok(file.clone());
        }
        let file = self.descriptors.disk.open(&self.path, create).at(&self.path)?;
        *self.handle.lock() = Some(file.clone());
        let oldest = {
            let mut open = self.descriptors.open.lock();
            // Files that are gone must not fill the limit, and push out those in use.
            crate::push_weak(&mut open, self);
            if open.len() > self.descriptors.limit { open.pop_front() } else { None }
        };
        if let Some(oldest) = oldest.and_then(|oldest| oldest.upgrade()) {
            oldest.handle.lock().take();
        }
        Ok(file)
    }

    /// Removes the file, if it was ever made.
    pub fn remove(&self) -> Result<()> {
        match self.descriptors.disk.remove(&self.path) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::Io { path: self.path.clone(), cause })
            }
            _ => Ok(()),
        }
    }
}

#[test]
fn files_that_are_gone_take_no_place_among_the_open() {
    let dir = tempfile::tempdir().unwrap();
    let volume = Volume::new(Arc::new(crate::disk::OsDisk { syncs: false }), dir.path().to_owned(), 100, None);
    let lasting = volume.file("lasting");
    lasting.open(true).unwrap();
    (0..200).for_each(|_| drop(volume.file("passing").open(true).unwrap()));
    assert!(lasting.handle.lock().is_some() && volume.descriptors.open.lock().len() < 20);
}
