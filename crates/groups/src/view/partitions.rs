//! The partitions in a group's view: all of each subscribed topic, and the others that exist and are owned or
//! committed.

use std::collections::BTreeMap;

use foldhash::HashSet;
use kafka_protocol::protocol::StrBytes;
use kohort_views::{GroupPartition, Member, TopicPartitions};

use crate::Metadata;
use crate::offsets::Offset;

/// An offset in a snapshot.
pub(super) struct Committed {
    partition: i32,
    offset: i64,
    committed_at_ms: i64,
    moved_at_ms: i64,
    /// Unless a member reads its topic.
    expires_at_ms: Option<i64>,
}

impl Committed {
    pub fn of(offset: &Offset, retention_start_ms: Option<i64>, retention_ms: i64) -> Self {
        Self {
            partition: offset.partition,
            offset: offset.offset,
            committed_at_ms: offset.commit_wall_ms,
            moved_at_ms: offset.moved_wall_ms,
            expires_at_ms: retention_start_ms.map(|start_ms| offset.expiry_wall_ms(start_ms, retention_ms)),
        }
    }
}

/// What a group has to do with one topic.
#[derive(Default)]
struct Stake<'a> {
    is_subscribed: bool,
    /// With the owner's member id.
    owned: Vec<(i32, &'a String)>,
    committed: &'a [Committed],
}

/// In order of topic and partition. `topics` says how many of `offsets` each topic has, in turn.
pub(super) fn view(
    members: &[Member],
    topics: &[(StrBytes, usize)],
    mut offsets: &[Committed],
    metadata: &dyn Metadata,
) -> Vec<GroupPartition> {
    let (mut stakes, mut seen) = (BTreeMap::<&str, Stake>::new(), HashSet::default());
    let mut rows = Vec::with_capacity(offsets.len());
    for member in members {
        for name in member.subscription.iter().filter(|names| seen.insert(names.as_ptr())).flat_map(|it| it.iter()) {
            stakes.entry(name).or_default().is_subscribed = true;
        }
        for TopicPartitions { topic, partitions } in member.assignment.iter().flatten() {
            let owned = partitions.iter().map(|&index| (index, &member.identity.member_id));
            stakes.entry(topic).or_default().owned.extend(owned);
        }
    }
    for (name, count) in topics {
        (stakes.entry(name).or_default().committed, offsets) = offsets.split_at(*count);
    }
    let is_opaque = members.iter().any(|member| member.subscription.is_none());
    for (name, stake) in stakes {
        let (first, count) = (rows.len(), metadata.topic(name).map_or(0, |topic| topic.partitions));
        let blank = |partition| GroupPartition { topic: name.to_owned(), partition, ..Default::default() };
        rows.extend(stake.indices(count).into_iter().map(blank));
        stake.fill(&mut rows[first..], !is_opaque && !stake.is_subscribed);
    }
    rows
}

impl Stake<'_> {
    /// Ascending, of a topic that has `count`.
    fn indices(&self, count: i32) -> Vec<i32> {
        if self.is_subscribed {
            return (0..count).collect();
        }
        let named = self.committed.iter().map(|it| it.partition).chain(self.owned.iter().map(|(index, _)| *index));
        let mut indices: Vec<_> = named.filter(|index| (0..count).contains(index)).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    fn fill(&self, rows: &mut [GroupPartition], may_expire: bool) {
        for &(index, member_id) in &self.owned {
            if let Some(row) = find(rows, index).filter(|row| row.owners.last() != Some(member_id)) {
                row.owners.reserve_exact(usize::from(row.owners.is_empty()));
                row.owners.push(member_id.clone());
            }
        }
        for committed in self.committed {
            let Some(row) = find(rows, committed.partition) else { continue };
            row.committed_offset = Some(committed.offset);
            (row.committed_at_ms, row.moved_at_ms) = (Some(committed.committed_at_ms), Some(committed.moved_at_ms));
            row.expires_at_ms = committed.expires_at_ms.filter(|_| may_expire);
        }
    }
}

fn find(rows: &mut [GroupPartition], index: i32) -> Option<&mut GroupPartition> {
    // Most groups have every partition of a topic.
    let at = match rows.get(index as usize) {
        Some(row) if row.partition == index => index as usize,
        _ => rows.binary_search_by_key(&index, |row| row.partition).ok()?,
    };
    Some(&mut rows[at])
}
