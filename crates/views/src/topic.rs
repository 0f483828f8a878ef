//! Topics and their records.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One page of topics, in order of name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopicList {
    /// Those on this page.
    pub topics: Vec<TopicSummary>,
    /// How many match the search, on all pages.
    pub total: usize,
}

/// A row of the list of topics.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopicSummary {
    /// The topic's name.
    pub name: String,
    /// Whether it is the broker's own, as `__consumer_offsets` is.
    pub is_internal: bool,
    /// How many it has.
    pub partitions: usize,
    /// From each partition's start to its end.
    pub records: i64,
    /// 0 for a viewer who may not describe the cluster.
    pub size_bytes: u64,
}

/// A topic, with its configs and partitions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Topic {
    /// The topic's name.
    pub name: String,
    /// Whether it is the broker's own, as `__consumer_offsets` is.
    pub is_internal: bool,
    /// Those that differ from the broker's.
    pub configs: BTreeMap<String, String>,
    /// In order of number.
    pub partitions: Vec<Partition>,
}

/// A partition of a topic. Nodes are named by their ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Partition {
    /// Its number.
    pub partition: i32,
    /// Absent while it has none.
    pub leader: Option<i32>,
    /// The preferred leader first.
    pub replicas: Vec<i32>,
    /// The replicas that keep up.
    pub in_sync: Vec<i32>,
    /// Where the log starts. This and what follows are absent while it has no leader.
    pub start_offset: Option<i64>,
    /// The high watermark.
    pub end_offset: Option<i64>,
    /// Also absent for a viewer who may not describe the cluster.
    pub size_bytes: Option<u64>,
}

/// A topic's latest records, the newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RecordList {
    /// The newest first.
    pub records: Vec<Record>,
}

/// A record, as its partition holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Record {
    /// The partition's number.
    pub partition: i32,
    /// Its place there.
    pub offset: i64,
    /// Its timestamp.
    pub at_ms: i64,
    /// Absent if it is null.
    pub key: Option<Payload>,
    /// Absent in a tombstone.
    pub value: Option<Payload>,
    /// In the order in which they were written.
    pub headers: Vec<Header>,
}

/// One of a record's headers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Header {
    /// Its name.
    pub key: String,
    /// Absent if it is null.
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
    /// Whether `text` is less than the whole.
    pub is_cut: bool,
}
