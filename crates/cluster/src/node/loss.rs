//! Going on after a shard has lost a majority of its replicas for good.

use std::collections::BTreeSet;

use kohort_log::{LogId, ShardId};

use super::Node;
use super::roster::Roster;
use crate::admin::Outcome;
use crate::raft::{NodeId, StoredMembership};

/// A lost leader may have been some terms ahead of all that are left, and clients must never see an epoch fall.
const SKIPPED_TERMS: u64 = 1000;

impl Node {
    /// Founds anew the shards that can never have a leader again, and of which this node holds the most.
    pub(super) async fn accept_loss(&self, roster: &Roster) -> Outcome {
        let (mut lost, mut term) = (Vec::new(), 0);
        for shard in self.shards.ids().filter(|&shard| roster.claim(shard).is_none()) {
            let Ok(Some((_, metrics))) = self.observe(shard) else { continue };
            let holdings = holdings(roster, shard);
            let holds_most = holdings.iter().max().is_some_and(|(_, node, _)| *node == roster.me);
            if holds_most && is_lost(roster, shard, &metrics.membership_config) {
                term = holdings.iter().fold(term, |term, holding| term.max(holding.2));
                lost.push(shard);
            }
        }
        if lost.is_empty() {
            return Outcome::Refounded(Vec::new());
        }
        let ids: Vec<_> = lost.iter().map(|shard| shard.0).collect();
        tracing::warn!("by an operator's order, shards {ids:?} go on from what this node holds");
        match self.refound(lost, term + SKIPPED_TERMS).await {
            Ok(()) => Outcome::Refounded(ids),
            Err(error) => Outcome::Refused(error.to_string()),
        }
    }
}

/// The last entry that each running node has of a shard without a leader, and its term there.
fn holdings(roster: &Roster, shard: ShardId) -> Vec<(Option<LogId>, NodeId, u64)> {
    let holders = roster.running.values().filter(|status| shard == ShardId::METADATA || status.profile.is_broker);
    let held = holders.flat_map(|status| {
        status.leaderless.iter().filter(|(id, ..)| *id == shard).map(|&(_, last, term)| (last, status.node, term))
    });
    held.collect()
}

/// A voter that is only down could return with others, and make a second majority. One that is running on a new
/// directory cannot.
fn is_lost(roster: &Roster, shard: ShardId, membership: &StoredMembership) -> bool {
    if membership.voter_ids().next().is_none() {
        return shard != ShardId::METADATA
            && !roster.brokers.is_empty()
            && roster.brokers.iter().all(|broker| roster.status(*broker).is_some());
    }
    let is_replaced = |voter: &&NodeId| roster.running.get(&voter.id).is_some_and(|status| status.node != **voter);
    let is_hopeless = |voters: &BTreeSet<NodeId>| voters.iter().filter(is_replaced).count() * 2 >= voters.len();
    membership.voter_ids().all(|voter| roster.running.contains_key(&voter.id))
        && membership.get_joint_config().iter().any(is_hopeless)
}
