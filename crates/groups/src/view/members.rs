//! The members in a group's view, with what each subscribes to and owns.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use kafka_protocol::protocol::StrBytes;
use kohort_views::{Member, TopicPartitions};

use crate::classic::embedded;
use crate::consumer::{Subscription, TopicPartition, by_topic, indices};
use crate::{Identity, Metadata};

/// A member in a snapshot.
pub(super) struct Seat {
    pub identity: Identity,
    pub is_leader: bool,
    pub session_timeout_ms: Option<i32>,
    pub rebalance_timeout_ms: i32,
    pub terms: Terms,
}

pub(super) enum Terms {
    Opaque,
    /// In the consumer protocol, as a classic group keeps them.
    Embedded {
        metadata: Bytes,
        assignment: Bytes,
    },
    /// Under KIP-848, with its place among the snapshot's subscriptions.
    Assigned {
        subscription: usize,
        held: Vec<TopicPartition>,
    },
}

impl Seat {
    /// About how many it owns.
    pub fn partitions(&self) -> usize {
        match &self.terms {
            Terms::Opaque => 0,
            Terms::Embedded { assignment, .. } => assignment.len() / size_of::<i32>(),
            Terms::Assigned { held, .. } => held.len(),
        }
    }
}

/// Members with equal subscriptions share one list.
pub(super) fn view(
    seats: &[Seat],
    subscriptions: &[(Arc<Subscription>, Arc<Vec<StrBytes>>)],
    metadata: &dyn Metadata,
) -> Vec<Member> {
    let lists = subscriptions.iter().map(|(subscription, matched)| {
        let names = subscription.names.iter().chain(matched.iter());
        names.collect::<BTreeSet<_>>().into_iter().map(StrBytes::to_string).collect()
    });
    let lists: Vec<Arc<[String]>> = lists.collect();
    let mut embedded_lists = HashMap::default();
    let members = seats.iter().map(|seat| {
        let mut member = Member {
            identity: seat.identity.view(),
            is_leader: seat.is_leader,
            session_timeout_ms: seat.session_timeout_ms,
            rebalance_timeout_ms: Some(seat.rebalance_timeout_ms),
            ..Member::default()
        };
        match &seat.terms {
            Terms::Opaque => {}
            Terms::Embedded { metadata, assignment } => {
                member.subscription = embedded::topics(metadata).map(|topics| {
                    let shared = embedded_lists.entry(topics);
                    Arc::clone(shared.or_insert_with_key(|topics| topics.iter().map(|it| it.to_string()).collect()))
                });
                member.assignment = embedded::assignment(assignment).map(|assignment| {
                    let topics = assignment.partitions.into_iter().filter(|(_, partitions)| !partitions.is_empty());
                    topics.map(|(topic, partitions)| TopicPartitions { topic: topic.to_owned(), partitions }).collect()
                });
            }
            Terms::Assigned { subscription, held } => {
                let regex = &subscriptions[*subscription].0.regex;
                member.subscription = Some(Arc::clone(&lists[*subscription]));
                member.pattern = (!regex.is_empty()).then(|| regex.to_string());
                member.assignment = Some(named(held.clone(), metadata));
            }
        }
        member
    });
    members.collect()
}

fn named(mut held: Vec<TopicPartition>, metadata: &dyn Metadata) -> Vec<TopicPartitions> {
    held.sort_unstable();
    let topics = by_topic(&held).filter_map(|(id, run)| {
        Some(TopicPartitions { topic: metadata.topic_name(id)?.to_string(), partitions: indices(run).collect() })
    });
    topics.collect()
}
