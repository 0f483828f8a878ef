//! What a host needs to know of the machine that it drives.

use std::sync::Arc;

use kohort_log::Partition;
use kohort_log::batch::Builder;
use kohort_machine::{BadRecord, Record, Time};

use super::{Host, Written};
use crate::metadata::Catalog;

const KEPT_BATCH_BYTES: usize = 64 << 10;

/// A pure machine, together with what its steps leave behind.
pub trait Tenant: Sized + Send + 'static {
    /// Each partition of this topic has one machine.
    const TOPIC: &str;
    /// What outlives a load, such as the machine's config.
    type Setup: Send + Sync;
    type Loader;
    type Machine;
    type Step<'a>;
    /// What is left to do once the lock is released.
    type Errands;

    /// How much [`replay`](Self::replay) reads besides the partition.
    fn other_bytes(_: &Host<Self>) -> u64 {
        0
    }
    /// Reads the log, away from the lock.
    fn replay(host: &Host<Self>, partition: &Partition) -> kohort_log::Result<Self::Loader>;
    fn loaded(host: &Host<Self>, loader: Self::Loader, now: Time) -> Result<Self, BadRecord>;

    fn step<R>(
        &mut self,
        now: Time,
        catalog: &Catalog,
        act: impl FnOnce(&mut Self::Machine, &mut Self::Step<'_>) -> R,
    ) -> R;
    fn last_write(&self) -> u64;
    /// Hands what the last step wrote, if anything, to [`Written::propose`] as one entry.
    fn propose(&mut self, host: &Host<Self>, written: &Arc<Written>, now: Time);
    fn take_errands(&mut self) -> Self::Errands;
    fn run(host: &Arc<Host<Self>>, written: &Arc<Written>, errands: Self::Errands);

    fn next_alarm(&self) -> Option<u64>;
    fn wake(machine: &mut Self::Machine, step: &mut Self::Step<'_>);
}

/// The buffer in which a tenant makes one batch after another.
#[derive(Default)]
pub struct Draft(Builder);

impl Draft {
    /// There must be a record.
    pub fn batch<'a>(&mut self, records: impl Iterator<Item = Record<'a>>, now: Time) -> &[u8] {
        self.fill(records).finish(now.wall_ms)
    }

    /// For a batch that is finished in another way.
    pub fn fill<'a>(&mut self, records: impl Iterator<Item = Record<'a>>) -> &mut Builder {
        records.for_each(|record| self.0.push(record.key, record.value));
        &mut self.0
    }

    /// Gives back the memory of an unusually large batch.
    pub fn shrink(&mut self) {
        self.0.shrink_to(KEPT_BATCH_BYTES);
    }
}
