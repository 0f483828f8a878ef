//! Copying a shard to another store, in bounded memory.
//!
//! 1. The sender describes the shard as of one applied entry.
//! 2. The receiver names the offset from which it needs each partition.
//! 3. The sender streams those batches, and the receiver stages them in segments that no checkpoint names yet.
//! 4. [`Store::install`] puts them in place all at once.

use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use bytes::Bytes;
use foldhash::HashSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::disk::Wait;
use crate::partition::{Ledger, Partition, Segment, Summary};
use crate::volume::Volume;
use crate::{LogId, PartitionId, ShardId, Store};

/// The most for one message or batch. Memory is taken only as the bytes arrive.
const MAX_MESSAGE_BYTES: u32 = 1 << 30;
const BUFFER_BYTES: usize = 256 << 10;
/// Asks for nothing of a partition.
const NOTHING: i64 = i64::MAX;

#[derive(Serialize, Deserialize)]
struct Description {
    term: i32,
    applied: Option<LogId>,
    membership: Option<(LogId, Bytes)>,
    partitions: Vec<(PartitionId, Ledger)>,
}

/// A received snapshot. Dropping it removes its files.
pub struct Staged {
    volume: Arc<Volume>,
    description: Description,
    /// One for each partition of the description.
    parts: Vec<Part>,
    _pin: Arc<()>,
}

struct Part {
    /// The receiver keeps its own segments before this offset. `None` keeps none.
    from: Option<i64>,
    segments: Vec<Segment>,
}

impl Staged {
    pub fn applied(&self) -> Option<LogId> {
        self.description.applied
    }

    pub fn membership(&self) -> Option<&(LogId, Bytes)> {
        self.description.membership.as_ref()
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // What cannot be removed now is removed at the next start.
        self.parts.drain(..).flat_map(|part| part.segments).for_each(|segment| _ = segment.abandon(&self.volume));
    }
}

impl Store {
    /// Blocks until the receiver at the other end of `stream` has been sent what it lacks.
    pub fn send_snapshot(&self, id: ShardId, mut stream: impl Read + Write) -> io::Result<()> {
        let shard = self.shard(id);
        let applying = shard.applied_index.lock();
        let (applied, membership) = self.with_replica(id, |replica| (replica.applied, replica.membership.clone()));
        // Holding the segments keeps their files on disk, whatever retention and compaction do meanwhile.
        let image = shard.partitions().into_iter().map(|partition| {
            let state = partition.state.lock();
            ((partition.id(), state.ledger.clone()), state.segments.clone())
        });
        let (partitions, segments): (_, Vec<_>) = image.unzip();
        let description = Description { term: shard.term(), applied, membership, partitions };
        drop(applying);

        write_message(&mut stream, &description)?;
        let wanted: Vec<i64> = read_message(&mut stream)?;
        if wanted.len() != segments.len() {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut stream = BufWriter::with_capacity(BUFFER_BYTES, stream);
        for (from, segments) in wanted.into_iter().zip(segments) {
            for segment in segments.into_iter().filter(|segment| segment.summary.end_offset > from) {
                let mut batches = segment.batches_from(segment.locate(from, Wait::Yes).map_err(io::Error::other)?.0);
                while let Some(batch) = batches.next().map_err(io::Error::other)? {
                    write_bytes(&mut stream, batch.bytes)?;
                }
            }
            write_bytes(&mut stream, &[])?;
        }
        stream.flush()
    }

    /// Blocks until a snapshot is staged. A partition for which `stays` holds is left as it is, if the shard has it.
    pub fn receive_snapshot(
        &self,
        id: ShardId,
        mut stream: impl Read + Write,
        now_ms: i64,
        stays: impl Fn(PartitionId) -> bool,
    ) -> io::Result<Staged> {
        let (shard, pin) = (self.shard(id), Arc::new(()));
        let description: Description = read_message(&mut stream)?;
        // Consensus will not install a snapshot that brings nothing new.
        let is_stale =
            self.with_replica(id, |replica| replica.applied.is_some() && replica.applied >= description.applied);
        if !is_stale && shard.volume.is_short_of_space() {
            self.delete_ahead(id, &description);
        }
        let part = |(id, theirs): &(PartitionId, Ledger)| {
            let from = match shard.partition(*id) {
                _ if is_stale => Some(NOTHING),
                Some(_) if stays(*id) => Some(NOTHING),
                ours => ours.and_then(|ours| resume_from(&ours, theirs, &pin)),
            };
            Part { from, segments: Vec::new() }
        };
        let parts: Vec<_> = description.partitions.iter().map(part).collect();
        write_message(&mut stream, &parts.iter().map(|part| part.from.unwrap_or(0)).collect::<Vec<_>>())?;

        let mut staged = Staged { volume: shard.volume.clone(), description, parts, _pin: pin };
        let (mut stream, mut bytes) = (BufReader::with_capacity(BUFFER_BYTES, stream), Vec::new());
        for ((id, ledger), part) in staged.description.partitions.iter().zip(&mut staged.parts) {
            while !read_bytes(&mut stream, &mut bytes)?.is_empty() {
                if self.is_closed() || !shard.volume.admit(bytes.len() as u64) && shard.volume.is_exhausted() {
                    return Err(ErrorKind::StorageFull.into());
                }
                part.stage(&shard.volume, *id, ledger, &bytes, now_ms)?;
            }
        }
        Ok(staged)
    }

    /// Makes the snapshot's deletions first. They are committed, and a full disk has no other way to make room.
    fn delete_ahead(&self, id: ShardId, description: &Description) {
        let shard = self.shard(id);
        let _applying = shard.applied_index.lock();
        drop_others(shard, description);
        for (id, ledger) in &description.partitions {
            shard.partition(*id).inspect(|partition| partition.advance_start(ledger.bounds.start));
        }
    }

    /// Makes the shard what the snapshot describes. That is durable after the next [`Store::checkpoint`].
    pub fn install(&self, id: ShardId, mut staged: Staged) {
        let shard = self.shard(id);
        let _applying = shard.applied_index.lock();
        drop_others(shard, &staged.description);
        let partitions = std::mem::take(&mut staged.description.partitions).into_iter().zip(staged.parts.drain(..));
        for ((id, ledger), part) in partitions.filter(|(_, part)| part.from != Some(NOTHING)) {
            let open = || Arc::new(Partition::new(shard.volume.clone(), id, ledger.rolling));
            let partition = shard.partitions.write().entry(id).or_insert_with(open).clone();
            part.install(&partition, ledger);
        }
        shard.term.store(staged.description.term, Release);
        if self.is_replicated() {
            let replica = &mut *shard.replica.lock();
            (replica.applied, replica.membership) = (staged.description.applied, staged.description.membership.take());
            replica.applied.inspect(|&applied| replica.purge(applied));
        }
    }
}

fn drop_others(shard: &crate::Shard, description: &Description) {
    let kept: HashSet<_> = description.partitions.iter().map(|(id, _)| *id).collect();
    shard.partitions.write().extract_if(|id, _| !kept.contains(id)).for_each(|(_, partition)| partition.drop_data());
}

/// The end of our partition, if theirs simply goes on from there.
fn resume_from(ours: &Partition, theirs: &Ledger, pin: &Arc<()>) -> Option<i64> {
    let state = &mut *ours.state.lock();
    let end = state.ledger.bounds.end;
    // Where they have compacted, they may have dropped a tombstone for a record that we hold.
    if !(theirs.bounds.start.max(theirs.cleaned.clean_until)..=theirs.bounds.end).contains(&end) {
        return None;
    }
    state.pin = Some(Arc::downgrade(pin));
    // Entries that are applied meanwhile then go to segments of their own, which the snapshot's replace.
    if let Some(active) = state.segments.last_mut().filter(|_| end < theirs.bounds.end) {
        active.summary.sealed = true;
    }
    Some(end)
}

impl Part {
    fn stage(
        &mut self,
        volume: &Volume,
        id: PartitionId,
        ledger: &Ledger,
        bytes: &[u8],
        now_ms: i64,
    ) -> io::Result<()> {
        let reached = self.segments.last().map_or(self.from.unwrap_or(0), |last| last.summary.end_offset);
        let is_valid = |batch: &Batch| {
            let header = batch.header;
            batch.is_intact() && header.base_offset() >= reached && header.end_offset() <= ledger.bounds.end
        };
        let batch = Batch::parse(bytes).filter(is_valid).ok_or(ErrorKind::InvalidData)?;
        let base_offset = batch.header.base_offset();
        if let Some(full) = self.segments.last_mut().filter(|last| last.is_over(batch, ledger.rolling, now_ms)) {
            full.summary.sealed = true;
            full.flush(volume).map_err(io::Error::other)?;
        }
        if self.segments.last().is_none_or(|last| last.summary.sealed) {
            // A generation that no file of ours has, since we may hold the same offsets.
            self.segments.push(Segment::empty(
                volume,
                id,
                Summary::new(base_offset, fastrand::u32(1 << 20..1 << 31), now_ms),
            ));
        }
        let active = self.segments.last_mut().expect("one was just made if none was open");
        active.append(volume, batch, base_offset, batch.header.leader_epoch());
        Ok(())
    }

    fn install(mut self, partition: &Partition, mut ledger: Ledger) {
        let state = &mut *partition.state.lock();
        let is_kept = |segment: &Segment| {
            self.from.is_some_and(|from| segment.summary.base_offset < from)
                && segment.summary.end_offset > ledger.bounds.start
        };
        state
            .segments
            .extract_if(.., |segment| !is_kept(segment))
            .for_each(|segment| segment.discard(&partition.volume));
        state.segments.append(&mut self.segments);
        match self.from {
            Some(from) => {
                ledger.cleaned = std::mem::take(&mut state.ledger.cleaned);
                ledger.transactions.keep_before(from, &state.ledger.transactions);
                ledger.transactions.forget_before(ledger.bounds.start);
            }
            None => state.rewrites += 1,
        }
        // The cleaner takes all that was compacted for sealed.
        if let Some(last) =
            state.segments.last_mut().filter(|last| last.summary.base_offset < ledger.cleaned.clean_until)
        {
            last.summary.sealed = true;
        }
        state.ledger = ledger;
        partition.notify(state);
    }
}

fn write_bytes(stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&(bytes.len() as u32).to_be_bytes())?;
    stream.write_all(bytes)
}

fn read_bytes<'a>(stream: &mut impl Read, bytes: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length =
        Some(u32::from_be_bytes(length)).filter(|&length| length <= MAX_MESSAGE_BYTES).ok_or(ErrorKind::InvalidData)?;
    bytes.clear();
    if stream.take(length.into()).read_to_end(bytes)? < length as usize {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

/// Writes a value with its length before it.
pub fn write_message(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    write_bytes(stream, &crate::encode(message))
}

pub fn read_message<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<T> {
    postcard::from_bytes(read_bytes(stream, &mut Vec::new())?)
        .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}
