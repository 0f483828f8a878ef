//! Which partitions a rebalance moved: what members had when it first touched them, against what they end with.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use kafka_protocol::protocol::StrBytes;
use kohort_views::Move;

use super::clip;
use crate::classic::embedded;
use crate::consumer::{TopicPartition, by_topic, indices, without};
use crate::group::{Group, Membership};
use crate::{Identity, Map, Metadata};

const MAX_MOVES: usize = 100;
const MAX_LISTED_PARTITIONS: usize = 2_000;
/// A leader may send any number of partitions. Past this many, before and after together, none are compared.
const MAX_COMPARED: usize = 2_000_000;

/// A member's partitions, shared with the group and not yet decoded.
#[derive(Clone, PartialEq)]
pub(crate) enum Holding {
    /// Opaque, or nothing.
    Unknown,
    Assignment(Bytes),
    Target(Arc<[TopicPartition]>),
}

impl Holding {
    /// Without what `other` has too, where that takes no decoding.
    fn less(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Target(own), Self::Target(others)) => Self::Target(without(own, others).collect()),
            _ => self.clone(),
        }
    }

    pub(super) fn for_each_topic(&self, metadata: &dyn Metadata, mut visit: impl FnMut(&str, &[i32])) {
        match self {
            Self::Unknown => {}
            Self::Assignment(bytes) => {
                let topics = embedded::assignment(bytes).into_iter().flat_map(|assignment| assignment.partitions);
                topics.for_each(|(topic, partitions)| visit(topic, &partitions));
            }
            Self::Target(target) => {
                let topics = by_topic(target).filter_map(|(id, run)| Some((metadata.topic_name(id)?, run)));
                topics.for_each(|(topic, run)| visit(&topic, &indices(run).collect::<Vec<_>>()));
            }
        }
    }
}

/// By instance id where there is one, since a static member's restart moves nothing. Each has the member's id.
#[derive(Default)]
pub(super) struct Holdings(Map<(StrBytes, Holding)>);

fn seat(member: &Identity) -> &StrBytes {
    member.instance_id.as_ref().unwrap_or(&member.member_id)
}

/// That a seat had a partition before, or has it after.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    topic: u32,
    partition: i32,
    seat: u32,
    is_after: bool,
}

impl Claim {
    fn is_rival(&self, other: &Self) -> bool {
        (self.topic, self.partition) == (other.topic, other.partition)
    }
}

impl Holdings {
    /// What the members hold at this moment.
    pub fn of<W>(group: &Group<W>) -> Self {
        let mut holdings = Self::default();
        if let Membership::Consumer(group) = &group.membership {
            for member in group.members.values() {
                let mut held: Vec<_> = member.progress.held().collect();
                held.sort_unstable();
                holdings.keep_first(&member.identity, || Holding::Target(held.into()));
            }
        }
        holdings
    }

    pub fn keep_first(&mut self, member: &Identity, holding: impl FnOnce() -> Holding) {
        if !self.0.contains_key(seat(member)) {
            self.0.insert(seat(member).clone(), (member.member_id.clone(), holding()));
        }
    }

    /// How many partitions changed hands, and the first of those moves.
    pub fn moves<W>(&self, group: &Group<W>, metadata: &dyn Metadata) -> (usize, Vec<Move>) {
        let mut after = vec![(None, Holding::Unknown); self.0.len()];
        let mut see = |member, holding| {
            self.0.get_index_of(seat(member)).into_iter().zip([holding]).for_each(|(at, holding)| {
                after[at] = (Some(&member.member_id), holding);
            });
        };
        match &group.membership {
            Membership::Classic(group) => group.members.values().for_each(|m| see(&m.identity, group.holding(m))),
            Membership::Consumer(group) => group.members.values().for_each(|m| see(&m.identity, m.holding())),
        }

        let (mut topics, mut claims) = (IndexMap::<String, (), RandomState>::default(), Vec::new());
        let (mut own, mut room) = (Vec::new(), MAX_COMPARED);
        for (seat, ((_, had), (_, has))) in (0..).zip(self.0.values().zip(&after)).filter(|(_, (a, b))| a.1 != b.1) {
            for (holding, is_after) in [(had.less(has), false), (has.less(had), true)] {
                holding.for_each_topic(metadata, |name, partitions| {
                    let topic = topics.get_index_of(name).unwrap_or_else(|| topics.insert_full(name.to_owned(), ()).0);
                    let claim = |&partition| Claim { topic: topic as u32, partition, seat, is_after };
                    own.extend(partitions.iter().take(room).map(claim));
                    room = room.saturating_sub(partitions.len());
                });
            }
            if room == 0 {
                return (0, Vec::new());
            }
            // A seat with claims on both sides has kept the partition. Most are kept, so few reach the large sort.
            own.sort_unstable();
            claims.extend(own.chunk_by(Claim::is_rival).filter(|run| run[0] == run[run.len() - 1]).map(|run| run[0]));
            own.clear();
        }
        claims.sort_unstable();

        let (mut moved, mut moves) = (0, IndexMap::<_, Vec<i32>, RandomState>::default());
        for run in claims.chunk_by(Claim::is_rival) {
            let side = |is_after| run.iter().find(|claim| claim.is_after == is_after).map(|claim| claim.seat as usize);
            let key = (run[0].topic as usize, side(false), side(true));
            moved += 1;
            if moved <= MAX_LISTED_PARTITIONS && (moves.len() < MAX_MOVES || moves.contains_key(&key)) {
                moves.entry(key).or_default().push(run[0].partition);
            }
        }
        let moves = moves.into_iter().map(|((topic, from, to), partitions)| Move {
            topic: topics.get_index(topic).map(|(name, ())| clip(name)).unwrap_or_default(),
            partitions,
            from: from.map(|seat| clip(&self.0[seat].0)),
            to: to.and_then(|seat| after[seat].0).map(|member_id| clip(member_id)),
        });
        let mut moves: Vec<_> = moves.collect();
        moves.sort_by(|a, b| a.topic.cmp(&b.topic));
        (moved, moves)
    }
}
