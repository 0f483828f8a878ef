//! `kohort cluster`, run against a test's nodes.

use std::process::{Command, Output};
use std::time::Duration;

use super::{Cluster, NodeId, Status};
use crate::Patience;

impl Cluster {
    /// `kohort cluster ARGUMENTS` against the node `via`, yet to be run.
    pub fn cluster_command(&self, via: NodeId, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg("cluster").args(arguments).args(["--bootstrap-server", &self.address(via)]);
        command
    }

    /// Runs it to its end.
    pub fn try_command(&self, via: NodeId, arguments: &[&str]) -> Output {
        self.cluster_command(via, arguments).output().unwrap()
    }

    /// The same, which must succeed. Gives what it printed.
    pub fn command(&self, via: NodeId, arguments: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.try_command(via, arguments);
        assert!(status.success(), "kohort cluster {arguments:?}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// The cluster as the node `via` sees it, if that node answers.
    pub fn status(&self, via: NodeId) -> Option<Status> {
        let output = self.try_command(via, &["status", "--json"]);
        output.status.success().then(|| serde_json::from_slice(&output.stdout).unwrap())
    }

    /// Waits until the node `via` gives a status that `suits`.
    pub fn await_status(&self, via: NodeId, what: &str, suits: impl Fn(&Status) -> bool) -> Status {
        // Each question starts a process.
        Patience { pause: Duration::from_millis(50), ..Patience::USUAL }.wait(|| match self.status(via) {
            Some(status) if suits(&status) => Ok(status),
            last => Err(format!("{what}: {last:?}")),
        })
    }
}
