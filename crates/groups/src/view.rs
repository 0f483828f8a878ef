//! A group as people see it. The host adds what the logs say of its partitions, and [`diagnosis`](crate::diagnosis)
//! the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use kafka_protocol::protocol::StrBytes;
use kohort_views::{self as views, GroupPartition, Protocol, TopicPartitions};

use crate::classic::{ClassicGroup, Phase, embedded};
use crate::consumer::{ConsumerGroup, by_topic, indices};
use crate::group::{Group, Membership};
use crate::{Config, Coordinator, Identity, Metadata, Reply, Step};

/// How long partitions may lie unowned between the two rounds of a cooperative rebalance before that is a fault.
const SECOND_ROUND_MS: i64 = 10_000;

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

    pub fn view(&self, step: &Step<W>, group_id: &str) -> Reply<Option<views::Group>> {
        self.read(group_id, |group| {
            let (group, now_ms) = (group?, step.now.wall_ms);
            let mut view = match &group.membership {
                Membership::Classic(group) => classic(group, now_ms),
                Membership::Consumer(group) => consumer(group, &self.config, step.metadata),
            };
            view.partitions = partitions(group, &view.members, &self.config, step.metadata);
            Some(views::Group { id: group_id.to_owned(), seen_at_ms: now_ms, ..view })
        })
    }
}

fn member(identity: &Identity) -> views::Member {
    views::Member { identity: identity.view(), ..Default::default() }
}

fn classic<W>(group: &ClassicGroup<W>, now_ms: i64) -> views::Group {
    let mut subscriptions = HashMap::default();
    let members = group.members.values().map(|one| {
        let metadata = Some(one.protocols.metadata(group.protocol.as_deref())).filter(|_| group.has_consumers());
        let subscription = metadata.and_then(|bytes| embedded::topics(bytes)).map(|topics| {
            let shared = subscriptions.entry(topics);
            Arc::clone(shared.or_insert_with_key(|topics| topics.iter().map(|topic| topic.to_string()).collect()))
        });
        let assignment = metadata.and_then(|_| embedded::assignment(&one.assignment)).map(|assignment| {
            let topics = assignment.partitions.into_iter().filter(|(_, partitions)| !partitions.is_empty());
            topics.map(|(topic, partitions)| TopicPartitions { topic: topic.to_owned(), partitions }).collect()
        });
        views::Member {
            is_leader: group.leader.as_ref() == Some(&one.identity.member_id),
            subscription,
            assignment,
            session_timeout_ms: Some(one.timeouts.session_ms),
            rebalance_timeout_ms: Some(one.timeouts.rebalance_ms),
            ..member(&one.identity)
        }
    });
    let awaits_second_round =
        || now_ms - group.phase_wall_ms < SECOND_ROUND_MS && group.revokers().is_some_and(|all| !all.is_empty());
    views::Group {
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
        members: members.collect(),
        ..Default::default()
    }
}

fn consumer(group: &ConsumerGroup, config: &Config, metadata: &dyn Metadata) -> views::Group {
    let visible = group.visible(metadata);
    let subscriptions = visible.subscriptions.iter().map(|(subscription, matched)| {
        let names = subscription.names.iter().chain(matched.iter());
        names.collect::<BTreeSet<_>>().into_iter().map(StrBytes::to_string).collect()
    });
    let subscriptions: Vec<Arc<[String]>> = subscriptions.collect();
    let members = group.members.values().zip(visible.places).map(|(one, place)| {
        let (profile, subscription, topics) = (&one.profile, &one.profile.subscription, &subscriptions[place as usize]);
        // What a member is giving up is its own until it says that it has.
        let mut held: Vec<_> = one.progress.assigned.iter().chain(&one.progress.revoking).copied().collect();
        held.sort_unstable();
        let assignment = by_topic(&held).filter_map(|(id, run)| {
            Some(TopicPartitions { topic: metadata.topic_name(id)?.to_string(), partitions: indices(run).collect() })
        });
        views::Member {
            subscription: Some(Arc::clone(topics)),
            pattern: Some(subscription.regex.to_string()).filter(|regex| !regex.is_empty()),
            assignment: Some(assignment.collect()),
            session_timeout_ms: profile.classic.as_ref().map(|classic| classic.session_timeout_ms),
            rebalance_timeout_ms: Some(profile.rebalance_timeout_ms),
            ..member(&one.identity)
        }
    });
    let has_members = !group.members.is_empty();
    views::Group {
        protocol: Protocol::Consumer,
        protocol_type: embedded::PROTOCOL_TYPE.to_owned(),
        state: group.state_name().to_owned(),
        is_rebalancing: has_members && !group.is_stable(),
        assigned_at_ms: has_members.then_some(group.assignment_wall_ms),
        generation: group.epoch,
        assignor: has_members.then(|| group.assignor(config).name().to_owned()),
        members: members.collect(),
        ..Default::default()
    }
}

/// Every partition of each subscribed topic, and the others that exist and are owned or committed.
fn partitions<W>(
    group: &Group<W>,
    members: &[views::Member],
    config: &Config,
    metadata: &dyn Metadata,
) -> Vec<GroupPartition> {
    let mut seen = HashSet::default();
    let subscriptions = members.iter().filter_map(|member| member.subscription.as_ref());
    let subscriptions = subscriptions.filter(|topics| seen.insert(topics.as_ptr()));
    let subscribed: HashSet<&str> = subscriptions.flat_map(|topics| topics.iter().map(String::as_str)).collect();
    let mut topics = BTreeMap::<&str, BTreeMap<i32, GroupPartition>>::new();
    let blank = |topic: &str, partition| GroupPartition { topic: topic.to_owned(), partition, ..Default::default() };
    for &name in &subscribed {
        let count = metadata.topic(name).map_or(0, |topic| topic.partitions);
        topics.insert(name, (0..count).map(|index| (index, blank(name, index))).collect());
    }
    for member in members {
        for TopicPartitions { topic: name, partitions } in member.assignment.iter().flatten() {
            let (topic, rows) = (metadata.topic(name), topics.entry(name).or_default());
            for &index in partitions.iter().filter(|&&index| topic.is_some_and(|topic| topic.has(index))) {
                let owners = &mut rows.entry(index).or_insert_with(|| blank(name, index)).owners;
                if owners.last() != Some(&member.identity.member_id) {
                    owners.push(member.identity.member_id.clone());
                }
            }
        }
    }
    let is_opaque = members.iter().any(|member| member.subscription.is_none());
    let retention_start_ms = group.retention_start_wall_ms().filter(|_| !is_opaque);
    for (name, offsets) in group.offsets.current(metadata) {
        let (rows, start_ms) =
            (topics.entry(name).or_default(), retention_start_ms.filter(|_| !subscribed.contains(name)));
        // A client may commit -1, which reads back as no offset.
        for offset in offsets.filter(|offset| offset.offset >= 0) {
            let row = rows.entry(offset.partition).or_insert_with(|| blank(name, offset.partition));
            row.committed_offset = Some(offset.offset);
            (row.committed_at_ms, row.moved_at_ms) = (Some(offset.commit_wall_ms), Some(offset.moved_wall_ms));
            row.expires_at_ms = start_ms.map(|start_ms| offset.expiry_wall_ms(start_ms, config.offsets_retention_ms));
        }
    }
    topics.into_values().flat_map(BTreeMap::into_values).collect()
}
