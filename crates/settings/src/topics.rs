//! `kohort.topics`

use crate::keys::{KOHORT_TOPICS, NUM_PARTITIONS};
use crate::problem::quoted;
use crate::{Overrides, Problem, Settings};

/// A topic that is to exist once the broker is ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredTopic {
    pub name: String,
    pub partitions: i32,
    /// Only checked for signs of a cluster: a topic has the replicas of its shards.
    pub replicas: i32,
    pub overrides: Overrides,
}

pub(crate) fn read(settings: &Settings) -> Result<Vec<DeclaredTopic>, Problem> {
    let list = settings.get(KOHORT_TOPICS).unwrap_or_default();
    // A block in YAML has a topic on each line.
    let items = list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty());
    let read = |item| {
        let why = "is not NAME[:PARTITIONS[:REPLICAS[:POLICY]]], as in orders:6 or users:3:1:compact";
        parse(settings, item).ok_or_else(|| settings.problem(KOHORT_TOPICS, format!("{} {why}", quoted(item))))
    };
    items.map(read).collect()
}

fn parse(settings: &Settings, item: &str) -> Option<DeclaredTopic> {
    let mut fields = item.splitn(4, ':').map(str::trim);
    let name = fields.next().filter(|name| !name.is_empty())?.to_owned();
    let mut count = |default| fields.next().map_or(Some(default), |text| text.parse().ok().filter(|count| *count > 0));
    let (partitions, replicas) = (count(settings.get(NUM_PARTITIONS))?, count(1)?);
    let policy = fields.next().filter(|policy| !policy.is_empty());
    let policy = policy.map(|policy| policy.to_ascii_lowercase().replace('+', ","));
    let overrides = settings.new_topic(policy.as_deref().map(|policy| ("cleanup.policy", Some(policy)))).ok()?;
    Some(DeclaredTopic { name, partitions, replicas, overrides })
}
