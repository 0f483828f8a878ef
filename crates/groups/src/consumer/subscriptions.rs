//! What a group's members subscribe to. Equal subscriptions are kept once, and every total is a running one, so a
//! join costs no more in a large group than in a small one.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use kafka_protocol::protocol::StrBytes;

use super::matching::Matcher;
use super::patterns::Pattern;
use crate::records::Key;
use crate::turn::{Turn, keep};
use crate::{Map, Metadata, Topic};

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Subscription {
    /// Sorted and distinct.
    pub names: Vec<StrBytes>,
    /// Empty if there is none.
    pub regex: StrBytes,
}

impl Subscription {
    pub fn size_bytes(&self) -> usize {
        self.names.iter().map(|name| name.len() + size_of::<StrBytes>()).sum::<usize>() + self.regex.len()
    }
}

#[derive(Default)]
pub(crate) struct Subscriptions {
    /// Each with its number of members.
    pub(super) distinct: IndexMap<Arc<Subscription>, usize, RandomState>,
    pub(super) patterns: Map<Matches>,
    /// Every topic that is named or matched.
    pub(super) topics: Map<Wanted>,
    /// Changes when one of those topics comes, goes or grows.
    pub hash: i64,
    pub(super) size_bytes: usize,
    /// The partitions of those topics.
    pub(super) partitions: usize,
}

pub(super) struct Matches {
    pub matcher: Matcher,
    /// Sorted. They all exist.
    pub names: Arc<Vec<StrBytes>>,
    /// The log has these names.
    is_recorded: bool,
    /// Distinct subscriptions.
    users: usize,
}

pub(super) struct Wanted {
    /// `None` while it does not exist.
    pub topic: Option<Topic>,
    /// Distinct subscriptions and patterns.
    users: usize,
}

impl Subscriptions {
    pub fn topic_names(&self) -> impl Iterator<Item = &str> {
        self.topics.keys().map(StrBytes::as_str)
    }

    /// Counts one more member, and points it at the shared copy. Returns whether the subscription is new to the group.
    /// A new regex matches nothing yet.
    pub(super) fn add(
        &mut self,
        metadata: &dyn Metadata,
        subscription: &mut Arc<Subscription>,
        pattern: Option<Pattern>,
    ) -> bool {
        if let Some((_, shared, members)) = self.distinct.get_full_mut(&*subscription) {
            *subscription = shared.clone();
            *members += 1;
            return false;
        }
        self.distinct.insert(subscription.clone(), 1);
        self.size_bytes += subscription.size_bytes();
        subscription.names.iter().for_each(|name| self.want(metadata, name));
        let regex = &subscription.regex;
        if let Some(matches) = self.patterns.get_mut(regex) {
            matches.users += 1;
        } else if !regex.is_empty() {
            let matcher = Matcher::new(regex, pattern);
            self.patterns
                .insert(regex.clone(), Matches { matcher, names: Arc::default(), is_recorded: false, users: 1 });
        }
        true
    }

    /// Adds to the topics of the regex at `index`, leaving out those that it has and those that are gone by now.
    pub(super) fn add_matches(&mut self, metadata: &dyn Metadata, index: usize, matched: &[StrBytes]) {
        let matches = &mut self.patterns[index];
        let is_new = |name: &&StrBytes| matches.names.binary_search(name).is_err() && metadata.topic(name).is_some();
        let new: Vec<_> = matched.iter().filter(is_new).cloned().collect();
        match &new[..] {
            [] => return,
            [name] => {
                let at = matches.names.partition_point(|known| known < name);
                Arc::make_mut(&mut matches.names).insert(at, name.clone());
            }
            _ => {
                let names = Arc::make_mut(&mut matches.names);
                names.extend_from_slice(&new);
                names.sort();
            }
        }
        matches.is_recorded = false;
        new.iter().for_each(|name| self.want(metadata, name));
    }

    pub(super) fn remove<W>(&mut self, turn: &mut Turn<W>, subscription: &Arc<Subscription>) {
        self.distinct[subscription] -= 1;
        if self.distinct[subscription] > 0 {
            return;
        }
        self.distinct.swap_remove(subscription);
        turn.audience.remove(turn.group_id, subscription);
        self.size_bytes -= subscription.size_bytes();
        subscription.names.iter().for_each(|name| self.unwant(name));
        let Some(matches) = self.patterns.get_mut(&subscription.regex) else { return };
        matches.users -= 1;
        if matches.users == 0 {
            matches.names.clone().iter().for_each(|name| self.unwant(name));
            self.patterns.swap_remove(&subscription.regex);
            turn.record(|records, group_id| records.tombstone(group_id, Key::Regex(&subscription.regex)));
        }
    }

    /// Looks these topics up again. New ones go into the regexes' backlogs.
    pub(super) fn refresh(&mut self, metadata: &dyn Metadata, names: &BTreeSet<&str>) {
        // A change may name many topics and concern many groups, so each goes by the shorter list.
        let names: Vec<_> = match self.patterns.is_empty() && self.topics.len() <= names.len() {
            true => self.topic_names().filter_map(|name| names.get(name)).copied().collect(),
            false => names.iter().copied().collect(),
        };
        for name in names {
            let (topic, kept) = (metadata.topic(name), LazyCell::new(|| keep(name)));
            for index in 0..self.patterns.len() {
                let matches = &mut self.patterns[index];
                match (matches.names.binary_search_by(|known| known.as_str().cmp(name)), topic.is_some()) {
                    (Ok(at), false) => {
                        matches.is_recorded = false;
                        let name = Arc::make_mut(&mut matches.names).remove(at);
                        self.unwant(&name);
                    }
                    (Err(_), true) => matches.matcher.add_to_backlog(&kept),
                    _ => {}
                }
            }
            if let Some(wanted) = self.topics.get_mut(name.as_bytes()) {
                let old = std::mem::replace(&mut wanted.topic, topic);
                self.replace_in_totals(old, topic);
            }
        }
    }

    /// Writes what each regex matches, where that has changed.
    pub(super) fn record_patterns<W>(&mut self, turn: &mut Turn<W>) {
        let wall_ms = turn.now.wall_ms;
        for (regex, matches) in self.patterns.iter_mut().filter(|(_, matches)| !matches.is_recorded) {
            matches.is_recorded = true;
            turn.record(|records, group_id| records.regex(group_id, regex, &matches.names, wall_ms));
        }
    }

    fn want(&mut self, metadata: &dyn Metadata, name: &StrBytes) {
        if let Some(wanted) = self.topics.get_mut(name) {
            wanted.users += 1;
        } else {
            let topic = metadata.topic(name);
            self.topics.insert(name.clone(), Wanted { topic, users: 1 });
            self.replace_in_totals(None, topic);
        }
    }

    fn unwant(&mut self, name: &StrBytes) {
        let wanted = &mut self.topics[name];
        wanted.users -= 1;
        if let (0, topic) = (wanted.users, wanted.topic) {
            self.topics.swap_remove(name);
            self.replace_in_totals(topic, None);
        }
    }

    fn replace_in_totals(&mut self, old: Option<Topic>, new: Option<Topic>) {
        let partitions = |topic: Option<Topic>| topic.map_or(0, |topic| topic.partitions as usize);
        self.hash = self.hash.wrapping_sub(old.map_or(0, hash)).wrapping_add(new.map_or(0, hash));
        self.partitions = self.partitions + partitions(new) - partitions(old);
    }
}

fn hash(topic: Topic) -> i64 {
    let (high, low) = topic.id.as_u64_pair();
    mix([high, low, topic.partitions as u64])
}

/// It is stored, so it must be the same in every build: hence no library's hasher. This is SplitMix64's mixer.
pub(super) fn mix(words: impl IntoIterator<Item = u64>) -> i64 {
    words.into_iter().fold(0x9e37_79b9_7f4a_7c15_u64, |state, word| {
        let mixed = state ^ word;
        let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }) as i64
}
