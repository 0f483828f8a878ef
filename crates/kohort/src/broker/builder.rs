//! What a test says of the broker that it wants.

use std::fmt;
use std::path::PathBuf;

use kohort_settings::Sources;

use crate::nodes::Launch;
use crate::{Broker, Error};

/// How to start a [`Broker`]. By default it takes a free port on loopback, and keeps its data only while it runs,
/// without fsync. It allows sessions of any shortness, and accepts any replication factor.
///
/// ```
/// let cluster = kohort::Broker::builder().nodes(3).topic("orders", 6).set("message.max.bytes", 1000).start()?;
/// assert_eq!(cluster.bootstrap_servers().split(',').count(), 3);
/// # Ok::<(), kohort::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    sources: Sources,
    topics: Vec<(String, i32)>,
    port: Option<u16>,
    data_dir: Option<PathBuf>,
    nodes: Option<usize>,
}

impl Builder {
    /// Any setting of the reference, under Kafka's name.
    pub fn set(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.sources = self.sources.set(key, value.to_string());
        self
    }

    /// Reads a `server.properties`. What [`set`](Self::set) gives overrides it.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources = self.sources.file(path);
        self
    }

    /// Creates a topic before the first request, or grows it to this many partitions.
    pub fn topic(mut self, name: impl Into<String>, partitions: i32) -> Self {
        self.topics.push((name.into(), partitions));
        self
    }

    /// Listens on this port, and not on a free one.
    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// Keeps the data in this directory, durably, as `log.dirs` does.
    pub fn data_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.data_dir = Some(path.into());
        self
    }

    /// Runs a cluster of this many nodes, with ids from 1. Each takes the port after the last one's, or a free one,
    /// and keeps its data in `node-N` under the data directory.
    pub fn nodes(mut self, nodes: usize) -> Self {
        self.nodes = Some(nodes);
        self
    }

    /// Returns once the broker can answer every request.
    pub fn start(self) -> Result<Broker, Error> {
        let Self { mut sources, topics, port, data_dir, nodes } = self;
        if let Some(path) = data_dir {
            sources = sources.data_dir(path);
        }
        let mut launch = Launch::for_tests(sources, port, nodes.unwrap_or(1))?;
        launch.has_control = true;
        // Tests run side by side, so one broker does not take every core.
        launch.start(&topics, 1)?.ready()
    }
}

/// Without the settings, since any of them may be a secret.
impl fmt::Debug for Builder {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut shown = formatter.debug_struct("Builder");
        shown.field("topics", &self.topics).field("port", &self.port).field("data_dir", &self.data_dir);
        shown.field("nodes", &self.nodes).finish_non_exhaustive()
    }
}
