//! Reaches the shares that the tiers call for with the fewest moves, as a flow of least cost.
//!
//! A partition flows from its holder to its topic, to a subscribed cohort, and on to one of that cohort's members.
//! Going by way of cohorts keeps the network as small as the input, where an edge for each topic and member would not.

use std::collections::VecDeque;

use super::Table;
use super::flow::{Network, UNLIMITED};
use super::tiers::Tier;
use crate::assignors::{Cohort, Partition};

pub fn level(table: &mut Table, cohorts: &[Cohort], tiers: &[Tier]) {
    let mut free: Vec<Vec<Partition>> = vec![Vec::new(); table.topic_count()];
    let mut tier_of_topic = vec![0; table.topic_count()];
    for (number, tier) in tiers.iter().enumerate() {
        for &topic in &tier.topics {
            tier_of_topic[topic as usize] = number;
            free[topic as usize].extend(table.unowned(topic));
        }
    }
    // What a member holds of another tier's topics moves in every even assignment.
    for (number, tier) in tiers.iter().enumerate() {
        for &member in tier.cohorts.iter().flat_map(|&cohort| &cohorts[cohort].members) {
            let strays = table.shares[member].extract_if(.., |held| tier_of_topic[held.topic as usize] != number);
            strays.for_each(|stray| free[stray.topic as usize].push(stray));
        }
    }
    let mut topic_nodes = vec![None; table.topic_count()];
    for tier in tiers {
        level_tier(table, cohorts, tier, &mut free, &mut topic_nodes);
    }
}

/// `topic_nodes` is scratch space: all `None` before and after.
fn level_tier(
    table: &mut Table,
    cohorts: &[Cohort],
    tier: &Tier,
    free: &mut [Vec<Partition>],
    topic_nodes: &mut [Option<u32>],
) {
    let cohorts = || tier.cohorts.iter().map(|&number| &cohorts[number]);
    let base = (tier.partition_count / tier.member_count) as i64;
    let mut network = Network::default();
    // Members that end with one more than the base share send it here.
    let extras = network.node(-((tier.partition_count % tier.member_count) as i64));
    for &topic in &tier.topics {
        topic_nodes[topic as usize] = Some(network.node(free[topic as usize].len() as i64));
    }
    // Each member's edges are numbered in a row: what it gains, its extra, then what it releases of each topic.
    let mut first_edges = Vec::with_capacity(tier.member_count);
    let mut intakes = Vec::with_capacity(tier.cohorts.len());
    for cohort in cohorts() {
        let hub = network.node(0);
        let sources = cohort.topics.iter().filter_map(|&topic| Some((topic, topic_nodes[topic as usize]?)));
        intakes.push(sources.map(|(topic, node)| (topic, network.edge(node, hub, UNLIMITED, 1))).collect::<Vec<_>>());
        for &member in &cohort.members {
            let node = network.node(table.shares[member].len() as i64 - base);
            first_edges.push(network.edge(hub, node, UNLIMITED, 0));
            network.edge(node, extras, 1, 0);
            for run in table.shares[member].chunk_by(|a, b| a.topic == b.topic) {
                let topic_node = topic_nodes[run[0].topic as usize].expect("strays were released");
                network.edge(node, topic_node, run.len() as u32, 0);
            }
        }
    }
    tier.topics.iter().for_each(|&topic| topic_nodes[topic as usize] = None);
    let flows = network.cheapest_flows();

    let members = || cohorts().flat_map(|cohort| &cohort.members).zip(&first_edges);
    for (&member, &first_edge) in members() {
        let mut releases = flows[first_edge + 2..].iter();
        let (mut topic, mut to_release) = (None, 0);
        let released = table.shares[member].extract_if(.., |held| {
            if topic.replace(held.topic) != Some(held.topic) {
                to_release = *releases.next().expect("each topic held has an edge");
            }
            to_release.checked_sub(1).map(|left| to_release = left).is_some()
        });
        released.for_each(|partition| free[partition.topic as usize].push(partition));
    }
    let mut gains = members().map(|(&member, &first_edge)| (member, flows[first_edge] as usize));
    for (cohort, intake) in cohorts().zip(intakes) {
        let mut partitions = Vec::new();
        for (topic, edge) in intake {
            let free = &mut free[topic as usize];
            partitions.extend(free.drain(free.len() - flows[edge] as usize..));
        }
        let wants: VecDeque<_> = gains.by_ref().take(cohort.members.len()).filter(|&(_, gain)| gain > 0).collect();
        table.deal(partitions, wants);
    }
}
