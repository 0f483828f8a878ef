use std::path::PathBuf;

use kohort_settings::{Sources, keys};

use crate::launch::Launch;
use crate::{Broker, Error};

/// How to start a [`Broker`]. By default it takes a free port on loopback, and keeps its data only while it runs.
#[derive(Default)]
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
        let given = sources.load().map_err(Error::new)?;
        if let Some(port) = port.or((!given.is_set(keys::LISTENERS)).then_some(0)) {
            sources = sources.port(port);
        }
        let is_ephemeral = !given.is_set(keys::LOG_DIRS) && !given.is_set(keys::LOG_DIR);
        // Tests run side by side, so one broker does not take every core.
        let mut broker = Launch::new(sources, is_ephemeral, nodes.unwrap_or(1))?.start(&topics, 1)?;
        match broker.nodes.ready() {
            Some(addresses) => broker.bootstrap_servers = addresses,
            None => broker.nodes.close()?,
        }
        Ok(broker)
    }
}
