//! Where a shard belongs, and the next step towards that. Every node works it out alike from the list of nodes.

use std::collections::BTreeSet;

use kohort_log::ShardId;

use crate::REPLICAS;
use crate::raft::NodeId;

/// A data shard's replicas among `brokers`, which are in order of id. The first is its preferred leader.
pub(crate) fn replicas<T: Copy>(shard: ShardId, brokers: &[T]) -> Vec<T> {
    brokers.iter().cycle().skip(usize::from(shard.0) - 1).take(REPLICAS.min(brokers.len())).copied().collect()
}

/// A shard as its leader sees it.
#[derive(Clone)]
pub(super) struct Situation {
    pub me: NodeId,
    pub voters: BTreeSet<NodeId>,
    pub learners: BTreeSet<NodeId>,
    /// The voters that it should have.
    pub target: Vec<NodeId>,
    /// Members that have shown that they keep up, and this node.
    pub caught_up: BTreeSet<NodeId>,
    /// Running nodes that are not stopping, unable to write or cut off from the controller.
    pub fit: BTreeSet<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    AddLearners(BTreeSet<NodeId>),
    RemoveLearners(BTreeSet<NodeId>),
    SetVoters(BTreeSet<NodeId>),
    HandOver(NodeId),
}

impl Situation {
    /// Brings a data shard's learners in line with its target.
    pub fn learner_step(&self) -> Option<Step> {
        let is_missing =
            |node: &&NodeId| !self.voters.contains(node) && !self.learners.contains(node) && self.fit.contains(node);
        let missing: BTreeSet<_> = self.target.iter().filter(is_missing).copied().collect();
        let needless: BTreeSet<_> = self.learners.iter().filter(|node| !self.target.contains(node)).copied().collect();
        let add = (!missing.is_empty()).then_some(Step::AddLearners(missing));
        add.or((!needless.is_empty()).then_some(Step::RemoveLearners(needless)))
    }

    /// A voter goes only when its replacement has caught up, so the number of copies never falls on the way.
    pub fn voter_step(&self) -> Option<Step> {
        let is_ready = |node: &&NodeId| self.voters.contains(node) || self.caught_up.contains(node);
        let mut next: BTreeSet<_> = self.target.iter().filter(is_ready).copied().collect();
        let mut stand_ins: Vec<_> = self.voters.iter().filter(|old| next.iter().all(|new| new.id != old.id)).collect();
        stand_ins.sort_by_key(|&old| (*old != self.me, !self.caught_up.contains(old)));
        next.extend(stand_ins.into_iter().take(self.target.len() - next.len()));
        if next != self.voters && !next.contains(&self.me) {
            match self.successors().find(|node| next.contains(node)) {
                Some(successor) => return Some(Step::HandOver(successor)),
                None => next.insert(self.me),
            };
        }
        let has_majority = next.intersection(&self.caught_up).count() * 2 > next.len();
        (next != self.voters && has_majority).then_some(Step::SetVoters(next))
    }

    /// The voters that could lead now, in order of preference.
    pub fn successors(&self) -> impl Iterator<Item = NodeId> {
        let others = self.voters.iter().filter(|voter| !self.target.contains(voter));
        let could_lead =
            |node: &&NodeId| [&self.voters, &self.caught_up, &self.fit].iter().all(|set| set.contains(node));
        self.target.iter().chain(others).filter(could_lead).copied()
    }

    /// The preferred leader or, in its absence, one of the others. `turn` spreads an absent node's shards over those.
    pub fn best_leader(&self, turn: usize) -> Option<NodeId> {
        let staying: Vec<_> = self.successors().filter(|node| self.target.contains(node)).collect();
        match staying.first() {
            None => self.successors().find(|node| *node == self.me).or_else(|| self.successors().next()),
            first if first == self.target.first() => first.copied(),
            _ => Some(staying[turn % staying.len()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(id: i32) -> NodeId {
        NodeId { id, directory: 0 }
    }

    fn set(ids: &[i32]) -> BTreeSet<NodeId> {
        ids.iter().copied().map(node).collect()
    }

    fn situation(voters: &[i32], target: &[i32], running: &[i32]) -> Situation {
        let target = target.iter().copied().map(node).collect();
        Situation {
            me: node(voters[0]),
            voters: set(voters),
            learners: set(&[]),
            target,
            caught_up: set(running),
            fit: set(running),
        }
    }

    /// Takes steps until none is left, and returns the voters along the way.
    fn settle(situation: &mut Situation) -> Vec<BTreeSet<NodeId>> {
        let mut history = Vec::new();
        while let Some(step) = situation.learner_step().or_else(|| situation.voter_step()) {
            match step {
                Step::AddLearners(nodes) => situation.learners.extend(nodes),
                Step::RemoveLearners(nodes) => situation.learners.retain(|node| !nodes.contains(node)),
                Step::HandOver(node) => situation.me = node,
                Step::SetVoters(voters) => {
                    situation.learners = &(&situation.learners | &situation.voters) - &voters;
                    situation.voters = voters.clone();
                    history.push(voters);
                }
            }
            assert!(history.len() < 10 && situation.voters.contains(&situation.me));
        }
        history
    }

    #[test]
    fn replicas_and_leaders_spread_evenly() {
        for count in [1, 2, 3, 4, 6] {
            let brokers: Vec<_> = (1..=count).map(node).collect();
            let shards: Vec<_> = (1..=12).map(|shard| replicas(ShardId(shard), &brokers)).collect();
            for broker in &brokers {
                assert_eq!(shards.iter().filter(|replicas| replicas[0] == *broker).count(), 12 / brokers.len());
                let held = shards.iter().filter(|replicas| replicas.contains(broker)).count();
                assert_eq!(held, 12 * REPLICAS.min(brokers.len()) / brokers.len());
            }
        }
    }

    #[test]
    fn a_shard_reaches_any_target_without_losing_a_copy() {
        for target in [&[1, 2, 3], &[2, 3, 4], &[4, 5, 1], &[4, 5, 6]] {
            let mut situation = situation(&[1, 2, 3], target, &[1, 2, 3, 4, 5, 6]);
            assert!(settle(&mut situation).iter().all(|voters| voters.len() >= 3));
            assert_eq!((situation.voters, situation.learners), (set(target), set(&[])));
        }
    }

    #[test]
    fn a_replica_stays_while_its_replacement_is_down() {
        assert_eq!(settle(&mut situation(&[1, 2, 3], &[2, 3, 4], &[1, 2, 3])), []);
    }

    #[test]
    fn a_node_with_a_new_disk_replaces_its_former_self() {
        let reborn = NodeId { id: 3, directory: 1 };
        let mut situation = situation(&[1, 2, 3], &[1, 2], &[1, 2]);
        situation.target.push(reborn);
        situation.fit.insert(reborn);
        assert_eq!(settle(&mut situation), []);
        situation.caught_up.insert(reborn);
        assert_eq!(settle(&mut situation), [BTreeSet::from([node(1), node(2), reborn])]);
    }

    #[test]
    fn an_absent_leaders_shards_go_to_each_of_the_others() {
        let without_3 = situation(&[1, 2, 3], &[3, 1, 2], &[1, 2]);
        assert_eq!([0, 1].map(|turn| without_3.best_leader(turn)), [Some(node(1)), Some(node(2))]);
        assert_eq!(situation(&[1, 2, 3], &[3, 1, 2], &[1, 2, 3]).best_leader(1), Some(node(3)));
    }
}
