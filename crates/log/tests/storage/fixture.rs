//! A store to test, and ways to wait for it.

use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use kohort_log::disk::Disk;
use kohort_log::{
    AppendResult, Command, Compaction, Identity, Options, Partition, PartitionId, Rolling, ShardId, Store, Trigger,
};
use uuid::Uuid;

use crate::batches::{Message, plain};
use crate::sim::SimDisk;

pub const DIR: &str = "/var/data";
pub const SHARD: ShardId = ShardId(1);
pub const PATIENCE: Duration = Duration::from_secs(120);
/// Compacts whatever is sealed and dirty, and keeps tombstones for ever.
pub const EAGER: Compaction = Compaction {
    trigger: Trigger::DirtyRatio(0.0),
    min_lag_ms: 0,
    max_lag_ms: i64::MAX,
    delete_retention_ms: i64::MAX,
    map_bytes: 1 << 20,
};

pub fn seeds(usual_count: u64) -> Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    number("KOHORT_TEST_SEED").map_or(0..number("KOHORT_TEST_SEEDS").unwrap_or(usual_count), |seed| seed..seed + 1)
}

pub fn options(disk: impl Disk + 'static) -> Options {
    Options {
        is_replicated: false,
        disk: Arc::new(disk),
        dir: DIR.into(),
        identity: Identity { cluster_id: "test-cluster".to_owned(), data_shards: 2 },
        fsync: true,
        checkpoint_bytes: u64::MAX,
        reserve_bytes: Some(0),
        max_open_files: 64,
        on_failure: Box::new(|_| {}),
    }
}

pub fn id(index: i32) -> PartitionId {
    PartitionId { topic: Uuid::from_u128(0xabc), index }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The receiver gets the entry's results, or is disconnected if the entry is refused or in doubt.
pub fn propose(store: &Store, shard: ShardId, now_ms: i64, commands: &[Command]) -> mpsc::Receiver<Vec<AppendResult>> {
    let (sender, receiver) = mpsc::channel();
    let done = Box::new(move |results: &[AppendResult]| drop(sender.send(results.to_vec())));
    let _ = store.propose(shard, store.shard(shard).term(), now_ms, commands, done);
    store.commit();
    receiver
}

/// A store whose partition 0 is open.
pub struct Log {
    pub disk: SimDisk,
    pub store: Store,
    pub now_ms: i64,
}

impl Log {
    pub fn new(segment_bytes: u64) -> Self {
        Self::with(SimDisk::new(1 << 30), segment_bytes, |_| {})
    }

    pub fn with(disk: SimDisk, segment_bytes: u64, change: impl FnOnce(&mut Options)) -> Self {
        let mut options = options(disk.clone());
        change(&mut options);
        let log = Self { disk, store: Store::open(options).unwrap(), now_ms: 0 };
        log.run(Command::Open { partition: id(0), rolling: Rolling { segment_bytes, segment_ms: i64::MAX } });
        log
    }

    /// Opens the store again, from a checkpoint or by replay.
    pub fn reopen(&mut self, checkpoint: bool) {
        self.store.close(checkpoint);
        self.disk.restart();
        self.store = Store::open(options(self.disk.clone())).unwrap();
    }

    pub fn partition(&self) -> Arc<Partition> {
        self.store.shard(SHARD).partition(id(0)).unwrap()
    }

    pub fn run(&self, command: Command) -> Vec<AppendResult> {
        propose(&self.store, SHARD, self.now_ms, &[command]).recv_timeout(PATIENCE).unwrap()
    }

    pub fn append(&self, batch: &[u8]) -> AppendResult {
        self.run(Command::Append { partition: id(0), batch })[0]
    }

    pub fn write(&self, messages: &[Message]) -> i64 {
        self.append(&plain(messages)).unwrap().base_offset
    }

    pub fn advance_start(&self, offset: i64) {
        self.run(Command::AdvanceStart { partition: id(0), offset });
    }

    /// Compacts until there is nothing to do, and returns the number of passes.
    pub fn compact(&self, policy: Compaction) -> usize {
        (0..100).find(|_| !self.partition().compact(&policy, self.now_ms, &|| true).unwrap()).expect("it never ends")
    }
}
