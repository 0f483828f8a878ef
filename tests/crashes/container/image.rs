//! The image's files in a directory, which stands in for a container.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output};

use kohort_tests::TestBroker;
use kohort_tests::cluster::Port;
use kohort_tests::process::BrokerProcess;
use tempfile::TempDir;

use crate::server::BINARY;
use crate::support::*;

pub struct Container {
    root: TempDir,
    variables: Vec<(String, String)>,
    pub port: Port,
    pub broker: Option<BrokerProcess>,
}

impl Container {
    /// `variables` are `NAME=value`. They come after those that keep it on loopback, where `$ADDRESS` is its own.
    pub fn new(variables: &[&str]) -> Self {
        let (root, port) = (TempDir::new().unwrap(), Port::reserve());
        ["usr/bin", "dev/shm", "proc/1"].iter().for_each(|dir| fs::create_dir_all(root.path().join(dir)).unwrap());
        std::os::unix::fs::symlink(BINARY, root.path().join("usr/bin/kohort")).unwrap();
        let install = concat!(env!("CARGO_MANIFEST_DIR"), "/../docker/root/install");
        assert!(Command::new(install).arg(root.path()).status().unwrap().success());
        let own = ["KAFKA_LISTENERS=PLAINTEXT://$ADDRESS", "KOHORT_HTTP_LISTENER=127.0.0.1:0", "ADDRESS=$ADDRESS"];
        let pairs = own.iter().chain(variables).map(|pair| pair.split_once('=').unwrap());
        let variables = pairs.map(|(name, value)| (name.into(), value.replace("$ADDRESS", &port.address()))).collect();
        Self { root, variables, port, broker: None }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    /// `script`, in which `$ROOT` is the container's `/`.
    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("bash");
        shell.args(["-ec", script]).env_clear().envs(self.variables.clone()).current_dir(self.path("home/appuser"));
        shell.envs(["ROOT", "KOHORT_CONTAINER_ROOT"].map(|name| (name, self.root.path())));
        shell.env("PATH", format!("{}:/usr/bin:/bin", self.path("usr/bin").display()));
        shell
    }

    /// Runs a script whose last command is an `exec`, so that the broker ends with this value.
    pub fn spawn(&mut self, script: &str) {
        let [out, log] = ["out", "log"].map(|name| File::create(self.path(name)).unwrap());
        self.broker = Some(BrokerProcess::spawn(self.shell(script).stdout(out).stderr(log)));
    }

    pub fn start(&mut self) -> Client {
        self.spawn("exec $ROOT/etc/kafka/docker/run");
        self.await_text("Kafka Server started")
    }

    /// Waits for `text` on stdout.
    #[track_caller]
    pub fn await_text(&mut self, text: &str) -> Client {
        until(true, || {
            assert_eq!(self.broker.as_mut().unwrap().exit_status(), None);
            fs::read_to_string(self.path("out")).unwrap().contains(text)
        });
        Client::of(TestBroker::at(&self.port.address()))
    }

    /// Waits for the broker to fail, and gives its log.
    pub fn await_failure(&mut self) -> String {
        until(Some(Some(1)), || self.broker.as_mut().unwrap().exit_status().map(|status| status.code()));
        self.log()
    }

    pub fn try_exec(&self, script: &str) -> Output {
        self.shell(script).output().unwrap()
    }

    #[track_caller]
    pub fn exec(&self, script: &str) -> String {
        let output = self.try_exec(script);
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn is_healthy(&self) -> bool {
        self.try_exec("kohort container health").status.success()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.broker = None;
        if std::thread::panicking() {
            eprintln!("The broker's log:\n{}", self.log());
        }
    }
}
