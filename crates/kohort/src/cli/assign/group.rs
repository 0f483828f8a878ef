//! The group that the flags describe, checked and put in the broker's order.

use std::collections::{BTreeMap, HashMap};

use kohort_groups::Limits;

use super::Arguments;
use crate::cli::flags::parse_topic;

/// As many as a broker holds.
const MAX_PARTITIONS: u64 = 1_000_000;
const MAX_MEMBER_NAME_BYTES: usize = 255;
/// The subscription to every topic.
const EVERYTHING: u32 = 0;

pub struct Group {
    /// Each name with its number of partitions, by name.
    pub topics: Vec<(String, u32)>,
    /// Distinct, sorted lists of indices into `topics`.
    pub subscriptions: Vec<Vec<u32>>,
    /// By name, joiners included.
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    pub subscription: u32,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Stays,
    Joins,
    Leaves,
}

impl Group {
    pub fn read(arguments: &Arguments) -> Result<Self, String> {
        let topics = read_topics(&arguments.topics)?;
        let count = arguments.member_count.unwrap_or(0);
        let max_members = Limits::default().members;
        if count.saturating_add(arguments.named_members.len() + arguments.joiners.len()) > max_members {
            return Err(format!("a group may have at most {max_members} members"));
        }
        if count + arguments.named_members.len() == 0 {
            return Err("the group needs at least one member".to_owned());
        }

        // Leading zeros keep the numbers in order when the names are sorted as text.
        let digits = count.to_string().len();
        let mut members: BTreeMap<_, _> =
            (1..=count).map(|number| (format!("member-{number:0digits$}"), (EVERYTHING, Role::Stays))).collect();
        let mut numbers = HashMap::from([((0..topics.len() as u32).collect(), EVERYTHING)]);
        for (flag, texts, role) in
            [("--member", &arguments.named_members, Role::Stays), ("--join", &arguments.joiners, Role::Joins)]
        {
            for text in texts {
                let (name, list) = read_member(text, &topics).map_err(|fault| format!("{flag} {text:?}: {fault}"))?;
                let next = numbers.len() as u32;
                let subscription = list.map_or(EVERYTHING, |list| *numbers.entry(list).or_insert(next));
                if members.insert(name.to_owned(), (subscription, role)).is_some() {
                    return Err(format!("{flag} {text:?}: the group already has a member of that name"));
                }
            }
        }
        for name in &arguments.leavers {
            match members.get_mut(name.trim()) {
                Some((_, role @ (Role::Stays | Role::Leaves))) => *role = Role::Leaves,
                Some(_) => return Err(format!("--leave {name:?}: a member cannot both join and leave")),
                None => {
                    let first = members.keys().next().expect("the group has members");
                    return Err(format!("--leave {name:?}: the group has no such member; its first is {first:?}"));
                }
            }
        }

        let mut subscriptions = vec![Vec::new(); numbers.len()];
        numbers.into_iter().for_each(|(list, number)| subscriptions[number as usize] = list);
        let members = members.into_iter().map(|(name, (subscription, role))| Member { name, subscription, role });
        Ok(Self { topics, subscriptions, members: members.collect() })
    }

    pub fn partition_count(&self) -> usize {
        self.topics.iter().map(|(_, partitions)| *partitions as usize).sum()
    }

    pub fn names(&self, role: Role) -> Vec<&str> {
        self.members.iter().filter(|member| member.role == role).map(|member| member.name.as_str()).collect()
    }
}

fn read_topics(texts: &[String]) -> Result<Vec<(String, u32)>, String> {
    let (mut topics, mut total) = (BTreeMap::new(), 0);
    for text in texts {
        let refuse = |fault: &str| format!("--topic {text:?}: {fault}");
        let (name, partitions) = parse_topic(text).map_err(|fault| refuse(&fault))?;
        kohort_broker::check_topic_name(&name).map_err(|error| refuse(&error.message.unwrap_or_default()))?;
        total += partitions as u64;
        if total > MAX_PARTITIONS {
            return Err(refuse(&format!("the topics may have at most {MAX_PARTITIONS} partitions in all")));
        }
        if topics.insert(name, partitions as u32).is_some() {
            return Err(refuse("that topic is given twice"));
        }
    }
    Ok(topics.into_iter().collect())
}

/// Reads `NAME` or `NAME:TOPIC,...`. A topic's name has no colon, so the last one divides.
fn read_member<'a>(text: &'a str, topics: &[(String, u32)]) -> Result<(&'a str, Option<Vec<u32>>), String> {
    let (name, list) = text.rsplit_once(':').map_or((text, None), |(name, list)| (name, Some(list)));
    let name = name.trim();
    if !(1..=MAX_MEMBER_NAME_BYTES).contains(&name.len()) {
        return Err(format!("a member's name must have 1 to {MAX_MEMBER_NAME_BYTES} bytes"));
    }
    let Some(list) = list else { return Ok((name, None)) };
    let find = |topic: &str| match topics.binary_search_by(|(known, _)| known.as_str().cmp(topic)) {
        Ok(index) => Ok(index as u32),
        Err(_) => Err(format!("no --topic is named {topic:?}")),
    };
    let wanted = list.split(',').map(str::trim).filter(|topic| !topic.is_empty());
    let mut list = wanted.map(find).collect::<Result<Vec<_>, _>>()?;
    list.sort_unstable();
    list.dedup();
    Ok((name, Some(list)))
}
