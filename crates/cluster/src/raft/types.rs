//! openraft's types for a shard, and the plain forms in which they are stored and sent. Those are ours, so that a new
//! openraft changes no format.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, io};

use bytes::Bytes;
use kohort_log::{AppendResult, LogEntry, LogId, Payload};
use openraft::EntryPayload;
use openraft::impls::leader_id_std::LeaderId;
use openraft::type_config::alias;
use serde::{Deserialize, Serialize};

openraft::declare_raft_types!(
    pub(crate) Types:
        D = Proposals,
        R = Vec<Vec<AppendResult>>,
        NodeId = NodeId,
        Node = Member,
        // One leader for a term, since terms are leader epochs.
        LeaderId = LeaderId<u64, NodeId>,
        Responder<T> = openraft::impls::OneshotResponder<Self, T>,
);

pub(crate) type Term = alias::CommittedLeaderIdOf<Types>;
pub(crate) type RaftLogId = alias::LogIdOf<Types>;
pub(crate) type RaftEntry = alias::EntryOf<Types>;
pub(crate) type RaftVote = openraft::Vote<LeaderId<u64, NodeId>>;
pub(crate) type Membership = openraft::Membership<NodeId, Member>;
pub(crate) type StoredMembership = alias::StoredMembershipOf<Types>;
pub(crate) type Metrics = openraft::RaftMetrics<Types>;

/// A node that loses its disk comes back as another, so it cannot vote on behalf of data that it no longer has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct NodeId {
    pub id: i32,
    pub directory: u64,
}

impl fmt::Display for NodeId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{:016x}", self.id, self.directory)
    }
}

/// What the metadata shard's membership records of a node. That membership is the list of the cluster's nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub address: String,
    pub is_broker: bool,
    pub is_controller: bool,
    pub is_leaving: bool,
    /// Of two members with one `node.id`, the later has replaced the earlier.
    pub serial: u64,
    /// The cluster's first broker. It alone founds the data shards.
    pub founds_data: bool,
}

#[derive(Clone)]
pub(crate) struct Proposals(pub Bytes);

impl fmt::Display for Proposals {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} bytes", self.0.len())
    }
}

/// Records are their producers' business, and stay out of logs.
impl fmt::Debug for Proposals {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Vote {
    pub term: u64,
    pub node: NodeId,
    pub is_committed: bool,
}

impl From<&RaftVote> for Vote {
    fn from(vote: &RaftVote) -> Self {
        Self { term: vote.leader_id.term, node: vote.leader_id.voted_for, is_committed: vote.committed }
    }
}

impl From<Vote> for RaftVote {
    fn from(Vote { term, node, is_committed }: Vote) -> Self {
        if is_committed { Self::new_committed(term, node) } else { Self::new(term, node) }
    }
}

pub(crate) fn plain_id(id: RaftLogId) -> LogId {
    LogId { term: id.leader_id.term, index: id.index }
}

pub(crate) fn raft_id(id: LogId) -> RaftLogId {
    RaftLogId::new(Term::new(id.term), id.index)
}

pub(crate) fn encode(value: &impl Serialize) -> Bytes {
    kohort_log::encode(value).into()
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

/// The sets of voters, of which there are two during a change, and all members.
pub(crate) fn encode_membership(membership: &Membership) -> Bytes {
    encode(&(membership.get_joint_config(), membership.nodes().collect::<BTreeMap<_, _>>()))
}

fn decode_membership(bytes: &[u8]) -> io::Result<Membership> {
    let (voters, members): (Vec<BTreeSet<NodeId>>, BTreeMap<NodeId, Member>) = decode(bytes)?;
    Membership::new(voters, members).map_err(io::Error::other)
}

pub(crate) fn stored_membership(stored: Option<&(LogId, Bytes)>) -> io::Result<StoredMembership> {
    let Some((id, bytes)) = stored else { return Ok(StoredMembership::default()) };
    Ok(StoredMembership::new(Some(raft_id(*id)), decode_membership(bytes)?))
}

pub(crate) fn plain_entry(entry: RaftEntry) -> LogEntry {
    let (payload, bytes) = match entry.payload {
        EntryPayload::Blank => (Payload::Blank, Bytes::new()),
        EntryPayload::Normal(Proposals(bytes)) => (Payload::Proposals, bytes),
        EntryPayload::Membership(membership) => (Payload::Membership, encode_membership(&membership)),
    };
    LogEntry { id: plain_id(entry.log_id), payload, bytes }
}

pub(crate) fn raft_entry(entry: LogEntry) -> io::Result<RaftEntry> {
    let payload = match entry.payload {
        Payload::Blank => EntryPayload::Blank,
        Payload::Proposals => EntryPayload::Normal(Proposals(entry.bytes)),
        Payload::Membership => EntryPayload::Membership(decode_membership(&entry.bytes)?),
    };
    Ok(RaftEntry { log_id: raft_id(entry.id), payload })
}
