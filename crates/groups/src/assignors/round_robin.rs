use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Assignment, Assignor, Cohort, GroupSpec, Partition};

/// Deals all partitions, topic after topic, around the circle of members, passing over those that do not subscribe.
/// This is what the clients' assignor of the same name does.
pub struct RoundRobin;

impl Assignor for RoundRobin {
    fn name(&self) -> &'static str {
        "roundrobin"
    }

    fn assign(&self, group: &GroupSpec) -> Assignment {
        let cohorts = group.cohorts();
        let mut subscribers = vec![Vec::new(); group.partition_counts.len()];
        for (number, cohort) in cohorts.iter().enumerate() {
            for &topic in &cohort.topics {
                subscribers[topic as usize].push(number);
            }
        }
        let mut assignment = vec![Vec::new(); group.members.len()];
        let mut hand = Turn { lap: 0, member: 0 };
        for (topic, subscribers) in (0..).zip(subscribers) {
            // Each cohort waits in a heap for its next turn, so passing over a member costs nothing.
            let waiting = |cohort: usize, hand: Turn| Reverse((hand.next_in(&cohorts[cohort]), cohort));
            let mut turns: BinaryHeap<_> = subscribers.into_iter().map(|cohort| waiting(cohort, hand)).collect();
            for index in 0..group.partition_counts[topic as usize] {
                let Some(mut first) = turns.peek_mut() else { break };
                let Reverse((turn, cohort)) = *first;
                assignment[turn.member].push(Partition { topic, index });
                hand = Turn { member: turn.member + 1, ..turn };
                *first = waiting(cohort, hand);
            }
        }
        assignment
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    lap: usize,
    member: usize,
}

impl Turn {
    /// The first turn, from this one on, that falls to a member of `cohort`.
    fn next_in(self, cohort: &Cohort) -> Self {
        match cohort.members.get(cohort.members.partition_point(|&member| member < self.member)) {
            Some(&member) => Self { member, ..self },
            None => Self { lap: self.lap + 1, member: cohort.members[0] },
        }
    }
}
