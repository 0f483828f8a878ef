//! One node, on a runtime of its own. The caller's would not do: clients such as rdkafka block the thread that they are
//! on, and its clock may be paused.

use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use kohort_broker::{Control, Options, Server, WrapDisk};
use kohort_settings::{Listener, Settings};
use tokio::net::TcpSocket;
use tokio::runtime::{self, Runtime};
use tokio::sync::oneshot;

use super::descriptors::Share;
use super::{Board, Phase};
use crate::Error;

/// Cold reads and housekeeping wait for the disk on these. More would only queue at the disk.
const BLOCKING_THREADS: usize = 32;
/// How long a stopped node's listeners may take to close.
const CLOSING: Duration = Duration::from_secs(5);

/// What every start of every node has in common.
pub(crate) struct Plan {
    pub topics: Vec<(String, i32)>,
    pub throwaway: bool,
    pub wrap_disk: WrapDisk,
    /// Present if tests may control the nodes.
    pub control: Option<Arc<Control>>,
    /// For each node.
    pub threads: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// As on SIGTERM.
    Clean,
    /// As on SIGKILL.
    Crash,
}

pub(super) struct NodeThread {
    stopper: Option<oneshot::Sender<Ending>>,
    thread: JoinHandle<Result<(), Error>>,
}

/// Reports a stop however the thread ends.
struct Reporter {
    board: Arc<Board>,
    place: usize,
    last_phase: Phase,
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.board.change(self.place, |status| (status.phase, status.running) = (self.last_phase, None));
    }
}

impl NodeThread {
    pub fn spawn(
        plan: &Plan,
        settings: Settings,
        controller_socket: Option<TcpListener>,
        board: Arc<Board>,
        place: usize,
    ) -> Result<Self, Error> {
        let Plan { throwaway, wrap_disk, threads, .. } = *plan;
        let (topics, control) = (plan.topics.clone(), plan.control.clone());
        let options = Options { settings, topics, throwaway, controller_socket, wrap_disk, control };
        let (stopper, stop) = oneshot::channel();
        let mut reporter = Reporter { board, place, last_phase: Phase::Failed };
        let share = Share::take();
        let run = move || {
            let _share = share;
            build_runtime(threads).map_err(Error::new)?.block_on(run(options, &reporter, stop))?;
            reporter.last_phase = Phase::Down;
            drop(reporter);
            Ok(())
        };
        let thread = thread::Builder::new().name("kohort".to_owned()).spawn(run).map_err(Error::new)?;
        Ok(Self { stopper: Some(stopper), thread })
    }

    pub fn tell(&mut self, ending: Ending) {
        // It may have stopped by itself.
        self.stopper.take().into_iter().for_each(|stopper| _ = stopper.send(ending));
    }

    pub fn join(self) -> Result<(), Error> {
        self.thread.join().unwrap_or_else(|_| Err(Error::new("the broker panicked")))
    }
}

fn build_runtime(threads: usize) -> io::Result<Runtime> {
    let mut builder =
        if threads == 1 { runtime::Builder::new_current_thread() } else { runtime::Builder::new_multi_thread() };
    builder.worker_threads(threads).max_blocking_threads(BLOCKING_THREADS).thread_name("kohort").enable_all().build()
}

async fn run(options: Options, reporter: &Reporter, stop: oneshot::Receiver<Ending>) -> Result<(), Error> {
    let Reporter { board, place, .. } = reporter;
    let mut server = Server::start(options).await.map_err(Error::new)?;
    board.change(*place, |status| {
        (status.phase, status.address, status.ports) = (Phase::Listening, server.address(), server.ports());
        status.running = Some(server.inspector());
    });
    let serve = async {
        server.ready().await.map_err(Error::new)?;
        board.change(*place, |status| status.phase = Phase::Ready);
        Err(Error::new(format!("stopped, so as to lose nothing: {}", server.failure().await)))
    };
    let outcome = tokio::select! {
        ending = stop => Ok(ending.unwrap_or(Ending::Clean)),
        failed = serve => failed,
    };
    board.change(*place, |status| status.running = None);
    if matches!(outcome, Ok(Ending::Clean)) {
        server.hand_over().await;
    }
    match outcome {
        Ok(Ending::Crash) => server.crash().await,
        _ => server.stop().await,
    }
    outcome.map(drop)
}

/// Binds a stopped node's ports without listening. One that is lost all the same shows when the node starts again.
pub(super) fn hold_ports(settings: &Settings) -> Vec<TcpSocket> {
    let started = Instant::now();
    let hold = |listener: &Listener| {
        let host = listener.bind_host.as_deref().unwrap_or("0.0.0.0");
        let address = (host, listener.bind_port).to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }.ok()?;
        socket.set_reuseaddr(true).ok()?;
        // Raft's runtime closes its listener in the background, and a child that is being forked shares them all.
        while let Err(error) = socket.bind(address) {
            (error.kind() == io::ErrorKind::AddrInUse && started.elapsed() < CLOSING).then_some(())?;
            thread::sleep(Duration::from_millis(1));
        }
        Some(socket)
    };
    let controller = settings.cluster().and_then(|cluster| cluster.controller_listener.as_ref());
    settings.listeners().iter().chain(controller).filter_map(hold).collect()
}
