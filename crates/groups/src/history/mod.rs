//! What has happened to each group, and why.
//!
//! The protocols only say what they see, through the `note_…` methods of a [`Turn`]. That goes into the group's
//! [`Watch`], which exists for as long as something is unfinished: a rebalance, a suspicion, or a run of like events.
//! At the end of each turn the watch looks at the group, and puts what is finished into the coordinator's [`Store`].

mod line;
mod members;
mod moves;
mod offsets;
mod polls;
mod rebalance;
mod repeats;
mod store;
mod text;

use kafka_protocol::protocol::StrBytes;
use kohort_views::Event;
pub use line::{Line, Notice, NoticeKind};
pub(crate) use members::{Departure, Seat};
pub(crate) use moves::Holding;
pub(crate) use offsets::{Lost, Reset};
pub use polls::Connections;
pub(crate) use rebalance::Trigger;
pub(crate) use store::Store;
pub(crate) use text::{changes_of_partitions, changes_of_topics, clip, list};

use crate::group::Group;
use crate::turn::{NEVER, Turn};
use crate::{Coordinator, Reply, Step};

/// The part of a group's history that may still change.
#[derive(Default)]
pub(crate) struct Watch {
    open: Option<rebalance::Open>,
    suspects: Vec<polls::Suspect>,
    repeats: Vec<repeats::Repeat>,
    /// Until then, turns that note nothing can pass the suspects and repeats by.
    due_ms: u64,
}

impl Watch {
    /// Ends the group's turn. Returns the watch if it is still needed.
    pub fn settle<W>(mut self: Box<Self>, group: &Group<W>, turn: &mut Turn<W>) -> Option<Box<Self>> {
        if self.open.as_mut().is_some_and(|open| open.follow(group, turn))
            && let Some(open) = self.open.take()
        {
            let (number, event) = open.finish(group, turn);
            match self.suspects.iter().any(|suspect| suspect.may_change(number)) {
                true => turn.store_event(number, &event),
                false => turn.record_event(number, event),
            }
        }
        if turn.is_due(self.due_ms) || turn.effects.deleted {
            self.due_ms = self.settle_suspects(group, turn).min(self.settle_repeats(turn));
            turn.wake_by(self.due_ms);
        }
        (self.open.is_some() || self.due_ms != NEVER).then_some(self)
    }
}

impl<W> Turn<'_, W> {
    fn watching<T>(&mut self, act: impl FnOnce(&mut Watch, &mut Self) -> T) -> T {
        let mut watch = self.watch.take().unwrap_or_default();
        watch.due_ms = 0;
        let outcome = act(&mut watch, self);
        self.watch = Some(watch);
        outcome
    }

    /// Adds an event that is complete as it stands.
    pub fn note_event(&mut self, kind: kohort_views::EventKind) {
        let number = self.history.next_number();
        self.record_event(number, Event { at_ms: self.now.wall_ms, kind });
    }

    fn record_event(&mut self, number: u64, event: Event) {
        self.store_event(number, &event);
        self.announce(NoticeKind::Event(event));
    }

    fn store_event(&mut self, number: u64, event: &Event) {
        let Self { history, output, config, group_id, now, .. } = self;
        history.put(group_id, number, event, &mut output.history);
        history.trim(group_id, &config.limits, now.wall_ms, &mut output.history);
    }

    fn announce(&mut self, kind: NoticeKind) {
        self.output.notices.push(Notice { group_id: StrBytes::clone(self.group_id), kind });
    }
}

impl<W> Coordinator<W> {
    /// The group's events that lasted until `since_ms` or later, the oldest first. A rebalance that is under way is
    /// among them, and a deleted group still has them.
    pub fn history(&self, group_id: &str, since_ms: i64) -> Reply<Vec<Event>> {
        let mut events = self.history.read(group_id, since_ms);
        if let Some(group) = self.groups.get(group_id.as_bytes())
            && let Some(watch) = &group.watch
        {
            events.extend(watch.open.iter().map(|open| open.so_far(group)));
            let recent = watch.repeats.iter().filter(|repeat| store::until_ms(&repeat.event) >= since_ms);
            events.extend(recent.map(|repeat| (repeat.number, repeat.event.clone())));
        }
        let mut events: Vec<_> = events.into_values().collect();
        events.sort_by_key(|event| event.at_ms);
        Reply { after_write: self.history.last_write, response: events }
    }

    /// Erases the history of every group.
    pub fn forget_history(&mut self, step: &mut Step<W>) -> Reply<()> {
        let had_write = step.output.has_write();
        self.groups.values_mut().for_each(|group| group.watch = None);
        self.history.clear(&mut step.output.history);
        self.last_write += u64::from(!had_write && step.output.has_write());
        (step.output.write, self.history.last_write) = (self.last_write, self.last_write);
        Reply { after_write: self.last_write, response: () }
    }
}
