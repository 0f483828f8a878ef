//! Starting nodes, each on a runtime of its own. The caller's would not do: clients such as rdkafka block the thread
//! that they are on.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::mpsc;
use std::thread;

use kohort_broker::{Options, Server, WrapDisk};
use kohort_settings::{Settings, Sources};
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};
use tokio::sync::oneshot;

use crate::running::Node;
use crate::{Broker, Error};

/// Cold reads and housekeeping wait for the disk on these. More would only queue at the disk.
const BLOCKING_THREADS: usize = 32;
/// Every node takes some threads, and a connection to each of the others.
pub(crate) const MAX_NODES: usize = 16;

/// Checked settings for one node or several.
pub(crate) struct Launch {
    /// As the user gave them, which is before they are adapted to each of several nodes.
    pub settings: Settings,
    nodes: Vec<(Settings, Option<TcpListener>)>,
    ephemeral_dir: Option<TempDir>,
    pub wrap_disk: WrapDisk,
}

/// What the nodes report: the place and address of one that is ready, or `None` when one has stopped.
pub(crate) struct Reports {
    receiver: mpsc::Receiver<Option<(usize, String)>>,
    nodes: usize,
}

impl Reports {
    /// Blocks until every node is ready, and gives their addresses. `None` if one stops first.
    pub fn ready(&self) -> Option<String> {
        let mut addresses = (0..self.nodes).map(|_| self.receiver.recv().ok()?).collect::<Option<Vec<_>>>()?;
        addresses.sort();
        Some(addresses.into_iter().map(|(_, address)| address).collect::<Vec<_>>().join(","))
    }

    /// Blocks until a node has stopped.
    #[cfg(feature = "cli")]
    pub fn stopped(&self) {
        let _ = self.receiver.recv();
    }
}

/// Reports a stop however the thread ends.
struct Reporter(mpsc::Sender<Option<(usize, String)>>);

impl Drop for Reporter {
    fn drop(&mut self) {
        // Nobody need be listening.
        let _ = self.0.send(None);
    }
}

impl Launch {
    pub fn new(mut sources: Sources, is_ephemeral: bool, nodes: usize) -> Result<Self, Error> {
        if !(1..=MAX_NODES).contains(&nodes) {
            return Err(Error::new(format!("the number of nodes must be from 1 to {MAX_NODES}, and {nodes} is not")));
        }
        let ephemeral_dir = is_ephemeral.then(|| TempDir::with_prefix("kohort-")).transpose();
        let ephemeral_dir =
            ephemeral_dir.map_err(|error| Error::new(format!("cannot make a temporary directory: {error}")))?;
        if let Some(dir) = &ephemeral_dir {
            sources = sources.data_dir(dir.path()).override_flag("kohort.fsync", "false");
        }
        let settings = sources.load().map_err(Error::new)?;
        let nodes = if nodes == 1 { vec![(settings.clone(), None)] } else { local_cluster(&sources, nodes)? };
        Ok(Self { settings, nodes, ephemeral_dir, wrap_disk: |disk| disk })
    }

    /// `threads` are shared out among the nodes.
    pub fn start(self, topics: &[(String, i32)], threads: usize) -> Result<(Broker, Reports), Error> {
        self.settings.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        let (throwaway, wrap_disk, threads) =
            (self.ephemeral_dir.is_some(), self.wrap_disk, threads.div_ceil(self.nodes.len()));
        let (sender, receiver) = mpsc::channel();
        let reports = Reports { receiver, nodes: self.nodes.len() };
        let mut broker = Broker::new(self.ephemeral_dir);
        for (place, (settings, controller_socket)) in self.nodes.into_iter().enumerate() {
            let options = Options { settings, topics: topics.to_vec(), throwaway, controller_socket, wrap_disk };
            let ((stopper, stop), reporter) = (oneshot::channel(), Reporter(sender.clone()));
            let run = move || {
                let reporter = reporter;
                let announce = |address| _ = reporter.0.send(Some((place, address)));
                build_runtime(threads).map_err(Error::new)?.block_on(run(options, announce, stop))
            };
            broker.nodes.push(Node {
                stopper,
                thread: thread::Builder::new().name("kohort".to_owned()).spawn(run).map_err(Error::new)?,
            });
        }
        Ok((broker, reports))
    }
}

/// The controller listeners are bound first, since every node's settings name all their ports.
fn local_cluster(sources: &Sources, nodes: usize) -> Result<Vec<(Settings, Option<TcpListener>)>, Error> {
    let bind =
        |_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|socket| Ok((socket.local_addr()?.port(), socket)));
    let (ports, sockets): (Vec<_>, Vec<_>) = (0..nodes).map(bind).collect::<io::Result<_>>().map_err(Error::new)?;
    let node = |(id, socket)| {
        Ok((sources.local_node(id, &ports).and_then(|sources| sources.load()).map_err(Error::new)?, Some(socket)))
    };
    (1..).zip(sockets).map(node).collect()
}

fn build_runtime(threads: usize) -> io::Result<Runtime> {
    let mut builder =
        if threads == 1 { runtime::Builder::new_current_thread() } else { runtime::Builder::new_multi_thread() };
    builder.worker_threads(threads).max_blocking_threads(BLOCKING_THREADS).thread_name("kohort").enable_all().build()
}

async fn run(options: Options, announce: impl FnOnce(String), stop: oneshot::Receiver<()>) -> Result<(), Error> {
    let mut server = Server::start(options).await.map_err(Error::new)?;
    let serve = async {
        server.ready().await.map_err(Error::new)?;
        announce(server.address());
        Err(Error::new(format!("stopped, so as to lose nothing: {}", server.failure().await)))
    };
    let outcome = tokio::select! {
        _ = stop => Ok(()),
        failed = serve => failed,
    };
    if outcome.is_ok() {
        server.hand_over().await;
    }
    server.stop().await;
    outcome
}
