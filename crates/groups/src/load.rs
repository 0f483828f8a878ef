//! Rebuilding a coordinator from its partition.

use std::marker::PhantomData;
use std::sync::Arc;

use foldhash::HashMap;

use crate::group::{Group, Membership};
use crate::records::{self, BadRecord, Key};
use crate::turn::keep;
use crate::{Config, Coordinator, Map, Record, Step, offsets::Offsets};

/// Takes a partition's records in log order and ends as its [`Coordinator`].
///
/// Only the last value of each key counts, and nothing is assumed about order between keys. So any log that
/// compaction can leave gives the same result.
pub struct Loader<W> {
    config: Arc<Config>,
    seed: u64,
    groups: Map<Stored>,
    /// The index of the last record's group, which is usually the next one's too.
    recent: usize,
    waiter: PhantomData<fn() -> W>,
}

#[derive(Default)]
struct Stored {
    offsets: Offsets,
    /// The last value of each other key. They are decoded at the end, since most are superseded before then.
    membership: HashMap<Vec<u8>, Vec<u8>>,
}

impl<W> Loader<W> {
    /// `seed` is the source of member ids, so it must differ from one load to the next.
    pub fn new(config: Arc<Config>, seed: u64) -> Self {
        Self { config, seed, groups: Map::default(), recent: 0, waiter: PhantomData }
    }

    pub fn replay(&mut self, record: Record) -> Result<(), BadRecord> {
        let Some((group_id, key)) = Key::read(record.key)? else { return Ok(()) };
        if self.groups.get_index(self.recent).is_none_or(|(id, _)| id != group_id) {
            let known = self.groups.get_index_of(group_id.as_bytes());
            self.recent = known.unwrap_or_else(|| self.groups.insert_full(keep(group_id), Stored::default()).0);
        }
        let group = &mut self.groups[self.recent];
        match (key, record.value) {
            (Key::Offset { topic, partition }, Some(value)) => {
                let (topic_id, offset) = records::offsets::read(partition, value)?;
                group.offsets.topic_mut(topic, topic_id).insert(offset);
            }
            (Key::Offset { topic, partition }, None) => _ = group.offsets.remove(topic, partition),
            (_, Some(value)) => _ = group.membership.insert(record.key.to_vec(), value.to_vec()),
            (_, None) => _ = group.membership.remove(record.key),
        }
        Ok(())
    }

    /// Ends the replay. Sessions start now. This is a step like any other: it may leave records.
    pub fn loaded(self, step: &mut Step<W>) -> Result<Coordinator<W>, BadRecord> {
        let mut groups = Map::default();
        for (id, Stored { mut offsets, membership }) in self.groups {
            if !offsets.is_empty() || !membership.is_empty() {
                offsets.shrink_to_fit();
                groups.insert(id, Group { offsets, membership: read_membership(&membership)?, ..Group::default() });
            }
        }
        let mut coordinator = Coordinator::new(self.config, self.seed, groups);
        for index in 0..coordinator.groups.len() {
            coordinator.run(step, index, |group, turn| match &mut group.membership {
                Membership::Classic(group) => group.resume(turn),
            });
        }
        Ok(coordinator)
    }
}

fn read_membership<W>(stored: &HashMap<Vec<u8>, Vec<u8>>) -> Result<Membership<W>, BadRecord> {
    let classic = stored.values().next().map(|value| records::classic::read(value)).transpose()?;
    Ok(Membership::Classic(classic.unwrap_or_default()))
}
