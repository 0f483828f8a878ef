//! The group coordinator as its host sees it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use kohort_groups::{Answer, BadRecord, Coordinator, Job, Loader, Notice, Output, Record, Reply, Step, Time};
use kohort_log::{Command, Partition};
use tokio::sync::oneshot;

use super::history::ROLLING;
use super::{Host, Shared};
use crate::host::{Draft, Tenant, Written};
use crate::metadata::{Catalog, OFFSETS_TOPIC};

pub type Waiter = oneshot::Sender<Reply<Answer>>;

pub struct Groups {
    machine: Coordinator<Waiter>,
    pub(super) output: Output<Waiter>,
    pub(super) draft: Draft,
    pub(super) fences: super::staging::Fences,
    history_draft: Draft,
    has_history: bool,
}

pub struct Errands {
    released: Vec<(Waiter, Reply<Answer>)>,
    notices: Vec<Notice>,
    jobs: Vec<Job>,
}

impl Tenant for Groups {
    const TOPIC: &str = OFFSETS_TOPIC;
    type Setup = Arc<Shared>;
    type Loader = Loader<Waiter>;
    type Machine = Coordinator<Waiter>;
    type Step<'a> = Step<'a, Waiter>;
    type Errands = Errands;

    fn other_bytes(host: &Host) -> u64 {
        host.history().map_or(0, |history| history.size_bytes())
    }

    fn replay(host: &Host, partition: &Partition) -> kohort_log::Result<Self::Loader> {
        let coordinators = host.catalog.topic(OFFSETS_TOPIC).map_or(1, |offsets| offsets.shards.len());
        let mut loader =
            Loader::new(host.setup.config.clone(), uuid::Uuid::new_v4().as_u64_pair().0).one_of(coordinators);
        partition.scan(|header, record| super::staging::replay(&mut loader, header, record))?;
        if let Some(history) = host.history() {
            history.scan(|_, record| {
                loader.replay_history(Record { key: record.key.unwrap_or_default(), value: record.value });
                Ok::<_, BadRecord>(())
            })?;
        }
        Ok(loader)
    }

    fn loaded(host: &Host, loader: Self::Loader, now: Time) -> Result<Self, BadRecord> {
        let mut output = Output::default();
        let machine = loader.loaded(&mut Step { now, metadata: &*host.catalog, output: &mut output })?;
        Ok(Self {
            machine,
            output,
            draft: Draft::default(),
            fences: Default::default(),
            history_draft: Draft::default(),
            has_history: host.history().is_some(),
        })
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
        let Self { output, draft, history_draft, has_history, .. } = self;
        if !output.has_write() {
            return;
        }
        let append = (!output.records.is_empty())
            .then(|| Command::Append { partition: host.partition, batch: draft.batch(output.records.iter(), now) });
        if output.history.is_empty() {
            written.propose(output.write, now, append.as_slice());
        } else {
            let partition = host.history_id();
            let open = (!std::mem::replace(has_history, true)).then_some(Command::Open { partition, rolling: ROLLING });
            let events = Command::Append { partition, batch: history_draft.batch(output.history.iter(), now) };
            written.propose(output.write, now, &append.into_iter().chain(open).chain([events]).collect::<Vec<_>>());
            output.history.clear();
            history_draft.shrink();
        }
        output.records.clear();
        draft.shrink();
    }

    fn take_errands(&mut self) -> Errands {
        let Output { released, notices, jobs, .. } = &mut self.output;
        Errands { released: std::mem::take(released), notices: std::mem::take(notices), jobs: std::mem::take(jobs) }
    }

    fn run(host: &Arc<Host>, _: &Arc<Written>, Errands { released, notices, jobs }: Errands) {
        // A request whose connection has closed no longer listens.
        released.into_iter().for_each(|(waiter, reply)| _ = waiter.send(reply));
        for notice in notices {
            tracing::info!("{notice}");
            if let Some(cause) = notice.rebalanced() {
                *host.setup.rebalances.lock().entry(cause).or_default() += 1;
            } else if let Some(cause) = notice.evicted() {
                *host.setup.evictions.lock().entry(cause).or_default() += 1;
            }
        }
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
