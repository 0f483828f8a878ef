use super::{Assignment, Assignor, GroupSpec, Partition};

/// Cuts each topic into one run of partitions for each subscriber, the longer runs first. Topics with the same size
/// and subscribers are cut alike, so a member can join them by key.
pub struct Range;

/// How far one topic has been cut.
#[derive(Clone, Default)]
struct Cut {
    next_partition: u32,
    subscribers_left: u32,
}

impl Assignor for Range {
    fn name(&self) -> &'static str {
        "range"
    }

    fn assign(&self, group: &GroupSpec) -> Assignment {
        let mut cohorts = group.cohorts();
        let mut cuts = vec![Cut::default(); group.partition_counts.len()];
        for cohort in &cohorts {
            for &topic in &cohort.topics {
                cuts[topic as usize].subscribers_left += cohort.members.len() as u32;
            }
        }
        let mut share = Vec::new();
        let shares = group.members.iter().map(|member| {
            share.clear();
            // A topic that has run out leaves the list, so later members do not pay for it.
            cohorts[member.subscription as usize].topics.retain(|&topic| {
                let (cut, count) = (&mut cuts[topic as usize], group.partition_counts[topic as usize]);
                let start = cut.next_partition;
                cut.next_partition += (count - start).div_ceil(cut.subscribers_left);
                cut.subscribers_left -= 1;
                share.extend((start..cut.next_partition).map(|index| Partition { topic, index }));
                cut.next_partition < count
            });
            share.clone()
        });
        shares.collect()
    }
}
