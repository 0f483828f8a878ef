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
    kohort_log::decode(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

#[derive(Serialize, Deserialize)]
struct PlainMembership {
    /// Two sets during a change, and otherwise one.
    voters: Vec<BTreeSet<NodeId>>,
    members: BTreeMap<NodeId, Member>,
}

pub(crate) fn encode_membership(membership: &Membership) -> Bytes {
    let members = membership.nodes().map(|(node, member)| (*node, member.clone())).collect();
    encode(&PlainMembership { voters: membership.get_joint_config().clone(), members })
}

fn decode_membership(bytes: &[u8]) -> io::Result<Membership> {
    let PlainMembership { voters, members } = decode(bytes)?;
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

/// These bytes are in data directories: a change that fails here needs a new format version.
#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: NodeId = NodeId { id: 1, directory: 300 };
    const SECOND: NodeId = NodeId { id: 2, directory: 5 };

    #[test]
    fn a_vote_keeps_its_bytes() {
        for (vote, is_committed) in [(RaftVote::new(7, FIRST), 0), (RaftVote::new_committed(7, FIRST), 1)] {
            let bytes = [7, 2, 0xac, 2, is_committed];
            assert_eq!(encode(&Vote::from(&vote)), bytes[..]);
            assert_eq!(RaftVote::from(decode::<Vote>(&bytes).unwrap()), vote);
            assert!(decode::<Vote>(&[&bytes[..], &[0]].concat()).is_err());
        }
    }

    #[test]
    fn a_membership_keeps_its_bytes() {
        let broker =
            Member { address: "a:1".into(), is_broker: true, serial: 9, founds_data: true, ..Member::default() };
        let leaving = Member { is_controller: true, is_leaving: true, ..Member::default() };
        let third =
            (NodeId { id: 3, directory: 6 }, Member { is_broker: true, is_controller: true, ..Member::default() });
        let members = BTreeMap::from([(FIRST, broker), (SECOND, leaving), third]);
        let membership = Membership::new(vec![[SECOND, FIRST].into(), [FIRST].into()], members).unwrap();
        #[rustfmt::skip]
        let bytes = [
            2,  2, 2, 0xac, 2, 4, 5,  1, 2, 0xac, 2,
            3,  2, 0xac, 2, 3, b'a', b':', b'1', 1, 0, 0, 9, 1,
                4, 5, 0, 0, 1, 1, 0, 0,
                6, 6, 0, 1, 1, 0, 0, 0,
        ];
        assert_eq!(encode_membership(&membership), bytes[..]);
        assert_eq!(decode_membership(&bytes).unwrap(), membership);
    }
}
