//! The group coordinator as its host sees it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use kohort_groups::{Answer, BadRecord, Config, Coordinator, Event, Job, Loader, Output, Record, Reply, Step, Time};
use kohort_log::{Command, Partition};
use tokio::sync::oneshot;

use super::Host;
use crate::host::{Draft, Tenant, Written};
use crate::metadata::{Catalog, OFFSETS_TOPIC};

type Waiter = oneshot::Sender<Reply<Answer>>;

pub struct Groups {
    machine: Coordinator<Waiter>,
    output: Output<Waiter>,
    draft: Draft,
}

pub struct Errands {
    released: Vec<(Waiter, Reply<Answer>)>,
    events: Vec<Event>,
    jobs: Vec<Job>,
}

impl Tenant for Groups {
    const TOPIC: &str = OFFSETS_TOPIC;
    type Setup = Arc<Config>;
    type Loader = Loader<Waiter>;
    type Machine = Coordinator<Waiter>;
    type Step<'a> = Step<'a, Waiter>;
    type Errands = Errands;

    fn replay(host: &Host, partition: &Partition) -> kohort_log::Result<Self::Loader> {
        let mut loader = Loader::new(host.setup.clone(), uuid::Uuid::new_v4().as_u64_pair().0);
        partition
            .scan(|_, record| loader.replay(Record { key: record.key.unwrap_or_default(), value: record.value }))?;
        Ok(loader)
    }

    fn loaded(host: &Host, loader: Self::Loader, now: Time) -> Result<Self, BadRecord> {
        let mut output = Output::default();
        let machine = loader.loaded(&mut Step { now, metadata: &*host.catalog, output: &mut output })?;
        Ok(Self { machine, output, draft: Draft::default() })
    }

    fn step<R>(
        &mut self,
        now: Time,
        catalog: &Catalog,
        act: impl FnOnce(&mut Self::Machine, &mut Self::Step<'_>) -> R,
    ) -> R {
        act(&mut self.machine, &mut Step { now, metadata: catalog, output: &mut self.output })
    }

    fn last_write(&self) -> u64 {
        self.output.write
    }

    fn propose(&mut self, host: &Host, written: &Arc<Written>, now: Time) {
        let Self { output, draft, .. } = self;
        if output.records.is_empty() {
            return;
        }
        let append = Command::Append { partition: host.partition, batch: draft.batch(output.records.iter(), now) };
        written.propose(output.write, now, &[append]);
        output.records.clear();
        draft.shrink();
    }

    fn take_errands(&mut self) -> Errands {
        let Output { released, events, jobs, .. } = &mut self.output;
        Errands { released: std::mem::take(released), events: std::mem::take(events), jobs: std::mem::take(jobs) }
    }

    fn run(host: &Arc<Host>, _: &Arc<Written>, Errands { released, events, jobs }: Errands) {
        // A request whose connection has closed no longer listens.
        released.into_iter().for_each(|(waiter, reply)| _ = waiter.send(reply));
        events.iter().for_each(|event| tracing::info!("{event}"));
        jobs.into_iter().for_each(|job| run_elsewhere(host.clone(), job));
    }

    fn next_alarm(&self) -> Option<u64> {
        self.machine.next_alarm()
    }

    fn wake(machine: &mut Self::Machine, step: &mut Self::Step<'_>) {
        machine.wake(step);
    }
}

/// A job would hold up every group of this coordinator, and every connection of this thread.
fn run_elsewhere(host: Arc<Host>, job: Job) {
    tokio::task::spawn_blocking(move || {
        let finished = catch_unwind(AssertUnwindSafe(|| job.run()));
        // A panic is raised again within the step, which then has the machine loaded anew.
        host.tell(|machine, turn| machine.finish_job(turn, finished.unwrap_or_else(|panic| resume_unwind(panic))));
    });
}
