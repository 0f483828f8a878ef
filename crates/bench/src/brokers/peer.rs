//! The kinds of broker, and the command that starts a node of each.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use super::kafka;
use crate::options::Mode;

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

    /// The command that starts one node. `settings` reach Kohort and Kafka alone.
    pub fn command(&self, seat: &Seat<'_>, mode: Mode, settings: Vec<String>) -> Result<Command> {
        match &self.kind {
            Kind::Kohort { binary } => {
                let mut command = Command::new(binary);
                command.arg("serve");
                let mut own = Vec::new();
                match seat.ports {
                    [[port, _]] => _ = command.args(["--port", &port.to_string(), "--data-dir"]).arg(&seat.data),
                    _ => own = seat.kraft_settings(),
                }
                own.extend((mode == Mode::Unsynced).then(|| "kohort.fsync=false".to_owned()));
                command.args(own.into_iter().chain(settings).flat_map(|setting| ["--override".into(), setting]));
                Ok(command)
            }
            Kind::Kafka { class_path } => {
                kafka::format(class_path, &seat.data, mode, seat.kraft_settings().into_iter().chain(settings))
            }
            Kind::Command { words } => fill_template(words, seat.ports[seat.place][0], &seat.data, mode),
            Kind::Running { .. } => bail!("{} is running already", self.name),
        }
    }
}

/// Where one node stands among the others.
pub struct Seat<'a> {
    pub place: usize,
    /// Each node's client port and controller port.
    pub ports: &'a [[u16; 2]],
    pub data: PathBuf,
}

impl Seat<'_> {
    /// A node in both roles, with a replica of everything. Kohort's cluster takes the same settings as Kafka's.
    fn kraft_settings(&self) -> Vec<String> {
        let Self { place, ports, data } = self;
        let voters: Vec<_> = (1..).zip(*ports).map(|(id, [_, port])| format!("{id}@127.0.0.1:{port}")).collect();
        let [port, controller_port] = ports[*place];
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
}

fn fill_template(words: &[String], port: u16, data: &Path, mode: Mode) -> Result<Command> {
    fs::create_dir(data)?;
    let (port, data, fsync) = (port.to_string(), data.to_string_lossy(), (mode == Mode::Synced).to_string());
    let fill = |word: &String| word.replace("{port}", &port).replace("{fsync}", &fsync).replace("{dir}", &data);
    let mut command = Command::new(fill(&words[0]));
    command.args(words[1..].iter().map(fill));
    Ok(command)
}
