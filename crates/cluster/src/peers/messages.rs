//! What nodes say to each other. Any change here needs a new [`VERSION`].

use bytes::Bytes;
use kohort_log::{Identity, LogId, ShardId};
use serde::{Deserialize, Serialize};

use crate::admin::{Order, Outcome};
use crate::raft::{NodeId, RaftReply, RaftRequest};
use crate::{Profile, ShardView};

/// The first byte on a connection. No Kafka request starts with it, so both can share a port.
pub const MAGIC_BYTE: u8 = 0xff;
const VERSION: u8 = 1;

/// What a connection is for. It says so in its first four bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Peer,
    Snapshot,
    Admin,
    Backup,
}

impl Purpose {
    pub fn greeting(self) -> [u8; 4] {
        [MAGIC_BYTE, b'K', VERSION, self as u8]
    }

    pub fn of(greeting: [u8; 4]) -> Option<Self> {
        [Self::Peer, Self::Snapshot, Self::Admin, Self::Backup]
            .into_iter()
            .find(|purpose| purpose.greeting() == greeting)
    }
}

/// Whom a request is for. An address alone may by now lead to another cluster, or to a node that has lost its disk.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Route {
    pub cluster: u32,
    pub to: NodeId,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with the receiver's own.
    Status(Box<Status>),
    Raft {
        route: Route,
        shard: ShardId,
        request: RaftRequest,
    },
    Broker {
        route: Route,
        request: Bytes,
    },
    /// An operator's order, passed on by the node that took it.
    Order {
        route: Route,
        order: Order,
    },
}

impl Request {
    /// The size of the Raft entries that it carries.
    pub fn entry_bytes(&self) -> usize {
        let Self::Raft { request: RaftRequest::Append { entries, .. }, .. } = self else { return 0 };
        entries.iter().map(|entry| entry.bytes.len()).sum()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Status(Box<Status>),
    Raft(RaftReply),
    Broker(Bytes),
    Order(Outcome),
    Refused,
}

/// What a node's data directory holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Data {
    Empty,
    /// A single node's data, from which a cluster can grow.
    Alone(Identity),
    Member(Identity),
}

/// What a node says of itself: several times a second, and whenever it changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Status {
    pub node: NodeId,
    /// Rises with each change, and from one run to the next. Statuses travel on two connections and can cross.
    pub serial: u64,
    pub profile: Profile,
    pub data: Data,
    /// It has been a member, so if it is none now, it was removed.
    pub has_joined: bool,
    /// The id and address of the metadata shard's leader, if it knows of one.
    pub controller: Option<(i32, String)>,
    pub is_serving: bool,
    pub is_stopping: bool,
    /// Its disk is full, or has hung.
    pub cannot_write: bool,
    pub claims: Vec<Claim>,
    /// Its replicas of shards that have no leader: their last entries and terms.
    pub leaderless: Vec<(ShardId, Option<LogId>, u64)>,
    /// The leader of the metadata shard answers its requests. Without that it cannot begin to serve a data shard.
    pub reaches_controller: bool,
}

/// A leader's account of its shard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub shard: ShardId,
    /// With no leader until it is ready to serve.
    pub view: ShardView,
    /// All that the membership names, both the committed one and any later.
    pub members: Vec<NodeId>,
}
