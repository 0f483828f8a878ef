//! One coordinator behind its lock: each step's records are proposed, and its replies wait for them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::Reign;
use kohort_groups::{Answer, Config, Coordinator, Job, Loader, Output, Record, Reply, Step, Time};
use kohort_log::batch::Builder;
use kohort_log::{Command, Partition, PartitionId, ShardId};
use kohort_settings::keys;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use super::written::Written;
use crate::clock::{millis, wall_ms};
use crate::metadata::Catalog;
use crate::wire::ResponseError;

const KEPT_BATCH_BYTES: usize = 64 << 10;
/// A partition this small is loaded before another thread would have started on it.
const INLINE_LOAD_BYTES: u64 = 16 << 10;

type Waiter = oneshot::Sender<Reply<Answer>>;
pub type Machine = Coordinator<Waiter>;
pub type Turn<'a> = Step<'a, Waiter>;

pub struct Host {
    catalog: Arc<Catalog>,
    config: Arc<Config>,
    pub shard: ShardId,
    partition: PartitionId,
    write_timeout: Duration,
    /// The origin of the machine's monotonic time.
    pub(super) started: Instant,
    state: Mutex<State>,
    /// The alarm has come forward, or the machine must be loaded again.
    pub(super) changed: Notify,
}

enum State {
    Loaded(Box<Loaded>),
    /// Nothing is rolled back: after a failed write or a panic the machine is dropped, and the log is read again.
    Loading(Arc<Reign>),
    Resigned,
}

struct Loaded {
    machine: Machine,
    output: Output<Waiter>,
    batch: Builder,
    written: Arc<Written>,
    /// When the alarm task will next wake the machine.
    alarm_ms: u64,
}

/// What the alarm task does next.
pub(super) enum Next {
    WakeAt(Option<u64>),
    Reload,
    Stop,
}

impl Host {
    pub(super) fn new(catalog: Arc<Catalog>, config: Arc<Config>, shard: ShardId, partition: PartitionId) -> Arc<Self> {
        let write_timeout = millis(catalog.settings().get(keys::OFFSETS_COMMIT_TIMEOUT_MS));
        let (started, state, changed) = (Instant::now(), Mutex::new(State::Resigned), Notify::new());
        Arc::new(Self { catalog, config, shard, partition, write_timeout, started, state, changed })
    }

    /// Takes a step that has its reply at once, and returns that when it may leave.
    pub fn ask<T, F: FnOnce(&mut Machine, &mut Turn) -> Reply<T>>(
        self: &Arc<Self>,
        act: F,
    ) -> impl Future<Output = Result<T, ResponseError>> + use<T, F> {
        let stepped = self.step(|machine, turn| (turn.output.write, act(machine, turn)));
        let timeout = self.write_timeout;
        async move {
            let ((earlier_write, reply), written) = stepped?;
            written.wait_for(reply.after_write, earlier_write, timeout).await.map(|()| reply.response)
        }
    }

    /// Takes a step whose answer may come in a later one.
    pub async fn park(
        self: &Arc<Self>,
        act: impl FnOnce(&mut Machine, &mut Turn, Waiter),
    ) -> Result<Answer, ResponseError> {
        let (waiter, answer) = oneshot::channel();
        let ((earlier_write, ()), written) =
            self.step(|machine, turn| (turn.output.write, act(machine, turn, waiter)))?;
        let reply = answer.await.map_err(|_| ResponseError::NotCoordinator)?;
        written.wait_for(reply.after_write, earlier_write, self.write_timeout).await.map(|()| reply.response)
    }

    /// Takes a step that nobody waits for. A machine that is loading has no need of it.
    pub fn tell(self: &Arc<Self>, act: impl FnOnce(&mut Machine, &mut Turn)) {
        let _ = self.step(act);
    }

    fn step<T>(
        self: &Arc<Self>,
        act: impl FnOnce(&mut Machine, &mut Turn) -> T,
    ) -> Result<(T, Arc<Written>), ResponseError> {
        let mut state = self.state.lock();
        let loaded = match &mut *state {
            State::Loaded(loaded) => loaded,
            State::Loading(_) => return Err(ResponseError::CoordinatorLoadInProgress),
            State::Resigned => return Err(ResponseError::NotCoordinator),
        };
        let now = self.now();
        let stepped = catch_unwind(AssertUnwindSafe(|| {
            if loaded.written.has_failed() {
                return None;
            }
            let outcome =
                act(&mut loaded.machine, &mut Step { now, metadata: &*self.catalog, output: &mut loaded.output });
            self.propose(loaded, now);
            Some(outcome)
        }));
        let Ok(Some(outcome)) = stepped else {
            *state = State::Loading(loaded.written.reign.clone());
            self.changed.notify_waiters();
            return Err(ResponseError::NotCoordinator);
        };
        if let Some(alarm_ms) = loaded.machine.next_alarm().filter(|&at_ms| at_ms < loaded.alarm_ms) {
            loaded.alarm_ms = alarm_ms;
            self.changed.notify_waiters();
        }
        let written = loaded.written.clone();
        let Output { released, events, jobs, .. } = &mut loaded.output;
        let (released, events, jobs) = (std::mem::take(released), std::mem::take(events), std::mem::take(jobs));
        drop(state);
        // A request whose connection has closed no longer listens.
        released.into_iter().for_each(|(waiter, reply)| _ = waiter.send(reply));
        events.iter().for_each(|event| tracing::info!("{event}"));
        jobs.into_iter().for_each(|job| self.run_elsewhere(job));
        Ok((outcome, written))
    }

    /// A job would hold up every group of this coordinator, and every connection of this thread.
    fn run_elsewhere(self: &Arc<Self>, job: Job) {
        let host = self.clone();
        tokio::task::spawn_blocking(move || {
            let finished = catch_unwind(AssertUnwindSafe(|| job.run()));
            // A panic is raised again within the step, which then has the machine loaded anew.
            host.tell(|machine, turn| machine.finish_job(turn, finished.unwrap_or_else(|panic| resume_unwind(panic))));
        });
    }

    fn now(&self) -> Time {
        let elapsed = self.started.elapsed();
        Time { monotonic_ms: elapsed.as_secs() * 1000 + u64::from(elapsed.subsec_millis()), wall_ms: wall_ms() }
    }

    /// Under the lock, so that writes reach the log in the order of their steps.
    fn propose(&self, Loaded { output, batch, written, .. }: &mut Loaded, now: Time) {
        if output.records.is_empty() {
            return;
        }
        output.records.iter().for_each(|record| batch.push(record.key, record.value));
        output.records.clear();
        let append = Command::Append { partition: self.partition, batch: batch.finish(now.wall_ms) };
        // A refusal drops the callback, which marks the load as failed.
        let _ = written.reign.propose(now.wall_ms, &[append], written.on_applied(output.write));
        batch.shrink_to(KEPT_BATCH_BYTES);
    }

    /// What the alarm task of `reign` does next.
    pub(super) fn next(&self, reign: &Arc<Reign>) -> Next {
        match &mut *self.state.lock() {
            State::Loaded(loaded) if Arc::ptr_eq(&loaded.written.reign, reign) => {
                let alarm_ms = loaded.machine.next_alarm();
                loaded.alarm_ms = alarm_ms.unwrap_or(u64::MAX);
                Next::WakeAt(alarm_ms)
            }
            State::Loading(loading) if Arc::ptr_eq(loading, reign) => Next::Reload,
            _ => Next::Stop,
        }
    }

    pub(super) fn resign(&self) {
        let _dropped_outside_the_lock = std::mem::replace(&mut *self.state.lock(), State::Resigned);
        self.changed.notify_waiters();
    }

    pub(super) async fn take_office(self: &Arc<Self>, reign: &Arc<Reign>) -> kohort_log::Result<()> {
        *self.state.lock() = State::Loading(reign.clone());
        self.load(reign).await
    }

    /// Replays the partition into a new machine. All that was proposed to it must have been applied.
    pub(super) async fn load(self: &Arc<Self>, reign: &Arc<Reign>) -> kohort_log::Result<()> {
        let store = &self.catalog.shards.store;
        let Some(partition) = store.shard(self.shard).partition(self.partition) else { return Ok(()) };
        let is_small = partition.size_bytes() <= INLINE_LOAD_BYTES;
        let (host, reign) = (self.clone(), reign.clone());
        let load = move || host.replay(&partition, reign);
        if is_small { load() } else { tokio::task::spawn_blocking(load).await.unwrap_or(Ok(())) }?;
        // Any step passes on the jobs and events that loading has left.
        self.tell(|_, _| {});
        Ok(())
    }

    fn replay(&self, partition: &Partition, reign: Arc<Reign>) -> kohort_log::Result<()> {
        let mut loader = Loader::new(self.config.clone(), uuid::Uuid::new_v4().as_u64_pair().0);
        partition
            .scan(|_, record| loader.replay(Record { key: record.key.unwrap_or_default(), value: record.value }))?;
        // Under the lock, so that no change to the topics falls between this step and the next.
        let mut state = self.state.lock();
        if !matches!(&*state, State::Loading(loading) if Arc::ptr_eq(loading, &reign)) {
            return Ok(());
        }
        let (now, mut output) = (self.now(), Output::default());
        let machine = loader.loaded(&mut Step { now, metadata: &*self.catalog, output: &mut output });
        let machine = machine.map_err(|error| kohort_log::Error::Damaged {
            path: self.catalog.shards.store.dir().to_owned(),
            reason: format!("in partition {}, {error}", self.partition.index),
        })?;
        let mut loaded =
            Loaded { machine, output, batch: Builder::default(), written: Written::new(reign), alarm_ms: 0 };
        self.propose(&mut loaded, now);
        *state = State::Loaded(Box::new(loaded));
        Ok(())
    }
}
