//! What a node does for a shard during a term in which it leads it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kohort_log::ShardId;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::Node;
use super::followers::{Followers, MAX_LAG};
use super::placement::{Situation, Step};
use super::roster::{Change, Roster};
use crate::peers::Claim;
use crate::raft::{Lease, Metrics, NodeId, Raft};
use crate::{Reign, ShardView};

/// A reign ends when no majority has answered for this long, so that clients are told to look elsewhere.
const MAX_LEASE_AGE: Duration = Duration::from_millis(1500);
/// A better leader must stay the better one for this long, so that a node that comes and goes moves nothing.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long a handover waits for the writes under way.
const DRAIN: Duration = Duration::from_millis(500);

pub(super) struct Leader {
    shard: ShardId,
    pub term: u64,
    since: Instant,
    /// When it was last seen to serve clients, or else the start of the term.
    served_at: Instant,
    /// With the task that replicates its proposals.
    reign: Option<(Arc<Reign>, JoinHandle<()>)>,
    followers: Followers,
    better: Option<(NodeId, Instant)>,
    /// Once set, this term serves nothing more.
    handed_over: Option<Instant>,
    /// The one membership change or handover under way.
    action: Option<JoinHandle<()>>,
}

impl Leader {
    pub fn new(shard: ShardId, term: u64) -> Self {
        let (reign, followers, better, handed_over, action) = Default::default();
        let since = Instant::now();
        Self { shard, term, since, served_at: since, reign, followers, better, handed_over, action }
    }

    pub fn is_busy(&self) -> bool {
        self.action.as_ref().is_some_and(|action| !action.is_finished())
    }

    /// Takes the shard's next step, and returns what to tell the others of it, unless this node is cut off.
    pub fn tend(&mut self, node: &Node, raft: &Raft, metrics: &Metrics, roster: &Roster) -> Option<Claim> {
        let now = Instant::now();
        if Lease::age(metrics).is_none_or(|age| age > MAX_LEASE_AGE) {
            self.end_reign();
            return None;
        }
        let membership = metrics.membership_config.membership();
        let situation = Situation {
            me: roster.me,
            voters: membership.voter_ids().collect(),
            learners: membership.non_write_voter_ids().collect(),
            target: roster.target(self.shard),
            caught_up: self.followers.caught_up(metrics, roster, now),
            fit: self.fit(roster, now),
        };
        let is_current = metrics.last_applied.is_some_and(|applied| applied.leader_id.term == self.term);
        // A shard that holds nothing yet can wait to be set up, which spares its first clients a move.
        let is_new = self.reign.is_none() && node.shards.store.shard(self.shard).is_empty();
        if is_current && !self.is_busy() {
            self.act(node, raft, metrics, roster, &situation, is_new);
        }
        let wanted = if self.shard == ShardId::METADATA { node.peers.voters.len() } else { situation.target.len() };
        let is_waiting = is_new && (self.is_busy() || situation.voters.len() < wanted);
        self.reign.take_if(|(_, task)| task.is_finished());
        if self.reign.is_none() && is_current && !is_waiting && self.handed_over.is_none() {
            let reign =
                Reign::replicated(self.shard, self.term, Lease::new(raft, self.term), node.peers.changed.clone());
            self.reign = Some((reign.clone(), tokio::spawn(reign.replicate(raft.clone()))));
        }
        Some(self.claim(metrics, roster, &situation))
    }

    /// A data shard is of no use to a node that cannot catch up on the metadata. This node is given time for that, and
    /// has no need of it once it serves, so a change of controllers moves nothing.
    fn fit(&mut self, roster: &Roster, now: Instant) -> BTreeSet<NodeId> {
        if self.reign().is_some_and(|reign| reign.is_announced()) {
            self.served_at = now;
        }
        let could_serve = |node: &NodeId| {
            roster.status(*node).is_some_and(|status| status.reaches_controller)
                || *node == roster.me && now - self.served_at < PATIENCE
        };
        roster.fit().into_iter().filter(|node| self.shard == ShardId::METADATA || could_serve(node)).collect()
    }

    pub fn reign(&self) -> Option<&Arc<Reign>> {
        self.reign.as_ref().map(|(reign, _)| reign).filter(|reign| !reign.is_over())
    }

    fn end_reign(&mut self) {
        if let Some((reign, task)) = self.reign.take() {
            reign.end();
            task.abort();
        }
    }

    fn act(
        &mut self,
        node: &Node,
        raft: &Raft,
        metrics: &Metrics,
        roster: &Roster,
        situation: &Situation,
        is_new: bool,
    ) {
        if let Some(since) = &mut self.handed_over {
            // The successor did not take over. A new term lets this node serve again.
            if since.elapsed() > PATIENCE {
                *since = Instant::now();
                let raft = raft.clone();
                self.action = Some(tokio::spawn(async move { _ = raft.trigger().elect(false).await }));
            }
            return;
        }
        if situation.target.is_empty() || metrics.membership_config != metrics.committed_membership_config {
            return;
        }
        let is_metadata = self.shard == ShardId::METADATA;
        let best = situation.best_leader(usize::from(self.shard.0.saturating_sub(1)) / roster.brokers.len().max(1));
        let favourite = node.shards.favourites.lock().get(&self.shard).copied();
        let favourite = situation.successors().find(|node| Some(node.id) == favourite);
        let better = favourite.or(best).filter(|best| *best != roster.me);
        self.better =
            better.map(|better| self.better.filter(|(known, _)| *known == better).unwrap_or((better, Instant::now())));
        let must_go = better.filter(|_| !situation.fit.contains(&roster.me)).map(Step::HandOver);
        let is_time = |(_, since): &(NodeId, Instant)| {
            !is_metadata && (is_new || favourite.is_some() || since.elapsed() >= PATIENCE)
        };
        // A change that a crash cut short is finished first.
        let unfinished = match &metrics.membership_config.get_joint_config()[..] {
            [_, .., last] => Some(Step::SetVoters(last.clone())),
            _ => None,
        };
        let first = must_go.or(unfinished);
        let listing = || roster.next_change(&node.peers.voters, node.shards.store.data_shards());
        let change = match first.is_none() && is_metadata {
            true => listing(),
            false => None,
        };
        let step = first
            .or_else(|| situation.learner_step().filter(|_| !is_metadata))
            .or_else(|| situation.voter_step())
            .or_else(|| {
                self.better
                    .filter(is_time)
                    .filter(|_| !is_new || situation.learners.is_empty())
                    .map(|(better, _)| Step::HandOver(better))
            });
        let change = match (change, step) {
            (Some(change), _) => change,
            (None, None) => return,
            (None, Some(Step::HandOver(successor))) => return self.hand_over(raft.clone(), successor),
            (None, Some(Step::SetVoters(voters))) => Change::ReplaceAllVoters(voters),
            (None, Some(Step::RemoveLearners(nodes))) => Change::RemoveNodes(nodes),
            (None, Some(Step::AddLearners(nodes))) => {
                Change::AddNodes(nodes.into_iter().map(|node| (node, Default::default())).collect())
            }
        };
        tracing::debug!("changing the members of shard {}: {change:?}", self.shard.0);
        let (raft, changed) = (raft.clone(), node.peers.changed.clone());
        self.action = Some(tokio::spawn(async move {
            // What failed is worked out again from what then holds.
            if raft.change_membership(change, true).await.is_ok() {
                changed.notify_one();
            }
        }));
    }

    fn hand_over(&mut self, raft: Raft, successor: NodeId) {
        tracing::debug!("handing shard {} to node {}", self.shard.0, successor.id);
        self.handed_over = Some(Instant::now());
        let reign = self.reign.take().inspect(|(reign, _)| reign.end());
        self.action = Some(tokio::spawn(async move {
            if let Some((_, mut writes)) = reign {
                let _ = timeout(DRAIN, &mut writes).await;
                writes.abort();
            }
            let _ = raft.trigger().transfer_leader(successor).await;
        }));
    }

    fn claim(&self, metrics: &Metrics, roster: &Roster, situation: &Situation) -> Claim {
        let Situation { voters, target, caught_up, .. } = situation;
        let ordered = || {
            target
                .iter()
                .filter(|node| voters.contains(node))
                .chain(voters.iter().filter(|node| !target.contains(node)))
        };
        // A new leader gives its followers time to show that they are in sync.
        let is_in_sync = |node: &&NodeId| {
            caught_up.contains(node) || self.since.elapsed() < MAX_LAG && roster.status(**node).is_some()
        };
        let ids = |nodes: &mut dyn Iterator<Item = &NodeId>| {
            let mut seen = BTreeSet::new();
            nodes.map(|node| node.id).filter(|id| seen.insert(*id)).collect()
        };
        // Until the change is committed whole, a majority of the old voters is still needed.
        let is_joining = |node: &&NodeId| {
            let memberships = [&metrics.membership_config, &metrics.committed_membership_config];
            memberships.iter().flat_map(|stored| stored.get_joint_config()).any(|voters| !voters.contains(node))
        };
        let mut view = ShardView {
            leader: self.reign().filter(|reign| reign.is_announced()).map(|_| roster.me.id),
            term: self.term as i32,
            replicas: ids(&mut ordered()),
            in_sync: ids(&mut ordered().filter(is_in_sync)),
            joining: ids(&mut target.iter().filter(is_joining)),
            leaving: ids(&mut voters.iter().filter(|voter| target.iter().all(|node| node.id != voter.id))),
            ..ShardView::default()
        };
        if self.shard == ShardId::METADATA {
            let count = |id: &Option<crate::raft::RaftLogId>| id.map_or(0, |id| id.index + 1);
            let current = metrics.replication.iter().flatten().filter(|(node, _)| roster.member(**node).is_some());
            view.committed = count(&metrics.local_committed);
            view.progress = current.map(|(node, matched)| (node.id, count(matched))).collect();
        }
        let members = metrics.membership_config.nodes().chain(metrics.committed_membership_config.nodes());
        Claim {
            shard: self.shard,
            view,
            members: members.map(|(node, _)| *node).collect::<BTreeSet<_>>().into_iter().collect(),
        }
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        self.end_reign();
        self.action.iter().for_each(JoinHandle::abort);
    }
}
