//! Offsets that a transaction has committed, from TxnOffsetCommit until its marker.
//!
//! Of two commits for a partition, the one that is later in the log wins, whichever takes effect first. Compaction
//! keeps that one too.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::protocol::StrBytes;

use super::{Offset, Offsets, TopicOffsets};
use crate::turn::keep;
use crate::{Coordinator, Reply, Step};

/// One topic's, by partition and then in the order of the log.
pub(super) type StagedOffsets = BTreeMap<i32, Vec<Staged>>;

pub(super) struct Staged {
    producer_id: i64,
    /// `None` once a later commit has taken effect.
    offset: Option<Offset>,
}

/// For each producer and group, the topics and partitions for which it may have offsets staged.
#[derive(Default)]
pub(crate) struct Stagers(BTreeMap<i64, BTreeMap<StrBytes, Places>>);

type Places = BTreeSet<(StrBytes, i32)>;

impl Stagers {
    pub fn note<'a>(&mut self, producer_id: i64, group_id: &str, places: impl IntoIterator<Item = (&'a str, i32)>) {
        let noted = self.0.entry(producer_id).or_default().entry(keep(group_id)).or_default();
        noted.extend(places.into_iter().map(|(topic, partition)| (keep(topic), partition)));
    }

    pub fn take(&mut self, producer_id: i64) -> BTreeMap<StrBytes, Places> {
        self.0.remove(&producer_id).unwrap_or_default()
    }
}

impl TopicOffsets {
    /// Commits an offset, or stages it in the transaction of `stager`.
    pub fn put(&mut self, offset: Offset, stager: Option<i64>) {
        if let Some(producer_id) = stager {
            let staged = self.staged.entry(offset.partition).or_default();
            staged.retain(|earlier| earlier.producer_id != producer_id);
            return staged.push(Staged { producer_id, offset: Some(offset) });
        }
        self.staged.get_mut(&offset.partition).into_iter().flatten().for_each(|earlier| earlier.offset = None);
        self.insert(offset);
    }

    fn settle(&mut self, partition: i32, producer_id: i64, is_commit: bool) {
        let Some(staged) = self.staged.get_mut(&partition) else { return };
        let Some(at) = staged.iter().position(|staged| staged.producer_id == producer_id) else { return };
        let committed = staged.remove(at).offset.filter(|_| is_commit);
        if committed.is_some() {
            staged[..at].iter_mut().for_each(|earlier| earlier.offset = None);
        }
        if staged.is_empty() {
            self.staged.remove(&partition);
        }
        committed.into_iter().for_each(|offset| self.insert(offset));
    }
}

impl Offsets {
    pub fn settle(&mut self, producer_id: i64, places: &Places, is_commit: bool) {
        for (name, partition) in places {
            let Some(topic) = self.topics.get_mut(name) else { continue };
            topic.settle(*partition, producer_id, is_commit);
            if !topic.trim() {
                self.topics.swap_remove(name);
            }
        }
    }
}

impl<W> Coordinator<W> {
    /// Takes a transaction's marker, which the host appends as the write that the reply names. A marker that `ends` no
    /// transaction is only numbered.
    pub fn mark(&mut self, step: &mut Step<W>, producer_id: i64, ends: bool, is_commit: bool) -> Reply<()> {
        self.last_write += 1;
        let write = self.last_write;
        step.output.write = write;
        for (group_id, places) in if ends { self.stagers.take(producer_id) } else { BTreeMap::new() } {
            let Some(index) = self.find(&group_id) else { continue };
            // A group that had only these offsets goes with them.
            (self.groups[index].last_write, self.groups[index].on_trial) = (write, true);
            self.run(step, index, |group, _| group.offsets.settle(producer_id, &places, is_commit));
        }
        Reply { after_write: write, response: () }
    }
}
