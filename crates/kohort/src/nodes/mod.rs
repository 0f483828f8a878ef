//! The nodes of one process, which can be stopped, crashed and started again on the same ports and data.

mod descriptors;
mod launch;
mod scratch;
mod thread;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kohort_broker::Inspector;
use kohort_settings::{Settings, keys};
use parking_lot::{Condvar, Mutex};
use tokio::net::TcpSocket;

#[cfg(feature = "cli")]
pub(crate) use self::descriptors::raise_limit;
pub(crate) use self::launch::Launch;
pub(crate) use self::scratch::Scratch;
use self::thread::NodeThread;
pub(crate) use self::thread::{Ending, Plan};
use crate::Error;

/// How long a node that is started again may take to catch up with its cluster.
const REJOIN: Duration = Duration::from_secs(60);

/// A handle that is cheap to clone. Whatever starts or stops a node blocks.
#[derive(Clone)]
pub(crate) struct Nodes(Arc<Shared>);

struct Shared {
    plan: Plan,
    ids: Vec<i32>,
    /// Locked while nodes are told to start or stop. Empty once they are closed for good.
    slots: Mutex<Vec<Slot>>,
    board: Arc<Board>,
}

struct Slot {
    settings: Settings,
    thread: Option<NodeThread>,
    /// The ports of a node that is down. They refuse clients, and no other broker is given them as free.
    held_ports: Vec<TcpSocket>,
}

/// What the nodes' threads say of themselves.
struct Board {
    statuses: Mutex<Vec<Status>>,
    changed: Condvar,
}

#[derive(Default)]
struct Status {
    phase: Phase,
    running: Option<Inspector>,
    /// These two outlast a stop.
    address: String,
    ports: Vec<u16>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    Listening,
    Ready,
    /// It was told to stop.
    Down,
    Failed,
}

impl Board {
    fn change(&self, place: usize, change: impl FnOnce(&mut Status)) {
        change(&mut self.statuses.lock()[place]);
        self.changed.notify_all();
    }
}

impl Nodes {
    /// Sets the nodes off, without waiting for them. Each may come with its controller listener.
    pub fn launch(plan: Plan, nodes: Vec<(Settings, Option<TcpListener>)>) -> Result<Self, Error> {
        let ids = nodes.iter().map(|(settings, _)| settings.get(keys::NODE_ID)).collect();
        let statuses = Mutex::new(nodes.iter().map(|_| Status::default()).collect());
        let board = Arc::new(Board { statuses, changed: Condvar::new() });
        let launched = Self(Arc::new(Shared { plan, ids, slots: Mutex::default(), board }));
        for (place, (settings, socket)) in nodes.into_iter().enumerate() {
            let thread = launched.spawn(place, &settings, socket).inspect_err(|_| _ = launched.close())?;
            launched.0.slots.lock().push(Slot { settings, thread: Some(thread), held_ports: Vec::new() });
        }
        Ok(launched)
    }

    fn spawn(&self, place: usize, settings: &Settings, socket: Option<TcpListener>) -> Result<NodeThread, Error> {
        NodeThread::spawn(&self.0.plan, settings.clone(), socket, self.0.board.clone(), place)
    }

    pub fn plan(&self) -> &Plan {
        &self.0.plan
    }

    pub fn ids(&self) -> &[i32] {
        &self.0.ids
    }

    /// The nodes that are listening now, the ready ones first.
    pub fn running(&self) -> Vec<Inspector> {
        let statuses = self.0.board.statuses.lock();
        let with = |phase| statuses.iter().filter(move |status| status.phase == phase);
        with(Phase::Ready).chain(with(Phase::Listening)).filter_map(|status| status.running.clone()).collect()
    }

    /// Waits until every node is ready, and gives their addresses with commas between them. `None` if one stops first.
    pub fn ready(&self) -> Option<String> {
        let mut statuses = self.0.board.statuses.lock();
        loop {
            if statuses.iter().any(|status| matches!(status.phase, Phase::Down | Phase::Failed)) {
                return None;
            }
            if statuses.iter().all(|status| status.phase == Phase::Ready) {
                return Some(statuses.iter().map(|status| status.address.as_str()).collect::<Vec<_>>().join(","));
            }
            self.0.board.changed.wait(&mut statuses);
        }
    }

    /// Waits until a node has stopped by itself, or all are closed.
    #[cfg(feature = "cli")]
    pub fn failed(&self) {
        let is_well = |statuses: &mut Vec<Status>| statuses.iter().all(|status| status.phase != Phase::Failed);
        self.0.board.changed.wait_while(&mut self.0.board.statuses.lock(), is_well);
    }

    fn places(&self, ids: &[i32]) -> Result<Vec<usize>, Error> {
        let unknown = |id| Error::new(format!("node {id} is not among this process's nodes, {:?}", self.ids()));
        ids.iter().map(|id| self.ids().iter().position(|own| own == id).ok_or_else(|| unknown(id))).collect()
    }

    /// Returns once those nodes have let go of their data. One that is down already is left so.
    pub fn stop(&self, ids: &[i32], ending: Ending) -> Result<(), Error> {
        let places = self.places(ids)?;
        let mut slots = self.0.slots.lock();
        let mut stopping: Vec<_> = slots.iter_mut().enumerate().filter(|(place, _)| places.contains(place)).collect();
        // All are told first, so that none hands its shards to one that is about to stop.
        stopping.iter_mut().filter_map(|(_, slot)| slot.thread.as_mut()).for_each(|thread| thread.tell(ending));
        let mut outcome = Ok(());
        for (place, slot) in stopping {
            let Some(thread) = slot.thread.take() else { continue };
            outcome = outcome.and(thread.join());
            slot.settings.pin_ports(&self.0.board.statuses.lock()[place].ports);
            slot.held_ports = thread::hold_ports(&slot.settings);
        }
        outcome
    }

    /// Starts those of the nodes that are down. It waits until they are ready, unless so many others are down that the
    /// cluster cannot be: then, until they listen.
    pub fn start(&self, ids: &[i32]) -> Result<(), Error> {
        let (places, board) = (self.places(ids)?, &self.0.board);
        let mut slots = self.0.slots.lock();
        if slots.is_empty() {
            return Err(Error::new("the broker has been stopped for good"));
        }
        for &place in &places {
            let slot = &mut slots[place];
            if slot.thread.is_none() {
                slot.held_ports.clear();
                board.change(place, |status| status.phase = Phase::Starting);
                slot.thread = Some(self.spawn(place, &slot.settings, None)?);
            }
        }
        let down = slots.iter().filter(|slot| slot.thread.is_none()).count();
        let can_be_ready = down == 0 || down == 1 && slots.len() > 2;
        drop(slots);

        let is_on_its_way = |phase| phase == Phase::Starting || can_be_ready && phase == Phase::Listening;
        let are_on_their_way = |statuses: &mut Vec<Status>| places.iter().any(|&at| is_on_its_way(statuses[at].phase));
        let mut statuses = board.statuses.lock();
        let is_late = board.changed.wait_while_until(&mut statuses, are_on_their_way, Instant::now() + REJOIN);
        let failed = places.iter().filter(|&&place| statuses[place].phase == Phase::Failed);
        let failed: Vec<_> = failed.map(|&place| self.ids()[place]).collect();
        drop(statuses);
        self.stop(&failed, Ending::Clean)?;
        if is_late.timed_out() {
            return Err(Error::new(format!("nodes {ids:?} did not catch up with the cluster within {REJOIN:?}")));
        }
        Ok(())
    }

    pub fn start_stopped(&self) -> Result<(), Error> {
        let slots = self.0.slots.lock();
        let stopped = self.ids().iter().zip(slots.iter()).filter(|(_, slot)| slot.thread.is_none());
        let stopped: Vec<_> = stopped.map(|(id, _)| *id).collect();
        drop(slots);
        self.start(&stopped)
    }

    /// Stops every node for good, and frees the ports. Fails if one had stopped by itself.
    pub fn close(&self) -> Result<(), Error> {
        let mut slots = self.0.slots.lock();
        let mut threads: Vec<_> = slots.drain(..).filter_map(|slot| slot.thread).collect();
        threads.iter_mut().for_each(|thread| thread.tell(Ending::Clean));
        let outcomes: Vec<_> = threads.into_iter().map(NodeThread::join).collect();
        (0..self.ids().len()).for_each(|place| self.0.board.change(place, |status| status.phase = Phase::Failed));
        outcomes.into_iter().collect()
    }
}
