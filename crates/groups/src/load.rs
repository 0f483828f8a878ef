//! Rebuilding a coordinator from its partition.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::group::{Group, Membership};
use crate::history::{Store, Watch};
use crate::offsets::{Offsets, Stagers};
use crate::records::{self, BadRecord, Key};
use crate::turn::keep;
use crate::{Config, Coordinator, Map, Metadata, Record, Step};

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
    history: Store,
    stagers: Stagers,
    waiter: PhantomData<fn() -> W>,
}

#[derive(Default)]
struct Stored {
    offsets: Offsets,
    /// The last value of each other key. They are decoded at the end, since most are superseded before then.
    membership: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl<W> Loader<W> {
    /// `seed` is the source of member ids, so it must differ from one load to the next.
    pub fn new(config: Arc<Config>, seed: u64) -> Self {
        Self {
            config,
            seed,
            groups: Map::default(),
            recent: 0,
            stagers: Stagers::default(),
            history: Store::default(),
            waiter: PhantomData,
        }
    }

    /// The broker's budget for history is shared by this many coordinators.
    pub fn one_of(mut self, coordinators: usize) -> Self {
        self.history.others = coordinators.saturating_sub(1);
        self
    }

    /// Takes a record of the history's partition, in that partition's order.
    pub fn replay_history(&mut self, record: Record) {
        self.history.replay(record);
    }

    pub fn replay(&mut self, record: Record) -> Result<(), BadRecord> {
        self.replay_of(record, None)
    }

    pub fn replay_marker(&mut self, producer_id: i64, is_commit: bool) {
        for (group_id, places) in self.stagers.take(producer_id) {
            self.groups[&group_id].offsets.settle(producer_id, &places, is_commit);
        }
    }

    /// `stager` is the producer in whose transaction the record was written.
    pub fn replay_of(&mut self, record: Record, stager: Option<i64>) -> Result<(), BadRecord> {
        let (group_id, key) = Key::read(record.key)?;
        if self.groups.get_index(self.recent).is_none_or(|(id, _)| id != group_id) {
            let known = self.groups.get_index_of(group_id.as_bytes());
            self.recent = known.unwrap_or_else(|| self.groups.insert_full(keep(group_id), Stored::default()).0);
        }
        let group = &mut self.groups[self.recent];
        match (key, record.value) {
            (Key::Offset { topic, partition }, Some(value)) => {
                let (topic_id, offset) = records::offsets::read(partition, value)?;
                group.offsets.topic_mut(topic, topic_id).put(offset, stager);
                stager.inspect(|&producer_id| self.stagers.note(producer_id, group_id, [(topic, partition)]));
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
                groups.insert(
                    id,
                    Group { offsets, membership: read_membership(step.metadata, &membership)?, ..Group::default() },
                );
            }
        }
        for (id, number, event) in self.history.unfinished() {
            // A group's first rebalance may have left no other record of it.
            let group = groups.entry(id.clone()).or_insert_with(|| Group { on_trial: true, ..Group::default() });
            group.watch = Watch::inherit(group, number, event, step.now);
        }
        let mut coordinator = Coordinator::new(self.config, self.seed, groups, self.history);
        coordinator.stagers = self.stagers;
        for index in (0..coordinator.groups.len()).rev() {
            coordinator.run(step, index, |group, turn| match &mut group.membership {
                Membership::Classic(group) => group.resume(turn),
                Membership::Consumer(group) => group.resume(turn),
            });
        }
        Ok(coordinator)
    }
}

/// A change of protocol erases the old kind's records in the write that adds the new, so only one kind is left.
fn read_membership<W>(
    metadata: &dyn Metadata,
    stored: &BTreeMap<Vec<u8>, Vec<u8>>,
) -> Result<Membership<W>, BadRecord> {
    // Keys sort by their kind, and were all read once already.
    let records = stored.iter().filter_map(|(key, value)| Some((Key::read(key).ok()?.1, &value[..])));
    Ok(match records.clone().next() {
        None => Membership::Classic(Box::default()),
        Some((Key::ClassicGroup, value)) => Membership::Classic(Box::new(records::classic::read(value)?)),
        Some(_) => Membership::Consumer(Box::new(records::consumer::read(metadata, records)?)),
    })
}
