//! The cluster's nodes.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Cluster {
    pub cluster_id: String,
    pub version: String,
    /// The id of the node that leads the metadata.
    pub controller: Option<i32>,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Node {
    pub id: i32,
    /// `up`, `down`, `waiting` to be added, or `leaving`.
    pub state: String,
    pub is_broker: bool,
    pub is_controller: bool,
    pub rack: Option<String>,
    /// As `NAME://host:port`.
    pub listeners: Vec<String>,
    /// How many shards it leads, has a replica of, and is behind on.
    pub shards_led: usize,
    pub shards_held: usize,
    pub shards_behind: usize,
    /// These are absent if it did not answer.
    pub groups: Option<usize>,
    pub free_disk_bytes: Option<u64>,
}
