//! What one assignor does with the group, before and after members come and go.

use kohort_groups::assignors::{Assignor, GroupSpec, MemberSpec, Partition};

use super::group::{Group, Role};

pub struct Plan {
    pub assignor: &'static str,
    pub before: Shares,
    /// `None` if nobody joins or leaves.
    pub after: Option<Shares>,
}

/// The sorted partitions of each of [`Group::members`], or `None` for one that is not in the group at the time.
pub struct Shares(pub Vec<Option<Vec<Partition>>>);

impl Plan {
    pub fn new(assignor: &dyn Assignor, group: &Group) -> Self {
        let before = Shares::assign(assignor, group, Role::Joins, None);
        let changes = group.members.iter().any(|member| member.role != Role::Stays);
        let after = changes.then(|| Shares::assign(assignor, group, Role::Leaves, Some(&before)));
        Self { assignor: assignor.name(), before, after }
    }
}

impl Shares {
    fn assign(assignor: &dyn Assignor, group: &Group, absent: Role, previous: Option<&Self>) -> Self {
        let present = group.members.iter().enumerate().filter(|(_, member)| member.role != absent);
        let members = present.map(|(index, member)| MemberSpec {
            subscription: member.subscription,
            current: previous.map_or_else(Vec::new, |shares| shares.of(index).to_vec()),
        });
        let spec = GroupSpec {
            partition_counts: group.topics.iter().map(|(_, partitions)| *partitions).collect(),
            subscriptions: group.subscriptions.clone(),
            members: members.collect(),
        };
        let mut shares = assignor.assign(&spec).into_iter();
        Self(group.members.iter().map(|member| if member.role == absent { None } else { shares.next() }).collect())
    }

    pub fn of(&self, member: usize) -> &[Partition] {
        self.0[member].as_deref().unwrap_or_default()
    }

    /// The sizes of the smallest and the largest share.
    pub fn extremes(&self) -> (usize, usize) {
        let sizes = self.0.iter().flatten().map(Vec::len);
        (sizes.clone().min().unwrap_or(0), sizes.max().unwrap_or(0))
    }

    pub fn assigned(&self) -> usize {
        self.0.iter().flatten().map(Vec::len).sum()
    }

    /// What the member has here and not in `other`.
    pub fn beyond(&self, other: &Self, member: usize) -> Vec<Partition> {
        let others = other.of(member);
        self.of(member).iter().copied().filter(|partition| others.binary_search(partition).is_err()).collect()
    }

    /// How many partitions pass from one member to another. One that gains its first owner or loses its last does not.
    pub fn moved_since(&self, before: &Self) -> usize {
        let members = 0..self.0.len();
        let mut lost: Vec<_> = members.clone().flat_map(|member| before.beyond(self, member)).collect();
        lost.sort_unstable();
        members.flat_map(|member| self.beyond(before, member)).filter(|gain| lost.binary_search(gain).is_ok()).count()
    }
}

/// Cuts sorted partitions into one slice for each topic, and names it.
pub fn by_topic<'a>(group: &'a Group, partitions: &'a [Partition]) -> impl Iterator<Item = (&'a str, &'a [Partition])> {
    let slices = partitions.chunk_by(|one, other| one.topic == other.topic);
    slices.map(|slice| (group.topics[slice[0].topic as usize].0.as_str(), slice))
}
