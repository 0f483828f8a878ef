//! The sticky assignor: as even as the subscriptions allow, and then with the fewest moves.
//!
//! Equal subscriptions need only arithmetic. Unequal ones are two flow problems, both solved exactly: [`tiers`] finds
//! how many partitions each member is due, and [`moves`] the cheapest way to get there.

mod flow;
mod moves;
mod tiers;

use std::collections::VecDeque;

use super::{Assignment, Assignor, Cohort, GroupSpec, Partition};

/// Makes the largest share as small as it can be, then the next largest, and so on. Of all such assignments it picks
/// one that leaves the most partitions with their current owners.
pub struct Uniform;

impl Assignor for Uniform {
    fn name(&self) -> &'static str {
        "uniform"
    }

    fn assign(&self, group: &GroupSpec) -> Assignment {
        let mut cohorts = group.cohorts();
        cohorts.retain(|cohort| !cohort.topics.is_empty());
        let mut table = Table::new(group, &cohorts);
        match &cohorts[..] {
            [cohort] => level(&mut table, cohort),
            _ => moves::level(&mut table, &cohorts, &tiers::split(&group.partition_counts, &cohorts)),
        }
        table.shares
    }
}

/// Evens out members that all have the same subscription.
fn level(table: &mut Table, cohort: &Cohort) {
    let mut free: Vec<Partition> = cohort.topics.iter().flat_map(|&topic| table.unowned(topic)).collect();
    let held = |member: &usize| table.shares[*member].len();
    let total = free.len() + cohort.members.iter().map(held).sum::<usize>();
    let (base, mut extras) = (total / cohort.members.len(), total % cohort.members.len());
    // The larger shares go first to members that can fill them with what they hold.
    let mut spare_extras = extras.saturating_sub(cohort.members.iter().filter(|member| held(member) > base).count());
    extras -= spare_extras;

    let mut wants = VecDeque::new();
    for &member in &cohort.members {
        let share = &mut table.shares[member];
        let pool = if share.len() > base { &mut extras } else { &mut spare_extras };
        let due = base + usize::from(*pool > 0);
        *pool = pool.saturating_sub(1);
        if share.len() > due {
            thin(share, due, &mut free);
        } else if share.len() < due {
            wants.push_back((member, due - share.len()));
        }
    }
    free.sort_unstable();
    table.deal(free, wants);
}

/// Cuts `share` down to `keep` partitions at even steps, so that no topic is handed over whole.
fn thin(share: &mut Vec<Partition>, keep: usize, free: &mut Vec<Partition>) {
    let (held, mut credit) = (share.len(), 0);
    free.extend(share.extract_if(.., |_| {
        let released = credit >= keep;
        credit = if released { credit - keep } else { credit + held - keep };
        released
    }));
}

/// Who holds what, while the assignment is worked out.
struct Table {
    shares: Assignment,
    /// Where each topic begins in `owned`, and where the last one ends.
    starts: Vec<usize>,
    /// Whether each partition had an owner at the start.
    owned: Vec<bool>,
}

impl Table {
    /// Starts each member with those of its current partitions that it may keep.
    fn new(group: &GroupSpec, cohorts: &[Cohort]) -> Self {
        let mut starts = vec![0];
        for &count in &group.partition_counts {
            starts.push(starts[starts.len() - 1] + count as usize);
        }
        let mut owned = vec![false; starts[starts.len() - 1]];
        let mut shares = vec![Vec::new(); group.members.len()];
        // A topic's partition count while one of its cohorts is read, and otherwise zero.
        let mut limits = vec![0; group.partition_counts.len()];
        for cohort in cohorts {
            cohort.topics.iter().for_each(|&topic| limits[topic as usize] = group.partition_counts[topic as usize]);
            for &member in &cohort.members {
                let mut share = group.members[member].current.clone();
                share.retain(|&Partition { topic, index }| {
                    limits.get(topic as usize).is_some_and(|&limit| index < limit)
                        && !std::mem::replace(&mut owned[starts[topic as usize] + index as usize], true)
                });
                share.sort_unstable();
                shares[member] = share;
            }
            cohort.topics.iter().for_each(|&topic| limits[topic as usize] = 0);
        }
        Self { shares, starts, owned }
    }

    fn topic_count(&self) -> usize {
        self.starts.len() - 1
    }

    fn unowned(&self, topic: u32) -> impl Iterator<Item = Partition> {
        let owned = &self.owned[self.starts[topic as usize]..self.starts[topic as usize + 1]];
        (0..).zip(owned).filter(|(_, owned)| !**owned).map(move |(index, _)| Partition { topic, index })
    }

    /// Hands out `partitions` in turn, which spreads each topic, until each member has the number that it wants.
    fn deal(&mut self, partitions: Vec<Partition>, mut wants: VecDeque<(usize, usize)>) {
        for partition in partitions {
            let (member, wanted) = wants.pop_front().expect("shares add up to the number of partitions");
            self.shares[member].push(partition);
            match wanted {
                1 => self.shares[member].sort_unstable(),
                _ => wants.push_back((member, wanted - 1)),
            }
        }
    }
}
