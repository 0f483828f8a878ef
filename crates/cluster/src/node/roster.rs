//! The cluster's nodes at one moment: the metadata shard's membership, with what each node last said.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kohort_log::ShardId;
use openraft::ChangeMembers;

use super::placement;
use crate::peers::{Claim, Data, Heard, Peers, Status};
use crate::raft::{Member, NodeId, StoredMembership};
use crate::{NodeState, NodeView, Profile};

pub(super) type Change = ChangeMembers<NodeId, Member>;

pub(super) struct Roster {
    pub me: NodeId,
    pub membership: Arc<StoredMembership>,
    /// For each `node.id`, the member that has it now.
    pub current: BTreeMap<i32, (NodeId, Member)>,
    /// This node's own is among them. So are those of empty nodes, but none of another cluster.
    pub running: BTreeMap<i32, Arc<Status>>,
    pub heard: BTreeMap<i32, Heard>,
    /// Those that hold data shards, in order of id.
    pub brokers: Vec<NodeId>,
}

impl Roster {
    pub fn new(peers: &Peers, membership: Arc<StoredMembership>) -> Self {
        let mut members: Vec<_> = membership.nodes().collect();
        members.sort_by_key(|(_, member)| member.serial);
        let current: BTreeMap<_, _> =
            members.into_iter().map(|(node, member)| (node.id, (*node, member.clone()))).collect();
        let brokers = current
            .values()
            .filter(|(_, member)| member.is_broker && !member.is_leaving)
            .map(|(node, _)| *node)
            .collect();
        let (own, heard) = (Arc::new(peers.own()), peers.heard());
        let is_ours = |heard: &&Heard| heard.is_live() && [&own.data, &Data::Empty].contains(&&heard.status.data);
        let others = heard.values().filter(is_ours).map(|heard| &heard.status);
        let running = others.chain([&own]).map(|status| (status.node.id, status.clone())).collect();
        Self { me: peers.me, membership, current, running, heard, brokers }
    }

    pub fn status(&self, node: NodeId) -> Option<&Status> {
        self.running.get(&node.id).map(Arc::as_ref).filter(|status| status.node == node)
    }

    pub fn member(&self, node: NodeId) -> Option<&Member> {
        self.current.get(&node.id).filter(|(current, _)| *current == node).map(|(_, member)| member)
    }

    /// The voters that a shard should have. Empty until this node has the list of nodes.
    pub fn target(&self, shard: ShardId) -> Vec<NodeId> {
        if shard != ShardId::METADATA {
            return placement::replicas(shard, &self.brokers);
        }
        self.current
            .values()
            .filter(|(_, member)| member.is_controller && !member.is_leaving)
            .map(|(node, _)| *node)
            .collect()
    }

    pub fn fit(&self) -> BTreeSet<NodeId> {
        self.running
            .values()
            .filter(|status| !status.is_stopping && !status.cannot_write)
            .map(|status| status.node)
            .collect()
    }

    /// The claim with the highest term that a running node makes on the shard.
    pub fn claim(&self, shard: ShardId) -> Option<&Claim> {
        self.claimant(shard).map(|(_, claim)| claim)
    }

    pub fn claimant(&self, shard: ShardId) -> Option<(&Status, &Claim)> {
        let claims = self.running.values().flat_map(|status| status.claims.iter().map(|claim| (&**status, claim)));
        claims.filter(|(_, claim)| claim.shard == shard).max_by_key(|(_, claim)| claim.view.term)
    }

    /// The metadata leader's next change to the list of nodes. `voters` are the configured ones.
    pub fn next_change(
        &self,
        voters: &BTreeMap<i32, String>,
        mut shards: impl Iterator<Item = ShardId>,
    ) -> Option<Change> {
        let is_welcome = |status: &Status| {
            let id = status.node.id;
            // A new controller changes what a majority is, and a node that was removed was removed for a reason.
            !status.has_joined
                && (self.current.contains_key(&id) || voters.contains_key(&id) || !status.profile.is_controller)
        };
        let is_news = |status: &&Arc<Status>| match self.member(status.node) {
            Some(member) => *member != self.entry_for(status),
            None => status.data != Data::Empty && is_welcome(status),
        };
        if let Some(status) = self.running.values().find(is_news) {
            return Some(Change::SetNodes([(status.node, self.entry_for(status))].into()));
        }
        let held: Option<BTreeSet<_>> = shards.try_fold(BTreeSet::<NodeId>::new(), |mut held, shard| {
            held.extend(&self.claim(shard)?.members);
            Some(held)
        });
        let has_left = |node: &NodeId, member: &Member| {
            !member.is_broker || held.as_ref().is_some_and(|held| !held.contains(node))
        };
        let is_gone =
            |node: &NodeId| self.member(*node).is_none_or(|member| member.is_leaving && has_left(node, member));
        let gone: BTreeSet<_> = self.membership.membership().non_write_voter_ids().filter(is_gone).collect();
        (!gone.is_empty()).then_some(Change::RemoveNodes(gone))
    }

    /// What the list should say of a running node.
    pub fn entry_for(&self, status: &Status) -> Member {
        let Profile { address, is_broker, is_controller, .. } = status.profile.clone();
        let known = self.member(status.node);
        let others = || self.membership.nodes().filter(|(node, _)| **node != status.node).map(|(_, member)| member);
        // The last holder of a role keeps it, or its shards would have nowhere to go.
        let is_last = |has: fn(&Member) -> bool| known.is_some_and(has) && !others().any(has);
        let is_first_broker = is_broker && !others().chain(known).any(|member| member.is_broker);
        Member {
            address,
            is_broker: is_broker || is_last(|member| member.is_broker),
            is_controller: is_controller || is_last(|member| member.is_controller),
            is_leaving: self.current.get(&status.node.id).is_some_and(|(_, member)| member.is_leaving),
            serial: known
                .map_or_else(|| others().map(|member| member.serial + 1).max().unwrap_or(0), |known| known.serial),
            founds_data: is_first_broker || known.is_some_and(|known| known.founds_data),
        }
    }

    pub fn reaches_controller(&self) -> bool {
        let claim = self.claim(ShardId::METADATA);
        let controller = self.running.values().find(|status| claim.is_some_and(|claim| status.claims.contains(claim)));
        controller.is_some_and(|status| status.node == self.me || self.heard[&status.node.id].is_reachable())
    }

    /// Whether this node hears too few voters to tell that the others are down, rather than itself cut off.
    pub fn is_isolated(&self) -> bool {
        let voters: Vec<_> = self.membership.voter_ids().collect();
        voters.iter().filter(|&&voter| self.status(voter).is_some()).count() * 2 <= voters.len()
    }

    pub fn nodes(&self) -> Vec<NodeView> {
        // A node that is removed is not sent the entry that says so.
        let is_listed = |node: &NodeId| self.claim(ShardId::METADATA).is_none_or(|claim| claim.members.contains(node));
        let is_isolated = self.is_isolated();
        let ids: BTreeSet<_> = self.current.keys().chain(self.running.keys()).collect();
        let describe = |id: &i32| {
            let member = self.current.get(id).filter(|(node, _)| is_listed(node));
            let running = self.running.get(id).filter(|status| member.is_none_or(|(node, _)| *node == status.node));
            let last = running.or(self.heard.get(id).map(|heard| &heard.status));
            let (state, node) = match member {
                None => (NodeState::Waiting, running?.node),
                Some((node, member)) if member.is_leaving => (NodeState::Leaving, *node),
                Some((node, _)) => (if running.is_some() { NodeState::Up } else { NodeState::Down }, *node),
            };
            let mut profile =
                last.map_or_else(|| Profile { id: *id, ..Profile::default() }, |status| status.profile.clone());
            if let Some((_, member)) = member {
                (profile.is_broker, profile.is_controller) = (member.is_broker, member.is_controller);
                profile.address.clone_from(&member.address);
            }
            // Clients of a node that is cut off must still be told of the others.
            let is_serving =
                member.is_some() && (running.is_some() || is_isolated) && last.is_some_and(|status| status.is_serving);
            Some(NodeView { profile, state, is_serving, directory: node.directory })
        };
        ids.into_iter().filter_map(describe).collect()
    }
}
