//! What surrounds a coordinator in a test: topics, a clock and a log.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kafka_protocol::protocol::StrBytes;
use kohort_groups::{Config, Coordinator, GroupConfig, Loader, Metadata, Output, Record, Records, Step, Time, Topic};
use uuid::Uuid;

#[derive(Default)]
pub struct World {
    pub now_ms: u64,
    pub topics: BTreeMap<String, Topic>,
    pub group_config: GroupConfig,
    topics_made: u128,
    created_at_ms: HashMap<String, i64>,
}

impl World {
    pub fn with_topics(topics: &[(&str, i32)]) -> Self {
        let mut world = Self::default();
        topics.iter().for_each(|(name, partitions)| world.create_topic(name, *partitions));
        world
    }

    /// It replaces any topic of that name, under a new id.
    pub fn create_topic(&mut self, name: &str, partitions: i32) {
        self.topics_made += 1;
        self.created_at_ms.insert(name.to_owned(), self.wall_ms());
        self.topics.insert(name.to_owned(), Topic { id: Uuid::from_u128(self.topics_made), partitions });
    }

    pub fn wall_ms(&self) -> i64 {
        1_000_000_000_000 + self.now_ms as i64
    }

    pub fn step<'a, W>(&'a self, output: &'a mut Output<W>) -> Step<'a, W> {
        let now = Time { monotonic_ms: self.now_ms, wall_ms: self.wall_ms() };
        Step { now, metadata: self, output }
    }

    pub fn load<W>(&self, config: &Arc<Config>, seed: u64, log: &[Stored], output: &mut Output<W>) -> Coordinator<W> {
        self.load_with_history(config, seed, log, &[], output)
    }

    pub fn load_with_history<W>(
        &self,
        config: &Arc<Config>,
        seed: u64,
        log: &[Stored],
        history: &[Stored],
        output: &mut Output<W>,
    ) -> Coordinator<W> {
        let mut loader = Loader::new(config.clone(), seed);
        history.iter().for_each(|(key, value)| loader.replay_history(Record { key, value: value.as_deref() }));
        log.iter().for_each(|(key, value)| loader.replay(Record { key, value: value.as_deref() }).unwrap());
        loader.loaded(&mut self.step(output)).unwrap()
    }
}

impl Metadata for World {
    fn topic(&self, name: &str) -> Option<Topic> {
        self.topics.get(name).copied()
    }

    fn topic_name(&self, id: Uuid) -> Option<StrBytes> {
        self.topics.iter().find(|(_, topic)| topic.id == id).map(|(name, _)| name.clone().into())
    }

    fn topic_created_at_ms(&self, name: &str) -> Option<i64> {
        self.created_at_ms.get(name).copied().filter(|_| self.topics.contains_key(name))
    }

    fn for_each_topic_name(&self, visit: &mut dyn FnMut(&str)) {
        self.topics.keys().for_each(|name| visit(name));
    }

    fn group_config(&self, _: &str) -> GroupConfig {
        self.group_config
    }
}

/// A record in the log.
pub type Stored = (Vec<u8>, Option<Vec<u8>>);

pub fn take_records(records: &mut Records) -> Vec<Stored> {
    let stored = records.iter().map(|record| (record.key.to_vec(), record.value.map(<[u8]>::to_vec))).collect();
    records.clear();
    stored
}

/// Compacts the first `end` records: each key keeps its last. Tombstones go too unless they are still young.
pub fn compact(log: &mut Vec<Stored>, end: usize, keep_tombstones: bool) {
    let last: HashMap<_, _> = log[..end].iter().enumerate().map(|(at, (key, _))| (key.clone(), at)).collect();
    let mut positions = 0..;
    log.retain(|(key, value)| {
        let at = positions.next().unwrap();
        at >= end || (last[key] == at && (value.is_some() || keep_tombstones))
    });
}
