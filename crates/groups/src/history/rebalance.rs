//! One rebalance, from the first call for it until the group is stable again, however many rounds that takes.

use kohort_views::{self as views, Cause, Event, EventKind, Protocol, Rebalance};

use super::moves::Holdings;
use super::{Holding, NoticeKind, Watch, clip};
use crate::classic::Phase;
use crate::group::{Group, Membership};
use crate::turn::{NEVER, Turn};
use crate::{Identity, Time};

/// The most members that joined, members that left and further causes that one event lists.
pub(super) const MAX_LISTED: usize = 50;
/// A classic rebalance writes nothing until it ends, and most end sooner than this. A write of its own at the start
/// would make the assignment wait for a second fsync.
const FIRST_SAVE_MS: u64 = 1_000;
const LATER_SAVE_MS: u64 = 10_000;

/// A call for a rebalance.
pub(crate) struct Trigger<'a> {
    pub cause: Cause,
    pub is_inferred: bool,
    pub member: Option<&'a Identity>,
    pub reason: Option<&'a str>,
    pub detail: Option<String>,
}

impl<'a> Trigger<'a> {
    pub fn of(cause: Cause, member: Option<&'a Identity>) -> Self {
        Self { cause, is_inferred: false, member, reason: None, detail: None }
    }

    fn view(self, at_ms: i64) -> views::Trigger {
        let Self { cause, is_inferred, member, reason, detail } = self;
        let reason = reason.filter(|reason| !reason.is_empty()).map(clip);
        views::Trigger { at_ms, cause, is_inferred, member: member.map(Identity::clipped), reason, detail }
    }
}

/// What the group is waiting for.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Joins,
    Leader,
    /// Between the rounds of a cooperative rebalance.
    Revokers,
    Target,
    Reconciliation,
}

impl Stage {
    fn phase_name(self) -> &'static str {
        match self {
            Self::Joins | Self::Revokers => "join",
            Self::Leader => "sync",
            Self::Target => "assign",
            Self::Reconciliation => "reconcile",
        }
    }
}

pub(super) struct Open {
    pub number: u64,
    at_ms: i64,
    pub view: Rebalance,
    pub had: Holdings,
    pub evictions: usize,
    /// With the time at which it began. `None` until the first turn ends.
    stage: Option<(Stage, u64)>,
    /// When the group last had a turn.
    seen_ms: u64,
    waited_for: Option<Identity>,
    /// For each phase, the longest wait that a member was blamed for.
    longest_ms: Vec<u64>,
    /// Until then, a second round is expected.
    second_round_ms: u64,
    save_ms: u64,
    is_saved: bool,
    /// It comes from the log, and has not had a turn here yet.
    is_inherited: bool,
}

impl Watch {
    /// Takes over a rebalance that an earlier coordinator left unfinished.
    pub fn inherit<W>(group: &Group<W>, number: u64, event: Event, now: Time) -> Option<Box<Self>> {
        let EventKind::Rebalance(view) = event.kind else { return None };
        let mut open = Open { is_saved: true, is_inherited: true, ..Open::new(number, event.at_ms, *view) };
        open.add(Trigger::of(Cause::Reloaded, None).view(now.wall_ms));
        open.had = Holdings::of(group);
        Some(Box::new(Self { open: Some(open), ..Self::default() }))
    }

    pub(super) fn note_cause<W>(&mut self, turn: &mut Turn<W>, trigger: Trigger) -> &mut Open {
        let trigger = trigger.view(turn.now.wall_ms);
        let mut open = self.open.take();
        if let Some(open) = &mut open {
            open.add(trigger);
            open.waited_for = None;
            open.save_ms = open.save_ms.min(turn.now.monotonic_ms + LATER_SAVE_MS);
        } else {
            turn.announce(NoticeKind::RebalanceStarted(trigger.clone()));
            let views::Trigger { at_ms, cause, is_inferred, member, reason, detail } = trigger;
            let view = Rebalance { cause, is_inferred, member, reason, detail, ..Rebalance::default() };
            let save_ms = turn.now.monotonic_ms + FIRST_SAVE_MS;
            open = Some(Open { save_ms, ..Open::new(turn.history.next_number(), at_ms, view) });
        }
        self.open = open;
        self.open.as_mut().expect("it was just set")
    }
}

impl<W> Turn<'_, W> {
    /// Begins a rebalance, or adds to the one that is under way.
    pub fn note_cause(&mut self, trigger: Trigger) {
        self.watching(|watch, turn| _ = watch.note_cause(turn, trigger));
    }

    fn open(&mut self) -> Option<&mut Open> {
        self.watch.as_mut()?.open.as_mut()
    }

    pub fn is_rebalancing(&mut self) -> bool {
        self.open().is_some()
    }

    /// The member has done what the rebalance needed of it, or has gone.
    pub fn note_waited_for(&mut self, member: &Identity) {
        self.open().into_iter().for_each(|open| open.waited_for = Some(member.clone()));
    }

    /// What a member has, before the rebalance changes it.
    pub fn note_holding(&mut self, member: &Identity, holding: impl FnOnce() -> Holding) {
        if let Some(open) = self.open() {
            open.had.keep_first(member, holding);
        }
    }

    /// There is a new assignment. If it takes a second round, that must begin within the time given.
    pub fn note_assignment(&mut self, second_round_within_ms: Option<i32>) {
        let now_ms = self.now.monotonic_ms;
        if let Some(open) = self.open() {
            open.view.rounds += 1;
            open.second_round_ms = second_round_within_ms.map_or(0, |ms| now_ms + ms.max(0) as u64);
        }
    }
}

impl Open {
    fn new(number: u64, at_ms: i64, view: Rebalance) -> Self {
        Self {
            number,
            at_ms,
            longest_ms: view.phases.iter().map(|_| 0).collect(),
            view,
            had: Holdings::default(),
            evictions: 0,
            stage: None,
            seen_ms: 0,
            waited_for: None,
            second_round_ms: 0,
            save_ms: NEVER,
            is_saved: false,
            is_inherited: false,
        }
    }

    fn add(&mut self, trigger: views::Trigger) {
        if self.view.further_causes.len() == MAX_LISTED {
            self.view.further_causes.remove(0);
        }
        self.view.further_causes.push(trigger);
    }

    fn stage_of<W>(&self, group: &Group<W>, turn: &mut Turn<W>) -> Option<Stage> {
        match &group.membership {
            Membership::Classic(group) => match group.phase {
                Phase::Joining => Some(Stage::Joins),
                Phase::Syncing => Some(Stage::Leader),
                Phase::Stable if !turn.is_due(self.second_round_ms) => Some(Stage::Revokers),
                Phase::Stable | Phase::Empty => None,
            },
            Membership::Consumer(group) if group.epoch > group.assignment_epoch => Some(Stage::Target),
            Membership::Consumer(group) => (!group.is_stable()).then_some(Stage::Reconciliation),
        }
    }

    /// Keeps up with the group at the end of its turn. Returns whether the rebalance is over.
    pub fn follow<W>(&mut self, group: &Group<W>, turn: &mut Turn<W>) -> bool {
        let (now_ms, next) = (turn.now.monotonic_ms, self.stage_of(group, turn));
        self.seen_ms = now_ms;
        if self.stage.is_none() {
            self.begin(group, next, turn.now);
        }
        match self.stage {
            Some((stage, _)) if Some(stage) == next => {}
            // The second round never came, so the first was all of it.
            Some((Stage::Revokers, _)) if next.is_none() && self.waited_for.is_none() => {}
            ended => {
                let waited_for = self.waited_for.take().filter(|_| !matches!(ended, Some((Stage::Target, _))));
                ended
                    .into_iter()
                    .for_each(|(stage, since_ms)| self.spend(stage, now_ms - since_ms, waited_for.as_ref()));
                self.stage = next.map(|stage| (stage, now_ms));
            }
        }
        // Under KIP-848 the last turn is that of a member which was itself kept waiting.
        if next != Some(Stage::Reconciliation) {
            self.waited_for = None;
        }
        let is_free = turn.effects.wrote_membership && !self.is_saved;
        if next.is_some() && (is_free || turn.is_due(self.save_ms)) {
            (self.is_saved, self.save_ms) = (true, NEVER);
            turn.store_event(self.number, &self.so_far(group).1);
        }
        next.is_none()
    }

    fn begin<W>(&mut self, group: &Group<W>, first: Option<Stage>, now: Time) {
        let stages = match group.membership {
            Membership::Classic(_) => [Stage::Joins, Stage::Leader],
            Membership::Consumer(_) => [Stage::Target, Stage::Reconciliation],
        };
        stages.into_iter().for_each(|stage| self.spend(stage, 0, None));
        match first.filter(|_| self.is_inherited) {
            Some(stage) => {
                let unseen_ms = (now.wall_ms - self.at_ms).max(0).unsigned_abs().saturating_sub(self.duration_ms());
                self.spend(stage, unseen_ms, None);
            }
            None if self.is_inherited => {
                self.view.detail = Some("It was cut short by a restart or a change of coordinator.".to_owned());
            }
            None => {}
        }
    }

    fn spend(&mut self, stage: Stage, duration_ms: u64, waited_for: Option<&Identity>) {
        let (phases, name) = (&mut self.view.phases, stage.phase_name());
        let at = phases.iter().position(|phase| phase.name == name).unwrap_or_else(|| {
            phases.push(views::Phase { name: name.to_owned(), ..Default::default() });
            self.longest_ms.push(0);
            phases.len() - 1
        });
        phases[at].duration_ms += duration_ms;
        if waited_for.is_some() && duration_ms > self.longest_ms[at] {
            (phases[at].held_up_by, self.longest_ms[at]) = (waited_for.map(Identity::clipped), duration_ms);
        }
    }

    fn duration_ms(&self) -> u64 {
        self.view.phases.iter().map(|phase| phase.duration_ms).sum()
    }

    /// The event as it stood at the group's last turn.
    pub fn so_far<W>(&self, group: &Group<W>) -> (u64, Event) {
        let mut view = self.view.clone();
        if let Some((stage, since_ms)) = self.stage
            && let Some(phase) = view.phases.iter_mut().find(|phase| phase.name == stage.phase_name())
        {
            phase.duration_ms += self.seen_ms - since_ms;
            phase.held_up_by = match &group.membership {
                Membership::Classic(group) => group.awaited(),
                Membership::Consumer(group) => group.awaited(),
            }
            .map(Identity::clipped);
        }
        (self.number, event(self.at_ms, view, group))
    }

    pub fn finish<W>(mut self, group: &Group<W>, turn: &Turn<W>) -> (u64, Event) {
        self.view.duration_ms = Some(self.duration_ms());
        (self.view.moved, self.view.moves) = self.had.moves(group, turn.metadata);
        (self.number, event(self.at_ms, self.view, group))
    }
}

fn event<W>(at_ms: i64, mut view: Rebalance, group: &Group<W>) -> Event {
    (view.protocol, view.generation) = match &group.membership {
        Membership::Classic(group) => (Protocol::Classic, group.generation + i32::from(group.phase == Phase::Joining)),
        Membership::Consumer(group) => (Protocol::Consumer, group.epoch),
    };
    view.members = group.member_count();
    Event { at_ms, kind: EventKind::Rebalance(Box::new(view)) }
}
