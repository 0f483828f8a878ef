//! `kohort serve` as a real process, for tests that signal or kill it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;

use kohort_client::Connection;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use tempfile::TempDir;

const READY_FILE: &str = "ready.json";

/// Raises this process's limit on descriptors as far as it goes, and returns it.
pub fn allow_connections() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    maximum.map_or(usize::MAX, |limit| limit as usize)
}

/// What `--ready-file` says.
#[derive(serde::Deserialize)]
struct Addresses {
    bootstrap_servers: Option<String>,
    url: Option<String>,
}

/// Killed when dropped.
pub struct BrokerProcess {
    child: Child,
    dir: TempDir,
    addresses: OnceLock<Addresses>,
}

impl BrokerProcess {
    /// Runs `command`, a `kohort serve`, until it says that it is ready. A test finds the binary at
    /// `env!("CARGO_BIN_EXE_kohort-under-test")`.
    pub fn start(command: &mut Command) -> Self {
        let (mut process, mut line) = (Self::spawn(command.stdout(Stdio::piped())), String::new());
        BufReader::new(process.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(process.is_ready(), "the broker did not start: {line:?}");
        assert_eq!(line, format!("Kohort is ready: bootstrap.servers={}\n", process.bootstrap()));
        process
    }

    /// Runs it without waiting.
    pub fn spawn(command: &mut Command) -> Self {
        let dir = TempDir::new().unwrap();
        let child = command.arg("--ready-file").arg(dir.path().join(READY_FILE)).spawn().unwrap();
        Self { child, dir, addresses: OnceLock::new() }
    }

    fn addresses(&self) -> Option<&Addresses> {
        self.addresses.get().or_else(|| {
            let written = std::fs::read(self.dir.path().join(READY_FILE)).ok()?;
            Some(self.addresses.get_or_init(|| serde_json::from_slice(&written).unwrap()))
        })
    }

    pub fn is_ready(&self) -> bool {
        self.addresses().is_some()
    }

    /// `None` while the process lives.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub fn bootstrap(&self) -> &str {
        self.addresses().and_then(|ready| ready.bootstrap_servers.as_ref()).expect("it is no ready broker")
    }

    /// Of the HTTP API: `http://host:port`.
    pub fn url(&self) -> &str {
        self.addresses().and_then(|ready| ready.url.as_ref()).expect("it is not ready, or has no HTTP listener")
    }

    pub async fn connect(&self) -> Connection {
        Connection::open(self.bootstrap(), "test").await.unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// The most that has been resident at once. Only Linux tells.
    pub fn peak_memory_bytes(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Sends SIGTERM and waits for the exit.
    pub fn terminate(self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait().0
    }

    /// Waits for the exit. Also returns what the broker printed after it was ready.
    pub fn wait(mut self) -> (ExitStatus, String) {
        let printed = std::io::read_to_string(self.child.stdout.take().unwrap()).unwrap();
        (self.child.wait().unwrap(), printed)
    }
}

impl Drop for BrokerProcess {
    fn drop(&mut self) {
        // It may have exited already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
