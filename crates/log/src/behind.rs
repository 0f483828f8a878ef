//! Writing segments behind the journal, on other threads than the one that applies entries.
//!
//! Applying is serial, and filling the page cache would be most of its work.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use parking_lot::{Condvar, Mutex, RwLock, RwLockUpgradableReadGuard};

use crate::error::{At, Result};
use crate::volume::StoredFile;

/// More would outrun the journal, which takes the same bytes on one thread.
const MAX_THREADS: usize = 4;

/// Bytes on their way into a file. Whoever needs them there writes them, unless a writer has.
pub(crate) struct Piece {
    file: Arc<StoredFile>,
    pub position: u64,
    /// Empty once written.
    unwritten: RwLock<Vec<u8>>,
    buffered_bytes: Arc<AtomicI64>,
}

impl Piece {
    /// It takes the capacity of `bytes` off `buffered_bytes` when it lets go of them.
    pub fn new(file: Arc<StoredFile>, position: u64, bytes: Vec<u8>, buffered_bytes: Arc<AtomicI64>) -> Arc<Self> {
        Arc::new(Self { file, position, unwritten: RwLock::new(bytes), buffered_bytes })
    }

    pub fn is_written(&self) -> bool {
        self.unwritten.read().is_empty()
    }

    /// Fills `output` from `start` within the piece. Returns false if the bytes are now in the file.
    pub fn read(&self, output: &mut [u8], start: usize) -> bool {
        self.unwritten.read().get(start..start + output.len()).map(|bytes| output.copy_from_slice(bytes)).is_some()
    }

    /// Readers go on meanwhile, and another writer waits.
    pub fn write(&self) -> Result<()> {
        let unwritten = self.unwritten.upgradable_read();
        if !unwritten.is_empty() {
            self.file.open(self.position == 0)?.write_all_at(&unwritten, self.position).at(&self.file.path)?;
            // Under the lock, so that whoever finds it written finds it counted.
            self.buffered_bytes.fetch_sub(unwritten.capacity() as i64, Relaxed);
            let _written = std::mem::take(&mut *RwLockUpgradableReadGuard::upgrade(unwritten));
        }
        Ok(())
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.buffered_bytes.fetch_sub(self.unwritten.get_mut().capacity() as i64, Relaxed);
    }
}

/// The threads that write pieces. They start with the first one, so a broker with little traffic has none.
#[derive(Default)]
pub(crate) struct Writers {
    queue: Mutex<Queue>,
    queued: Condvar,
}

#[derive(Default)]
struct Queue {
    pieces: VecDeque<Weak<Piece>>,
    threads: Option<Vec<JoinHandle<()>>>,
    is_closed: bool,
}

impl Writers {
    /// Returns false if no thread will write it: there is one core, or the store is closed.
    pub fn take(self: &Arc<Self>, piece: &Arc<Piece>) -> bool {
        let queue = &mut *self.queue.lock();
        if queue.is_closed || queue.threads.get_or_insert_with(|| self.start()).is_empty() {
            return false;
        }
        // Pieces that others have written meanwhile must not pile up behind a disk that hangs.
        crate::push_weak(&mut queue.pieces, piece);
        self.queued.notify_one();
        true
    }

    fn start(self: &Arc<Self>) -> Vec<JoinHandle<()>> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let spawn = |_| {
            let writers = self.clone();
            thread::Builder::new().name("kohort-segments".to_owned()).spawn(move || writers.run()).ok()
        };
        (0..cores.min(MAX_THREADS)).filter(|_| cores > 1).filter_map(spawn).collect()
    }

    fn run(&self) {
        loop {
            let mut queue = self.queue.lock();
            self.queued.wait_while(&mut queue, |queue| queue.pieces.is_empty() && !queue.is_closed);
            let Some(piece) = queue.pieces.pop_front() else { return };
            drop(queue);
            // After a failure the piece stays in memory, and the next write to its file meets the fault.
            let _ = piece.upgrade().map(|piece| piece.write());
        }
    }

    /// Once this returns, no thread of ours touches a file.
    pub fn stop(&self) {
        let stopped = std::mem::replace(&mut *self.queue.lock(), Queue { is_closed: true, ..Queue::default() });
        self.queued.notify_all();
        stopped.threads.into_iter().flatten().for_each(|thread| _ = thread.join());
    }
}
