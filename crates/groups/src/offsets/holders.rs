//! Which groups have offsets for a topic, so that its deletion costs the others nothing.
//!
//! A group is listed when it gains a topic, and nobody takes it off when it loses one. The lists are made anew once
//! they may have doubled, so a commit for a topic that the group has pays nothing.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::protocol::StrBytes;

use crate::Map;
use crate::group::Group;
use crate::turn::keep;

/// Lists this short are not worth making anew.
const SLACK: usize = 1_000;

#[derive(Default)]
pub(crate) struct Holders {
    by_topic: Map<Vec<StrBytes>>,
    /// How many more may be listed, and how many groups there were when the lists were made.
    room: usize,
    groups: usize,
}

impl Holders {
    pub fn of<W>(groups: &Map<Group<W>>) -> Self {
        let mut holders = Self::default();
        for (group_id, group) in groups {
            group.offsets.topics.keys().for_each(|topic| holders.note(topic, group_id));
        }
        let listed: usize = holders.by_topic.values().map(Vec::len).sum();
        Self { room: SLACK + listed + groups.len(), groups: groups.len(), ..holders }
    }

    pub(super) fn note(&mut self, topic: &str, group_id: &StrBytes) {
        self.room = self.room.saturating_sub(1);
        match self.by_topic.get_mut(topic.as_bytes()) {
            Some(group_ids) => group_ids.push(group_id.clone()),
            None => _ = self.by_topic.insert(keep(topic), vec![group_id.clone()]),
        }
    }

    pub fn keep_up<W>(&mut self, groups: &Map<Group<W>>) {
        if self.room == 0 || groups.len() < self.groups / 2 {
            *self = Self::of(groups);
        }
    }

    /// The groups that may have offsets for these topics, each with the topics in question. They are listed no more.
    pub fn take<'a>(&mut self, topics: &[&'a str]) -> BTreeMap<StrBytes, BTreeSet<&'a str>> {
        let mut found = BTreeMap::<_, BTreeSet<_>>::new();
        for &topic in topics {
            for group_id in self.by_topic.swap_remove(topic.as_bytes()).into_iter().flatten() {
                found.entry(group_id).or_default().insert(topic);
            }
        }
        found
    }
}
