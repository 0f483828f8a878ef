//! The handle of a running broker: its address and its nodes. What tests do with it is in `steering`.

mod builder;
mod steering;

use std::fmt;

pub use self::builder::Builder;
use crate::Error;
use crate::nodes::{Ending, Nodes, Scratch};

/// A running broker, or a cluster of them. Dropping it stops it, as [`stop`](Self::stop) does.
///
/// It is `Send + Sync`, and its methods block only for as long as their work takes. None needs the caller's runtime.
pub struct Broker {
    bootstrap_servers: String,
    pub(crate) nodes: Nodes,
    /// Removed after the nodes have stopped.
    _ephemeral_dir: Option<Scratch>,
}

impl Broker {
    /// Starts a broker with the [`Builder`]'s defaults.
    pub fn start() -> Result<Self, Error> {
        Self::builder().start()
    }

    /// For a broker with topics, settings, lasting data or several nodes.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn new(nodes: Nodes, ephemeral_dir: Option<Scratch>) -> Self {
        Self { bootstrap_servers: String::new(), nodes, _ephemeral_dir: ephemeral_dir }
    }

    /// Blocks until every node can answer every request.
    pub(crate) fn ready(mut self) -> Result<Self, Error> {
        match self.nodes.ready() {
            Some(addresses) => self.bootstrap_servers = addresses,
            None => self.nodes.close()?,
        }
        Ok(self)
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

    /// Kills every node, as SIGKILL would. They stay down until [`restart`](Self::restart).
    ///
    /// ```
    /// # use std::net::TcpStream;
    /// let broker = kohort::Broker::start()?;
    /// broker.crash()?;
    /// assert!(TcpStream::connect(broker.bootstrap_servers()).is_err());
    /// broker.restart()?;
    /// assert!(TcpStream::connect(broker.bootstrap_servers()).is_ok());
    /// # Ok::<(), kohort::Error>(())
    /// ```
    pub fn crash(&self) -> Result<(), Error> {
        self.nodes.stop(self.nodes.ids(), Ending::Crash)
    }

    /// Stops the nodes that are running, and starts them all again on the same ports and data.
    pub fn restart(&self) -> Result<(), Error> {
        self.nodes.stop(self.nodes.ids(), Ending::Clean)?;
        self.nodes.start(self.nodes.ids())
    }

    /// Stops a node as SIGTERM would: it hands over what it leads. Ids count from 1.
    pub fn stop_node(&self, node: i32) -> Result<(), Error> {
        self.nodes.stop(&[node], Ending::Clean)
    }

    /// Kills a node as SIGKILL would: its connections are cut, and the others have to notice.
    pub fn crash_node(&self, node: i32) -> Result<(), Error> {
        self.nodes.stop(&[node], Ending::Crash)
    }

    /// Starts a node again on the same ports and data. It returns once the node has caught up or, if so many others
    /// are down that it may not be able to, once it listens.
    pub fn start_node(&self, node: i32) -> Result<(), Error> {
        self.nodes.start(&[node])
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Broker").field("bootstrap_servers", &self.bootstrap_servers).finish_non_exhaustive()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Err(error) = self.nodes.close() {
            tracing::error!("{error}");
        }
    }
}
