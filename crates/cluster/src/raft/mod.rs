//! openraft, fitted to the store and to the peers.

mod lease;
mod log_store;
mod network;
mod state_machine;
#[cfg(test)]
mod suite;
mod types;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kohort_log::{AppendResult, ShardId};
use openraft::errors::{ClientWriteError, ForwardReason};
use openraft::impls::OneshotResponder;
use openraft::{Config, SnapshotPolicy};
use tokio::sync::Notify;

pub(crate) use self::lease::Lease;
use self::log_store::LogStore;
use self::network::Network;
pub(crate) use self::network::{Offer, RaftReply, RaftRequest, answer, receive_snapshot};
use self::state_machine::StateMachine;
pub(crate) use self::types::*;
use crate::journal::Journal;
use crate::peers::Peers;

const HEARTBEAT_MS: u64 = 100;
const MIN_ELECTION_TIMEOUT_MS: u64 = 300;
/// Also how long a follower refuses to vote after it has heard from its leader.
const MAX_ELECTION_TIMEOUT_MS: u64 = 500;
/// A little less than the followers promise, since clocks drift.
const LEASE: Duration = Duration::from_millis(MAX_ELECTION_TIMEOUT_MS * 9 / 10);

pub(crate) type Raft = openraft::Raft<Types, StateMachine>;

/// One shard of a store.
#[derive(Clone)]
pub(crate) struct Storage {
    pub journal: Arc<Journal>,
    pub shard: ShardId,
    /// Told of what can change who leads: votes, memberships and a leader's first entry.
    pub changed: Arc<Notify>,
}

pub(crate) async fn start(storage: Storage, peers: Arc<Peers>) -> Result<Raft, crate::Error> {
    let config = Config {
        heartbeat_interval: HEARTBEAT_MS,
        // A follower that has just acknowledged entries needs no heartbeat.
        heartbeat_min_interval: Some(HEARTBEAT_MS / 2),
        election_timeout_min: MIN_ELECTION_TIMEOUT_MS,
        election_timeout_max: MAX_ELECTION_TIMEOUT_MS,
        enable_pre_vote: Some(true),
        // A leader may have replicated entries that its own journal then lost, so each start takes a new term.
        enable_leader_restore: Some(false),
        // A node that was started on an old copy of its directory is sent what it has forgotten. Otherwise it would
        // count as in sync for good, and be handed shards that it can never lead.
        allow_log_reversion: Some(true),
        // The leader's own write should overlap with its followers'.
        broadcast_submitted_on_append: Some(true),
        // The steward trims the log by bytes, and a transfer ends by its own timeouts.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        install_snapshot_timeout: 7 * 24 * 3_600_000,
        backoff: Some("10ms 20ms ...200ms".to_owned()),
        ..Config::default()
    };
    let failed =
        |error: &dyn std::fmt::Display| crate::Error::Node(format!("cannot start shard {}: {error}", storage.shard.0));
    let config = Arc::new(config.validate().map_err(|error| failed(&error))?);
    let (me, network) = (peers.me, Network { peers, storage: storage.clone() });
    Raft::new(me, config, network, LogStore(storage.clone()), StateMachine(storage.clone()))
        .await
        .map_err(|error| failed(&error))
}

/// How long ago a time in the metrics was.
pub(crate) fn age(at: openraft::type_config::alias::SerdeInstantOf<Types>) -> Duration {
    openraft::Instant::elapsed(&at.into_inner())
}

pub(crate) enum WriteOutcome {
    /// With the results of each proposal.
    Applied(Vec<Vec<AppendResult>>),
    /// Not appended, since no majority has answered lately.
    NotYet,
    /// Refused, or in doubt.
    Failed,
}

/// Writes an entry in `term`, and in no other.
pub(crate) async fn write(raft: &Raft, term: u64, proposals: Bytes) -> WriteOutcome {
    let (responder, response) = OneshotResponder::new_pair();
    if raft.write(Proposals(proposals)).with_leader(Term::new(term)).responder(responder).await.is_err() {
        return WriteOutcome::Failed;
    }
    match response.await {
        Ok(Ok(written)) => WriteOutcome::Applied(written.data),
        Ok(Err(ClientWriteError::ForwardToLeader(forward))) if forward.reason == ForwardReason::LeaseExpired => {
            WriteOutcome::NotYet
        }
        _ => WriteOutcome::Failed,
    }
}
