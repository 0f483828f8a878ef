use std::cmp::Reverse;

use fastrand::Rng;

use super::*;

/// A group in which each member has a subscription of its own and holds nothing.
fn group(partition_counts: &[u32], subscriptions: &[&[u32]]) -> GroupSpec {
    GroupSpec {
        partition_counts: partition_counts.to_vec(),
        subscriptions: subscriptions.iter().map(|topics| topics.to_vec()).collect(),
        members: (0..subscriptions.len() as u32).map(member).collect(),
    }
}

fn equal_group(partition_counts: &[u32], members: usize) -> GroupSpec {
    let topics: Vec<u32> = (0..partition_counts.len() as u32).collect();
    GroupSpec { members: vec![member(0); members], ..group(partition_counts, &[&topics]) }
}

fn member(subscription: u32) -> MemberSpec {
    MemberSpec { subscription, current: Vec::new() }
}

/// Subscriptions come unsorted, repeated and unused, and members hold what they should not.
fn random_group(seed: u64, max_topics: u32, max_partitions: u32, max_members: usize) -> GroupSpec {
    let mut rng = Rng::with_seed(seed);
    let topics = rng.u32(1..=max_topics);
    let partition_counts = (0..topics).map(|_| rng.u32(0..=max_partitions)).collect();
    let kinds = rng.u32(1..=max_members as u32);
    let subscriptions = (0..kinds).map(|_| (0..rng.u32(0..=4)).map(|_| rng.u32(..topics)).collect()).collect();
    let members = (0..rng.usize(1..=max_members)).map(|_| member(rng.u32(..kinds))).collect();
    let mut group = GroupSpec { partition_counts, subscriptions, members };
    for topic in 0..=topics {
        for index in 0..=max_partitions {
            let subscribers = subscribers(&group, topic);
            let holder = match rng.u8(..8) {
                0 => None,
                1 => Some(rng.usize(..group.members.len())),
                2 | 3 => subscribers.first().copied(),
                _ => rng.choice(subscribers),
            };
            holder.into_iter().for_each(|holder| group.members[holder].current.push(Partition { topic, index }));
        }
    }
    group.members.iter_mut().for_each(|member| rng.shuffle(&mut member.current));
    group
}

fn subscribes(group: &GroupSpec, member: usize, topic: u32) -> bool {
    group.subscriptions[group.members[member].subscription as usize].contains(&topic)
}

fn subscribers(group: &GroupSpec, topic: u32) -> Vec<usize> {
    (0..group.members.len()).filter(|&member| subscribes(group, member, topic)).collect()
}

fn subscribed_partitions(group: &GroupSpec) -> Vec<Partition> {
    let topics = (0..).zip(&group.partition_counts).filter(|&(topic, _)| !subscribers(group, topic).is_empty());
    topics.flat_map(|(topic, &count)| (0..count).map(move |index| Partition { topic, index })).collect()
}

fn adopt(group: &mut GroupSpec, assignment: &Assignment) {
    group.members.iter_mut().zip(assignment).for_each(|(member, share)| member.current.clone_from(share));
}

fn sizes(assignment: &Assignment) -> Vec<usize> {
    assignment.iter().map(Vec::len).collect()
}

fn indices(assignment: &Assignment, topic: u32) -> Vec<Vec<u32>> {
    let of_topic = |share: &Vec<Partition>| share.iter().filter(|p| p.topic == topic).map(|p| p.index).collect();
    assignment.iter().map(of_topic).collect()
}

/// How many partitions go to a member that did not hold them.
fn moves(group: &GroupSpec, assignment: &Assignment) -> usize {
    let gains = group.members.iter().zip(assignment);
    gains.map(|(member, share)| share.iter().filter(|partition| !member.current.contains(partition)).count()).sum()
}

/// Lower is better: the shares from largest to smallest, then the moves.
fn score(group: &GroupSpec, assignment: &Assignment) -> (Vec<usize>, usize) {
    let mut sizes = sizes(assignment);
    sizes.sort_by_key(|&size| Reverse(size));
    (sizes, moves(group, assignment))
}

fn best_score(group: &GroupSpec, left: &[Partition], assignment: &mut Assignment) -> (Vec<usize>, usize) {
    let Some((&partition, left)) = left.split_first() else { return score(group, assignment) };
    let scores = subscribers(group, partition.topic).into_iter().map(|member| {
        assignment[member].push(partition);
        let score = best_score(group, left, assignment);
        assignment[member].pop();
        score
    });
    scores.min().unwrap()
}

/// Whether some cycle of handovers makes shares more even, or as even with fewer moves. Bellman-Ford looks for it
/// among members, partitions, and one last node through which shares grow and shrink.
fn can_improve(group: &GroupSpec, assignment: &Assignment) -> bool {
    const UNEVENNESS: i64 = 1 << 20;
    let partitions = subscribed_partitions(group);
    let sizes_node = assignment.len() + partitions.len();
    let mut arcs = Vec::new();
    for (member, share) in assignment.iter().enumerate() {
        let size = share.len() as i64;
        arcs.push((member, sizes_node, UNEVENNESS * (2 * size + 1)));
        arcs.push((sizes_node, member, UNEVENNESS * (1 - 2 * size)));
        for (node, partition) in (assignment.len()..).zip(&partitions) {
            let cost = i64::from(!group.members[member].current.contains(partition));
            if share.contains(partition) {
                arcs.push((member, node, -cost));
            } else if subscribes(group, member, partition.topic) {
                arcs.push((node, member, cost));
            }
        }
    }
    let mut distances = vec![0; sizes_node + 1];
    (0..=sizes_node + 1).all(|_| {
        let before = distances.clone();
        arcs.iter().for_each(|&(from, to, cost)| distances[to] = distances[to].min(distances[from] + cost));
        distances != before
    })
}

#[test]
fn every_assignor_gives_each_partition_to_one_subscriber() {
    for seed in 0..500 {
        let mut group = random_group(seed, 8, 12, 10);
        let claimed_twice = group.members[0].current.clone();
        group.members.last_mut().unwrap().current.extend(claimed_twice);
        for assignor in ALL {
            let (assignment, case) = (assignor.assign(&group), format!("{}, seed {seed}", assignor.name()));
            assert_eq!(assignment.len(), group.members.len(), "{case}");
            for (member, share) in assignment.iter().enumerate() {
                assert!(share.is_sorted(), "{case}");
                assert!(share.iter().all(|partition| subscribes(&group, member, partition.topic)), "{case}");
            }
            let mut all = assignment.concat();
            all.sort();
            assert_eq!(all, subscribed_partitions(&group), "{case}");
        }
    }
}

#[test]
fn a_group_may_have_no_members_or_no_topics() {
    for assignor in ALL {
        assert!(assignor.assign(&equal_group(&[3], 0)).is_empty());
        assert_eq!(sizes(&assignor.assign(&equal_group(&[], 2))), [0, 0]);
    }
}

#[test]
fn assignors_are_found_by_their_exact_names() {
    for name in ["uniform", "range", "roundrobin"] {
        assert_eq!(by_name(name).map(Assignor::name), Some(name));
    }
    assert!(by_name("Uniform").is_none());
}

#[test]
fn uniform_matches_brute_force() {
    for seed in 0..1500 {
        let group = random_group(seed, 3, 3, 4);
        let partitions = subscribed_partitions(&group);
        if partitions.len() <= 7 {
            let best = best_score(&group, &partitions, &mut vec![Vec::new(); group.members.len()]);
            assert_eq!(score(&group, &Uniform.assign(&group)), best, "seed {seed}: {group:?}");
        }
    }
}

#[test]
fn uniform_cannot_be_improved_in_larger_groups() {
    let mut range_was_worse = false;
    for seed in 0..400 {
        let mut group = random_group(seed, 14, 12, 16);
        let assignment = Uniform.assign(&group);
        assert!(!can_improve(&group, &assignment), "seed {seed}: {group:?}");
        range_was_worse = range_was_worse || can_improve(&group, &Range.assign(&group));

        adopt(&mut group, &assignment);
        assert_eq!(Uniform.assign(&group), assignment, "seed {seed}: a settled group stays as it is");
        group.members[0] = member(seed as u32 % group.subscriptions.len() as u32);
        assert!(!can_improve(&group, &Uniform.assign(&group)), "seed {seed}: {group:?}");
    }
    assert!(range_was_worse, "the check must be able to fail");
}

#[test]
fn uniform_moves_only_the_share_of_a_member_that_joins_or_leaves() {
    for members in 1..30 {
        let mut group = equal_group(&[17, 40, 3], members);
        let before = Uniform.assign(&group);
        adopt(&mut group, &before);
        group.members.insert(members / 2, member(0));
        let joined = Uniform.assign(&group);
        assert_eq!(moves(&group, &joined), 60 / (members + 1));

        adopt(&mut group, &joined);
        let left = group.members.remove(0);
        assert_eq!(moves(&group, &Uniform.assign(&group)), left.current.len());
    }
}

#[test]
fn uniform_spreads_each_topic() {
    let mut group = equal_group(&[6, 6], 1);
    let alone = Uniform.assign(&group);
    adopt(&mut group, &alone);
    group.members.push(member(0));
    for assignment in [Uniform.assign(&group), Uniform.assign(&equal_group(&[6, 6], 2))] {
        assert_eq!(indices(&assignment, 0), [[0, 2, 4], [1, 3, 5]]);
        assert_eq!(indices(&assignment, 1), [[0, 2, 4], [1, 3, 5]]);
    }
}

#[test]
fn uniform_passes_a_partition_down_a_long_chain() {
    // Each member reads its own topic and the next. The spare partition is at one end, and the idle member at the other.
    let length = 10_000_u32;
    let mut group = GroupSpec {
        partition_counts: (0..length).map(|topic| if topic == 0 { 2 } else { u32::from(topic < length - 1) }).collect(),
        subscriptions: (0..length).map(|topic| vec![topic.saturating_sub(1), topic]).collect(),
        members: (0..length).map(member).collect(),
    };
    for ((topic, member), &count) in (0..).zip(&mut group.members).zip(&group.partition_counts) {
        member.current.extend((0..count).map(|index| Partition { topic, index }));
    }
    let assignment = Uniform.assign(&group);
    assert!(assignment.iter().all(|share| share.len() == 1));
    assert_eq!(moves(&group, &assignment), length as usize - 1);
}

#[test]
fn range_gives_the_first_members_the_longer_runs() {
    let assignment = Range.assign(&equal_group(&[10, 10], 3));
    assert_eq!(indices(&assignment, 0), [vec![0, 1, 2, 3], vec![4, 5, 6], vec![7, 8, 9]]);
    assert_eq!(indices(&assignment, 1), indices(&assignment, 0));
    assert_eq!(sizes(&Range.assign(&equal_group(&[3, 2, 3], 2))), [5, 3]);
}

#[test]
fn range_cuts_each_topic_among_its_own_subscribers() {
    for seed in 0..300 {
        let group = random_group(seed, 6, 12, 8);
        let assignment = Range.assign(&group);
        for (topic, &count) in (0..).zip(&group.partition_counts) {
            let (runs, subscribers) = (indices(&assignment, topic), subscribers(&group, topic));
            let mut partitions = 0..count;
            for (rank, &member) in subscribers.iter().enumerate() {
                let (base, extras) = (count as usize / subscribers.len(), count as usize % subscribers.len());
                let run: Vec<u32> = partitions.by_ref().take(base + usize::from(rank < extras)).collect();
                assert_eq!(runs[member], run, "seed {seed}");
            }
        }
    }
}

#[test]
fn round_robin_passes_over_members_that_do_not_subscribe() {
    assert_eq!(sizes(&RoundRobin.assign(&equal_group(&[10], 4))), [3, 3, 2, 2]);
    assert_eq!(sizes(&RoundRobin.assign(&group(&[1, 2, 3], &[&[0], &[0, 1], &[0, 1, 2]]))), [1, 1, 4]);
    for seed in 0..300 {
        let group = random_group(seed, 6, 12, 8);
        let mut expected = vec![Vec::new(); group.members.len()];
        let mut circle = (0..group.members.len()).cycle();
        for partition in subscribed_partitions(&group) {
            expected[circle.find(|&member| subscribes(&group, member, partition.topic)).unwrap()].push(partition);
        }
        assert_eq!(RoundRobin.assign(&group), expected, "seed {seed}");
    }
}
