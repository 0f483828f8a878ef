use std::thread::JoinHandle;

use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::{Builder, Error};

/// A running broker, or a cluster of them. Dropping it stops it, as [`stop`](Self::stop) does.
pub struct Broker {
    pub(crate) bootstrap_servers: String,
    pub(crate) nodes: Vec<Node>,
    /// Removed after the nodes have stopped.
    _ephemeral_dir: Option<TempDir>,
}

pub(crate) struct Node {
    /// Dropping it stops the node.
    pub stopper: oneshot::Sender<()>,
    pub thread: JoinHandle<Result<(), Error>>,
}

impl Broker {
    /// Starts a broker with the [`Builder`]'s defaults.
    pub fn start() -> Result<Self, Error> {
        Self::builder().start()
    }

    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn new(ephemeral_dir: Option<TempDir>) -> Self {
        Self { bootstrap_servers: String::new(), nodes: Vec::new(), _ephemeral_dir: ephemeral_dir }
    }

    /// Where to point clients: `host:port`, or one for each node with commas between them.
    pub fn bootstrap_servers(&self) -> &str {
        &self.bootstrap_servers
    }

    /// Answers the requests that are waiting, and frees the port and the data directory. Fails if the broker had
    /// already stopped because of its disk.
    pub fn stop(mut self) -> Result<(), Error> {
        self.join()
    }

    pub(crate) fn join(&mut self) -> Result<(), Error> {
        // All are told first, so that none hands its shards to one that is about to stop.
        let (stoppers, threads): (Vec<_>, Vec<_>) =
            self.nodes.drain(..).map(|node| (node.stopper, node.thread)).unzip();
        drop(stoppers);
        let outcomes: Vec<_> = threads.into_iter().map(JoinHandle::join).collect();
        outcomes.into_iter().try_for_each(|outcome| outcome.unwrap_or_else(|_| Err(Error::new("the broker panicked"))))
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Err(error) = self.join() {
            tracing::error!("{error}");
        }
    }
}
