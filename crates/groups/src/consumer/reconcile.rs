//! Moving one member towards its target, so that no partition ever has two owners.

use super::{ConsumerGroup, TopicPartition, without};
use crate::turn::{NEVER, Turn};

/// The values are those of Kafka's records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    Stable = 0,
    /// It was told to give partitions up, and keeps its epoch until it says that it has.
    Revoking = 1,
    /// Others still hold a part of its target.
    Waiting = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Owned {
    pub partition: TopicPartition,
    /// The member epoch at which it was given.
    pub since_epoch: i32,
}

/// How far a member has come. Both lists are sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Progress {
    pub epoch: i32,
    pub previous_epoch: i32,
    pub stage: Stage,
    pub assigned: Vec<Owned>,
    pub revoking: Vec<Owned>,
}

pub(super) fn find(list: &[Owned], partition: TopicPartition) -> Option<&Owned> {
    list.binary_search_by_key(&partition, |owned| owned.partition).ok().map(|at| &list[at])
}

impl Progress {
    pub(super) fn is_reconciled_to(&self, assignment_epoch: i32) -> bool {
        self.stage == Stage::Stable && self.epoch == assignment_epoch
    }

    pub fn held(&self) -> impl Iterator<Item = TopicPartition> {
        self.assigned.iter().chain(&self.revoking).map(|owned| owned.partition)
    }

    pub(super) fn held_since(&self, partition: TopicPartition) -> Option<i32> {
        find(&self.assigned, partition).or_else(|| find(&self.revoking, partition)).map(|owned| owned.since_epoch)
    }

    /// For a static member's successor, which inherits the partitions but not the epochs.
    pub(super) fn start_over(&mut self) {
        (self.epoch, self.previous_epoch) = (0, 0);
        self.assigned.iter_mut().for_each(|owned| owned.since_epoch = 0);
    }
}

/// The partitions that a request says its member has; `None` if it does not say.
pub(super) type Reported<'a> = Option<&'a [TopicPartition]>;

fn may_have_any(reported: Reported, of: &[Owned]) -> bool {
    !of.is_empty() && reported.is_none_or(|reported| reported.iter().any(|partition| find(of, *partition).is_some()))
}

impl ConsumerGroup {
    /// Takes the member one step on. Returns whether its assigned partitions changed.
    pub(super) fn reconcile<W>(&mut self, turn: &mut Turn<W>, index: usize, reported: Reported) -> bool {
        let member = &self.members[index];
        let now = &member.progress;
        if now.is_reconciled_to(self.assignment_epoch) || may_have_any(reported, &now.revoking) {
            return false;
        }
        let revoking: Vec<_> = without(&now.assigned, &member.target).collect();
        let mut assigned = Vec::with_capacity(member.target.len());
        assigned.extend(without(&now.assigned, &revoking));
        let next = if may_have_any(reported, &revoking) {
            Progress { stage: Stage::Revoking, assigned, revoking, ..*now }
        } else {
            let epoch = self.assignment_epoch;
            let missing = without(&member.target, &now.assigned);
            // What it has just given up is free for it to take again.
            let free =
                missing.filter(|partition| !self.held.contains(partition) || now.held_since(*partition).is_some());
            assigned.extend(free.map(|partition| Owned { partition, since_epoch: epoch }));
            assigned.sort();
            let stage = if assigned.len() < member.target.len() { Stage::Waiting } else { Stage::Stable };
            let previous_epoch = if epoch == now.epoch { now.previous_epoch } else { now.epoch };
            Progress { epoch, previous_epoch, stage, assigned, revoking: Vec::new() }
        };
        if next == *now {
            return false;
        }
        if next.epoch != now.epoch {
            turn.note_waited_for(&member.identity);
        }
        let changed = next.assigned != now.assigned;
        self.members[index].rebalance_deadline_ms = match next.stage {
            Stage::Revoking => turn.deadline(member.profile.rebalance_timeout_ms),
            _ => NEVER,
        };
        self.set_progress(turn, index, next);
        changed
    }

    /// Whether another member still holds a part of this one's target.
    pub(super) fn is_blocked(&self, index: usize) -> bool {
        let member = &self.members[index];
        member
            .target
            .iter()
            .any(|partition| self.held.contains(partition) && member.progress.held_since(*partition).is_none())
    }
}
