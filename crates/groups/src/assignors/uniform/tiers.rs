//! Finds how many partitions each member is due when subscriptions differ.

use super::flow::{Network, UNLIMITED};
use crate::assignors::Cohort;

/// Topics, and the cohorts that share them out to within one partition a member.
///
/// An assignment is as even as can be exactly when it keeps each tier's topics among that tier's members, and their
/// shares differ by one at most.
#[derive(Default)]
pub struct Tier {
    pub topics: Vec<u32>,
    pub cohorts: Vec<usize>,
    pub partition_count: usize,
    pub member_count: usize,
}

/// Splits the group at a trial share, again and again. Topics that do not fit when nobody takes more than that share
/// form a heavier part, with all their subscribers; no even assignment crosses that line.
pub fn split(partition_counts: &[u32], cohorts: &[Cohort]) -> Vec<Tier> {
    let tier = |topics: Vec<u32>, numbers: Vec<usize>| Tier {
        partition_count: topics.iter().map(|&topic| partition_counts[topic as usize] as usize).sum(),
        member_count: numbers.iter().map(|&number| cohorts[number].members.len()).sum(),
        topics,
        cohorts: numbers,
    };
    let mut subscribed = vec![false; partition_counts.len()];
    cohorts.iter().flat_map(|cohort| &cohort.topics).for_each(|&topic| subscribed[topic as usize] = true);
    let topics = (0..).zip(subscribed).filter_map(|(topic, subscribed)| subscribed.then_some(topic)).collect();

    let mut tiers = Vec::new();
    let mut topic_nodes = vec![None; partition_counts.len()];
    // Each part comes with the least and the most that any of its members is due.
    let mut parts = vec![(tier(topics, (0..cohorts.len()).collect()), 0, usize::MAX)];
    while let Some((part, mut least, most)) = parts.pop() {
        if part.cohorts.is_empty() {
            continue;
        }
        let all_get_the_most = part.partition_count / part.member_count == most;
        if most - least <= 1 || all_get_the_most || part.cohorts.len() == 1 {
            tiers.push(part);
            continue;
        }
        let mut trial = (part.partition_count / part.member_count).clamp(least + 1, most - 1);
        let mut network = Network::default();
        for &topic in &part.topics {
            topic_nodes[topic as usize] = Some(network.node(partition_counts[topic as usize].into()));
        }
        for cohort in part.cohorts.iter().map(|&number| &cohorts[number]) {
            let node = network.node(-((trial * cohort.members.len()) as i64));
            for topic_node in cohort.topics.iter().filter_map(|&topic| topic_nodes[topic as usize]) {
                network.edge(topic_node, node, UNLIMITED, 0);
            }
        }
        part.topics.iter().for_each(|&topic| topic_nodes[topic as usize] = None);

        let mut residual = network.into_residual();
        let mut overloaded = residual.overloaded();
        // Most groups are one tier, between this share and the next. Trying that one can go on from the same flow.
        if trial + 1 < most && !overloaded.contains(&false) {
            for (node, &number) in (part.topics.len()..).zip(&part.cohorts) {
                residual.add_shortfall(node, cohorts[number].members.len());
            }
            (least, trial, overloaded) = (trial, trial + 1, residual.overloaded());
        }
        let mut overloaded = overloaded.into_iter();
        let (heavy_topics, light_topics) = part.topics.iter().partition(|_| overloaded.next() == Some(true));
        let (heavy_cohorts, light_cohorts) = part.cohorts.iter().partition(|_| overloaded.next() == Some(true));
        parts.push((tier(heavy_topics, heavy_cohorts), trial, most));
        parts.push((tier(light_topics, light_cohorts), least, trial));
    }
    tiers
}
