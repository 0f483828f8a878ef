//! The `kohort` command as a client, with librdkafka as its witness.

mod fronts;
mod groups;
mod http;
mod records;
mod topics;

use std::fs::File;
use std::process::{Child, Command, Stdio};

use kohort_tests::wait_for;
use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::fixture::Fixture;

const BINARY: &str = env!("CARGO_BIN_EXE_kohort-under-test");

/// Killed when dropped.
struct Running {
    child: Child,
    dir: TempDir,
}

#[derive(Debug)]
struct Ended {
    code: Option<i32>,
    out: String,
    err: String,
}

impl Running {
    fn start(command: &mut Command, input: &[u8]) -> Self {
        Self::start_with(command, input, None)
    }

    fn start_with(command: &mut Command, input: &[u8], stdout: Option<Stdio>) -> Self {
        let dir = TempDir::new().unwrap();
        std::fs::write(dir.path().join("in"), input).unwrap();
        let [out, err] = ["out", "err"].map(|name| File::create(dir.path().join(name)).unwrap());
        command.env_remove("CLICOLOR_FORCE").stdin(File::open(dir.path().join("in")).unwrap());
        Self { child: command.stdout(stdout.unwrap_or(out.into())).stderr(err).spawn().unwrap(), dir }
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.dir.path().join(name)).unwrap()).into_owned()
    }

    #[track_caller]
    fn await_output(&self, text: &str) {
        wait_for(text, || self.read("out").contains(text).then_some(()));
    }

    #[track_caller]
    fn wait(mut self) -> Ended {
        let code = wait_for("the command to end", || self.child.try_wait().unwrap()).code();
        Ended { code, out: self.read("out"), err: self.read("err") }
    }

    fn interrupt(self) -> Ended {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // It may have exited already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ended {
    /// Its stdout, if it succeeded.
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.out
    }

    #[track_caller]
    fn json<T: DeserializeOwned>(self) -> T {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    fn fails_with(self, text: &str) -> Self {
        assert!(self.code == Some(1) && self.err.contains(text), "{self:?}");
        self
    }
}

/// `line` is split at its spaces.
fn kohort(line: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(line.split(' '));
    command
}

#[track_caller]
fn run(command: &mut Command) -> Ended {
    Running::start(command, b"").wait()
}

/// Each line with single spaces between its words.
fn rows(table: &str) -> Vec<String> {
    table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
fn assert_row(table: &str, start: &str) {
    assert!(rows(table).iter().any(|row| row.starts_with(start)), "no row begins with {start:?} in\n{table}");
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

impl Fixture {
    fn command(&self, line: &str) -> Command {
        kohort(&format!("{line} --bootstrap-server {}", self.broker.bootstrap()))
    }

    fn spawn(&self, line: &str) -> Running {
        Running::start(&mut self.command(line), b"")
    }

    #[track_caller]
    fn run(&self, line: &str) -> Ended {
        self.feed(line, b"")
    }

    #[track_caller]
    fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Ended {
        Running::start(&mut self.command(line), input.as_ref()).wait()
    }
}

#[test]
fn completions_name_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = run(&mut kohort(&format!("completions {shell}"))).ok();
        assert!(["history", "to-earliest", "bootstrap-server"].iter().all(|word| script.contains(word)), "{shell}");
    }
}

#[test]
fn without_a_broker_the_error_says_what_to_do() {
    let port = kohort_tests::cluster::Port::reserve();
    let address = port.address();
    run(&mut kohort(&format!("topics -b {address}"))).fails_with("Start a broker with `kohort serve`");
    run(&mut kohort(&format!("group why g --url {address}"))).fails_with("kohort.http.listener");
    run(&mut kohort(&format!("group history g -b {address}"))).fails_with("give --url");
    run(&mut kohort(&format!("group delete g --url {address}"))).fails_with("give --bootstrap-server");
    run(&mut kohort(&format!("topics -b {address} --command-config /nonexistent"))).fails_with("/nonexistent");
    assert_eq!(run(&mut kohort("topics -b localhost")).code, Some(2));
}
