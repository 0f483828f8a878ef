//! The background thread: checkpoints, the journal's next file, and removing files that nothing names any more.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::Shared;
use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::volume::StoredFile;

/// How often the thread looks for work that nobody announces: free space that changed, and discarded files.
const TICK: Duration = Duration::from_millis(500);
/// A quiet broker still checkpoints this often, which frees its write buffers.
const MAX_CHECKPOINT_AGE: Duration = Duration::from_secs(60);
/// Each one holds all partitions, producers and aborted transactions. For every so many bytes of that, checkpoints
/// are a step rarer, so that their cost does not grow with the state times the traffic.
const RARITY_STEP_BYTES: usize = 8 << 20;

/// What the thread is asked to do.
#[derive(Default)]
pub(super) struct Chores {
    pub check: bool,
    pub stop: bool,
    needs_journal_file: bool,
    /// Told once a checkpoint that starts after now is on disk.
    pub waiters: Vec<mpsc::Sender<()>>,
    /// Kept here while the thread is not running, for the checkpoints at a start and a stop.
    debts: Debts,
}

/// What a checkpoint has taken on. If it fails, the next one carries on with it.
#[derive(Default)]
struct Debts {
    unsynced: Vec<PathBuf>,
    /// To remove once a checkpoint that was started since is on disk.
    discarded: Vec<Arc<StoredFile>>,
    /// Named by no checkpoint, but still being read.
    in_use: Vec<Arc<StoredFile>>,
    waiters: Vec<mpsc::Sender<()>>,
}

impl Shared {
    pub(super) fn ask(&self, change: impl FnOnce(&mut Chores)) {
        change(&mut self.chores.lock());
        self.chores_changed.notify_one();
    }

    pub(super) fn note_written(&self, bytes: u64, file_is_half_full: bool) {
        if self.unchecked_bytes.fetch_add(bytes, Relaxed) + bytes >= self.due_bytes() {
            self.ask(|chores| chores.check = true);
        }
        if file_is_half_full && !self.files.has_spare() {
            self.ask(|chores| chores.needs_journal_file = true);
        }
    }

    fn due_bytes(&self) -> u64 {
        self.options.checkpoint_bytes.saturating_mul(self.checkpoint_rarity.load(Relaxed).into())
    }

    pub(super) fn run_chores(&self) {
        let mut debts = std::mem::take(&mut self.chores.lock().debts);
        let (mut last_checkpoint, mut is_failing) = (Instant::now(), false);
        loop {
            let mut chores = self.chores.lock();
            // After a failure, trying again at once would only spin.
            let is_idle =
                |chores: &mut Chores| !chores.stop && (is_failing || !chores.check && !chores.needs_journal_file);
            self.chores_changed.wait_while_for(&mut chores, is_idle, TICK);
            if chores.stop {
                chores.waiters.clear();
                debts.waiters.clear();
                chores.debts = debts;
                return;
            }
            chores.check = false;
            debts.waiters.append(&mut chores.waiters);
            let needs_journal_file = std::mem::take(&mut chores.needs_journal_file);
            drop(chores);
            if self.queue.lock().has_failed() {
                debts.waiters.clear();
                continue;
            }
            self.volume.forget_space();

            let (age, unchecked_bytes) = (last_checkpoint.elapsed(), self.unchecked_bytes.load(Relaxed));
            let frees_space = self.volume.has_discarded() || unchecked_bytes > 0 && self.volume.is_short_of_space();
            let is_due = is_failing
                || !debts.waiters.is_empty()
                || unchecked_bytes >= self.due_bytes()
                || frees_space && age >= TICK * self.checkpoint_rarity.load(Relaxed)
                || unchecked_bytes > 0 && age >= MAX_CHECKPOINT_AGE;
            let outcome = self.do_chores(&mut debts, needs_journal_file, is_due);
            if is_due {
                last_checkpoint = Instant::now();
            }
            let was_failing = std::mem::replace(&mut is_failing, outcome.is_err());
            match outcome {
                Err(crate::Error::Io { .. }) if was_failing => {}
                Err(error) => self.report("cannot write a checkpoint, and will try again", error),
                Ok(()) => {}
            }
        }
    }

    fn do_chores(&self, debts: &mut Debts, needs_journal_file: bool, needs_checkpoint: bool) -> Result<()> {
        // Short of space, the file being written is worth freeing too. With none at all, it is the last place to write.
        let frees_journal = needs_checkpoint && self.volume.is_short_of_space() && !self.volume.is_full();
        if (needs_journal_file || frees_journal) && !self.files.has_spare() {
            self.files.prepare(self.volume.room_bytes())?;
        }
        if needs_checkpoint {
            if frees_journal {
                self.writer.lock().roll_between_frames(&self.files);
            }
            self.checkpoint(debts, self.volume.room_bytes())?;
        }
        debts.remove_unused()
    }

    /// A fault that may pass is left to the thread, which has not started yet.
    pub(super) fn checkpoint_at_start(&self) -> Result<()> {
        match self.checkpoint(&mut self.chores.lock().debts, self.volume.room_bytes()) {
            Err(crate::Error::Io { .. }) => Ok(()),
            outcome => outcome,
        }
    }

    /// The order is what makes a power cut harmless: segments, then the checkpoint, and only then what it replaces.
    fn checkpoint(&self, debts: &mut Debts, room_bytes: u64) -> Result<()> {
        let disk = &*self.options.disk;
        debts.discarded.append(&mut self.volume.take_discarded());
        self.unchecked_bytes.store(0, Relaxed);
        let replay_from = self.writer.lock().journal.position();
        let shards = self.shards.iter().map(|shard| shard.manifest(&mut debts.unsynced)).collect::<Result<_>>()?;
        disk.sync_files(&self.volume.segments_dir, &debts.unsynced)?;
        debts.unsynced.clear();
        let bytes = Checkpoint { replay_from, shards }.write(disk, &self.options.dir)?;
        self.checkpoint_rarity.store(1 + (bytes / RARITY_STEP_BYTES) as u32, Relaxed);

        debts.waiters.drain(..).for_each(|waiter| _ = waiter.send(()));
        debts.in_use.append(&mut debts.discarded);
        self.writer.lock().journal.forget_before(replay_from.file);
        self.files.trim(replay_from.file, room_bytes)
    }

    /// The last step of a clean stop, which leaves the journal empty.
    pub(super) fn tidy_up(&self) -> Result<()> {
        let mut debts = std::mem::take(&mut self.chores.lock().debts);
        self.writer.lock().journal.sync()?;
        self.files.remove_spares()?;
        self.files.prepare(0)?;
        self.writer.lock().roll_between_frames(&self.files);
        self.checkpoint(&mut debts, 0)?;
        self.writer.lock().journal.shrink()?;
        debts.remove_unused()
    }
}

impl Debts {
    fn remove_unused(&mut self) -> Result<()> {
        self.in_use.extract_if(.., |file| Arc::strong_count(file) == 1).try_for_each(|file| file.remove())
    }
}
