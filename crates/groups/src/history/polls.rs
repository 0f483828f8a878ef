//! Telling that a member went because its application had stopped polling. Only Java's classic consumer says so.
//!
//! A member that is closed hangs up. One whose poll interval ran out stays connected, and joins again on the same
//! connection once its application is back. It must also have been a member for that long, and have committed
//! nothing for a good part of it. A static or KIP-848 member may just fall silent, and then its timing tells too.

use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;
use kohort_views::{self as views, Cause, Event, EventKind, Rebalance};

use super::members::POLL_INTERVAL;
use super::{Holding, NoticeKind, Seat, Watch};
use crate::Caller;
use crate::group::Group;
use crate::turn::{NEVER, Turn};

/// A client that is closing has hung up by then.
const CLOSING_MS: u64 = 2_000;
/// For how long a member whose session ran out may yet show why.
const ABSENCE_MS: u64 = 30 * 60 * 1000;
/// The clients' default commit interval, and a little: what was polled last may be committed that much later.
const LATE_COMMIT_MS: i64 = 6_000;
/// A member that falls silent this soon after its poll interval would have run out has hardly done so by chance.
const COINCIDENCE_MS: i64 = 30_000;
const MAX_SUSPECTS: usize = 20;

/// The connections that are open, by [`Caller::connection`]. The host keeps it up to date.
#[derive(Debug, Default)]
pub struct Connections(Mutex<HashSet<u64>>);

impl Connections {
    pub fn set_open(&self, connection: u64, is_open: bool) {
        let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        _ = if is_open { open.insert(connection) } else { open.remove(&connection) };
    }

    pub(crate) fn is_open(&self, connection: u64) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains(&connection)
    }
}

pub(super) struct Suspect {
    /// Of the eviction that it would be.
    number: u64,
    /// When it left, or was last heard.
    at_ms: i64,
    member: views::Identity,
    connection: u64,
    subscription_hash: u64,
    poll_interval_ms: i32,
    is_classic: bool,
    /// It said that it was leaving, and did not just fall silent.
    has_left: bool,
    /// The rebalance that has it as `member-left`.
    rebalance: Option<u64>,
    /// Its partitions, until their commits have been looked at.
    holding: Option<Holding>,
    /// When it joined or, once `holding` is taken, last committed.
    active_at_ms: i64,
    was_committing: bool,
    is_back: bool,
    due_ms: u64,
}

impl Suspect {
    pub fn behind(self, rebalance: u64) -> Self {
        Self { rebalance: self.has_left.then_some(rebalance), ..self }
    }

    pub fn may_change(&self, rebalance: u64) -> bool {
        self.rebalance == Some(rebalance)
    }

    /// Whether its poll interval had run out; `None` while that cannot be told.
    fn verdict<W>(&mut self, group: &Group<W>, turn: &mut Turn<W>) -> Option<bool> {
        if let Some(holding) = self.holding.take() {
            let poll_ms = i64::from(self.poll_interval_ms);
            let quiet_ms = (poll_ms / 2).min(poll_ms - LATE_COMMIT_MS);
            holding.for_each_topic(turn.metadata, |topic, partitions| {
                let last_ms = group.offsets.last_commit_wall_ms(topic, partitions);
                self.was_committing |= quiet_ms > 0 && last_ms.is_some_and(|ms| self.at_ms - ms < quiet_ms);
                self.active_at_ms = self.active_at_ms.max(last_ms.unwrap_or(0));
            });
            // Its last heartbeat, or a commit of what it polled last, makes it seem early.
            let late_ms = self.at_ms - self.active_at_ms - poll_ms;
            let is_timely = (-LATE_COMMIT_MS.min(poll_ms / 3)..COINCIDENCE_MS).contains(&late_ms);
            if is_timely && !self.has_left && !self.was_committing {
                return Some(true);
            }
        }
        // Under KIP-848 librdkafka leaves only when the application is back, which may commit first.
        if self.was_committing && self.is_classic {
            Some(false)
        } else if self.is_back {
            Some(true)
        } else if self.due_ms <= turn.now.monotonic_ms || turn.effects.deleted {
            let has_stayed = !turn.effects.deleted && turn.config.connections.is_open(self.connection);
            Some(self.has_left && has_stayed && !self.was_committing)
        } else {
            None
        }
    }

    fn blame(&self, view: &mut Rebalance) {
        let further = view.further_causes.iter_mut().map(|call| (&call.member, &mut call.cause, &mut call.is_inferred));
        let calls = [(&view.member, &mut view.cause, &mut view.is_inferred)].into_iter().chain(further);
        let mut own =
            calls.filter(|(member, cause, _)| member.as_ref() == Some(&self.member) && **cause == Cause::MemberLeft);
        if let Some((_, cause, is_inferred)) = own.next_back() {
            (*cause, *is_inferred) = (Cause::PollTimeout, true);
        }
    }
}

impl Watch {
    /// `cause` is how the member went. A classic member with no instance id would have left if it had stopped polling.
    pub(super) fn suspect<W>(&self, turn: &mut Turn<W>, seat: &Seat, cause: Cause) -> Option<Suspect> {
        let has_left = cause == Cause::MemberLeft;
        let falls_silent = !seat.is_classic || seat.identity.instance_id.is_some();
        let may_be_slow = has_left || (falls_silent && cause == Cause::SessionTimeout);
        let heard_ms = seat.session_deadline_ms.saturating_sub(seat.session_timeout_ms.max(0) as u64);
        let silent_ms = if has_left { 0 } else { turn.now.monotonic_ms.saturating_sub(heard_ms) };
        let at_ms = turn.now.wall_ms - silent_ms as i64;
        // Its last heartbeat may have come well before the interval ran out.
        let was_member_ms = turn.now.wall_ms - seat.joined_wall_ms;
        let fits =
            may_be_slow && was_member_ms >= seat.rebalance_timeout_ms.into() && self.suspects.len() < MAX_SUSPECTS;
        (fits && turn.config.connections.is_open(seat.connection)).then(|| Suspect {
            number: turn.history.next_number(),
            at_ms,
            member: seat.identity.clipped(),
            connection: seat.connection,
            subscription_hash: seat.subscription_hash,
            poll_interval_ms: seat.rebalance_timeout_ms,
            is_classic: seat.is_classic,
            has_left,
            rebalance: None,
            holding: Some(seat.holding.clone()),
            active_at_ms: seat.joined_wall_ms,
            was_committing: false,
            is_back: false,
            due_ms: turn.now.monotonic_ms + if has_left { CLOSING_MS } else { ABSENCE_MS },
        })
    }

    /// Returns when to look again.
    pub(super) fn settle_suspects<W>(&mut self, group: &Group<W>, turn: &mut Turn<W>) -> u64 {
        for at in (0..self.suspects.len()).rev() {
            if let Some(was_slow) = self.suspects[at].verdict(group, turn) {
                let suspect = self.suspects.remove(at);
                self.close_case(turn, suspect, was_slow);
            }
        }
        self.suspects.iter().map(|suspect| suspect.due_ms).min().unwrap_or(NEVER)
    }

    fn close_case<W>(&mut self, turn: &mut Turn<W>, suspect: Suspect, was_slow: bool) {
        if was_slow {
            let kind = EventKind::Eviction {
                member: suspect.member.clone(),
                cause: Cause::PollTimeout,
                is_inferred: true,
                timeout: Some(POLL_INTERVAL.to_owned()),
                timeout_ms: Some(suspect.poll_interval_ms),
            };
            turn.record_event(suspect.number, Event { at_ms: suspect.at_ms, kind });
        }
        let Some(number) = suspect.rebalance else { return };
        if let Some(open) = self.open.as_mut().filter(|open| open.number == number) {
            was_slow.then(|| suspect.blame(&mut open.view));
        } else if let Some(mut event) = turn.history.get(turn.group_id, number) {
            if let (true, EventKind::Rebalance(view)) = (was_slow, &mut event.kind) {
                suspect.blame(view);
                turn.store_event(number, &event);
            }
            // It was kept from the log and the metrics until its cause was known.
            if !self.suspects.iter().any(|other| other.may_change(number)) {
                turn.announce(NoticeKind::Event(event));
            }
        }
    }
}

impl<W> Turn<'_, W> {
    /// A static member has stopped, as `cause` says, and its place is kept.
    pub fn note_absence(&mut self, seat: &Seat, cause: Cause) {
        self.watching(|watch, turn| {
            let suspect = watch.suspect(turn, seat, cause);
            watch.suspects.extend(suspect);
        });
    }

    /// A client joins afresh. If it subscribes to something else, that is why it left.
    pub fn note_return(&mut self, caller: &Caller, subscription_hash: impl Fn() -> u64) {
        let Some(watch) = &mut self.watch else { return };
        for suspect in watch.suspects.iter_mut().filter(|suspect| suspect.connection == caller.connection) {
            // Under KIP-848 any member whose session ran out joins again, but a slow one leaves first.
            suspect.is_back |=
                (suspect.has_left || suspect.is_classic) && suspect.subscription_hash == subscription_hash();
            (suspect.has_left, suspect.due_ms, watch.due_ms) = (false, 0, 0);
        }
    }

    /// A KIP-848 client leaves, though it is no member.
    pub fn note_late_leave(&mut self, caller: &Caller) {
        let Some(watch) = &mut self.watch else { return };
        for suspect in watch.suspects.iter_mut().filter(|suspect| suspect.connection == caller.connection) {
            (suspect.has_left, suspect.due_ms, watch.due_ms) = (true, self.now.monotonic_ms + CLOSING_MS, 0);
        }
    }
}
