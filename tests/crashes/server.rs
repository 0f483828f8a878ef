//! A data directory, and the broker process that is using it just now.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kafka_protocol::protocol::Request;
use kohort_client::{decode_frame, encode_frame};
use kohort_tests::cluster::Port;
use kohort_tests::process::BrokerProcess;
use kohort_tests::{BROKER_PROPERTIES, TestBroker};
use tempfile::TempDir;

use crate::support::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_kohort-under-test");

/// `kohort serve` in `dir`, with none of the caller's variables. It logs to `dir/log`.
pub fn serve_in(dir: &Path) -> Command {
    in_dir(Command::new(BINARY), dir)
}

fn in_dir(mut command: Command, dir: &Path) -> Command {
    let log = File::options().create(true).append(true).open(dir.join("log")).unwrap();
    command.arg("serve").env_clear().current_dir(dir).stderr(log);
    command
}

pub fn log_in(dir: &Path) -> String {
    fs::read_to_string(dir.join("log")).unwrap()
}

pub fn client_of(process: &BrokerProcess) -> Client {
    Client::of(TestBroker::at(process.bootstrap()))
}

/// Returns once the broker has started `request`, with a way to wait for its reply. It is sent in one piece with a
/// request before it, and the broker starts all that it has read before it answers.
pub fn start_request<'a, R: Request>(
    client: &'a Client,
    version: i16,
    request: &R,
) -> impl FnOnce() -> R::Response + use<'a, R> {
    let frames = [encode_frame(12, 1, None, &metadata(&[])), encode_frame(version, 2, None, request)];
    client.send_bytes(&frames.map(Result::unwrap).concat());
    client.receive_frame().unwrap();
    move || decode_frame::<R>(version, client.receive_frame().unwrap()).unwrap().1
}

/// Runs a command that must not start, and returns what it said.
#[track_caller]
pub fn refusal(command: &mut Command) -> String {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let has_started = std::io::Read::read(child.stdout.as_mut().unwrap(), &mut [0]).unwrap() > 0;
    if has_started {
        child.kill().unwrap();
    }
    let output = child.wait_with_output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{command:?} ended with {}: {message}", output.status);
    message
}

pub struct Server {
    process: Option<BrokerProcess>,
    port: Option<Port>,
    /// `key=value`, for the next start.
    pub settings: Vec<String>,
    /// The hard limit, for the next start.
    pub max_descriptors: Option<usize>,
    dir: TempDir,
}

impl Server {
    /// Takes another port at each start.
    pub fn start(settings: &[&str]) -> Self {
        Self::on(None, settings)
    }

    /// For clients that reconnect.
    pub fn on_lasting_port() -> Self {
        Self::on(Some(Port::reserve()), &[])
    }

    fn on(port: Option<Port>, settings: &[&str]) -> Self {
        let settings = settings.iter().map(|setting| setting.to_string()).collect();
        let mut server = Self { process: None, port, settings, max_descriptors: None, dir: TempDir::new().unwrap() };
        server.run();
        server
    }

    pub fn command(&self) -> Command {
        // Ignoring the signal makes a write past the file size limit fail, as one to a full disk does.
        let mut shell = Command::new("/bin/sh");
        let limit = self.max_descriptors.map(|most| format!("ulimit -n {most};")).unwrap_or_default();
        shell.args(["-c", &format!(r#"{limit} trap '' XFSZ; exec "$0" "$@""#), BINARY]);
        let mut command = in_dir(shell, self.dir.path());
        command.args([
            BROKER_PROPERTIES,
            "--port",
            &self.port.as_ref().map_or(0, |port| port.number).to_string(),
            "--override=kohort.http.listener=127.0.0.1:0",
        ]);
        command.args(self.settings.iter().flat_map(|setting| ["--override", setting]));
        command
    }

    pub fn run(&mut self) -> &Self {
        self.process = Some(BrokerProcess::start(&mut self.command()));
        self
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn crash(&mut self) -> &Self {
        self.kill();
        self.run()
    }

    pub fn stop(&mut self) {
        let status = self.process.take().unwrap().terminate();
        assert!(status.success(), "SIGTERM ended it with {status}");
    }

    pub fn restart(&mut self) -> &Self {
        self.stop();
        self.run()
    }

    pub fn process(&self) -> &BrokerProcess {
        self.process.as_ref().unwrap()
    }

    pub fn client(&self) -> Client {
        client_of(self.process())
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("kohort-data")
    }

    pub fn log(&self) -> String {
        log_in(self.dir.path())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        let log = self.log();
        if std::thread::panicking() {
            eprintln!("The broker's log:\n{log}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}

/// The two ways in which state comes back: by replay of the journal, and from a checkpoint.
pub const RESTARTS: [fn(&mut Server) -> &Server; 2] = [Server::crash, Server::restart];

/// Commits until the offsets topic, which must have one partition, has been compacted and a checkpoint has followed.
pub fn outlast_a_compaction(server: &Server) {
    let client = server.client();
    let mut commit = offset_commit("busy", &client.topic(1), &[(0, 5)]);
    commit.topics[0].partitions[0].committed_metadata = Some(text("m".repeat(4000)));
    until(true, || {
        (0..20).for_each(|_| assert_eq!(client.commit(&commit), NONE));
        let mut files = server.data_dir().join("segments").read_dir().unwrap();
        let is_a_copy = |name: &str| name.ends_with(".log") && !name.ends_with("-0.log");
        let has_copy = files.any(|file| is_a_copy(&file.unwrap().file_name().to_string_lossy()));
        has_copy && server.data_dir().join("checkpoint").exists()
    });
}
