//! Which of a shard's followers keep up, as its leader sees them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use super::roster::Roster;
use crate::raft::{Metrics, NodeId, age};

/// A follower that is silent or behind for this long is out of sync.
pub(super) const MAX_LAG: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Followers(BTreeMap<NodeId, Follower>);

/// A follower keeps up if it reaches what was committed a moment ago, however far the leader has gone since.
struct Follower {
    goal: (Option<u64>, Instant),
    caught_up_as_of: Option<Instant>,
}

impl Followers {
    /// The leader is among them.
    pub fn caught_up(&mut self, metrics: &Metrics, roster: &Roster, now: Instant) -> BTreeSet<NodeId> {
        let committed = metrics.local_committed.map(|id| id.index);
        let mut caught_up = BTreeSet::from([roster.me]);
        self.0.retain(|node, _| metrics.membership_config.get_node(node).is_some());
        for (node, matched) in metrics.replication.iter().flatten() {
            let follower = self.0.entry(*node).or_insert(Follower { goal: (committed, now), caught_up_as_of: None });
            let matched = matched.map(|id| id.index);
            if matched.is_some() && matched >= follower.goal.0 {
                follower.caught_up_as_of = Some(if matched >= committed { now } else { follower.goal.1 });
                follower.goal = (committed, now);
            }
            let silence = metrics.heartbeat.as_ref().and_then(|acks| *acks.get(node)?).map(age);
            let lag = follower.caught_up_as_of.map(|at| now - at);
            if [lag, silence].iter().all(|age| age.is_some_and(|age| age < MAX_LAG)) && roster.status(*node).is_some() {
                caught_up.insert(*node);
            }
        }
        caught_up
    }
}
