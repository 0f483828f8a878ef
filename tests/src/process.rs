//! `kohort serve` as a real process, for tests that signal or kill it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};

use kohort_client::Connection;
use rustix::process::{Pid, Signal, kill_process};

/// Killed when dropped.
pub struct BrokerProcess {
    child: Child,
    bootstrap: String,
}

impl BrokerProcess {
    /// Runs `command`, a `kohort serve`, until it says that it is ready. A test finds the binary at
    /// `env!("CARGO_BIN_EXE_kohort-under-test")`.
    pub fn start(command: &mut Command) -> Self {
        let mut process = Self { child: command.stdout(Stdio::piped()).spawn().unwrap(), bootstrap: String::new() };
        let mut line = String::new();
        BufReader::new(process.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim_end().strip_prefix("Kohort is ready: bootstrap.servers=");
        process.bootstrap = address.unwrap_or_else(|| panic!("the broker did not start: {line:?}")).to_owned();
        process
    }

    /// Runs `command`, whose address is known beforehand, without waiting for it.
    pub fn spawn(command: &mut Command, bootstrap: String) -> Self {
        Self { child: command.spawn().unwrap(), bootstrap }
    }

    /// `None` while the process lives.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub fn bootstrap(&self) -> &str {
        &self.bootstrap
    }

    pub async fn connect(&self) -> Connection {
        Connection::open(&self.bootstrap, "test").await.unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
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
