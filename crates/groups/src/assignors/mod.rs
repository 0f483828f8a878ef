//! Server-side assignors: which member of a consumer group should own each partition.
//!
//! They work on indices alone and know nothing of names, epochs or records. The same input always gives the same
//! answer, and none of them visits every pair of member and topic.

mod range;
mod round_robin;
#[cfg(test)]
mod tests;
mod uniform;

pub use range::Range;
pub use round_robin::RoundRobin;
pub use uniform::Uniform;

/// Every assignor, the default first.
pub const ALL: [&dyn Assignor; 3] = [&Uniform, &Range, &RoundRobin];

pub fn by_name(name: &str) -> Option<&'static dyn Assignor> {
    ALL.into_iter().find(|assignor| assignor.name() == name)
}

pub trait Assignor: Send + Sync {
    /// What clients ask for in `group.remote.assignor`.
    fn name(&self) -> &'static str;

    /// Gives each partition of each subscribed topic to exactly one of its subscribers.
    fn assign(&self, group: &GroupSpec) -> Assignment;
}

/// Each member's partitions, sorted, in the order of [`GroupSpec::members`].
pub type Assignment = Vec<Vec<Partition>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    /// An index into [`GroupSpec::partition_counts`].
    pub topic: u32,
    pub index: u32,
}

/// All that an assignor may know of a group. It borrows nothing, so another thread can work on it.
#[derive(Clone, Debug, Default)]
pub struct GroupSpec {
    /// How many partitions each topic has. `roundrobin` deals topics in this order.
    pub partition_counts: Vec<u32>,
    /// Lists of topics, in any order. Members with equal subscriptions should share one entry: time grows with the
    /// size of this table.
    pub subscriptions: Vec<Vec<u32>>,
    /// `range` and `roundrobin` follow this order. Kafka's is static members by instance id, then the rest by id.
    pub members: Vec<MemberSpec>,
}

#[derive(Clone, Debug, Default)]
pub struct MemberSpec {
    /// An index into [`GroupSpec::subscriptions`].
    pub subscription: u32,
    /// The member's previous target. Partitions that are gone, unsubscribed or claimed twice do no harm.
    pub current: Vec<Partition>,
}

/// The members that share one subscription.
#[derive(Clone, Default)]
struct Cohort {
    /// Sorted, distinct, and each with at least one partition. Empty if there are no members.
    topics: Vec<u32>,
    /// Ascending.
    members: Vec<usize>,
}

impl GroupSpec {
    /// One cohort for each entry of `subscriptions`.
    fn cohorts(&self) -> Vec<Cohort> {
        let mut cohorts = vec![Cohort::default(); self.subscriptions.len()];
        for (member, spec) in self.members.iter().enumerate() {
            cohorts[spec.subscription as usize].members.push(member);
        }
        for (cohort, topics) in cohorts.iter_mut().zip(&self.subscriptions) {
            if !cohort.members.is_empty() {
                cohort.topics.extend(topics.iter().filter(|&&topic| self.partition_counts[topic as usize] > 0));
                cohort.topics.sort_unstable();
                cohort.topics.dedup();
            }
        }
        cohorts
    }
}
