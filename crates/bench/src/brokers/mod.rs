//! The brokers under test: how each kind is configured, started and killed.

pub mod kafka;
pub mod machine;

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use kohort_client::Connection;
use tempfile::TempDir;

use self::machine::Process;
use crate::options::{Mode, Options};
use crate::wire::{self, PATIENCE};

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

/// One broker with its data. Dropping it kills the process and removes the data.
pub struct Broker {
    pub address: String,
    /// `None` for a broker that was already running.
    launch: Option<Launch>,
}

struct Launch {
    command: Command,
    child: Option<Child>,
    dir: TempDir,
}

impl Broker {
    /// Does all that comes before the process starts. `settings` reach Kohort and Kafka alone.
    pub fn prepare(peer: &Peer, mode: Mode, settings: &[(&str, &str)], options: &Options) -> Result<Self> {
        if let Kind::Running { address } = &peer.kind {
            return Ok(Self { address: address.clone(), launch: None });
        }
        let dir = scratch_dir(options)?;
        let data = dir.path().join("data");
        let [port, controller_port] = free_ports(options.port)?;
        let overrides = options.overrides.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let settings = settings.iter().copied().chain(overrides).map(|(key, value)| format!("{key}={value}"));
        let mut command = match &peer.kind {
            Kind::Kohort { binary } => {
                let mut command = Command::new(binary);
                command.args(["serve", "--port", &port.to_string(), "--data-dir"]).arg(&data);
                let unsynced = (mode == Mode::Unsynced).then(|| "kohort.fsync=false".to_owned());
                command.args(unsynced.into_iter().chain(settings).flat_map(|setting| ["--override".into(), setting]));
                command
            }
            Kind::Kafka { class_path } => kafka::format(class_path, &data, [port, controller_port], mode, settings)?,
            Kind::Command { words } => fill_template(words, port, &data, mode)?,
            Kind::Running { .. } => unreachable!("it needs no process"),
        };
        let log = File::create(dir.path().join("output"))?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(Self { address: format!("127.0.0.1:{port}"), launch: Some(Launch { command, child: None, dir }) })
    }

    /// Starts the process on this thread's cores, and does not wait for it.
    pub fn spawn(&mut self) -> Result<()> {
        if let Some(Launch { command, child, .. }) = &mut self.launch {
            *child = Some(command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?);
        }
        Ok(())
    }

    /// `kill -9`, which leaves the data for the next `spawn`.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.launch.as_mut().and_then(|launch| launch.child.take()) {
            // These fail only if it has exited already.
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Connects as soon as a new process listens.
    pub async fn await_listener(&mut self) -> Result<Connection> {
        let started = Instant::now();
        loop {
            let connection = wire::connect(&self.address).await;
            let Some(child) = self.launch.as_mut().and_then(|launch| launch.child.as_mut()) else { return connection };
            if connection.is_ok() || started.elapsed() > PATIENCE {
                return connection;
            }
            if let Some(status) = child.try_wait()? {
                bail!("the broker ended with {status}");
            }
            wire::back_off(started).await;
        }
    }

    pub fn process(&self) -> Option<Process> {
        Some(Process(self.launch.as_ref()?.child.as_ref()?.id()))
    }

    /// The last lines that the process printed.
    pub fn last_output(&self) -> String {
        let output = self.launch.as_ref().and_then(|launch| fs::read(launch.dir.path().join("output")).ok());
        let output = String::from_utf8_lossy(output.as_deref().unwrap_or_default());
        let lines: Vec<_> = output.lines().collect();
        lines[lines.len().saturating_sub(20)..].iter().map(|line| format!("  | {line}\n")).collect()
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

/// Binding proves that the ports are free, so that the load never reaches some other server.
fn free_ports(first: Option<u16>) -> Result<[u16; 2]> {
    let bind = |step| {
        let port = first.map_or(0, |first| first + step);
        TcpListener::bind(("127.0.0.1", port)).with_context(|| format!("port {port} is not free"))
    };
    let listeners = [bind(0)?, bind(1)?];
    Ok([listeners[0].local_addr()?.port(), listeners[1].local_addr()?.port()])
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
