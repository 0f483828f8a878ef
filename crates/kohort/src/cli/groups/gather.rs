//! The views of groups, from what Kafka's protocol tells. It does not tell the time of a commit, or any history.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use kafka_protocol::ResponseError::TopicAuthorizationFailed;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{consumer_group_describe_response, describe_groups_response};
use kohort_client::{Client, Description, Offsets, TopicPartition, topic_name};
use kohort_groups::{diagnosis, embedded};
use kohort_views::{
    FindingKind, Group, GroupList, GroupPartition, GroupQuery, Identity, Member, Protocol, TopicPartitions,
};

use crate::cli::records::whole_name;
use crate::cli::topics::{led_partitions, partitions_of};

/// Requests at a time.
pub(super) const CONCURRENCY: usize = 16;
/// A list holds the partitions of this many groups at a time.
const GROUPS_PER_BATCH: usize = 1_000;
/// Lag in seconds takes a fetch for each offset that lags. Those that lag the most get one.
const MAX_AGES: usize = 2_000;

pub async fn list(client: &Client, query: &GroupQuery) -> Result<GroupList> {
    let listing = client.groups().await?;
    let ids: Vec<_> = listing.groups.iter().map(|group| group.group_id.as_str()).collect();
    let mut summaries = Vec::new();
    for batch in ids.chunks(GROUPS_PER_BATCH) {
        let ages = (MAX_AGES * batch.len()).div_ceil(ids.len());
        summaries.extend(with_ages(client, batch, ages).await?.iter().map(diagnosis::summary));
    }
    Ok(query.page(&summaries, listing.failure.is_some()))
}

/// A group with its members, but no partitions.
pub async fn membership(client: &Client, id: &str) -> Result<Option<Group>> {
    let view = match client.describe_group(id).await? {
        Some(Description::Classic(group)) => classic(&group),
        Some(Description::Consumer(group)) => consumer(&group),
        None => return Ok(None),
    };
    Ok(Some(Group { id: id.to_owned(), coordinator: client.coordinator(id).await?.id, ..view }))
}

/// Those that do not exist are left out.
pub async fn groups(client: &Client, ids: &[&str]) -> Result<Vec<Group>> {
    with_ages(client, ids, MAX_AGES).await
}

async fn with_ages(client: &Client, ids: &[&str], max_ages: usize) -> Result<Vec<Group>> {
    let look = async |id: &str| match membership(client, id).await? {
        Some(group) => anyhow::Ok(Some((group, client.committed(id).await?))),
        None => Ok(None),
    };
    let found: Vec<_> = stream::iter(ids).map(|id| look(id)).buffered(CONCURRENCY).try_collect().await?;
    let found: Vec<_> = found.into_iter().flatten().collect();
    let has_patterns = found.iter().flat_map(|(group, _)| &group.members).any(|member| member.pattern.is_some());
    let named =
        Vec::from_iter(found.iter().flat_map(|(group, offsets)| topics_of(group, offsets)).collect::<BTreeSet<_>>());
    let known = client.metadata(Some(&named)).await?.topics;
    let denied = known.iter().filter(|topic| topic.error_code == TopicAuthorizationFailed.code());
    let denied: HashSet<_> = denied.map(|topic| topic_name(topic).to_owned()).collect();
    let known = if has_patterns { client.metadata(None).await?.topics } else { known };
    let known: BTreeMap<_, _> = known.iter().map(|topic| (topic_name(topic), topic)).collect();
    let (mut groups, mut matches) = (Vec::new(), HashMap::new());
    for (mut group, offsets) in found {
        for member in &mut group.members {
            let Some(pattern) = member.pattern.clone() else { continue };
            let entry = matches.entry((pattern, member.subscription.take().unwrap_or_default()));
            member.subscription = entry.or_insert_with_key(|(pattern, named)| matched(pattern, named, &known)).clone();
        }
        group.partitions = partitions(&group, &offsets, &known);
        groups.push(group);
    }
    let read: BTreeSet<_> = groups.iter().flat_map(|group| &group.partitions).map(|row| row.topic.as_str()).collect();
    let led = led_partitions(read.into_iter().map(|name| known[name]));
    super::lag::add(client, &mut groups, &led, max_ages).await?;
    for group in &mut groups {
        diagnosis::complete(group, &[]);
        // A topic that the caller may not describe shows no partitions, like one that does not exist.
        if subscribed(group).any(|topic| denied.contains(topic)) {
            diagnosis::keep_findings(group, |kind| kind != FindingKind::MissingTopic);
        }
    }
    Ok(groups)
}

fn member(id: &str, instance_id: Option<&str>, client_id: &str, host: &str) -> Member {
    let identity = Identity {
        member_id: id.to_owned(),
        instance_id: instance_id.map(str::to_owned),
        client_id: client_id.to_owned(),
        host: host.trim_start_matches('/').to_owned(),
    };
    Member { identity, ..Default::default() }
}

fn classic(group: &describe_groups_response::DescribedGroup) -> Group {
    let (is_stable, has_consumers) =
        (group.group_state.as_str() == "Stable", group.protocol_type.as_str() == "consumer");
    let mut is_revoking = false;
    let members = group.members.iter().map(|one| {
        // During a rebalance a broker gives neither metadata nor assignments.
        let is_readable = has_consumers && (is_stable || one.member_assignment.is_empty());
        let assignment =
            embedded::assignment(&one.member_assignment).filter(|_| is_readable).map(|found| found.partitions);
        if let Some((claim, share)) = embedded::subscription(&one.member_metadata).zip(assignment.as_ref()) {
            let kept: BTreeSet<_> = embedded::each(share).collect();
            is_revoking |= embedded::each(&claim.owned).any(|partition| !kept.contains(&partition));
        }
        let named = |(topic, partitions): (&str, _)| TopicPartitions { topic: topic.to_owned(), partitions };
        let topics = embedded::topics(&one.member_metadata).filter(|_| has_consumers);
        Member {
            subscription: topics.map(|topics| topics.into_iter().map(str::to_owned).collect()),
            assignment: assignment.map(|share| share.into_iter().filter(|(_, it)| !it.is_empty()).map(named).collect()),
            ..member(&one.member_id, one.group_instance_id.as_deref(), &one.client_id, &one.client_host)
        }
    });
    let members: Vec<_> = members.collect();
    let is_cooperative = matches!(group.protocol_data.as_str(), "cooperative-sticky" | "stream");
    Group {
        protocol: if group.protocol_type.is_empty() { Protocol::SelfAssigned } else { Protocol::Classic },
        protocol_type: group.protocol_type.to_string(),
        state: group.group_state.to_string(),
        is_rebalancing: !members.is_empty() && (!is_stable || is_cooperative && is_revoking),
        generation: -1,
        assignor: Some(group.protocol_data.to_string()).filter(|name| !name.is_empty()),
        members,
        ..Default::default()
    }
}

fn consumer(group: &consumer_group_describe_response::DescribedGroup) -> Group {
    let members = group.members.iter().map(|one| {
        let assignment = one.assignment.topic_partitions.iter().map(|topic| {
            let partitions = Vec::from_iter(topic.partitions.iter().copied().collect::<BTreeSet<_>>());
            TopicPartitions { topic: topic.topic_name.to_string(), partitions }
        });
        let names: BTreeSet<_> = one.subscribed_topic_names.iter().map(|name| name.to_string()).collect();
        Member {
            subscription: Some(names.into_iter().collect()),
            pattern: one.subscribed_topic_regex.as_deref().filter(|regex| !regex.is_empty()).map(str::to_owned),
            assignment: Some(assignment.collect()),
            ..member(&one.member_id, one.instance_id.as_deref(), &one.client_id, &one.client_host)
        }
    });
    let has_members = !group.members.is_empty();
    Group {
        protocol: Protocol::Consumer,
        protocol_type: "consumer".to_owned(),
        state: group.group_state.to_string(),
        is_rebalancing: has_members && group.group_state.as_str() != "Stable",
        generation: group.group_epoch,
        assignor: has_members.then(|| group.assignor_name.to_string()),
        members: members.collect(),
        ..Default::default()
    }
}

/// The topics that a pattern matches, with those that are named beside it.
fn matched(pattern: &str, named: &[String], known: &BTreeMap<&str, &MetadataResponseTopic>) -> Option<Arc<[String]>> {
    let regex = whole_name(pattern).ok()?;
    let all = known.keys().copied().filter(|name| regex.is_match(name)).chain(named.iter().map(String::as_str));
    Some(all.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect())
}

/// A list that members share comes once.
fn subscribed(group: &Group) -> impl Iterator<Item = &str> {
    let (lists, mut seen) = (group.members.iter().filter_map(|member| member.subscription.as_deref()), HashSet::new());
    lists.filter(move |topics| seen.insert(topics.as_ptr().addr())).flatten().map(String::as_str)
}

fn topics_of<'a>(group: &'a Group, offsets: &'a Offsets) -> impl Iterator<Item = &'a str> {
    let owned = group.members.iter().flat_map(|member| member.assignment.iter().flatten()).map(|share| &*share.topic);
    subscribed(group).chain(owned).chain(offsets.keys().map(|(topic, _)| topic.as_str()))
}

/// Every partition of each subscribed topic, and the others that exist and are owned or committed.
fn partitions(group: &Group, offsets: &Offsets, known: &BTreeMap<&str, &MetadataResponseTopic>) -> Vec<GroupPartition> {
    let mut owners = BTreeMap::<TopicPartition, BTreeSet<&str>>::new();
    let topics = subscribed(group).collect::<BTreeSet<_>>().into_iter().filter_map(|name| known.get(name).copied());
    owners.extend(topics.flat_map(partitions_of).chain(offsets.keys().cloned()).map(|key| (key, BTreeSet::new())));
    for member in &group.members {
        for share in member.assignment.iter().flatten() {
            for number in &share.partitions {
                owners.entry((share.topic.clone(), *number)).or_default().insert(&member.identity.member_id);
            }
        }
    }
    let count = |topic: &str| known.get(topic).map_or(0, |topic| topic.partitions.len() as i32);
    owners.retain(|(topic, number), _| (0..count(topic)).contains(number));
    let row = |(key, owners): (TopicPartition, BTreeSet<&str>)| GroupPartition {
        committed_offset: offsets.get(&key).copied(),
        owners: owners.into_iter().map(str::to_owned).collect(),
        topic: key.0,
        partition: key.1,
        ..Default::default()
    };
    owners.into_iter().map(row).collect()
}
