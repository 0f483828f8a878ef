//! Findings about who subscribes to what, and who was given what.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use kohort_views::{Finding, FindingKind, Group, GroupPartition, Health, Member, Protocol};

use super::words::{by_topic, count, each, finding, list, name, names, who};
use crate::assignors::{Assignor, GroupSpec, MemberSpec, Uniform};

/// Kafka Streams' assignor balances tasks and not partitions, and keeps members as standbys.
const STREAMS: &str = "stream";

/// The members of each distinct subscription.
pub struct Subscriptions<'a> {
    cohorts: IndexMap<&'a [String], Vec<&'a Member>>,
    topics: HashSet<&'a str>,
}

impl<'a> Subscriptions<'a> {
    /// `None` if there are no members, or if what one of them reads or owns is opaque.
    pub fn of(group: &'a Group) -> Option<Self> {
        let (mut cohorts, mut by_address) = (IndexMap::<_, Vec<_>>::new(), HashMap::default());
        for member in &group.members {
            let topics = member.subscription.as_deref().filter(|_| member.assignment.is_some())?;
            // Members share their lists, so a long one is hashed once.
            let at = *by_address.entry(topics.as_ptr()).or_insert_with(|| {
                let entry = cohorts.entry(topics);
                let at = entry.index();
                entry.or_default();
                at
            });
            cohorts[at].push(member);
        }
        let topics = cohorts.keys().flat_map(|topics| topics.iter().map(String::as_str)).collect();
        (!cohorts.is_empty()).then_some(Self { cohorts, topics })
    }

    fn partitions<'g>(&self, group: &'g Group) -> Vec<&'g GroupPartition> {
        let topics = group.partitions.chunk_by(|a, b| a.topic == b.topic);
        topics.filter(|run| self.topics.contains(run[0].topic.as_str())).flatten().collect()
    }

    pub fn coverage(&self, group: &Group) -> Option<f64> {
        let partitions = self.partitions(group);
        let owned = partitions.iter().filter(|partition| !partition.owners.is_empty()).count();
        (!partitions.is_empty()).then(|| owned as f64 / partitions.len() as f64)
    }
}

pub fn findings(group: &Group, subscriptions: &Subscriptions) -> Vec<Finding> {
    let subscribed = subscriptions.partitions(group);
    let mut findings: Vec<_> = unowned(group, subscriptions, &subscribed).into_iter().chain(shared(group)).collect();
    if group.assignor.as_deref() != Some(STREAMS) {
        // Until each partition has one owner, how evenly they are spread is beside the point.
        if findings.is_empty() {
            findings.extend(uneven(group, subscriptions, &subscribed));
        }
        let missing = missing(group, subscriptions, &subscribed);
        // With nothing to share out, it goes without saying that all are idle.
        if missing.is_none() || !subscribed.is_empty() {
            findings.extend(idle(group, &subscribed));
        }
        findings.extend(missing);
        findings.extend(differing(subscriptions));
    }
    findings
}

fn load(member: &Member) -> usize {
    member.assignment.iter().flatten().map(|topic| topic.partitions.len()).sum()
}

fn ids<'a>(members: impl IntoIterator<Item = &'a Member>) -> Vec<String> {
    members.into_iter().map(|member| member.identity.member_id.clone()).collect()
}

/// Who made the assignment.
fn author(group: &Group) -> String {
    let assignor = format!("the {:.100} assignor", group.assignor.as_deref().unwrap_or("unnamed"));
    match group.members.iter().find(|member| member.is_leader) {
        Some(leader) => format!("{assignor}, run by the leader, {}", who(&leader.identity)),
        None => assignor,
    }
}

fn provenance(group: &Group) -> String {
    match group.generation {
        // DescribeGroups does not tell a classic group's generation.
        -1 => format!("The assignment was made by {}.", author(group)),
        generation => format!("Generation {generation} was assigned by {}.", author(group)),
    }
}

fn unowned(group: &Group, subscriptions: &Subscriptions, subscribed: &[&GroupPartition]) -> Option<Finding> {
    let unowned: Vec<_> = subscribed.iter().copied().filter(|partition| partition.owners.is_empty()).collect();
    if unowned.is_empty() {
        return None;
    }
    let (owned, all) = (subscribed.len() - unowned.len(), subscribed.len());
    let summary = format!("The group covers {owned} of {}: nobody owns {}.", count(all, "partition"), names(&unowned));
    let mut evidence = vec![provenance(group)];
    // Partitions are only ever added at the end, so a leader that has not heard of them leaves out just those.
    let lacks_only_the_last = subscribed
        .chunk_by(|a, b| a.topic == b.topic)
        .all(|run| run.is_sorted_by_key(|partition| partition.owners.is_empty()));
    let advice = if lacks_only_the_last {
        evidence.push("They come last in their topics, as partitions that were added later do.".to_owned());
        "If the topic is new or has grown, the leader learns of that at its next metadata refresh: lower \
         metadata.max.age.ms (librdkafka: topic.metadata.refresh.interval.ms), or restart a member. Otherwise the \
         assignor leaves partitions out: fix it, or change partition.assignment.strategy."
    } else if subscriptions.cohorts.len() > 1 {
        "Some clients assign only the topics that the leader itself reads. Give every member the same subscription."
    } else {
        "The assignor leaves partitions out: fix it, or change partition.assignment.strategy."
    };
    let found = finding(FindingKind::UnownedPartitions, Health::Critical, summary, evidence, advice);
    Some(Finding { partitions: by_topic(&unowned), ..found })
}

fn shared(group: &Group) -> Option<Finding> {
    let shared: Vec<_> = group.partitions.iter().filter(|partition| partition.owners.len() > 1).collect();
    if shared.is_empty() {
        return None;
    }
    let members: HashMap<_, _> = group.members.iter().map(|member| (&member.identity.member_id, member)).collect();
    let owner = |id: &String| members.get(id).map_or_else(|| id.clone(), |member| who(&member.identity));
    let mut evidence = each(shared.iter(), |it| format!("{} is owned by {}.", name(it), list(it.owners.iter(), owner)));
    evidence.push(provenance(group));
    let summary = format!("More than one member owns {}, so records are processed twice.", names(&shared));
    let advice = "The assignor gives a partition to several members: fix it, or change partition.assignment.strategy.";
    let owners: BTreeSet<_> = shared.iter().flat_map(|partition| &partition.owners).cloned().collect();
    let found = finding(FindingKind::PartitionOwnedTwice, Health::Critical, summary, evidence, advice);
    Some(Finding { members: owners.into_iter().collect(), partitions: by_topic(&shared), ..found })
}

fn uneven(group: &Group, subscriptions: &Subscriptions, subscribed: &[&GroupPartition]) -> Option<Finding> {
    let busiest = group.members.iter().max_by_key(|member| load(member))?;
    let lightest = group.members.iter().min_by_key(|member| load(member))?;
    let (most, fewest) = (load(busiest), load(lightest));
    // A difference of one is as even as can be, and one of under a tenth is not worth a change.
    if most - fewest <= (most / 10).max(1) {
        return None;
    }
    let loads = Uniform.assign(&spec(subscriptions, subscribed)).iter().map(Vec::len).collect::<BTreeSet<_>>();
    let (even_fewest, even_most) = (*loads.first()?, *loads.last()?);
    if even_most - even_fewest >= most - fewest {
        return None;
    }
    let (assignor, setting) = match group.protocol {
        Protocol::Consumer => ("uniform", "group.remote.assignor=uniform"),
        _ => {
            ("cooperative-sticky", "partition.assignment.strategy=cooperative-sticky (Java: CooperativeStickyAssignor)")
        }
    };
    let summary = format!("The assignment is uneven: members own from {fewest} to {}.", count(most, "partition"));
    let evidence = vec![
        format!("{} owns {most}, and {} owns {fewest}.", who(&busiest.identity), who(&lightest.identity)),
        format!("It was made by {}.", author(group)),
        match even_fewest == even_most {
            true => format!("The {assignor} assignor would give each member {even_most}."),
            false => format!("The {assignor} assignor would give each member from {even_fewest} to {even_most}."),
        },
    ];
    let caution = match group.protocol {
        Protocol::Consumer => "",
        _ => {
            "A member that shares no assignor with the others cannot join, so stop them all before the change, or \
             in Java list both assignors for a first rolling restart. "
        }
    };
    let advice = format!(
        "Set {setting} on every member, unless equal partition numbers of several topics must stay together. \
         {caution}`kohort assign` compares the assignors."
    );
    let found = finding(FindingKind::UnevenAssignment, Health::Warning, summary, evidence, &advice);
    Some(Finding { members: ids([busiest, lightest]), ..found })
}

fn spec(subscriptions: &Subscriptions, subscribed: &[&GroupPartition]) -> GroupSpec {
    let topics = subscribed.chunk_by(|a, b| a.topic == b.topic).map(|run| (&run[0].topic, run.len() as u32));
    let topics: IndexMap<_, _> = topics.collect();
    let known = |names: &&[String]| names.iter().filter_map(|name| Some(topics.get_index_of(name)? as u32)).collect();
    let members = (0..).zip(subscriptions.cohorts.values()).flat_map(|(subscription, members)| {
        members.iter().map(move |_| MemberSpec { subscription, current: Vec::new() })
    });
    GroupSpec {
        subscriptions: subscriptions.cohorts.keys().map(known).collect(),
        partition_counts: topics.values().copied().collect(),
        members: members.collect(),
    }
}

fn missing(group: &Group, subscriptions: &Subscriptions, subscribed: &[&GroupPartition]) -> Option<Finding> {
    let existing: HashSet<_> =
        subscribed.chunk_by(|a, b| a.topic == b.topic).map(|run| run[0].topic.as_str()).collect();
    let mut missing: BTreeSet<_> = subscriptions.topics.difference(&existing).copied().collect();
    // One that is still assigned was deleted since, and may only have matched a pattern.
    for held in group.members.iter().flat_map(|member| member.assignment.iter().flatten()) {
        missing.remove(held.topic.as_str());
    }
    missing.first()?;
    let cohorts =
        subscriptions.cohorts.iter().filter(|(topics, _)| topics.iter().any(|it| missing.contains(it.as_str())));
    let members: Vec<_> = cohorts.flat_map(|(_, members)| members.iter().copied()).collect();
    let summary = format!("No such topic exists: {}.", list(missing.iter(), |topic| format!("{topic:.249}")));
    let evidence = vec![format!("Subscribed: {}.", list(members.iter(), |member| who(&member.identity)))];
    let advice = "Correct the subscription, or create the topic. `kohort topics` lists those that exist.";
    Some(Finding {
        members: ids(members),
        ..finding(FindingKind::MissingTopic, Health::Warning, summary, evidence, advice)
    })
}

fn idle(group: &Group, subscribed: &[&GroupPartition]) -> Option<Finding> {
    let idle: Vec<_> = group.members.iter().filter(|member| load(member) == 0).collect();
    if idle.is_empty() {
        return None;
    }
    let (members, partitions) = (count(group.members.len(), "member"), count(subscribed.len(), "partition"));
    let verb = if idle.len() == 1 { "owns" } else { "own" };
    let summary = format!("Of {members}, {} {verb} no partition.", idle.len());
    let evidence = vec![
        format!("Idle: {}.", list(idle.iter(), |member| who(&member.identity))),
        format!("The subscribed topics have {partitions}."),
    ];
    let advice = if subscribed.is_empty() {
        "Create the topics, or correct the members' subscription."
    } else if subscribed.len() < group.members.len() {
        "A partition has one owner at a time. Add partitions or run fewer members, unless these are meant as standbys."
    } else {
        "There are partitions enough. Change the assignor, or the idle members' subscription."
    };
    Some(Finding {
        members: ids(idle),
        ..finding(FindingKind::IdleMembers, Health::Warning, summary, evidence, advice)
    })
}

fn differing(subscriptions: &Subscriptions) -> Option<Finding> {
    let mut cohorts: Vec<_> = subscriptions.cohorts.iter().collect();
    if cohorts.len() < 2 {
        return None;
    }
    cohorts.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    let evidence = each(cohorts.iter(), |(topics, members)| {
        let topics = Some(list(topics.iter(), |topic| format!("{topic:.249}"))).filter(|topics| !topics.is_empty());
        let members = list(members.iter(), |member| who(&member.identity));
        format!("Subscribed to {}: {members}.", topics.as_deref().unwrap_or("nothing"))
    });
    let summary = format!("The members have {} different subscriptions.", cohorts.len());
    let advice = "Unless a deployment is half done, several applications share this group.id, and each one's restarts \
                  rebalance the others. Give each its own, and then remove the offsets that it left here with \
                  `kohort group delete --topic`.";
    let found = finding(FindingKind::SubscriptionsDiffer, Health::Warning, summary, evidence, advice);
    Some(Finding { members: ids(cohorts[1..].iter().flat_map(|(_, members)| members.iter().copied())), ..found })
}
