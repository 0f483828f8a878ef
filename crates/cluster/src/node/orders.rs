//! An operator's orders, from the node that takes them to the nodes that carry them out.

use std::time::Duration;

use kohort_log::ShardId;
use tokio::time::timeout;

use super::Node;
use super::roster::{Change, Roster};
use crate::admin::{Order, Outcome};
use crate::peers::{Data, Lane, Reply, Request};
use crate::raft::{Member, NodeId};

const CHANGE_TIMEOUT: Duration = Duration::from_secs(3);

fn later(reason: &str) -> Outcome {
    Outcome::Later(reason.to_owned())
}

impl Node {
    pub(super) async fn take_order(&self, order: Order) -> Outcome {
        let view = self.shards.view();
        match order {
            Order::Status => Outcome::View((*view).clone()),
            Order::AddNode(_) | Order::RemoveNode(_) => match view.shard(ShardId::METADATA).leader {
                Some(leader) => self.pass_on(leader, order).await,
                None => later("the controllers have no leader"),
            },
            Order::AcceptLoss => {
                let mut refounded = Vec::new();
                for id in self.roster().map(|roster| roster.running).unwrap_or_default().into_keys() {
                    if let Outcome::Refounded(shards) = self.pass_on(id, order).await {
                        refounded.extend(shards);
                    }
                }
                Outcome::Refounded(refounded)
            }
        }
    }

    async fn pass_on(&self, id: i32, order: Order) -> Outcome {
        if id == self.peers.me.id {
            return self.carry_out(order).await;
        }
        let passed =
            async { self.peers.call(id, Lane::Data, &Request::Order { route: self.peers.route_to(id)?, order }).await };
        match passed.await {
            Ok(Reply::Order(outcome)) => outcome,
            _ => Outcome::Later(format!("node {id} did not answer")),
        }
    }

    pub(super) async fn carry_out(&self, order: Order) -> Outcome {
        let (Some(roster), Some(raft)) = (self.roster(), self.raft(ShardId::METADATA)) else {
            return later("the node is starting");
        };
        let entry = match order {
            Order::Status => return Outcome::View((*self.shards.view()).clone()),
            Order::AcceptLoss => return self.accept_loss(&roster).await,
            Order::AddNode(id) => entry_to_add(&roster, id),
            Order::RemoveNode(id) => entry_to_remove(&roster, id),
        };
        match entry {
            Err(outcome) => outcome,
            Ok((node, member)) if roster.member(node) == Some(&member) => Outcome::Accepted,
            Ok(entry) => {
                match timeout(CHANGE_TIMEOUT, raft.change_membership(Change::SetNodes([entry].into()), true)).await {
                    Ok(Ok(_)) => Outcome::Accepted,
                    _ => later("another change to the cluster is under way"),
                }
            }
        }
    }

    /// Founds anew the shards that can never have a leader again, and of which this node holds the most.
    async fn accept_loss(&self, roster: &Roster) -> Outcome {
        let (mut lost, mut term) = (Vec::new(), 0);
        for shard in self.shards.ids().filter(|&shard| roster.claim(shard).is_none()) {
            let Ok(Some((_, metrics))) = self.observe(shard) else { continue };
            let holdings = roster
                .running
                .values()
                .filter(|status| shard == ShardId::METADATA || status.profile.is_broker)
                .flat_map(|status| {
                    status
                        .leaderless
                        .iter()
                        .filter(|(id, ..)| *id == shard)
                        .map(|&(_, last, term)| (last, status.node, term))
                });
            let holdings: Vec<_> = holdings.collect();
            // A voter that is only down could return with others, and make a second majority. One that is running on
            // a new directory cannot.
            let voters: Vec<_> = metrics.membership_config.voter_ids().collect();
            let is_replaced =
                |voter: &&NodeId| roster.running.get(&voter.id).is_some_and(|status| status.node != **voter);
            let is_hopeless =
                |set: &std::collections::BTreeSet<NodeId>| set.iter().filter(is_replaced).count() * 2 >= set.len();
            let is_lost = match voters.is_empty() {
                false => metrics.membership_config.get_joint_config().iter().any(is_hopeless),
                true => {
                    shard != ShardId::METADATA
                        && !roster.brokers.is_empty()
                        && roster.brokers.iter().all(|broker| roster.status(*broker).is_some())
                }
            };
            let all_answer = voters.iter().all(|voter| roster.running.contains_key(&voter.id));
            if is_lost && all_answer && holdings.iter().max().is_some_and(|(_, node, _)| *node == roster.me) {
                term = holdings.iter().fold(term, |term, holding| term.max(holding.2));
                lost.push(shard);
            }
        }
        if lost.is_empty() {
            return Outcome::Refounded(Vec::new());
        }
        let ids: Vec<_> = lost.iter().map(|shard| shard.0).collect();
        tracing::warn!("by an operator's order, shards {ids:?} go on from what this node holds");
        // A lost leader may have been some terms ahead of all that are left, and clients must never see an epoch fall.
        match self.refound(lost, term + 1000).await {
            Ok(()) => Outcome::Refounded(ids),
            Err(error) => Outcome::Refused(error.to_string()),
        }
    }
}

fn entry_to_add(roster: &Roster, id: i32) -> Result<(NodeId, Member), Outcome> {
    let (node, member) = match (roster.running.get(&id), roster.current.get(&id)) {
        (Some(status), _) if status.data != Data::Empty => (status.node, roster.entry_for(status)),
        (None, Some(listed)) => listed.clone(),
        _ => {
            return Err(Outcome::Later(format!(
                "node {id} is not running with this cluster's controller.quorum.voters"
            )));
        }
    };
    Ok((node, Member { is_leaving: false, ..member }))
}

fn entry_to_remove(roster: &Roster, id: i32) -> Result<(NodeId, Member), Outcome> {
    let (node, member) =
        roster.current.get(&id).ok_or_else(|| Outcome::Refused(format!("the cluster has no node {id}")))?;
    for (role, holders) in [("broker", roster.brokers.clone()), ("controller", roster.target(ShardId::METADATA))] {
        if holders == [*node] {
            return Err(Outcome::Refused(format!("node {id} is the cluster's last {role}")));
        }
    }
    Ok((*node, Member { is_leaving: true, ..member.clone() }))
}
