//! Takes out of a group's view and history the topics that the viewer may not describe.
//!
//! It is done before the diagnosis, so that no finding, sum or share rests on them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use kohort_groups::diagnosis::keep_findings;
use kohort_views::{Cause, Event, EventKind, FindingKind, Group, Protocol};

use super::Viewer;
use super::viewer::Sight;
use crate::broker::Broker;

/// The words that the coordinator puts around topics' names. Any other word of such a sentence is taken for a name.
const PLAIN_WORDS: &str = "The subscription gained lost and more Topic was deleted now has partition partitions";

pub struct Screen<'a> {
    broker: &'a Broker,
    viewer: &'a Viewer,
}

/// What a [`Screen`] keeps back of a group.
#[derive(Clone, Copy, Default)]
pub struct Hidden {
    /// Some were taken out.
    pub partitions: bool,
    /// ConsumerGroupDescribe would refuse the group.
    members: bool,
}

impl<'a> Screen<'a> {
    pub fn of(broker: &'a Broker, viewer: &'a Viewer) -> Self {
        Self { broker, viewer }
    }

    /// Whether the viewer may see everything.
    pub fn is_clear(&self) -> bool {
        self.viewer.access(self.broker).is_unlimited()
    }

    /// For a group and its recent events, as its machine gave them.
    pub fn draft(&self, group: &mut Group, recent: &mut Vec<Event>) -> Hidden {
        if self.is_clear() {
            return Hidden::default();
        }
        self.events(recent);
        let members = self.hides_members(group);
        Hidden { members, partitions: self.group(group) }
    }

    /// `group` is the one whose events they are, if it still exists.
    pub fn history(&self, group: Option<&Group>, events: &mut Vec<Event>) {
        if self.is_clear() {
            return;
        }
        self.events(events);
        if group.is_some_and(|group| self.hides_members(group)) {
            events.retain(|event| !is_of_members(event));
        }
    }

    fn shows(&self, topic: &str) -> bool {
        self.viewer.may(self.broker, Sight::Topic(topic))
    }

    /// A subscription stands in for the target assignment.
    fn hides_members(&self, group: &Group) -> bool {
        if group.protocol != Protocol::Consumer {
            return false;
        }
        let runs = group.partitions.chunk_by(|a, b| a.topic == b.topic);
        let hidden: HashSet<&str> = runs.map(|run| run[0].topic.as_str()).filter(|name| !self.shows(name)).collect();
        group.members.iter().any(|member| {
            let names = member.subscription.as_deref().unwrap_or(&[]);
            member.assignment.iter().flatten().any(|held| !self.shows(&held.topic))
                || !hidden.is_empty() && names.iter().any(|name| hidden.contains(name.as_str()))
        })
    }

    /// Returns whether any partition was taken out.
    fn group(&self, group: &mut Group) -> bool {
        let mut narrowed = HashMap::<_, (Arc<[String]>, Arc<[String]>)>::default();
        for member in &mut group.members {
            member.assignment.iter_mut().for_each(|topics| topics.retain(|held| self.shows(&held.topic)));
            if let Some(names) = &mut member.subscription {
                // Members share their lists. The old one is kept so that no other takes its address.
                let shown = || (names.clone(), names.iter().filter(|name| self.shows(name)).cloned().collect());
                *names = narrowed.entry(names.as_ptr()).or_insert_with(shown).1.clone();
            }
        }
        let before = group.partitions.len();
        group.partitions.retain(|row| self.shows(&row.topic));
        let is_narrowed = group.partitions.len() < before;
        if is_narrowed {
            // A pattern may spell out the names.
            group.members.iter_mut().for_each(|member| member.pattern = None);
        }
        is_narrowed
    }

    /// For a group whose logs have been read.
    pub fn transactions(&self, group: &mut Group) {
        for row in &mut group.partitions {
            row.waits_for.take_if(|_| !self.viewer.may(self.broker, Sight::Records(&row.topic)));
            if let Some(open) = &mut row.waits_for {
                open.transactional_id.take_if(|id| !self.viewer.may(self.broker, Sight::Transaction(id)));
            }
        }
    }

    fn events(&self, events: &mut Vec<Event>) {
        events.retain_mut(|event| match &mut event.kind {
            EventKind::Rebalance(rebalance) => {
                let moves = rebalance.moves.len();
                rebalance.moves.retain(|one| self.shows(&one.topic));
                if rebalance.moves.len() < moves {
                    rebalance.moved = rebalance.moves.iter().map(|one| one.partitions.len()).sum();
                }
                self.texts(rebalance.cause, [&mut rebalance.reason, &mut rebalance.detail]);
                for trigger in &mut rebalance.further_causes {
                    self.texts(trigger.cause, [&mut trigger.reason, &mut trigger.detail]);
                }
                true
            }
            EventKind::OffsetsReset { count, offsets, .. } => self.list(count, offsets, |one| (&one.topic, 1)),
            EventKind::OffsetsExpired { count, partitions, .. }
            | EventKind::OffsetsDeleted { count, partitions, .. } => {
                self.list(count, partitions, |one| (&one.topic, one.partitions.len()))
            }
            EventKind::Eviction { .. }
            | EventKind::MemberReplaced { .. }
            | EventKind::MemberFenced { .. }
            | EventKind::CommitRefused { .. }
            | EventKind::JoinRefused { .. }
            | EventKind::ProtocolChanged { .. }
            | EventKind::GroupDeleted { .. } => true,
            // A kind that is not listed here may name a topic.
            _ => false,
        });
    }

    /// Returns whether anything is left. `part` gives an item's topic, and how much of `count` it stands for.
    fn list<T>(&self, count: &mut usize, items: &mut Vec<T>, part: fn(&T) -> (&str, usize)) -> bool {
        let before = items.len();
        items.retain(|item| self.shows(part(item).0));
        if items.len() < before {
            *count = items.iter().map(|item| part(item).1).sum();
        }
        *count > 0
    }

    /// Drops each text that may name a hidden topic, as the Java client's reasons do.
    fn texts(&self, cause: Cause, texts: [&mut Option<String>; 2]) {
        let is_about_topics = matches!(cause, Cause::SubscriptionChanged | Cause::PartitionsChanged);
        let is_plain = |word: &str| PLAIN_WORDS.split(' ').any(|plain| plain == word) || word.parse::<u32>().is_ok();
        let is_name = |word: &str| is_about_topics && !is_plain(word) || self.broker.catalog.topic(word).is_some();
        // As in `orders-3`.
        let is_hidden_partition = |word: &str| {
            word.rsplit_once('-').is_some_and(|(topic, index)| {
                index.parse::<u32>().is_ok() && self.broker.catalog.topic(topic).is_some() && !self.shows(topic)
            })
        };
        for text in texts {
            text.take_if(|text| {
                let sentence = text.strip_suffix('.').unwrap_or(text);
                let mut words = sentence.split(|char: char| !char.is_ascii_alphanumeric() && !"._-".contains(char));
                // A text that was cut may hold part of a name, which no look-up finds.
                text.contains('…')
                    || words
                        .any(|word| !word.is_empty() && is_name(word) && !self.shows(word) || is_hidden_partition(word))
            });
        }
    }
}

impl Hidden {
    /// For a group that has been diagnosed.
    pub fn drop_what_follows(self, group: &mut Group) {
        use FindingKind::*;
        // A member that works only on hidden partitions would pass for idle, stuck, or subscribed to nothing.
        if self.partitions {
            keep_findings(group, |kind| {
                !matches!(kind, IdleMembers | StuckMember | UnevenAssignment | SubscriptionsDiffer)
            });
        }
        // This leaves what ListGroups and OffsetFetch tell, and what follows from it.
        if self.members {
            group.members.clear();
            group.partitions.iter_mut().for_each(|row| row.owners.clear());
            (group.generation, group.assignor, group.assigned_at_ms, group.coverage) = (-1, None, None, None);
            keep_findings(group, |kind| matches!(kind, OffsetsExpiring | OffsetsBehindLogStart));
        }
    }
}

fn is_of_members(event: &Event) -> bool {
    match &event.kind {
        EventKind::OffsetsReset { by, .. } => !by.member_id.is_empty(),
        EventKind::OffsetsExpired { .. } | EventKind::OffsetsDeleted { .. } | EventKind::GroupDeleted { .. } => false,
        _ => true,
    }
}
