//! One group's share of a step: all that code inside a group can see and do.

use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

use crate::consumer::Audience;
use crate::history::{Store, Watch};
use crate::offsets::Holders;
use crate::{Answer, Config, Metadata, Output, Records, Reply, Time};

/// A deadline that is not set.
pub(crate) const NEVER: u64 = u64::MAX;

pub(crate) struct Turn<'a, W> {
    pub config: &'a Config,
    pub now: Time,
    pub metadata: &'a dyn Metadata,
    pub group_id: &'a StrBytes,
    pub output: &'a mut Output<W>,
    pub random: &'a mut fastrand::Rng,
    pub audience: &'a mut Audience,
    pub holders: &'a mut Holders,
    pub history: &'a mut Store,
    /// The group's own, for the length of the turn.
    pub watch: Option<Box<Watch>>,
    pub effects: Effects,
}

/// What the coordinator must do for the group when its turn ends.
pub(crate) struct Effects {
    pub wake_ms: u64,
    pub wrote_membership: bool,
    pub deleted: bool,
}

impl<W> Turn<'_, W> {
    /// The deadline `timeout_ms` from now. The group will be woken by then.
    pub fn deadline(&mut self, timeout_ms: i32) -> u64 {
        let deadline_ms = self.now.monotonic_ms + timeout_ms.max(0) as u64;
        self.wake_by(deadline_ms);
        deadline_ms
    }

    pub fn wake_by(&mut self, deadline_ms: u64) {
        self.effects.wake_ms = self.effects.wake_ms.min(deadline_ms);
    }

    /// Whether the deadline has come. If not, the group will be woken again for it.
    pub fn is_due(&mut self, deadline_ms: u64) -> bool {
        let due = deadline_ms <= self.now.monotonic_ms;
        if !due {
            self.wake_by(deadline_ms);
        }
        due
    }

    /// Writes records of the group's membership, for which heartbeats wait. `write` is given the group's id.
    pub fn record(&mut self, write: impl FnOnce(&mut Records, &str)) {
        self.effects.wrote_membership = true;
        write(&mut self.output.records, self.group_id);
    }

    /// The write to wait for is filled in when the turn ends, and so covers records that are yet to come.
    pub fn release(&mut self, waiter: W, answer: Answer) {
        self.output.released.push((waiter, Reply::at_once(answer)));
    }

    pub fn random_uuid(&mut self) -> Uuid {
        uuid::Builder::from_random_bytes(self.random.u128(..).to_be_bytes()).into_uuid()
    }
}

/// Copies a string. A decoded one is a slice of its request, and would keep the whole frame alive.
pub(crate) fn keep(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}
