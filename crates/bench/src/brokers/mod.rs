//! The brokers under test, as processes that are started, awaited and killed.

pub mod files;
pub mod kafka;
pub mod machine;
mod peer;
pub mod secured;

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use kohort_client::Connection;
use tempfile::TempDir;

use self::machine::Process;
use self::peer::Seat;
pub use self::peer::{Kind, Peer};
use self::secured::Secured;
use crate::options::{Mode, Options};
use crate::wire::{self, PATIENCE, routes};

/// One broker, or the nodes of one cluster, with its data. Dropping it kills the processes and removes the data.
pub struct Broker {
    pub addresses: Vec<String>,
    pub secured: Option<Secured>,
    /// Empty for a broker that was already running.
    nodes: Vec<Node>,
}

struct Node {
    command: Command,
    child: Option<Child>,
    dir: TempDir,
}

impl Broker {
    /// Does all that comes before the processes start. `settings` reach Kohort and Kafka alone.
    pub fn prepare(
        peer: &Peer,
        mode: Mode,
        count: usize,
        has_tls: bool,
        settings: &[(&str, &str)],
        options: &Options,
    ) -> Result<Self> {
        if let Kind::Running { address } = &peer.kind {
            return Ok(Self { addresses: vec![address.clone()], secured: None, nodes: Vec::new() });
        }
        let mut ports = free_ports(options.port, count + usize::from(has_tls))?;
        let (tls_port, mut secured) = (ports.split_off(count).pop().map(|[port, _]| port), None);
        let node = |place: usize| {
            let dir = scratch_dir(options)?;
            let mut lines = Vec::new();
            if let Some(tls_port) = tls_port {
                let [port, controller_port] = ports[place];
                let (listener, settings) =
                    Secured::prepare(dir.path(), tls_port, port, peer.is_kafka().then_some(controller_port))?;
                (secured, lines) = (Some(listener), settings);
            }
            let overrides = options.overrides.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            lines.extend(settings.iter().copied().chain(overrides).map(|(key, value)| format!("{key}={value}")));
            let mut command =
                peer.command(&Seat { place, ports: &ports, data: dir.path().join("data") }, mode, lines)?;
            let log = File::create(dir.path().join("output"))?;
            command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
            Ok(Node { command, child: None, dir })
        };
        let addresses = ports.iter().map(|[port, _]| format!("127.0.0.1:{port}")).collect();
        let nodes = (0..count).map(node).collect::<Result<_>>()?;
        Ok(Self { addresses, secured, nodes })
    }

    /// Starts the processes on this thread's cores, and does not wait for them.
    pub fn spawn(&mut self) -> Result<()> {
        for Node { command, child, .. } in &mut self.nodes {
            *child = Some(command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?);
        }
        Ok(())
    }

    /// `kill -9`, which leaves the data for the next `spawn`.
    pub fn kill(&mut self) {
        (0..self.nodes.len()).for_each(|place| self.kill_node(place));
    }

    pub fn kill_node(&mut self, place: usize) {
        if let Some(mut child) = self.nodes[place].child.take() {
            // These fail only if it has exited already.
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Connects to the first node as soon as a new process listens, or every node of a cluster lists them all.
    pub async fn await_listener(&mut self) -> Result<Connection> {
        let started = Instant::now();
        loop {
            let connection = self.connect_if_whole().await;
            if connection.is_ok() || self.nodes.is_empty() || started.elapsed() > PATIENCE {
                return connection;
            }
            for child in self.nodes.iter_mut().flat_map(|node| &mut node.child) {
                if let Some(status) = child.try_wait()? {
                    bail!("the broker ended with {status}");
                }
            }
            wire::back_off(started).await;
        }
    }

    async fn connect_if_whole(&self) -> Result<Connection> {
        if self.addresses.len() > 1 {
            for address in &self.addresses {
                let listed = routes::count_brokers(&mut wire::connect(address).await?).await?;
                ensure!(listed == self.addresses.len(), "{address} lists only {listed} brokers");
            }
        }
        wire::connect(&self.addresses[0]).await
    }

    pub fn processes(&self) -> Vec<Process> {
        self.nodes.iter().flat_map(|node| &node.child).map(|child| Process(child.id())).collect()
    }

    /// That of the first node.
    pub fn data_dir(&self) -> PathBuf {
        self.nodes[0].dir.path().join("data")
    }

    /// The last lines that each process printed.
    pub fn last_output(&self) -> String {
        let tail = |node: &Node| {
            let output = fs::read(node.dir.path().join("output")).unwrap_or_default();
            let output = String::from_utf8_lossy(&output);
            let lines: Vec<_> = output.lines().collect();
            lines[lines.len().saturating_sub(20)..].iter().map(|line| format!("  | {line}\n")).collect()
        };
        self.nodes.iter().map(tail).collect::<Vec<String>>().join("\n")
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn scratch_dir(options: &Options) -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("kohort-bench-").tempdir_in(&options.dir)?)
}

/// A client port and a controller port for each node. Binding proves that they are free, so that the load never reaches
/// some other server.
pub fn free_ports(first: Option<u16>, nodes: usize) -> Result<Vec<[u16; 2]>> {
    let bind = |step| {
        let port = first.map_or(0, |first| first + step);
        TcpListener::bind(("127.0.0.1", port)).with_context(|| format!("port {port} is not free"))
    };
    let listeners = (0..2 * nodes as u16).map(bind).collect::<Result<Vec<_>>>()?;
    listeners.chunks(2).map(|pair| Ok([pair[0].local_addr()?.port(), pair[1].local_addr()?.port()])).collect()
}

/// Runs `command` to its end and returns what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{:?} ended with {}: {stdout}{stderr}", command.get_program(), output.status);
    Ok(stdout.into_owned())
}
