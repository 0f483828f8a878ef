//! Events that a client can cause as fast as it can send: refused commits and joins, fenced requests and resets.
//!
//! The first of a run is recorded at once. The rest are counted in memory, and the count is written once a minute.

use kafka_protocol::ResponseError;
use kohort_views::{Event, EventKind};

use super::Watch;
use crate::group::{Claim, Group, Membership};
use crate::turn::{NEVER, Turn};
use crate::{Caller, Coordinator, Identity, Step};

const RUN_MS: u64 = 60_000;
/// The runs of one kind in one group. Past that, a refusal counts towards another member's.
const MAX_RUNS: usize = 8;

pub(super) struct Repeat {
    pub number: u64,
    pub event: Event,
    pub connection: u64,
    /// Whether the run has gone on since the last look.
    pub goes_on: bool,
    due_ms: u64,
}

impl Watch {
    pub(super) fn start_run<W>(&mut self, turn: &mut Turn<W>, connection: u64, kind: EventKind) {
        let (number, event) = (turn.history.next_number(), Event { at_ms: turn.now.wall_ms, kind });
        turn.record_event(number, event.clone());
        self.repeats.push(Repeat { number, event, connection, goes_on: false, due_ms: turn.now.monotonic_ms + RUN_MS });
    }

    /// Counts a refusal towards the member's run among those that `alike` picks. Returns whether there was one.
    fn count(&mut self, now_ms: i64, member_id: &str, caller: &Caller, alike: impl Fn(&EventKind) -> bool) -> bool {
        let is_own = |repeat: &Repeat| match &repeat.event.kind {
            EventKind::CommitRefused { member, .. } | EventKind::MemberFenced { member, .. } => {
                member.member_id == member_id && member.client_id == caller.client_id
            }
            EventKind::JoinRefused { by, .. } => by.client_id == caller.client_id,
            _ => false,
        };
        let runs = self.repeats.iter_mut().filter(|repeat| alike(&repeat.event.kind));
        let Some((_, repeat)) = (1..).zip(runs).find(|(nth, repeat)| *nth == MAX_RUNS || is_own(repeat)) else {
            return false;
        };
        if let EventKind::CommitRefused { count, last_at_ms, .. }
        | EventKind::JoinRefused { count, last_at_ms, .. }
        | EventKind::MemberFenced { count, last_at_ms, .. } = &mut repeat.event.kind
        {
            (*count, *last_at_ms, repeat.goes_on) = (count.saturating_add(1), now_ms, true);
        }
        true
    }

    /// Returns when to look again.
    pub(super) fn settle_repeats<W>(&mut self, turn: &mut Turn<W>) -> u64 {
        self.repeats.retain_mut(|repeat| {
            if repeat.due_ms > turn.now.monotonic_ms && !turn.effects.deleted {
                return true;
            }
            if repeat.goes_on && !matches!(repeat.event.kind, EventKind::OffsetsReset { .. }) {
                turn.record_event(repeat.number, repeat.event.clone());
            }
            repeat.due_ms = turn.now.monotonic_ms + RUN_MS;
            std::mem::take(&mut repeat.goes_on)
        });
        self.repeats.iter().map(|repeat| repeat.due_ms).min().unwrap_or(NEVER)
    }
}

/// Kafka's name for an error, such as `ILLEGAL_GENERATION`.
fn name(error: ResponseError) -> String {
    let mut name = String::new();
    for letter in format!("{error:?}").chars() {
        name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_uppercase());
    }
    name
}

impl<W> Turn<'_, W> {
    pub fn note_refused_commit(&mut self, caller: &Caller, claim: &Claim, error: ResponseError) {
        let (error, last_at_ms) = (name(error), self.now.wall_ms);
        self.watching(|watch, turn| {
            let alike =
                |kind: &EventKind| matches!(kind, EventKind::CommitRefused { error: other, .. } if *other == error);
            if !watch.count(last_at_ms, claim.member_id, caller, alike) {
                let member = caller.clipped(claim.member_id, claim.instance_id);
                let kind = EventKind::CommitRefused { member, error, count: 1, last_at_ms };
                watch.start_run(turn, caller.connection, kind);
            }
        });
    }

    /// Takes note if the error is one that will not pass by itself. `misfit` says what did not fit.
    pub fn note_refused_join(&mut self, caller: &Caller, error: ResponseError, misfit: impl FnOnce() -> String) {
        use ResponseError::*;
        let is_full = error == GroupMaxSizeReached;
        if !is_full
            && !matches!(
                error,
                InconsistentGroupProtocol | InvalidSessionTimeout | UnsupportedAssignor | GroupIdNotFound
            )
        {
            return;
        }
        let (error, last_at_ms) = (name(error), self.now.wall_ms);
        self.watching(|watch, turn| {
            let alike =
                |kind: &EventKind| matches!(kind, EventKind::JoinRefused { error: other, .. } if *other == error);
            if !watch.count(last_at_ms, "", caller, alike) {
                let detail = if is_full { "The group has no room for it.".to_owned() } else { misfit() };
                let kind = EventKind::JoinRefused { by: caller.clipped("", None), error, detail, count: 1, last_at_ms };
                watch.start_run(turn, caller.connection, kind);
            }
        });
    }

    /// A running process was turned away, because `holder` has its instance id.
    pub fn note_fenced(&mut self, caller: &Caller, member_id: &str, holder: &Identity) {
        let last_at_ms = self.now.wall_ms;
        self.watching(|watch, turn| {
            if !watch.count(last_at_ms, member_id, caller, |kind| matches!(kind, EventKind::MemberFenced { .. })) {
                let member = caller.clipped(member_id, holder.instance_id.as_deref());
                let kind = EventKind::MemberFenced { member, holder: holder.clipped(), count: 1, last_at_ms };
                watch.start_run(turn, caller.connection, kind);
            }
        });
    }
}

impl<W> Coordinator<W> {
    /// For a join that was refused outside the group's turn. It makes no group, so without one it leaves no trace.
    pub(crate) fn note_refused_join(
        &mut self,
        step: &mut Step<W>,
        group_id: &str,
        caller: &Caller,
        error: ResponseError,
        misfit: impl FnOnce() -> String,
    ) {
        if let Some(index) = self.find(group_id) {
            self.run(step, index, |_, turn| turn.note_refused_join(caller, error, misfit));
        }
    }
}

impl<W> Group<W> {
    /// Takes note if the request comes from a process whose instance id another has taken over.
    pub fn note_if_fenced(&self, turn: &mut Turn<W>, caller: &Caller, member_id: &str, instance_id: Option<&str>) {
        let Some(instance_id) = instance_id.filter(|_| !member_id.is_empty()) else { return };
        let holder = match &self.membership {
            Membership::Classic(group) => group.holder(instance_id),
            Membership::Consumer(group) => group.holder(instance_id),
        };
        // On the holder's own connection, it is one process that has not caught up with itself.
        if let Some((holder, connection)) = holder
            && holder.member_id != *member_id
            && connection != caller.connection
        {
            turn.note_fenced(caller, member_id, holder);
        }
    }
}
