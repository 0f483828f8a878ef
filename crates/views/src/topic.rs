//! Topics and their records.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One page of topics, in order of name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopicList {
    pub topics: Vec<TopicSummary>,
    /// How many match the search, on all pages.
    pub total: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopicSummary {
    pub name: String,
    pub is_internal: bool,
    pub partitions: usize,
    /// From each partition's start to its end.
    pub records: i64,
    /// 0 for a viewer who may not describe the cluster.
    pub size_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Topic {
    pub name: String,
    pub is_internal: bool,
    /// Those that differ from the broker's.
    pub configs: BTreeMap<String, String>,
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Partition {
    pub partition: i32,
    pub leader: Option<i32>,
    /// The preferred leader first.
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
    /// These are absent while it has no leader.
    pub start_offset: Option<i64>,
    pub end_offset: Option<i64>,
    /// Also absent for a viewer who may not describe the cluster.
    pub size_bytes: Option<u64>,
}

/// A topic's latest records, the newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RecordList {
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    pub at_ms: i64,
    pub key: Option<Payload>,
    pub value: Option<Payload>,
    pub headers: Vec<Header>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Header {
    pub key: String,
    pub value: Option<Payload>,
}

/// The start of a key or value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Payload {
    /// What is not UTF-8 shows as U+FFFD.
    pub text: String,
    /// Of the whole.
    pub size_bytes: usize,
    pub is_cut: bool,
}
