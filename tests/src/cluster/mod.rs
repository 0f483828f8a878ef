//! A cluster of real `kohort serve` processes on loopback, for tests that stop, kill, pause, wipe or cut off its nodes.
//!
//! Every method blocks, and panics if it cannot do its work. A failing test keeps the nodes' logs and data, and
//! prints where they are.

mod commands;
mod links;
mod ports;
mod status;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use rustix::process::Signal;
use tempfile::TempDir;

pub use self::links::Links;
pub use self::ports::Port;
pub use self::status::{NodeStatus, ShardStatus, Status};
use crate::process::BrokerProcess;
use crate::wait_for;

pub type NodeId = i32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Roles {
    Both,
    Broker,
    Controller,
}

struct Node {
    roles: Roles,
    client_port: Port,
    controller_port: Port,
    process: Option<BrokerProcess>,
    is_paused: bool,
    /// Where the log of the current process begins.
    log_start: usize,
}

pub struct Cluster {
    binary: PathBuf,
    /// Before `dir`, so that the processes are gone when it is removed.
    nodes: BTreeMap<NodeId, Node>,
    voters: Vec<NodeId>,
    settings: BTreeMap<String, String>,
    links: Option<Links>,
    dir: TempDir,
}

impl Cluster {
    /// Nodes with these roles and ids from 1, not yet started. The controllers among them are the voters. A test finds
    /// `binary` at `env!("CARGO_BIN_EXE_kohort-under-test")`.
    pub fn new(binary: impl Into<PathBuf>, roles: &[Roles]) -> Self {
        let (binary, dir) = (binary.into(), TempDir::with_prefix("kohort-cluster-").unwrap());
        let mut cluster =
            Self { binary, nodes: BTreeMap::new(), voters: Vec::new(), settings: BTreeMap::new(), links: None, dir };
        for &roles in roles {
            let id = cluster.add(roles);
            cluster.voters.extend((roles != Roles::Broker).then_some(id));
        }
        cluster
    }

    /// Makes the nodes reach the voters through proxies, which [`Self::links`] can cut.
    pub fn with_links(mut self) -> Self {
        self.links = Some(Links::default());
        self
    }

    /// A setting for every node that starts from now on. It overrides the harness's own.
    pub fn set(&mut self, key: &str, value: &str) -> &mut Self {
        self.settings.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Changes `controller.quorum.voters` for every node that starts from now on.
    pub fn set_voters(&mut self, voters: &[NodeId]) {
        self.voters = voters.to_vec();
    }

    /// Makes room for one more node, which is not a voter and is not yet started.
    pub fn add(&mut self, roles: Roles) -> NodeId {
        let id = self.nodes.len() as NodeId + 1;
        let (client_port, controller_port) = (Port::reserve(), Port::reserve());
        let node = Node { roles, client_port, controller_port, process: None, is_paused: false, log_start: 0 };
        self.nodes.insert(id, node);
        id
    }

    pub fn ids(&self) -> Vec<NodeId> {
        self.nodes.keys().copied().collect()
    }

    /// The nodes that were started and since neither stopped, killed nor paused.
    pub fn running(&self) -> Vec<NodeId> {
        let is_running = |node: &Node| node.process.is_some() && !node.is_paused;
        self.nodes.iter().filter(|(_, node)| is_running(node)).map(|(&id, _)| id).collect()
    }

    /// The node's client listener, or its controller listener if it is no broker. It is the same after a restart.
    pub fn address(&self, id: NodeId) -> String {
        let node = &self.nodes[&id];
        if node.roles == Roles::Controller { &node.controller_port } else { &node.client_port }.address()
    }

    /// Where other nodes reach this one.
    pub fn peer_address(&self, id: NodeId) -> String {
        let node = &self.nodes[&id];
        if node.roles == Roles::Broker { &node.client_port } else { &node.controller_port }.address()
    }

    /// Every broker's address, separated by commas.
    pub fn bootstrap(&self) -> String {
        let brokers = self.nodes.iter().filter(|(_, node)| node.roles != Roles::Controller);
        brokers.map(|(&id, _)| self.address(id)).collect::<Vec<_>>().join(",")
    }

    /// Holds the nodes' logs and data directories, and has room for a test's own files.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn data_dir(&self, id: NodeId) -> PathBuf {
        self.dir().join(format!("node-{id}"))
    }

    fn log_path(&self, id: NodeId) -> PathBuf {
        self.data_dir(id).with_extension("log")
    }

    /// What the node has printed since it was last started.
    pub fn log(&self, id: NodeId) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path(id)).unwrap()[self.nodes[&id].log_start..]).into_owned()
    }

    pub fn links(&self) -> &Links {
        self.links.as_ref().expect("the cluster was made without links")
    }

    pub fn process(&self, id: NodeId) -> &BrokerProcess {
        self.nodes[&id].process.as_ref().unwrap_or_else(|| panic!("node {id} is not running"))
    }

    fn node(&mut self, id: NodeId) -> &mut Node {
        self.nodes.get_mut(&id).unwrap()
    }

    /// The `kohort serve` of this node, to adjust and give to [`Self::spawn_as`].
    pub fn serve_command(&self, id: NodeId) -> Command {
        let node = &self.nodes[&id];
        let client = format!("PLAINTEXT://{}", node.client_port.address());
        let controller = format!("CONTROLLER://{}", node.controller_port.address());
        let (roles, listeners) = match node.roles {
            Roles::Both => ("broker,controller", format!("{client},{controller}")),
            Roles::Broker => ("broker", client),
            Roles::Controller => ("controller", controller),
        };
        let voter = |&voter: &NodeId| match &self.links {
            Some(links) if voter != id => format!("{voter}@{}", links.proxy(id, voter, self.peer_address(voter))),
            _ => format!("{voter}@{}", self.peer_address(voter)),
        };
        let own = [
            ("node.id", id.to_string()),
            ("process.roles", roles.to_owned()),
            ("listeners", listeners),
            ("kohort.http.listener", "127.0.0.1:0".to_owned()),
            ("controller.listener.names", "CONTROLLER".to_owned()),
            ("controller.quorum.voters", self.voters.iter().map(voter).collect::<Vec<_>>().join(",")),
        ];
        let mut settings = BTreeMap::from(own.map(|(key, value)| (key.to_owned(), value)));
        settings.extend(self.settings.clone());
        let mut command = Command::new(&self.binary);
        command.arg("serve").arg("--data-dir").arg(self.data_dir(id));
        command.args(settings.iter().map(|(key, value)| format!("--override={key}={value}")));
        command
    }

    /// Starts the node without waiting for it.
    pub fn spawn(&mut self, id: NodeId) {
        self.spawn_as(id, self.serve_command(id));
    }

    pub fn spawn_as(&mut self, id: NodeId, mut command: Command) {
        assert!(self.nodes[&id].process.is_none(), "node {id} is running");
        let log = File::options().create(true).append(true).open(self.log_path(id)).unwrap();
        self.node(id).log_start = log.metadata().unwrap().len() as usize;
        command.stdout(log.try_clone().unwrap()).stderr(log);
        self.node(id).process = Some(BrokerProcess::spawn(&mut command));
    }

    /// Waits until the node has printed `text`, since it was last started.
    pub fn await_log(&mut self, id: NodeId, text: &str) {
        wait_for(&format!("node {id} to print {text:?}"), || {
            let exit = self.exit_status(id);
            let log = self.log(id);
            assert!(exit.is_none() || log.contains(text), "node {id} ended with {}:\n{log}", exit.unwrap());
            log.contains(text).then_some(())
        });
    }

    pub fn await_ready(&mut self, id: NodeId) {
        wait_for(&format!("node {id} to be ready"), || {
            assert_eq!(self.exit_status(id), None, "node {id} has ended:\n{}", self.log(id));
            self.process(id).is_ready().then_some(())
        });
    }

    /// Starts these nodes, and waits until each is ready.
    pub fn start(&mut self, ids: &[NodeId]) {
        ids.iter().for_each(|&id| self.spawn(id));
        ids.iter().for_each(|&id| self.await_ready(id));
    }

    pub fn start_all(&mut self) {
        self.start(&self.ids());
    }

    /// `None` while the node's process lives.
    pub fn exit_status(&mut self, id: NodeId) -> Option<ExitStatus> {
        self.node(id).process.as_mut().unwrap_or_else(|| panic!("node {id} is not running")).exit_status()
    }

    pub fn await_exit(&mut self, id: NodeId) -> ExitStatus {
        let status = wait_for(&format!("node {id} to exit"), || self.exit_status(id));
        self.node(id).process = None;
        status
    }

    /// Sends each node SIGTERM, then waits for their exits, which must be clean.
    pub fn stop(&mut self, ids: &[NodeId]) {
        ids.iter().for_each(|&id| self.process(id).signal(Signal::TERM));
        for &id in ids {
            let status = self.await_exit(id);
            assert!(status.success(), "node {id} ended with {status}:\n{}", self.log(id));
        }
    }

    /// Sends SIGKILL. The node must not have ended by itself.
    pub fn kill(&mut self, id: NodeId) {
        assert_eq!(self.exit_status(id), None, "node {id} had ended:\n{}", self.log(id));
        let node = self.node(id);
        (node.process, node.is_paused) = (None, false);
    }

    /// Freezes the process. Its sockets stay open, and the kernel still accepts connections for it.
    pub fn pause(&mut self, id: NodeId) {
        self.process(id).signal(Signal::STOP);
        self.node(id).is_paused = true;
    }

    pub fn resume(&mut self, id: NodeId) {
        self.process(id).signal(Signal::CONT);
        self.node(id).is_paused = false;
    }

    /// Removes the data directory of a node that is not running.
    pub fn wipe(&self, id: NodeId) {
        assert!(self.nodes[&id].process.is_none(), "node {id} is running");
        fs::remove_dir_all(self.data_dir(id)).unwrap();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.dir.disable_cleanup(true);
            eprintln!("The nodes' logs are kept: {}/node-*.log", self.dir().display());
        }
    }
}
