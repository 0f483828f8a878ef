//! The brokers under test: how each kind is configured, started and killed.

pub mod files;
pub mod kafka;
pub mod machine;
pub mod secured;

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use kohort_client::Connection;
use tempfile::TempDir;

use self::machine::Process;
use self::secured::Secured;
use crate::options::{Mode, Options};
use crate::wire::{self, PATIENCE, routes};

pub struct Peer {
    pub name: String,
    pub kind: Kind,
}

pub enum Kind {
    Kohort { binary: PathBuf },
    Kafka { class_path: String },
    Command { words: Vec<String> },
    Running { address: String },
}

impl Peer {
    pub fn is_kafka(&self) -> bool {
        matches!(self.kind, Kind::Kafka { .. })
    }

    /// A broker with no switch for fsync runs once, and counts as unsynced unless only synced was chosen.
    pub fn runs_in(&self, mode: Mode, chosen: &[Mode]) -> bool {
        self.takes("{fsync}") || mode != Mode::Synced || !chosen.contains(&Mode::Unsynced)
    }

    /// Whether the benchmark can fill in `placeholder` for this broker.
    pub fn takes(&self, placeholder: &str) -> bool {
        match &self.kind {
            Kind::Kohort { .. } | Kind::Kafka { .. } => true,
            Kind::Command { words } => words.iter().any(|word| word.contains(placeholder)),
            Kind::Running { .. } => false,
        }
    }
}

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
            let (data, [port, _]) = (dir.path().join("data"), ports[place]);
            let overrides = options.overrides.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            let settings = settings.iter().copied().chain(overrides).map(|(key, value)| format!("{key}={value}"));
            let kraft = kraft_settings(place, &ports, &data).into_iter();
            let mut tls_settings = Vec::new();
            if let Some(tls_port) = tls_port {
                let (listener, settings) = Secured::prepare(dir.path(), tls_port)?;
                let controller = if peer.is_kafka() {
                    format!(",CONTROLLER://127.0.0.1:{}", ports[place][1])
                } else {
                    String::new()
                };
                tls_settings = settings;
                tls_settings
                    .push(format!("listeners=PLAINTEXT://127.0.0.1:{port},SSL://{}{controller}", listener.address));
                tls_settings
                    .push("listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT".to_owned());
                secured = Some(listener);
            }
            let settings = tls_settings.into_iter().chain(settings);
            let mut command = match &peer.kind {
                Kind::Kohort { binary } => {
                    let mut command = Command::new(binary);
                    command.arg("serve");
                    if count == 1 {
                        command.args(["--port", &port.to_string(), "--data-dir"]).arg(&data);
                    }
                    let unsynced = (mode == Mode::Unsynced).then(|| "kohort.fsync=false".to_owned());
                    let settings = kraft.filter(|_| count > 1).chain(unsynced).chain(settings);
                    command.args(settings.flat_map(|setting| ["--override".into(), setting]));
                    command
                }
                Kind::Kafka { class_path } => kafka::format(class_path, &data, mode, kraft.chain(settings))?,
                Kind::Command { words } => fill_template(words, port, &data, mode)?,
                Kind::Running { .. } => unreachable!("it needs no process"),
            };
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

/// A node in both roles, with a replica of everything. Kohort's cluster takes the same settings as Kafka's.
fn kraft_settings(place: usize, ports: &[[u16; 2]], data: &Path) -> Vec<String> {
    let voters: Vec<_> = (1..).zip(ports).map(|(id, [_, port])| format!("{id}@127.0.0.1:{port}")).collect();
    let [port, controller_port] = ports[place];
    vec![
        "process.roles=broker,controller".to_owned(),
        format!("node.id={}", place + 1),
        format!("log.dirs={}", data.display()),
        format!("listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}"),
        "controller.listener.names=CONTROLLER".to_owned(),
        format!("controller.quorum.voters={}", voters.join(",")),
        format!("offsets.topic.replication.factor={}", ports.len()),
        format!("transaction.state.log.replication.factor={}", ports.len()),
        format!("transaction.state.log.min.isr={}", ports.len() / 2 + 1),
        format!("min.insync.replicas={}", ports.len() / 2 + 1),
    ]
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

fn fill_template(words: &[String], port: u16, data: &Path, mode: Mode) -> Result<Command> {
    fs::create_dir(data)?;
    let (port, data, fsync) = (port.to_string(), data.to_string_lossy(), (mode == Mode::Synced).to_string());
    let fill = |word: &String| word.replace("{port}", &port).replace("{fsync}", &fsync).replace("{dir}", &data);
    let mut command = Command::new(fill(&words[0]));
    command.args(words[1..].iter().map(fill));
    Ok(command)
}

/// Runs `command` to its end and returns what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{:?} ended with {}: {stdout}{stderr}", command.get_program(), output.status);
    Ok(stdout.into_owned())
}
