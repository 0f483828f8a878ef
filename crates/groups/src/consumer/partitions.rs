//! Sorted lists of partitions, which is what targets and assignments are.

use uuid::Uuid;

use super::Owned;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TopicPartition {
    pub topic: Uuid,
    pub partition: i32,
}

impl From<Owned> for TopicPartition {
    fn from(owned: Owned) -> Self {
        owned.partition
    }
}

/// Cuts a sorted list into its topics.
pub(crate) fn by_topic<P: Copy + Into<TopicPartition>>(sorted: &[P]) -> impl Iterator<Item = (Uuid, &[P])> + Clone {
    let topic = |entry: &P| (*entry).into().topic;
    sorted.chunk_by(move |one, other| topic(one) == topic(other)).map(move |run| (topic(&run[0]), run))
}

pub(crate) fn indices<P: Copy + Into<TopicPartition>>(run: &[P]) -> impl Iterator<Item = i32> + Clone {
    run.iter().map(|entry| (*entry).into().partition)
}

/// The entries of one sorted list whose partitions another lacks. It reads each list once.
pub(crate) fn without<'a, P: Copy + Into<TopicPartition>, Q: Copy + Into<TopicPartition>>(
    sorted: &'a [P],
    mut others: &'a [Q],
) -> impl Iterator<Item = P> {
    sorted.iter().copied().filter(move |&entry| {
        let partition: TopicPartition = entry.into();
        others = &others[others.iter().take_while(|&&other| other.into() < partition).count()..];
        others.first().is_none_or(|&other| other.into() != partition)
    })
}

#[test]
fn without_is_the_difference_of_two_sets() {
    let list = |bits: u8| {
        let partition =
            |bit: u8| TopicPartition { topic: Uuid::from_u128((bit / 3).into()), partition: (bit % 3).into() };
        Vec::from_iter((0..6).filter(|bit| bits >> bit & 1 == 1).map(partition))
    };
    for (one, other) in (0..64).flat_map(|one| (0..64).map(move |other| (one, other))) {
        assert_eq!(Vec::from_iter(without(&list(one), &list(other))), list(one & !other));
    }
}
