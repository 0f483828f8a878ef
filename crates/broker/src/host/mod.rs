//! One coordinator behind its lock: each step's records are proposed, and its replies wait for them.
//!
//! The same code hosts the coordinators of groups and of transactions. Each is a [`Tenant`].

mod alarm;
mod tenant;
mod written;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::Reign;
use kohort_log::{Partition, PartitionId, ShardId};
use kohort_machine::{Reply, Time};
use kohort_settings::keys;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

pub use self::tenant::{Draft, Tenant};
pub use self::written::Written;
use crate::clock::{millis, wall_ms};
use crate::metadata::Catalog;
use crate::wire::ResponseError;

/// A partition this small is loaded before another thread would have started on it.
const INLINE_LOAD_BYTES: u64 = 16 << 10;

pub struct Host<T: Tenant> {
    pub catalog: Arc<Catalog>,
    pub setup: T::Setup,
    pub shard: ShardId,
    pub partition: PartitionId,
    write_timeout: Duration,
    /// The origin of the machine's monotonic time.
    started: Instant,
    state: Mutex<State<T>>,
    /// The alarm has come forward, or the machine must be loaded again.
    changed: Notify,
}

enum State<T> {
    Loaded(Box<Loaded<T>>),
    /// Nothing is rolled back: after a failed write or a panic the machine is dropped, and the log is read again.
    Loading(Arc<Reign>),
    Resigned,
}

struct Loaded<T> {
    tenant: T,
    written: Arc<Written>,
    /// When the alarm task will next wake the machine.
    alarm_ms: u64,
}

/// What a step returned, the number of the last write before it, and the load that it belongs to.
type Stepped<R> = Result<(R, u64, Arc<Written>), ResponseError>;

/// What the alarm task does next.
enum Next {
    WakeAt(Option<u64>),
    Reload,
    Stop,
}

impl<T: Tenant> Host<T> {
    pub fn new(catalog: Arc<Catalog>, setup: T::Setup, shard: ShardId, partition: PartitionId) -> Arc<Self> {
        let write_timeout = millis(catalog.settings().get(keys::OFFSETS_COMMIT_TIMEOUT_MS));
        let (started, state, changed) = (Instant::now(), Mutex::new(State::Resigned), Notify::new());
        Arc::new(Self { catalog, setup, shard, partition, write_timeout, started, state, changed })
    }

    /// Takes a step that has its reply at once, and returns that when it may leave.
    pub fn ask<R, F: FnOnce(&mut T::Machine, &mut T::Step<'_>) -> Reply<R>>(
        self: &Arc<Self>,
        act: F,
    ) -> impl Future<Output = Result<R, ResponseError>> + use<T, R, F> {
        self.when_written(self.step(act))
    }

    /// As [`ask`](Self::ask), for a step that needs more than the machine.
    pub fn ask_tenant<R, F: FnOnce(&mut T, &Arc<Written>, Time) -> Reply<R>>(
        self: &Arc<Self>,
        act: F,
    ) -> impl Future<Output = Result<R, ResponseError>> + use<T, R, F> {
        self.when_written(self.step_tenant(act))
    }

    fn when_written<R>(
        &self,
        stepped: Stepped<Reply<R>>,
    ) -> impl Future<Output = Result<R, ResponseError>> + use<T, R> {
        let timeout = self.write_timeout;
        async move {
            let (reply, earlier_write, written) = stepped?;
            written.wait_for(reply.after_write, earlier_write, timeout).await.map(|()| reply.response)
        }
    }

    /// Takes a step whose answer may come in a later one.
    pub async fn park<R>(
        self: &Arc<Self>,
        act: impl FnOnce(&mut T::Machine, &mut T::Step<'_>, oneshot::Sender<Reply<R>>),
    ) -> Result<R, ResponseError> {
        let (waiter, answer) = oneshot::channel();
        let ((), earlier_write, written) = self.step(|machine, step| act(machine, step, waiter))?;
        let reply = answer.await.map_err(|_| ResponseError::NotCoordinator)?;
        written.wait_for(reply.after_write, earlier_write, self.write_timeout).await.map(|()| reply.response)
    }

    /// Takes a step that nobody waits for. A machine that is loading has no need of it.
    pub fn tell(self: &Arc<Self>, act: impl FnOnce(&mut T::Machine, &mut T::Step<'_>)) {
        let _ = self.step(act);
    }

    fn step<R>(self: &Arc<Self>, act: impl FnOnce(&mut T::Machine, &mut T::Step<'_>) -> R) -> Stepped<R> {
        self.step_tenant(|tenant, _, now| tenant.step(now, &self.catalog, act))
    }

    fn step_tenant<R>(self: &Arc<Self>, act: impl FnOnce(&mut T, &Arc<Written>, Time) -> R) -> Stepped<R> {
        let mut state = self.state.lock();
        let loaded = match &mut *state {
            State::Loaded(loaded) => loaded,
            State::Loading(_) => return Err(ResponseError::CoordinatorLoadInProgress),
            State::Resigned => return Err(ResponseError::NotCoordinator),
        };
        let (now, earlier_write) = (self.now(), loaded.tenant.last_write());
        let stepped = catch_unwind(AssertUnwindSafe(|| {
            if loaded.written.has_failed() {
                return None;
            }
            let outcome = act(&mut loaded.tenant, &loaded.written, now);
            // Under the lock, so that writes reach the log in the order of their steps.
            loaded.tenant.propose(self, &loaded.written, now);
            Some(outcome)
        }));
        let Ok(Some(outcome)) = stepped else {
            *state = State::Loading(loaded.written.reign.clone());
            self.changed.notify_waiters();
            return Err(ResponseError::NotCoordinator);
        };
        if let Some(alarm_ms) = loaded.tenant.next_alarm().filter(|&at_ms| at_ms < loaded.alarm_ms) {
            loaded.alarm_ms = alarm_ms;
            self.changed.notify_waiters();
        }
        let (written, errands) = (loaded.written.clone(), loaded.tenant.take_errands());
        drop(state);
        T::run(self, &written, errands);
        Ok((outcome, earlier_write, written))
    }

    pub fn log(&self) -> Option<Arc<Partition>> {
        self.catalog.shards.store.shard(self.shard).partition(self.partition)
    }

    fn now(&self) -> Time {
        let elapsed = self.started.elapsed();
        Time { monotonic_ms: elapsed.as_secs() * 1000 + u64::from(elapsed.subsec_millis()), wall_ms: wall_ms() }
    }

    /// What the alarm task of `reign` does next.
    fn next(&self, reign: &Arc<Reign>) -> Next {
        match &mut *self.state.lock() {
            State::Loaded(loaded) if Arc::ptr_eq(&loaded.written.reign, reign) => {
                let alarm_ms = loaded.tenant.next_alarm();
                loaded.alarm_ms = alarm_ms.unwrap_or(u64::MAX);
                Next::WakeAt(alarm_ms)
            }
            State::Loading(loading) if Arc::ptr_eq(loading, reign) => Next::Reload,
            _ => Next::Stop,
        }
    }

    /// Answers the parked requests, and all later ones, with NOT_COORDINATOR.
    pub fn resign(&self) {
        let _dropped_outside_the_lock = std::mem::replace(&mut *self.state.lock(), State::Resigned);
        self.changed.notify_waiters();
    }

    /// Loads the machine, and keeps its time until it resigns.
    pub async fn take_office(self: &Arc<Self>, reign: &Arc<Reign>) -> kohort_log::Result<()> {
        *self.state.lock() = State::Loading(reign.clone());
        self.load(reign).await?;
        tokio::spawn(alarm::keep_time(self.clone(), reign.clone()));
        Ok(())
    }

    /// Replays the partition into a new machine. All that was proposed to it must have been applied.
    async fn load(self: &Arc<Self>, reign: &Arc<Reign>) -> kohort_log::Result<()> {
        let Some(partition) = self.log() else { return Ok(()) };
        let is_small = partition.size_bytes() + T::other_bytes(self) <= INLINE_LOAD_BYTES;
        let (host, reign) = (self.clone(), reign.clone());
        let load = move || host.replay(&partition, reign);
        if is_small { load() } else { tokio::task::spawn_blocking(load).await.unwrap_or(Ok(())) }?;
        // Any step passes on the errands that loading has left.
        self.tell(|_, _| {});
        Ok(())
    }

    fn replay(&self, partition: &Partition, reign: Arc<Reign>) -> kohort_log::Result<()> {
        let loader = T::replay(self, partition)?;
        // Under the lock, so that no change to the topics falls between this step and the next.
        let mut state = self.state.lock();
        if !matches!(&*state, State::Loading(loading) if Arc::ptr_eq(loading, &reign)) {
            return Ok(());
        }
        let (now, written) = (self.now(), Written::new(reign));
        let mut tenant = T::loaded(self, loader, now).map_err(|error| kohort_log::Error::Damaged {
            path: self.catalog.shards.store.dir().to_owned(),
            reason: format!("in partition {} of {}, {error}", self.partition.index, T::TOPIC),
        })?;
        tenant.propose(self, &written, now);
        *state = State::Loaded(Box::new(Loaded { tenant, written, alarm_ms: 0 }));
        Ok(())
    }
}
