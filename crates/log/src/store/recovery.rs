//! A start: check everything, cut the segments back to the checkpoint, replay the journal, and begin a new term.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashSet;
use parking_lot::{Condvar, Mutex};

use super::commit::{self, Queue, Writer};
use super::{Options, ShardId, Shared};
use crate::checkpoint::Checkpoint;
use crate::directory::Directory;
use crate::entry::Command;
use crate::error::{At, Error, Result};
use crate::journal::{self, Files, Journal, Position, Reader};
use crate::shard::Shard;
use crate::volume::Volume;

/// How much of the newest segments a start reads back. Reading them all would make a start grow with the log.
const VERIFIED_BYTES: u64 = 32 << 20;
/// Each start adds a journal file and opens all the others. Past this many, it checkpoints before it is done, so that
/// a broker that keeps failing soon after its start never runs out of descriptors.
const MAX_JOURNAL_FILES: usize = 32;

pub(super) fn recover(mut options: Options) -> Result<Shared> {
    let disk = options.disk.clone();
    let (directory, identity) = Directory::open(&*disk, &options.dir)?;
    let is_new = identity.is_none();
    options.identity = identity.unwrap_or(options.identity);
    let volume =
        Arc::new(Volume::new(disk.clone(), directory.segments(), options.max_open_files, options.reserve_bytes));
    let checkpoint = Checkpoint::read(&*disk, &options.dir, usize::from(options.identity.data_shards) + 1)?;
    let shards: Vec<_> = checkpoint.shards.into_iter().map(|manifest| Shard::restore(&volume, manifest)).collect();

    let journal_dir = directory.journal();
    let mut listed = journal::list(&*disk, &journal_dir)?;
    let (mut sequence, mut replayed_bytes) = (Position::FIRST.sequence, 0);
    if !is_new {
        // Nothing is changed until all has been checked, so that a refused directory is as it was found.
        let mut reader = Reader::new(&listed, &journal_dir, checkpoint.replay_from)?;
        while reader.next()?.is_some() {}
        reader.check_tail()?;
        let cuts = check_segments(&volume, &shards)?;
        reader.sync()?;
        // A killed process may also leave a checkpoint that is renamed into place, but not durably.
        disk.sync_dir(&options.dir)?;
        cuts.make(&volume)?;

        let mut reader = Reader::new(&listed, &journal_dir, checkpoint.replay_from)?;
        while let Some(payload) = reader.next()? {
            replayed_bytes += payload.len() as u64;
            let applied = commit::apply(&shards, payload, &mut Vec::new(), |_| {});
            applied.map_err(|reason| Error::damaged(reader.path(), reason))?;
        }
        sequence = reader.next_sequence();
        if !options.is_replicated && shards.iter().any(|shard| shard.replica.lock().is_used()) {
            let reason = "it belongs to a node of a cluster, and no controller.quorum.voters are set".to_owned();
            return Err(Error::Unusable { path: options.dir, reason });
        }
    }

    // Each start that failed on a full disk has left an empty file.
    let last_needed = if is_new { 0 } else { checkpoint.replay_from.file };
    for empty in listed.extract_if(.., |file| file.bytes == 0 && file.number > last_needed) {
        disk.remove(&empty.path).at(&empty.path)?;
    }
    let has_many_files = listed.len() > MAX_JOURNAL_FILES;
    let existing = listed.into_iter().map(|file| (file.number, file.path)).collect();
    let files = Files::new(disk.clone(), &journal_dir, options.fsync, existing);
    let writer = Writer::new(Journal::start(&files, sequence, volume.room_bytes())?);
    if is_new {
        directory.found(&*disk, &options.identity)?;
    }
    let shared = Shared {
        directory: Mutex::new(Some(directory)),
        queue: Mutex::new(Queue::new(&shards, options.fsync)),
        queued: Condvar::new(),
        writer: Mutex::new(writer),
        chores: Mutex::default(),
        chores_changed: Condvar::new(),
        fsyncs: Default::default(),
        unchecked_bytes: AtomicU64::new(replayed_bytes),
        checkpoint_rarity: 1.into(),
        options,
        volume,
        shards,
        files,
    };
    if !is_new && !shared.options.is_replicated {
        raise_terms(&shared)?;
    }
    if has_many_files {
        shared.checkpoint_at_start()?;
    }
    Ok(shared)
}

/// A restart may have lost unsynced records, and clients learn of that from a new leader epoch.
fn raise_terms(shared: &Shared) -> Result<()> {
    for (id, shard) in (0..).zip(&shared.shards) {
        let queued =
            shared.queue.lock().push_entry(ShardId(id), shard.term() + 1, 0, &[Command::Barrier], Box::new(|_| {}));
        shared.volume.queued_bytes.fetch_add(queued.expect("the queue is new") as i64, Relaxed);
    }
    shared.commit_queued()
}

/// What was written after the checkpoint. Replay writes it again.
#[derive(Default)]
struct Cuts {
    truncate: Vec<(PathBuf, u64)>,
    remove: Vec<PathBuf>,
}

impl Cuts {
    fn make(self, Volume { disk, .. }: &Volume) -> Result<()> {
        for (path, bytes) in self.truncate {
            disk.open(&path, false).and_then(|file| file.truncate(bytes)).at(&path)?;
        }
        self.remove.iter().try_for_each(|path| disk.remove(path).at(path))
    }
}

fn check_segments(volume: &Volume, shards: &[Shard]) -> Result<Cuts> {
    let partitions = shards.iter().flat_map(Shard::partitions);
    let mut segments = Vec::new();
    for partition in partitions {
        segments.extend(partition.snapshot(|_| true).1.into_iter().map(|segment| (partition.clone(), segment)));
    }
    let (mut cuts, mut named) = (Cuts::default(), HashSet::default());
    let spools = segments.iter().flat_map(|(_, segment)| [&segment.log, &segment.index]);
    for spool in spools.filter(|spool| spool.bytes() > 0) {
        let (path, wanted) = (&spool.file.path, spool.bytes());
        match volume.disk.size(path).at(path) {
            Err(error) if error.is(ErrorKind::NotFound) => return Err(Error::damaged(path, "the file is missing")),
            Err(error) => return Err(error),
            Ok(bytes) if bytes < wanted => {
                return Err(Error::damaged(path, format_args!("it has {bytes} bytes, and should have {wanted}")));
            }
            Ok(bytes) if bytes > wanted => cuts.truncate.push((path.clone(), wanted)),
            Ok(_) => {}
        }
        named.insert(path.clone());
    }
    let dir = &volume.segments_dir;
    let ours =
        volume.disk.list(dir).at(dir)?.into_iter().filter(|name| name.ends_with(".log") || name.ends_with(".index"));
    cuts.remove = ours.map(|name| dir.join(name)).filter(|path| !named.contains(path)).collect();

    segments.sort_by_key(|(_, segment)| std::cmp::Reverse(segment.summary.modified_ms));
    let mut budget_bytes = VERIFIED_BYTES;
    for (partition, segment) in &segments {
        segment.check_tail(budget_bytes, |offset| partition.epoch_at(offset))?;
        // Opening a file costs as much as reading some pages of one.
        budget_bytes = budget_bytes.saturating_sub(segment.log.bytes().max(16 << 10));
        if budget_bytes == 0 {
            break;
        }
    }
    Ok(cuts)
}
