//! A store lives many lives on one disk. Each ends in a kill, a power cut, a failed sync or a full disk, often
//! during recovery, and the next must find a prefix of each shard's entries that holds all that was promised.
//!
//! A seed fixes the workload and the faults. The store's threads still interleave freely, so a failure may need a
//! few runs of its seed to show again.

pub mod model;
mod workload;

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use fastrand::Rng;
use kohort_log::{AppendResult, Command, Compaction, Options, Rolling, ShardId, Store, Trigger};

use self::model::{ShardModel, Step, check_compacted};
use self::workload::{counter, is_compacted};
use crate::batches::consume;
use crate::fixture::{EAGER, PATIENCE, options, propose, seeds};
use crate::sim::{DiskBug, Fault, SimDisk};

const LIVES: usize = 12;
const SHARDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bug {
    Disk(DiskBug),
    /// Compacted partitions are read as if the cleaner had dropped their tombstones too soon.
    DroppedTombstone,
}

#[derive(Default)]
struct History {
    /// What the last recovery found, and the entries proposed since.
    recovered: ShardModel,
    entries: Vec<Vec<Step>>,
    /// With all of `entries`.
    expected: ShardModel,
    term: Option<i32>,
    /// How many of `entries` must survive a kill, and how many a power cut.
    acknowledged: usize,
    durable: usize,
}

struct InFlight {
    shard: usize,
    offsets: Vec<i64>,
    reply: Receiver<Vec<AppendResult>>,
}

struct Run {
    random: Rng,
    disk: SimDisk,
    fsync: bool,
    bug: Option<Bug>,
    rolling: Rolling,
    now_ms: i64,
    shards: [History; SHARDS],
    in_flight: VecDeque<InFlight>,
}

fn run(seed: u64, fsync: bool, bug: Option<Bug>) -> Result<(), String> {
    let mut random = Rng::with_seed(seed);
    // A small disk keeps journal files small, so that they are often changed and used again.
    let disk = SimDisk::new(random.u64(2 << 20..3 << 20));
    if let Some(Bug::Disk(bug)) = bug {
        disk.state().bug = Some(bug);
    }
    let rolling = Rolling { segment_bytes: [300, 3000, 60_000][random.usize(..3)], segment_ms: i64::MAX };
    let (shards, in_flight) = Default::default();
    let mut run = Run { random, disk, fsync, bug, rolling, now_ms: 0, shards, in_flight };
    (0..=LIVES).try_for_each(|life| run.live(life == LIVES).map_err(|why| format!("seed {seed}, life {life}: {why}")))
}

impl Run {
    fn live(&mut self, is_last: bool) -> Result<(), String> {
        let fault = [Fault::FailSync, Fault::Fill].get(self.random.usize(..8)).copied().unwrap_or(Fault::Halt);
        let most_steps = [15, 150, 500][self.random.usize(..3)];
        self.disk.state().fuse = Some((self.random.u32(..most_steps), fault)).filter(|_| !is_last);
        let options = Options {
            fsync: self.fsync,
            checkpoint_bytes: [1, 5000, 40_000, u64::MAX][self.random.usize(..4)],
            max_open_files: self.random.usize(1..8),
            ..options(self.disk.clone())
        };
        match Store::open(options) {
            Ok(store) => {
                self.check(&store)?;
                self.work(&store)?;
                self.stop(store)?;
            }
            Err(_) if self.disk.state().struck.is_some() => {}
            Err(error) => return Err(format!("the store does not open: {error}")),
        }
        self.disk.restart();
        if self.random.u8(..3) > 0 {
            self.disk.cut_power(&mut self.random);
            self.shards.iter_mut().for_each(|shard| shard.acknowledged = shard.durable);
        }
        Ok(())
    }

    fn check(&mut self, store: &Store) -> Result<(), String> {
        // Reading must not be disturbed. Only the background thread can have burnt the fuse since the start.
        let (fuse, struck) = {
            let mut disk = self.disk.state();
            (disk.fuse.take(), disk.struck.take())
        };
        for (index, history) in self.shards.iter_mut().enumerate() {
            let shard = store.shard(ShardId(index as u16));
            let before = history.recovered.0.get(&counter(index)).map_or(0, |counter| counter.bounds.end);
            let survived = shard.partition(counter(index)).map_or(0, |counter| counter.bounds().end) - before;
            if survived < history.acknowledged as i64 {
                return Err(format!("shard {index} lost {} entries", history.acknowledged as i64 - survived));
            }
            if history.term >= Some(shard.term()) {
                return Err(format!("shard {index} repeats term {}", shard.term()));
            }
            let mut model = std::mem::take(&mut history.recovered);
            for entry in &history.entries[..survived as usize] {
                model.apply(entry, history.term.unwrap());
            }
            if shard.partitions().len() != model.0.len() {
                return Err(format!(
                    "shard {index} has {} partitions, not {}",
                    shard.partitions().len(),
                    model.0.len()
                ));
            }
            for (&id, expected) in &model.0 {
                let partition = shard.partition(id).ok_or(format!("lost {id:?}"))?;
                let mut found = consume(&partition);
                if partition.bounds() != expected.bounds || !is_compacted(id) && found != expected.records {
                    return Err(format!("{id:?} differs: {:?}, expected {:?}", partition.bounds(), expected.bounds));
                }
                if self.bug == Some(Bug::DroppedTombstone) {
                    found.retain(|record| record.message.value.is_some() || !is_compacted(id));
                }
                check_compacted(&expected.records, &found)?;
            }
            *history =
                History { recovered: model.clone(), expected: model, term: Some(shard.term()), ..History::default() };
        }
        let mut disk = self.disk.state();
        (disk.fuse, disk.struck) = (fuse, struck);
        Ok(())
    }

    fn work(&mut self, store: &Store) -> Result<(), String> {
        for shard in 0..SHARDS {
            self.propose(store, shard, workload::retries(shard, &self.shards[shard].expected));
        }
        for _ in 0..self.random.usize(..60) {
            self.now_ms += 1;
            // Metadata is rare, and with fsync off it is all that causes a sync.
            let shard = if self.random.u8(..12) == 0 { 0 } else { self.random.usize(1..SHARDS) };
            let entry = workload::entry(&mut self.random, shard, &self.shards[shard].expected, self.now_ms);
            self.propose(store, shard, entry);
            if self.random.u8(..6) == 0 {
                self.compact(store, shard)?;
            }
            if self.random.bool() && !self.collect_replies()? {
                break;
            }
        }
        Ok(())
    }

    fn propose(&mut self, store: &Store, shard: usize, entry: Vec<Step>) {
        let commands = entry.iter().map(|step| match *step {
            Step::Open(partition) => Command::Open { partition, rolling: self.rolling },
            Step::Drop(partition) => Command::Drop { partition },
            Step::Append(partition, ref append) => Command::Append { partition, batch: &append.bytes },
            Step::AdvanceStart(partition, offset) => Command::AdvanceStart { partition, offset },
        });
        let reply = propose(store, ShardId(shard as u16), self.now_ms, &commands.collect::<Vec<_>>());
        let history = &mut self.shards[shard];
        let offsets = history.expected.apply(&entry, history.term.unwrap());
        history.entries.push(entry);
        self.in_flight.push_back(InFlight { shard, offsets, reply });
    }

    fn compact(&mut self, store: &Store, shard: usize) -> Result<(), String> {
        let trigger = if self.random.bool() { Trigger::DirtyRatio(0.1) } else { Trigger::Outgrown(0) };
        let policy = Compaction { trigger, delete_retention_ms: self.random.i64(0..30), ..EAGER };
        for partition in store.shard(ShardId(shard as u16)).partitions().iter().filter(|p| is_compacted(p.id())) {
            match partition.compact(&policy, self.now_ms, &|| true) {
                Ok(_) | Err(kohort_log::Error::Io { .. }) => {}
                Err(error) => return Err(error.to_string()),
            }
        }
        Ok(())
    }

    /// Waits for the entries in flight. Returns false if a fault keeps one from being answered.
    fn collect_replies(&mut self) -> Result<bool, String> {
        let start = Instant::now();
        while let Some(InFlight { shard, offsets, reply }) = self.in_flight.front() {
            let results = match reply.recv_timeout(Duration::from_millis(1)) {
                Ok(results) => results,
                Err(_) if self.disk.state().struck.is_some() => return Ok(false),
                Err(RecvTimeoutError::Timeout) if start.elapsed() < PATIENCE => continue,
                Err(error) => return Err(format!("an entry got no answer from a sound disk: {error}")),
            };
            if !results.iter().map(|result| result.map(|at| at.base_offset)).eq(offsets.iter().copied().map(Ok)) {
                return Err(format!("appends gave {results:?}, not offsets {offsets:?}"));
            }
            self.shards[*shard].acknowledged += 1;
            if self.fsync || *shard == 0 {
                self.all_is_durable();
            }
            self.in_flight.pop_front();
        }
        Ok(true)
    }

    fn all_is_durable(&mut self) {
        self.shards.iter_mut().for_each(|shard| shard.durable = shard.acknowledged);
    }

    fn stop(&mut self, store: Store) -> Result<(), String> {
        let is_clean = self.random.u8(..4) == 0;
        if !is_clean {
            self.disk.state().struck = Some(Fault::Halt);
        }
        store.close(is_clean);
        self.collect_replies()?;
        self.in_flight.clear();
        if self.disk.state().struck.is_none() {
            self.all_is_durable();
        }
        Ok(())
    }
}

#[test]
fn nothing_acknowledged_is_lost() {
    seeds(25).for_each(|seed| run(seed, true, None).unwrap());
}

#[test]
fn without_fsync_a_prefix_survives_and_so_does_all_metadata() {
    seeds(25).for_each(|seed| run(seed, false, None).unwrap());
}

#[track_caller]
fn assert_caught(bug: Bug, symptoms: &[&str]) {
    let failure = (0..300).find_map(|seed| run(seed, true, Some(bug)).err()).expect("the bug went unnoticed");
    assert!(symptoms.iter().any(|symptom| failure.contains(symptom)), "{failure}");
}

#[test]
fn catches_a_reply_before_its_fsync() {
    assert_caught(Bug::Disk(DiskBug::ReplyBeforeFsync), &["entries", "repeats term", ".journal is damaged"]);
}

#[test]
fn catches_a_trim_before_the_segments_are_synced() {
    assert_caught(Bug::Disk(DiskBug::TrimBeforeSegmentSync), &[".log is damaged", ".index is damaged"]);
}

#[test]
fn catches_a_missing_sync_of_any_directory() {
    assert_caught(Bug::Disk(DiskBug::NoSyncOfDir("segments")), &["is damaged"]);
    for dir in ["journal", "data", "var"] {
        assert_caught(Bug::Disk(DiskBug::NoSyncOfDir(dir)), &["entries", "repeats term", "does not open"]);
    }
}

#[test]
fn catches_a_dropped_tombstone() {
    assert_caught(Bug::DroppedTombstone, &["came back"]);
}
