//! The partitions of one consumer. A fetch looks only at those that are due, so idle ones cost nothing.
//!
//! A fetch without a session gets one for its own duration.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::protocol::StrBytes;
use kohort_log::{Bounds, Partition, PartitionId, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;
use uuid::Uuid;

use super::readable::Readable;
use crate::metadata::Topic;
use crate::wire;

/// A topic as the request names it: by id from version 13.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum TopicKey {
    Name(StrBytes),
    Id(Uuid),
}

impl TopicKey {
    fn new(by_id: bool, name: &str, id: Uuid) -> Self {
        if by_id { Self::Id(id) } else { Self::Name(wire::text(name)) }
    }
}

pub type Key = (TopicKey, i32);

#[derive(Default)]
pub(super) struct Slot {
    pub offset: i64,
    pub max_bytes: usize,
    pub leader_epoch: i32,
    /// The leader epoch of the record before `offset`, or -1.
    pub last_fetched_epoch: i32,
    /// The topic that the key last stood for.
    pub topic: Option<Arc<Topic>>,
    /// What the consumer was last told, if that was no error.
    pub reported: Option<Bounds>,
    pub is_due: bool,
    watch: Option<Watch>,
}

impl Slot {
    /// Has the slot made due again when `partition` no longer has these `bounds`.
    pub fn watch(&mut self, key: &Key, bells: &Arc<Bells>, partition: &Arc<Partition>, bounds: Bounds) {
        self.watch.take_if(|watch| !Arc::ptr_eq(&watch.partition, partition));
        let watch = self.watch.get_or_insert_with(|| Watch {
            partition: partition.clone(),
            bell: Arc::new(Bell { key: key.clone(), bells: bells.clone() }),
        });
        partition.watch(bounds, &watch.bell);
    }
}

struct Watch {
    partition: Arc<Partition>,
    bell: Arc<dyn Watcher>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.partition.unwatch(&self.bell);
    }
}

struct Bell {
    key: Key,
    bells: Arc<Bells>,
}

impl Watcher for Bell {
    fn changed(&self, _: PartitionId) {
        self.bells.rung.lock().push(self.key.clone());
        self.bells.ringing.notify_one();
    }
}

/// The slots whose partitions have changed.
#[derive(Default)]
pub(super) struct Bells {
    rung: Mutex<Vec<Key>>,
    pub ringing: Notify,
}

#[derive(Default)]
pub struct Session {
    pub(super) slots: HashMap<Key, Slot>,
    /// In the order to serve them.
    pub(super) due: VecDeque<Key>,
    pub(super) bells: Arc<Bells>,
    pub readable: Readable,
}

impl Session {
    /// Where a partition was when it was last looked for.
    pub fn shard(&self, key: &Key) -> Option<kohort_log::ShardId> {
        Some(self.slots.get(key)?.topic.as_ref()?.place(key.1)?.0)
    }

    pub fn partition_count(&self) -> usize {
        self.slots.len()
    }

    /// Takes in the partitions that a request adds, moves and forgets.
    pub fn update(&mut self, request: FetchRequest, by_id: bool) {
        for topic in &request.topics {
            let name = TopicKey::new(by_id, &topic.topic, topic.topic_id);
            self.slots.reserve(topic.partitions.len().saturating_sub(self.slots.len()));
            for wanted in &topic.partitions {
                let key = (name.clone(), wanted.partition);
                let slot = self.slots.entry(key.clone()).or_default();
                slot.offset = wanted.fetch_offset;
                slot.max_bytes = wanted.partition_max_bytes.max(0) as usize;
                slot.leader_epoch = wanted.current_leader_epoch;
                slot.last_fetched_epoch = wanted.last_fetched_epoch;
                if !std::mem::replace(&mut slot.is_due, true) {
                    self.due.push_back(key);
                }
            }
        }
        // As on Kafka, a full fetch has nothing to forget.
        if request.session_epoch > 0 && !request.forgotten_topics_data.is_empty() {
            for topic in &request.forgotten_topics_data {
                let name = TopicKey::new(by_id, &topic.topic, topic.topic_id);
                topic.partitions.iter().for_each(|&index| _ = self.slots.remove(&(name.clone(), index)));
            }
            self.due.retain(|key| self.slots.contains_key(key));
        }
    }

    pub(super) fn make_all_due(&mut self) {
        let idle = self.slots.iter_mut().filter(|(_, slot)| !slot.is_due);
        self.due.extend(idle.map(|(key, slot)| {
            slot.is_due = true;
            key.clone()
        }));
    }

    /// Makes the slots due whose partitions have changed.
    pub(super) fn answer_bells(&mut self) {
        for key in self.bells.rung.lock().drain(..) {
            if self.slots.get_mut(&key).is_some_and(|slot| !std::mem::replace(&mut slot.is_due, true)) {
                self.due.push_back(key);
            }
        }
    }
}
