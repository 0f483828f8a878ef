//! Raft's messages between nodes: how each is sent, and how it is answered.

use std::io;

use kohort_log::{LogEntry, LogId, Store, read_message, write_message};
use kohort_security::Blocking;
use openraft::RaftNetworkFactory;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::network::v2::RaftNetworkV2;
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use serde::{Deserialize, Serialize};

use super::state_machine::{Contents, Snapshot, received};
use super::*;
use crate::peers::{Lane, Purpose, Reply, Request, Route};

#[derive(Serialize, Deserialize)]
pub(crate) enum RaftRequest {
    Append { vote: Vote, previous: Option<LogId>, entries: Vec<LogEntry>, committed: Option<LogId> },
    Vote { is_trial: bool, vote: Vote, last: Option<LogId>, handed_by: Option<Vote> },
    Transfer { from: Vote, to: NodeId, last: Option<LogId> },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum RaftReply {
    Appended(Option<LogId>),
    Conflict { at: LogId, hint: Option<Vec<LogId>> },
    HigherVote(Vote),
    Voted { vote: Vote, is_granted: bool, last: Option<LogId> },
    Transferring,
}

/// Opens a snapshot's connection. The answer is a vote: the receiver's if that is higher, which ends the transfer.
#[derive(Serialize, Deserialize)]
pub(crate) struct Offer {
    pub route: Route,
    pub shard: ShardId,
    vote: Vote,
}

pub(super) struct Network {
    pub peers: Arc<Peers>,
    pub storage: Storage,
}

pub(super) struct Client {
    peers: Arc<Peers>,
    storage: Storage,
    target: NodeId,
    /// For appends. Votes always take the control lane.
    lane: Lane,
}

impl Network {
    fn client(&self, target: NodeId, lane: Lane) -> Client {
        Client { peers: self.peers.clone(), storage: self.storage.clone(), target, lane }
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Client;

    async fn new_client(&mut self, target: NodeId, _: &Member) -> Client {
        self.client(target, Lane::Data)
    }

    async fn new_heartbeat_client(&mut self, target: NodeId, _: &Member) -> Client {
        self.client(target, Lane::Control)
    }
}

fn unreachable() -> Unreachable<Types> {
    Unreachable::new(&crate::Unreachable)
}

impl Client {
    async fn call(&self, lane: Lane, request: RaftRequest) -> Result<RaftReply, RPCError<Types>> {
        let request = Request::Raft { route: self.peers.route(self.target), shard: self.storage.shard, request };
        match self.peers.call(self.target.id, lane, &request).await {
            Ok(Reply::Raft(reply)) => Ok(reply),
            _ => Err(unreachable().into()),
        }
    }

    async fn ask_vote(
        &self,
        is_trial: bool,
        request: VoteRequest<Types>,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let (vote, last) = (Vote::from(&request.vote), request.last_log_id.map(plain_id));
        let handed_by = request.leadership_transfer_from.as_ref().map(Vote::from);
        match self.call(Lane::Control, RaftRequest::Vote { is_trial, vote, last, handed_by }).await? {
            RaftReply::Voted { vote, is_granted, last } => {
                Ok(VoteResponse::new(RaftVote::from(vote), last.map(raft_id), is_granted))
            }
            _ => Err(unreachable().into()),
        }
    }
}

impl RaftNetworkV2<Types> for Client {
    type SnapshotData = Contents;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let request = RaftRequest::Append {
            vote: Vote::from(&request.vote),
            previous: request.prev_log_id.map(plain_id),
            entries: request.entries.into_iter().map(plain_entry).collect(),
            committed: request.leader_commit.map(plain_id),
        };
        match self.call(self.lane, request).await? {
            RaftReply::Appended(last) => Ok(Ok(last.map(raft_id))),
            RaftReply::HigherVote(vote) => Ok(Err(AppendError::HigherVote(vote.into()))),
            RaftReply::Conflict { at, hint } => {
                // A heartbeat names only an entry that the follower has acknowledged.
                if matches!(self.lane, Lane::Control) {
                    let (node, shard) = (self.target.id, self.storage.shard.0);
                    tracing::warn!(
                        "node {node} has lost writes to shard {shard} that it acknowledged, and is sent them again: \
                         its directory is an old copy, or its disk ignores fsync"
                    );
                }
                let hint = hint.map(|ids| ConflictHint::new(ids.into_iter().map(raft_id).collect()));
                Ok(Err(AppendError::Conflict { log_id: raft_id(at), hint }))
            }
            _ => Err(unreachable().into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_vote(false, request).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_vote(true, request).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let (from, to, last) =
            (request.from_leader().into(), *request.to_node_id(), request.last_log_id().copied().map(plain_id));
        self.call(Lane::Control, RaftRequest::Transfer { from, to, last }).await.map(|_| Ok(()))
    }

    async fn full_snapshot(
        &mut self,
        vote: RaftVote,
        _: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let stream = self.peers.open_transfer(self.target.id, Purpose::Snapshot).await.map_err(|_| unreachable())?;
        // The follower may take long to install it. If it is lost, that ends the wait.
        let (stream, _hang_up) = Blocking::new(stream, std::time::Duration::MAX);
        let offer = Offer { route: self.peers.route(self.target), shard: self.storage.shard, vote: Vote::from(&vote) };
        let store = self.storage.journal.store.clone();
        tokio::select! {
            closed = cancel => Err(closed.into()),
            () = self.peers.lost(self.target) => Err(unreachable().into()),
            sent = tokio::task::spawn_blocking(move || send_snapshot(&store, stream, &offer)) => match sent {
                Ok(Ok(vote)) => Ok(SnapshotResponse::new(vote.into())),
                _ => Err(unreachable().into()),
            },
        }
    }
}

fn send_snapshot(store: &Store, mut stream: Blocking, offer: &Offer) -> io::Result<Vote> {
    write_message(&mut stream, offer)?;
    if let Some(higher) = read_message(&mut stream)? {
        return Ok(higher);
    }
    store.send_snapshot(offer.shard, &mut stream)?;
    read_message(&mut stream)
}

/// Blocks until the offered snapshot is installed.
pub(crate) fn receive_snapshot(raft: &Raft, store: &Store, mut stream: Blocking, offer: &Offer) -> io::Result<()> {
    let own = store
        .with_replica(offer.shard, |replica| replica.vote.clone())
        .map(|vote| decode::<Vote>(&vote))
        .transpose()?;
    let higher = own.filter(|own| own.term > offer.vote.term);
    write_message(&mut stream, &higher)?;
    if higher.is_some() {
        return Ok(());
    }
    let snapshot = received(store.receive_snapshot(offer.shard, &mut stream, crate::wall_ms(), |_| false)?)?;
    let install = raft.install_full_snapshot(offer.vote.into(), snapshot);
    let response = tokio::runtime::Handle::current().block_on(install).map_err(io::Error::other)?;
    write_message(&mut stream, &Vote::from(&response.vote))
}

/// `None` is no answer, which the sender takes as it would a lost message.
pub(crate) async fn answer(raft: &Raft, store: &Store, shard: ShardId, request: RaftRequest) -> Option<RaftReply> {
    Some(match request {
        // A storage error is fatal to openraft, so it must never see entries that the disk has no room for.
        RaftRequest::Append { ref entries, .. } if !entries.is_empty() && store.is_exhausted() => return None,
        RaftRequest::Append { vote, previous, entries, committed } => {
            let request = AppendEntriesRequest {
                vote: vote.into(),
                prev_log_id: previous.map(raft_id),
                entries: entries.into_iter().map(raft_entry).collect::<io::Result<_>>().ok()?,
                leader_commit: committed.map(raft_id),
            };
            match raft.append_entries(request).await.ok()? {
                Ok(last) => RaftReply::Appended(last.map(plain_id)),
                Err(AppendError::HigherVote(vote)) => RaftReply::HigherVote(Vote::from(&vote)),
                Err(AppendError::Conflict { log_id, hint }) => {
                    let hint = hint.map(|hint| hint.log_ids.into_iter().map(plain_id).collect());
                    RaftReply::Conflict { at: plain_id(log_id), hint }
                }
            }
        }
        // A candidate with an old membership may still count on a replica that has since been erased.
        RaftRequest::Vote { last, .. } if last < store.with_replica(shard, |replica| replica.erased) => return None,
        RaftRequest::Vote { is_trial, vote, last, handed_by } => {
            let mut request = VoteRequest::new(vote.into(), last.map(raft_id));
            request.leadership_transfer_from = handed_by.map(Into::into);
            let response = if is_trial { raft.pre_vote(request).await } else { raft.vote(request).await }.ok()?;
            let (vote, last) = (Vote::from(&response.vote), response.last_log_id.map(plain_id));
            RaftReply::Voted { vote, is_granted: response.vote_granted, last }
        }
        RaftRequest::Transfer { from, to, last } => {
            raft.handle_transfer_leader(TransferLeaderRequest::new(from.into(), to, last.map(raft_id)))
                .await
                .ok()?
                .ok()?;
            RaftReply::Transferring
        }
    })
}
