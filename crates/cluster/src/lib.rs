//! Shards: ordered logs whose entries commit on one node's disk, or on a majority's by Raft.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! [`Shards`] is the seam. Above it, a broker writes only during a [`Reign`] over a shard, and learns from the [`View`]
//! who leads the others. Nothing there knows whether it is alone.
//!
//! Below it, in a cluster:
//! - `raft` fits openraft to the store and the network. It decides nothing.
//! - `peers` carries messages, and keeps what each node last said of itself.
//! - `node` founds or joins the cluster, and then tends each shard: its reign, its replicas and its leader.
//!
//! This crate must not know topics, groups or Kafka's protocol.

pub mod admin;
mod journal;
mod node;
mod peers;
mod raft;
mod reign;
mod shards;
mod view;

pub use node::{Cluster, ClusterOptions, Gateway, is_clustered};
pub use peers::{Guard, MAGIC_BYTE, Opening, Rights};
pub use reign::Reign;
pub use shards::{Call, Shards, Unreachable};
pub use view::{Endpoint, NodeState, NodeView, Profile, ShardView, View};

/// The replicas of each data shard, where there are that many brokers.
pub const REPLICAS: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] kohort_log::Error),
    /// The node cannot be part of this cluster, or cannot go on.
    #[error("{0}")]
    Node(String),
}

impl From<kohort_log::Refused> for Error {
    fn from(_: kohort_log::Refused) -> Self {
        Self::Node("the data directory is closed".to_owned())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(panic: tokio::task::JoinError) -> Self {
        Self::Node(panic.to_string())
    }
}

/// Does work that copies `bytes`. If that is much, another thread runs the runtime's other tasks meanwhile, heartbeats
/// among them.
fn copying<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    use tokio::runtime::{Handle, RuntimeFlavor};
    const SLOW_BYTES: usize = 4 << 20;
    if bytes >= SLOW_BYTES && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}

/// Milliseconds since the Unix epoch.
pub fn wall_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64 * 1000 + i64::from(since.subsec_millis()))
}
