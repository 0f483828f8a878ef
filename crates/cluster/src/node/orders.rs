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
const STARTING: &str = "the node is starting";

fn later(reason: &str) -> Outcome {
    Outcome::Later(reason.to_owned())
}

impl Node {
    /// Passes an order to the nodes that it is for.
    pub(super) async fn take_order(&self, order: Order) -> Outcome {
        match order {
            Order::Status => self.carry_out(order).await,
            Order::AddNode(_) | Order::RemoveNode(_) => match self.shards.view().shard(ShardId::METADATA).leader {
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
        let (entry, roster) = match (order, self.roster()) {
            (Order::Status, _) => return Outcome::View((*self.shards.view()).clone()),
            (_, None) => return later(STARTING),
            (Order::AcceptLoss, Some(roster)) => return self.accept_loss(&roster).await,
            (Order::AddNode(id), Some(roster)) => (entry_to_add(&roster, id), roster),
            (Order::RemoveNode(id), Some(roster)) => (entry_to_remove(&roster, id), roster),
        };
        match entry {
            Err(outcome) => outcome,
            Ok((node, member)) if roster.member(node) == Some(&member) => Outcome::Accepted,
            Ok(entry) => self.list(entry).await,
        }
    }

    async fn list(&self, entry: (NodeId, Member)) -> Outcome {
        let Some(raft) = self.raft(ShardId::METADATA) else { return later(STARTING) };
        match timeout(CHANGE_TIMEOUT, raft.change_membership(Change::SetNodes([entry].into()), true)).await {
            Ok(Ok(_)) => Outcome::Accepted,
            _ => later("another change to the cluster is under way"),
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
