//! Group commit: one frame is written and applied while the next one fills.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Done, Refused, ShardId, Shared};
use crate::entry::{self, AppendResult, Command, JournalRecord};
use crate::error::{Error, Result};
use crate::journal::{Files, HEADER_BYTES, Journal};
use crate::shard::Shard;

/// The largest unsynced frame that a caller writes itself.
const INLINE_BYTES: usize = 2 << 20;
/// A frame's buffer is kept for the next, up to this size.
const KEPT_BYTES: usize = 4 << 20;
/// After this long without a write, an empty frame records that the last one was synced.
const QUIET: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Frame {
    /// Room for the header, then the entries.
    bytes: Vec<u8>,
    waiters: Vec<Done>,
    needs_sync: bool,
}

pub(super) struct Queue {
    frame: Frame,
    last_indexes: Vec<u64>,
    fsync: bool,
    pub closed: bool,
    failed: bool,
    /// The journal's thread has work, though the queue may be empty.
    summoned: bool,
}

impl Queue {
    pub fn new(shards: &[Shard], fsync: bool) -> Self {
        let last_indexes = shards.iter().map(Shard::applied_index).collect();
        Self { frame: Frame::default(), last_indexes, fsync, closed: false, failed: false, summoned: false }
    }

    /// Queues an entry of a single node, and returns how many bytes the frame grew by.
    pub fn push_entry(
        &mut self,
        shard: ShardId,
        term: i32,
        time_ms: i64,
        commands: &[Command],
        done: Done,
    ) -> std::result::Result<usize, Refused> {
        let index = &mut self.last_indexes[usize::from(shard.0)];
        *index += 1;
        let record = JournalRecord::Entry { shard: shard.0, term, index: *index };
        self.push(shard == ShardId::METADATA, done, |bytes| {
            entry::put(&record, bytes);
            entry::encode_proposal(time_ms, commands, bytes);
        })
    }

    /// Queues the record that `encode` writes, and returns how many bytes the frame grew by.
    pub fn push(
        &mut self,
        always_syncs: bool,
        done: Done,
        encode: impl FnOnce(&mut Vec<u8>),
    ) -> std::result::Result<usize, Refused> {
        if self.closed {
            return Err(Refused);
        }
        let Frame { bytes, waiters, needs_sync } = &mut self.frame;
        let before = bytes.len();
        bytes.resize(before.max(HEADER_BYTES), 0);
        encode(bytes);
        waiters.push(done);
        *needs_sync |= self.fsync || always_syncs;
        Ok(bytes.len() - before)
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }
}

pub(super) struct Writer {
    pub journal: Journal,
    /// The frame in flight. One that the disk refused stays here and is tried again, so the log never has a gap.
    frame: Frame,
    is_retry: bool,
    /// The last frame was synced, and no later frame says so yet.
    owes_receipt: bool,
    results: Vec<AppendResult>,
}

impl Writer {
    pub fn new(journal: Journal) -> Self {
        Self { journal, frame: Frame::default(), is_retry: false, owes_receipt: false, results: Vec::new() }
    }

    pub fn roll_between_frames(&mut self, files: &Files) {
        if !self.is_retry {
            self.journal.roll(files);
        }
    }
}

/// Applies the records in a frame's payload, calling `applied` after each.
pub(super) fn apply(
    shards: &[Shard],
    mut payload: &[u8],
    results: &mut Vec<AppendResult>,
    mut applied: impl FnMut(&[AppendResult]),
) -> std::result::Result<(), String> {
    let mut commands = Vec::new();
    while !payload.is_empty() {
        let shard = |id: u16| shards.get(usize::from(id)).ok_or("a record names an unknown shard");
        results.clear();
        match entry::take(&mut payload).map_err(|error| error.to_string())? {
            JournalRecord::Entry { shard: id, term, index } => {
                let time_ms = entry::decode_proposal(&mut payload, &mut commands).map_err(|error| error.to_string())?;
                shard(id)?.apply_entry(term, index, time_ms, &commands, results);
            }
            JournalRecord::Replica { shard: id, serial, change } => shard(id)?.replica.lock().replay(serial, change),
        }
        applied(results);
    }
    Ok(())
}

impl Shared {
    /// Leaves every queued entry in doubt. Returns false if that was done before.
    pub(super) fn fail(&self) -> bool {
        let mut queue = self.queue.lock();
        queue.closed = true;
        let (is_first, in_doubt) = (!std::mem::replace(&mut queue.failed, true), std::mem::take(&mut queue.frame));
        // A waiter that is dropped may want a lock under which another thread is proposing.
        drop(queue);
        drop(in_doubt);
        is_first
    }

    pub(super) fn commit_or_hand_over(&self) {
        if !self.options.fsync
            && let Some(mut writer) = self.writer.try_lock()
            && self.take_queued(&mut writer, |frame| !frame.needs_sync && frame.bytes.len() <= INLINE_BYTES)
            && self.commit_frame(&mut writer).is_ok()
        {
            return;
        }
        self.queue.lock().summoned = true;
        self.queued.notify_one();
    }

    /// Puts the queued frame in flight, if none is and it `suits`.
    fn take_queued(&self, writer: &mut Writer, suits: impl Fn(&Frame) -> bool) -> bool {
        let queued = &mut self.queue.lock().frame;
        let takes = !writer.is_retry && suits(queued);
        if takes {
            std::mem::swap(queued, &mut writer.frame);
        }
        takes
    }

    /// Commits what is queued, on this thread.
    pub(super) fn commit_queued(&self) -> Result<()> {
        let writer = &mut *self.writer.lock();
        self.take_queued(writer, |_| true);
        self.commit_frame(writer)
    }

    fn commit_frame(&self, writer: &mut Writer) -> Result<()> {
        let Writer { journal, frame, is_retry, owes_receipt, results } = writer;
        if frame.waiters.is_empty() {
            return Ok(());
        }
        if !*is_retry && !journal.has_room_for(frame.bytes.len()) {
            journal.roll(&self.files);
        }
        *is_retry = true;
        journal.write(&mut frame.bytes)?;
        if frame.needs_sync {
            let started = Instant::now();
            journal.sync()?;
            self.fsyncs.record(started.elapsed());
        }
        *is_retry = false;
        *owes_receipt = std::mem::take(&mut frame.needs_sync);

        let mut waiters = frame.waiters.drain(..);
        apply(&self.shards, &frame.bytes[HEADER_BYTES..], results, |results| {
            let done = waiters.next().expect("each entry has a waiter");
            // The rest of the frame is committed too, and has to be applied whatever one waiter does.
            let _ = catch_unwind(AssertUnwindSafe(|| done(results)));
        })
        .map_err(|reason| Error::damaged(&self.options.dir, reason))?;

        let bytes = frame.bytes.len() as u64;
        frame.bytes.clear();
        frame.bytes.shrink_to(KEPT_BYTES);
        self.volume.queued_bytes.fetch_sub(bytes as i64, Relaxed);
        self.note_written(bytes, journal.is_half_full());
        Ok(())
    }

    /// Writes an empty frame, which lets recovery tell damage to the frame before it from a torn tail.
    fn write_receipt(&self) {
        let writer = &mut *self.writer.lock();
        if std::mem::take(&mut writer.owes_receipt) && !writer.is_retry {
            // If this fails, the next frame takes its place.
            let _ = writer.journal.write(&mut [0; HEADER_BYTES]);
        }
    }

    /// The journal's thread.
    pub(super) fn run_commits(&self) {
        let mut just_wrote = true;
        loop {
            let mut queue = self.queue.lock();
            let is_idle = |queue: &mut Queue| queue.frame.waiters.is_empty() && !queue.summoned && !queue.closed;
            if !just_wrote {
                self.queued.wait_while(&mut queue, is_idle);
            } else if self.queued.wait_while_for(&mut queue, is_idle, QUIET).timed_out() {
                drop(queue);
                self.write_receipt();
                just_wrote = false;
                continue;
            }
            let (closed, failed) = (queue.closed, queue.failed);
            queue.summoned = false;
            drop(queue);
            just_wrote = true;
            if failed || !self.commit_until_done() {
                self.fail();
                let _in_doubt = std::mem::take(&mut self.writer.lock().frame);
                return;
            }
            if closed && self.queue.lock().frame.waiters.is_empty() {
                return self.write_receipt();
            }
        }
    }

    /// Outlasts a full disk. Returns false if the frame in flight will never be committed.
    fn commit_until_done(&self) -> bool {
        while let Err(error) = self.commit_queued() {
            let may_pass = matches!(error, Error::Io { .. });
            if !may_pass || !self.volume.stalled.swap(true, Relaxed) {
                self.report("cannot write the journal, so writes are refused", error);
                self.ask(|chores| chores.check = true);
            }
            let mut queue = self.queue.lock();
            if !self.queued.wait_while_for(&mut queue, |queue| !queue.closed, RETRY).timed_out() {
                return false;
            }
        }
        if self.volume.stalled.swap(false, Relaxed) {
            tracing::info!("the journal can be written again");
        }
        true
    }
}
