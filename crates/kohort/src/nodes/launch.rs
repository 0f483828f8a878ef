//! From what the user gave to checked settings for each node.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use kohort_broker::WrapDisk;
use kohort_settings::{Settings, Sources, keys};

use super::{Nodes, Plan, Scratch};
use crate::{Broker, Error};

/// Every node takes some threads, and a connection to each of the others.
const MAX_NODES: usize = 16;

const TEST_DEFAULTS: [(&str, &str); 4] = [
    ("group.min.session.timeout.ms", "1"),
    ("group.consumer.min.session.timeout.ms", "1"),
    ("group.consumer.min.heartbeat.interval.ms", "1"),
    ("kohort.any.replication.factor", "true"),
];

/// Checked settings for one node or several.
pub(crate) struct Launch {
    /// As the user gave them, which is before they are adapted to each of several nodes.
    pub settings: Settings,
    nodes: Vec<(Settings, Option<TcpListener>)>,
    ephemeral_dir: Option<Scratch>,
    pub wrap_disk: WrapDisk,
    pub has_control: bool,
}

impl Launch {
    pub fn new(mut sources: Sources, is_ephemeral: bool, nodes: usize) -> Result<Self, Error> {
        if !(1..=MAX_NODES).contains(&nodes) {
            return Err(Error::new(format!("the number of nodes must be from 1 to {MAX_NODES}, and {nodes} is not")));
        }
        let ephemeral_dir = is_ephemeral.then(Scratch::new).transpose();
        let ephemeral_dir =
            ephemeral_dir.map_err(|error| Error::new(format!("cannot make a temporary directory: {error}")))?;
        if let Some(dir) = &ephemeral_dir {
            sources = sources.data_dir(dir.data_dir()).override_flag("kohort.fsync", "false");
        }
        let settings = sources.load().map_err(Error::new)?;
        // Several nodes keep their directories within the one given, and a newer Kohort may have run one or several.
        let root = settings.data_dir();
        let dirs = (1..=nodes).map(|id| root.join(format!("node-{id}")));
        dirs.chain([root.to_owned()]).try_for_each(|dir| kohort_broker::check_format(&dir)).map_err(Error::new)?;
        let nodes = if nodes == 1 { vec![(settings.clone(), None)] } else { local_cluster(&sources, nodes)? };
        Ok(Self { settings, nodes, ephemeral_dir, wrap_disk: |disk| disk, has_control: false })
    }

    /// With the defaults that suit tests, wherever `sources` are silent.
    pub fn for_tests(sources: Sources, port: Option<u16>, nodes: usize) -> Result<Self, Error> {
        let mut sources = TEST_DEFAULTS.into_iter().fold(sources, |sources, (key, value)| sources.fallback(key, value));
        let given = sources.load().or_else(|problem| {
            // Kafka's heartbeat interval has a session of under 5 s refused, so it follows the session down.
            let heartbeat = keys::GROUP_CONSUMER_HEARTBEAT_INTERVAL_MS.name();
            let least = keys::GROUP_CONSUMER_MIN_HEARTBEAT_INTERVAL_MS.name();
            let probe = sources.clone().set(heartbeat, "1").set(least, "1").load().map_err(|_| problem)?;
            let interval_ms = (probe.get(keys::GROUP_CONSUMER_SESSION_TIMEOUT_MS) / 3).max(1);
            sources = sources.clone().fallback(heartbeat, &interval_ms.to_string());
            sources.load()
        });
        let given = given.map_err(Error::new)?;
        if let Some(port) = port.or((!given.is_set(keys::LISTENERS)).then_some(0)) {
            sources = sources.port(port);
        }
        Self::new(sources, !given.is_set(keys::LOG_DIRS) && !given.is_set(keys::LOG_DIR), nodes)
    }

    /// Returns before the nodes are ready. `threads` are shared out among them.
    pub fn start(self, topics: &[(String, i32)], threads: usize) -> Result<Broker, Error> {
        self.settings.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        let plan = Plan {
            topics: topics.to_vec(),
            throwaway: self.ephemeral_dir.is_some(),
            wrap_disk: self.wrap_disk,
            control: self.has_control.then(Default::default),
            threads: threads.div_ceil(self.nodes.len()),
        };
        Ok(Broker::new(Nodes::launch(plan, self.nodes)?, self.ephemeral_dir))
    }
}

/// The controller listeners are bound first, since every node's settings name all their ports.
fn local_cluster(sources: &Sources, nodes: usize) -> Result<Vec<(Settings, Option<TcpListener>)>, Error> {
    let bind =
        |_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|socket| Ok((socket.local_addr()?.port(), socket)));
    let (ports, sockets): (Vec<_>, Vec<_>) = (0..nodes).map(bind).collect::<io::Result<_>>().map_err(Error::new)?;
    let node = |(id, socket)| {
        Ok((sources.local_node(id, &ports).and_then(|sources| sources.load()).map_err(Error::new)?, Some(socket)))
    };
    (1..).zip(sockets).map(node).collect()
}
