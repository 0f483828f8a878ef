use tempfile::TempDir;

use crate::nodes::{Ending, Nodes};
use crate::{Builder, Error};

/// A running broker, or a cluster of them. Dropping it stops it, as [`stop`](Self::stop) does.
pub struct Broker {
    pub(crate) bootstrap_servers: String,
    pub(crate) nodes: Nodes,
    /// Removed after the nodes have stopped.
    _ephemeral_dir: Option<TempDir>,
}

impl Broker {
    /// Starts a broker with the [`Builder`]'s defaults.
    pub fn start() -> Result<Self, Error> {
        Self::builder().start()
    }

    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn new(nodes: Nodes, ephemeral_dir: Option<TempDir>) -> Self {
        Self { bootstrap_servers: String::new(), nodes, _ephemeral_dir: ephemeral_dir }
    }

    /// Where to point clients: `host:port`, or one for each node with commas between them.
    pub fn bootstrap_servers(&self) -> &str {
        &self.bootstrap_servers
    }

    /// Answers the requests that are waiting, and frees the port and the data directory. Fails if the broker had
    /// already stopped because of its disk.
    pub fn stop(self) -> Result<(), Error> {
        self.nodes.close()
    }

    /// The ids of the nodes that are running.
    pub fn running_nodes(&self) -> Vec<i32> {
        self.nodes.running().iter().map(|node| node.id).collect()
    }

    /// Kills every node, as SIGKILL would. They stay down until [`restart`](Self::restart).
    pub fn crash(&self) -> Result<(), Error> {
        self.nodes.stop(self.nodes.ids(), Ending::Crash)
    }

    /// Stops the nodes that are running, and starts them all again on the same ports and data.
    pub fn restart(&self) -> Result<(), Error> {
        self.nodes.stop(self.nodes.ids(), Ending::Clean)?;
        self.nodes.start(self.nodes.ids())
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Err(error) = self.nodes.close() {
            tracing::error!("{error}");
        }
    }
}
