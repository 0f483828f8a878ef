//! One node's share of the metrics: the groups that it coordinates, the partitions that it leads, and itself.

use serde::{Deserialize, Serialize};

use crate::{Cause, GroupSummary, Partition};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Measures {
    pub node: i32,
    /// The id and address of each broker that is serving. Only the controller lists them.
    pub brokers: Option<Vec<(i32, String)>>,
    pub topics: Vec<TopicMeasures>,
    pub groups: Vec<GroupMeasures>,
    /// Absent for a viewer who may not describe the cluster.
    pub own: Option<NodeMeasures>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TopicMeasures {
    pub name: String,
    /// Only the controller gives it.
    pub partition_count: Option<i32>,
    /// The controller also has those without a leader.
    pub partitions: Vec<Partition>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GroupMeasures {
    pub summary: GroupSummary,
    /// For each of the summary's topics.
    pub positions: Vec<Vec<Position>>,
}

/// Small, since there may be millions.
#[derive(Debug, Serialize, Deserialize)]
pub struct Position {
    pub partition: i32,
    /// Negative if it is not known.
    pub lag_seconds: f32,
    /// Both are -1 without a commit. The lag is also while the partition has no leader.
    pub offset: i64,
    pub lag: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NodeMeasures {
    pub rebalances: Vec<(Cause, u64)>,
    #[serde(default)]
    pub evictions: Vec<(Cause, u64)>,
    /// By the name of the API.
    pub requests: Vec<(String, Histogram)>,
    pub fsyncs: Histogram,
    pub disk_free_bytes: Option<u64>,
    pub disk_total_bytes: Option<u64>,
    /// For the shards that it leads.
    pub replicas: Vec<ReplicaLag>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Histogram {
    /// Each bound in seconds, ending with infinity, and how many took no longer.
    pub buckets: Vec<(f64, u64)>,
    pub sum_seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReplicaLag {
    pub shard: u16,
    pub replica: i32,
    /// Committed entries that it lacks.
    pub entries: u64,
}
