//! The plans as one JSON object.

use std::collections::BTreeMap;
use std::io::{self, Write};

use kohort_groups::assignors::Partition;
use serde::{Serialize, Serializer};

use super::group::{Group, Role};
use super::plan::{Plan, Shares, by_topic};

#[derive(Serialize)]
struct Report<'a> {
    topics: BTreeMap<&'a str, u32>,
    joining: Vec<&'a str>,
    leaving: Vec<&'a str>,
    assignors: BTreeMap<&'a str, Outcome<'a>>,
}

#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    before: State<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<Change<'a>>,
}

#[derive(Serialize)]
struct Change<'a> {
    moved: usize,
    #[serde(flatten)]
    state: State<'a>,
}

#[derive(Serialize)]
struct State<'a> {
    unevenness: usize,
    smallest: usize,
    largest: usize,
    unassigned: usize,
    members: BTreeMap<&'a str, Share<'a>>,
}

/// Written as `{"topic": [partition, ...]}`.
struct Share<'a>(&'a Group, &'a [Partition]);

impl Serialize for Share<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let indices = |slice: &[Partition]| slice.iter().map(|partition| partition.index).collect::<Vec<_>>();
        serializer.collect_map(by_topic(self.0, self.1).map(|(topic, slice)| (topic, indices(slice))))
    }
}

pub fn write(out: &mut impl Write, group: &Group, plans: &[Plan]) -> io::Result<()> {
    let outcomes = plans.iter().map(|Plan { assignor, before, after }| {
        let after = after.as_ref().map(|after| Change { moved: after.moved_since(before), state: state(group, after) });
        (*assignor, Outcome { before: state(group, before), after })
    });
    let report = Report {
        topics: group.topics.iter().map(|(name, partitions)| (name.as_str(), *partitions)).collect(),
        joining: group.names(Role::Joins),
        leaving: group.names(Role::Leaves),
        assignors: outcomes.collect(),
    };
    serde_json::to_writer(&mut *out, &report)?;
    writeln!(out)
}

fn state<'a>(group: &'a Group, shares: &'a Shares) -> State<'a> {
    let (smallest, largest) = shares.extremes();
    let members = group.members.iter().zip(&shares.0);
    let members = members.filter_map(|(member, share)| Some((member.name.as_str(), Share(group, share.as_ref()?))));
    let unassigned = group.partition_count() - shares.assigned();
    State { unevenness: largest - smallest, smallest, largest, unassigned, members: members.collect() }
}
