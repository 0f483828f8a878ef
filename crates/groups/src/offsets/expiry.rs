//! The periodic sweep that expires offsets, and groups with nothing left.

use crate::classic::Phase;
use crate::group::{Group, Membership};
use crate::history::Lost;
use crate::turn::{NEVER, Turn};
use crate::{Config, Coordinator, Step, Time};

/// About how many offsets, members and groups one step looks at.
const WORK_PER_STEP: usize = 10_000;

pub(crate) struct Sweep {
    pub due_ms: u64,
    /// The groups below this index are still to be swept. Going down is safe against deletions, which only move a
    /// group from the end.
    below: usize,
}

impl Sweep {
    pub const IDLE: Self = Self { due_ms: NEVER, below: usize::MAX };

    /// Keeps a sweep scheduled for just as long as there are groups.
    pub fn arm(&mut self, group_count: usize, now: Time, config: &Config) {
        if group_count == 0 {
            *self = Self::IDLE;
        } else if self.due_ms == NEVER {
            self.due_ms = now.monotonic_ms.saturating_add(config.offsets_retention_check_interval_ms.max(1));
        }
    }
}

impl<W> Coordinator<W> {
    pub(crate) fn sweep_offsets(&mut self, step: &mut Step<W>) {
        let mut work = 0;
        while self.sweep.due_ms <= step.now.monotonic_ms && work < WORK_PER_STEP {
            let index = self.sweep.below.min(self.groups.len()) - 1;
            self.sweep.below = index;
            if index == 0 {
                self.sweep = Sweep::IDLE;
            }
            work += 1 + self.groups[index].offsets.len() + self.groups[index].member_count();
            self.run(step, index, Group::expire_offsets);
        }
    }
}

impl<W> Group<W> {
    /// The earliest time from which retention may count, or `None` if nothing may expire now.
    pub fn retention_start_wall_ms(&self) -> Option<i64> {
        match &self.membership {
            Membership::Classic(group) => match group.phase {
                Phase::Empty => Some(group.phase_wall_ms),
                Phase::Stable if group.has_consumers() => Some(i64::MIN),
                _ => None,
            },
            // Kafka counts from the commit here, and so can lose a quiet topic's offsets while its consumers restart.
            Membership::Consumer(group) if group.members.is_empty() => Some(group.assignment_wall_ms),
            Membership::Consumer(_) => Some(i64::MIN),
        }
    }

    fn expire_offsets(&mut self, turn: &mut Turn<W>) {
        // A crash may have come between a topic's deletion and the news of it.
        let stale = self.offsets.topics.iter().filter(|(name, topic)| !topic.belong_to(turn.metadata.topic(name)));
        let stale: Vec<_> = stale.map(|(name, _)| name.clone()).collect();
        self.offsets.drop_deleted_topics(turn, stale.iter().map(|name| name.as_str()));
        let Some(start_ms) = self.retention_start_wall_ms() else { return };
        let (now_ms, retention_ms) = (turn.now.wall_ms, turn.config.offsets_retention_ms);
        let mut lost = Lost::default();
        let mut offsets = std::mem::take(&mut self.offsets);
        let subscribed = std::cell::LazyCell::new(|| self.subscribed());
        offsets.erase_where(turn, |topic, offset| {
            offset.expiry_wall_ms(start_ms, retention_ms) <= now_ms
                && !subscribed.contains(topic)
                && lost.add(topic, offset.partition)
        });
        drop(subscribed);
        self.offsets = offsets;
        lost.note_expired(turn, retention_ms);
        if self.offsets.is_empty() && self.is_deserted() {
            self.delete(turn, None);
        }
    }
}
