//! A group as people see it. The host adds what the logs say of its partitions, and [`diagnosis`](crate::diagnosis)
//! the rest.
//!
//! A step takes only a [`Snapshot`], which shares the group's strings and decodes nothing. The view is made from that,
//! away from the host's lock.

mod members;
mod partitions;

use std::sync::Arc;

use kafka_protocol::protocol::StrBytes;
use kohort_views::{self as views, Protocol};

use self::members::{Seat, Terms};
use self::partitions::Committed;
use crate::classic::{ClassicGroup, Phase, embedded};
use crate::consumer::{ConsumerGroup, Subscription};
use crate::group::Membership;
use crate::{Config, Coordinator, Metadata, Reply, Step};

/// How long partitions may lie unowned between the two rounds of a cooperative rebalance before that is a fault.
const SECOND_ROUND_MS: i64 = 10_000;

/// A group at one moment.
#[derive(Default)]
pub struct Snapshot {
    /// Without members and partitions.
    head: views::Group,
    seats: Vec<Seat>,
    /// Under KIP-848, each with the topics that its regex matches.
    subscriptions: Vec<(Arc<Subscription>, Arc<Vec<StrBytes>>)>,
    /// Each topic, with how many of `offsets` are its own.
    topics: Vec<(StrBytes, usize)>,
    offsets: Vec<Committed>,
}

impl Snapshot {
    /// About how many members and partitions its view has, which is what that costs.
    pub fn rows(&self) -> usize {
        self.seats.len() + self.offsets.len().max(self.seats.iter().map(Seat::partitions).sum())
    }

    pub fn view(self, metadata: &dyn Metadata) -> views::Group {
        let members = members::view(&self.seats, &self.subscriptions, metadata);
        let partitions = partitions::view(&members, &self.topics, &self.offsets, metadata);
        views::Group { members, partitions, ..self.head }
    }
}

impl<W> Coordinator<W> {
    pub fn group_ids(&self, limit: usize) -> Vec<StrBytes> {
        self.groups.keys().take(limit).cloned().collect()
    }

    pub fn has(&self, group_id: &str) -> bool {
        self.find(group_id).is_some()
    }

    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    pub fn snapshot(&self, step: &Step<W>, group_id: &str) -> Reply<Option<Snapshot>> {
        self.read(group_id, |group| {
            let (group, now_ms) = (group?, step.now.wall_ms);
            let mut snapshot = match &group.membership {
                Membership::Classic(group) => classic(group, now_ms),
                Membership::Consumer(group) => consumer(group, &self.config, step.metadata),
            };
            (snapshot.head.id, snapshot.head.seen_at_ms) = (group_id.to_owned(), now_ms);
            let (start_ms, retention_ms) = (group.retention_start_wall_ms(), self.config.offsets_retention_ms);
            snapshot.offsets.reserve_exact(group.offsets.len());
            for (name, offsets) in group.offsets.current(step.metadata) {
                let before = snapshot.offsets.len();
                // A client may commit -1, which reads back as no offset.
                let offsets = offsets.filter(|offset| offset.offset >= 0);
                snapshot.offsets.extend(offsets.map(|offset| Committed::of(offset, start_ms, retention_ms)));
                snapshot.topics.push((name.clone(), snapshot.offsets.len() - before));
            }
            Some(snapshot)
        })
    }
}

fn classic<W>(group: &ClassicGroup<W>, now_ms: i64) -> Snapshot {
    let seats = group.members.values().map(|one| Seat {
        identity: one.identity.clone(),
        is_leader: group.leader.as_ref() == Some(&one.identity.member_id),
        session_timeout_ms: Some(one.timeouts.session_ms),
        rebalance_timeout_ms: one.timeouts.rebalance_ms,
        terms: match group.has_consumers() {
            true => Terms::Embedded {
                metadata: one.protocols.metadata(group.protocol.as_deref()).clone(),
                assignment: one.assignment.clone(),
            },
            false => Terms::Opaque,
        },
    });
    let awaits_second_round =
        || now_ms - group.phase_wall_ms < SECOND_ROUND_MS && group.revokers().is_some_and(|all| !all.is_empty());
    let head = views::Group {
        protocol: if group.protocol_type.is_empty() { Protocol::SelfAssigned } else { Protocol::Classic },
        protocol_type: group.protocol_type.to_string(),
        state: group.state_name().to_owned(),
        is_rebalancing: match group.phase {
            Phase::Empty => false,
            Phase::Joining | Phase::Syncing => true,
            Phase::Stable => awaits_second_round(),
        },
        assigned_at_ms: (group.phase == Phase::Stable).then_some(group.phase_wall_ms),
        generation: group.generation,
        assignor: group.protocol.as_ref().map(StrBytes::to_string),
        ..Default::default()
    };
    Snapshot { head, seats: seats.collect(), ..Snapshot::default() }
}

fn consumer(group: &ConsumerGroup, config: &Config, metadata: &dyn Metadata) -> Snapshot {
    let visible = group.visible(metadata);
    let seats = group.members.values().zip(visible.places).map(|(one, place)| Seat {
        identity: one.identity.clone(),
        is_leader: false,
        session_timeout_ms: one.profile.classic.as_ref().map(|classic| classic.session_timeout_ms),
        rebalance_timeout_ms: one.profile.rebalance_timeout_ms,
        // What a member is giving up is its own until it says that it has.
        terms: Terms::Assigned { subscription: place as usize, held: one.progress.held().collect() },
    });
    let has_members = !group.members.is_empty();
    let head = views::Group {
        protocol: Protocol::Consumer,
        protocol_type: embedded::PROTOCOL_TYPE.to_owned(),
        state: group.state_name().to_owned(),
        is_rebalancing: has_members && !group.is_stable(),
        assigned_at_ms: has_members.then_some(group.assignment_wall_ms),
        generation: group.epoch,
        assignor: has_members.then(|| group.assignor(config).name().to_owned()),
        ..Default::default()
    };
    Snapshot { head, seats: seats.collect(), subscriptions: visible.subscriptions, ..Snapshot::default() }
}
