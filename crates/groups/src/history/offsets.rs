//! Offsets that were reset, expired or deleted.

use kohort_views::{EventKind, OffsetChange, TopicPartitions};

use crate::Caller;
use crate::group::{Claim, Group, Membership};
use crate::turn::Turn;

const MAX_CHANGES: usize = 200;
const MAX_TOPICS: usize = 100;
const MAX_PARTITIONS: usize = 2_000;
/// The most resets of one group in a minute that are recorded.
const MAX_RESETS: usize = 16;

/// Offsets that a group loses in one go.
#[derive(Default)]
pub(crate) struct Lost {
    count: usize,
    partitions: Vec<TopicPartitions>,
}

impl Lost {
    /// Returns true, so that it can end a test for which offsets go.
    pub fn add(&mut self, topic: &str, partition: i32) -> bool {
        self.count += 1;
        let has_room = self.partitions.len() < MAX_TOPICS;
        match self.partitions.last_mut() {
            _ if self.count > MAX_PARTITIONS => {}
            Some(last) if last.topic == topic => last.partitions.push(partition),
            _ if has_room => {
                self.partitions.push(TopicPartitions { topic: topic.to_owned(), partitions: vec![partition] })
            }
            _ => {}
        }
        true
    }

    pub fn note_expired<W>(self, turn: &mut Turn<W>, retention_ms: i64) {
        if let Self { count: count @ 1.., partitions } = self {
            turn.note_event(EventKind::OffsetsExpired { count, partitions, retention_ms });
        }
    }

    /// With no caller, they went with their topic.
    pub fn note_deleted<W>(self, turn: &mut Turn<W>, by: Option<&Caller>) {
        if let Self { count: count @ 1.., partitions } = self {
            turn.note_event(EventKind::OffsetsDeleted { by: by.map(|by| by.clipped("", None)), count, partitions });
        }
    }
}

/// The part of one commit that is a reset.
///
/// On the wire a reset is like the commit of a consumer that assigns itself partitions. But such a consumer goes
/// forward, keeps committing, and seldom shares a group with members.
#[derive(Default)]
pub(crate) struct Reset {
    scope: Scope,
    count: usize,
    offsets: Vec<OffsetChange>,
}

#[derive(Clone, Copy, Default)]
enum Scope {
    #[default]
    Nothing,
    Rewinds,
    AnyChange,
}

impl Reset {
    pub fn of<W>(group: &Group<W>, turn: &mut Turn<W>, caller: &Caller, claim: &Claim) -> Self {
        if claim.generation >= 0 || claim.stager.is_some() {
            return Self::default();
        }
        let is_tool = caller.client_id.starts_with("adminclient-") || caller.client_id == "kohort";
        let had_members = !matches!(&group.membership, Membership::Classic(group) if group.protocol_type.is_empty());
        let mut runs =
            turn.watch.iter_mut().flat_map(|watch| &mut watch.repeats).filter(|run| is_reset(&run.event.kind));
        let is_known = runs.find(|run| run.connection == caller.connection).map(|run| run.goes_on = true).is_some();
        let scope = if is_tool || (had_members && !is_known) { Scope::AnyChange } else { Scope::Rewinds };
        Self { scope, ..Self::default() }
    }

    pub fn see(&mut self, topic: &str, partition: i32, from: impl FnOnce() -> Option<i64>, to: i64) {
        let from = match self.scope {
            Scope::Nothing => return,
            Scope::Rewinds | Scope::AnyChange => from(),
        };
        if from.is_some_and(|from| to < from) || (matches!(self.scope, Scope::AnyChange) && from != Some(to)) {
            self.count += 1;
            let change = || OffsetChange { topic: topic.to_owned(), partition, from, to };
            self.offsets.extend((self.count <= MAX_CHANGES).then(change));
        }
    }

    pub fn note<W>(self, turn: &mut Turn<W>, caller: &Caller) {
        let Self { count: count @ 1.., offsets, .. } = self else { return };
        turn.watching(|watch, turn| {
            if watch.repeats.iter().filter(|run| is_reset(&run.event.kind)).count() < MAX_RESETS {
                let kind = EventKind::OffsetsReset { by: caller.clipped("", None), count, offsets };
                watch.start_run(turn, caller.connection, kind);
            }
        });
    }
}

fn is_reset(kind: &EventKind) -> bool {
    matches!(kind, EventKind::OffsetsReset { .. })
}
