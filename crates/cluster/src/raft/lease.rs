//! A leader that is cut off keeps its role, so what it serves without writing rests on a lease: a majority has
//! acknowledged it so recently that none of them would yet vote for another.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use openraft::ServerState;
use openraft::async_runtime::WatchReceiver;
use openraft::type_config::alias::WatchReceiverOf;
use tokio::time::Instant;

use super::{LEASE, Metrics, Raft, Types};

pub(crate) struct Lease {
    metrics: WatchReceiverOf<Types, Metrics>,
    term: u64,
    origin: Instant,
    /// Since `origin`. The metrics are looked at only when this has passed.
    until_us: AtomicU64,
    is_given_up: AtomicBool,
}

impl Lease {
    pub fn new(raft: &Raft, term: u64) -> Self {
        let (until_us, is_given_up) = Default::default();
        Self { metrics: raft.metrics(), term, origin: Instant::now(), until_us, is_given_up }
    }

    /// How long ago a majority last acknowledged this node as the leader, if it is one.
    pub fn age(metrics: &Metrics) -> Option<Duration> {
        if metrics.state != ServerState::Leader || metrics.running_state.is_err() {
            return None;
        }
        let is_only_voter = |stored: &super::StoredMembership| stored.voter_ids().all(|voter| voter == metrics.id);
        if is_only_voter(&metrics.membership_config) && is_only_voter(&metrics.committed_membership_config) {
            return Some(Duration::ZERO);
        }
        metrics.last_quorum_acked.map(super::age)
    }

    pub fn is_live(&self) -> bool {
        let now_us = self.origin.elapsed().as_micros() as u64;
        // Looked at last, so that it also covers a transfer that began during the check.
        (now_us < self.until_us.load(SeqCst) || self.renew(now_us)) && !self.is_given_up.load(SeqCst)
    }

    fn renew(&self, now_us: u64) -> bool {
        let metrics = self.metrics.borrow_watched();
        let age = Self::age(&metrics).filter(|_| metrics.current_term == self.term);
        let left = age.and_then(|age| LEASE.checked_sub(age));
        left.inspect(|left| _ = self.until_us.fetch_max(now_us + left.as_micros() as u64, SeqCst)).is_some()
    }

    /// How many committed entries each follower lacks.
    pub fn lags(&self) -> Vec<(i32, u64)> {
        let metrics = self.metrics.borrow_watched();
        let count = |id: &Option<super::RaftLogId>| id.map_or(0, |id| id.index + 1);
        let followers = metrics.replication.iter().flatten().filter(|(node, _)| node.id != metrics.id.id);
        // A node that lost its disk is listed as its former self too, until that is replaced.
        let mut lags: Vec<_> = followers
            .map(|(node, matched)| (node.id, count(&metrics.local_committed).saturating_sub(count(matched))))
            .collect();
        lags.sort_unstable_by_key(|&(id, lag)| (id, std::cmp::Reverse(lag)));
        lags.dedup_by_key(|(id, _)| *id);
        lags
    }

    /// For good. The followers vote at once for the node that leadership is transferred to.
    pub fn give_up(&self) {
        self.is_given_up.store(true, SeqCst);
    }
}
