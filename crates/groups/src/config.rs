//! The coordinator's settings: Kafka's, under names that follow Kafka's, and the limits that Kafka leaves unstated.

use std::sync::Arc;

use crate::{Connections, Load};

/// The longest id or name. Kafka's records give a string two bytes for its length.
pub(crate) const MAX_STRING_BYTES: usize = i16::MAX as usize;

/// Settings shared by all of a broker's coordinators.
#[derive(Clone, Debug)]
pub struct Config {
    /// `group.min.session.timeout.ms`
    pub min_session_timeout_ms: i32,
    /// `group.max.session.timeout.ms`
    pub max_session_timeout_ms: i32,
    /// `group.initial.rebalance.delay.ms`
    pub initial_rebalance_delay_ms: i32,
    /// `group.max.size`
    pub max_size: usize,
    /// `offset.metadata.max.bytes`
    pub offset_metadata_max_bytes: usize,
    /// `offsets.retention.minutes`, in milliseconds.
    pub offsets_retention_ms: i64,
    /// `offsets.retention.check.interval.ms`
    pub offsets_retention_check_interval_ms: u64,
    /// How long a dynamic member outlives its connection, unless it is heard on another. Its next heartbeat must also
    /// be late by half of this. `None`: as on Kafka, it stays for the rest of its session.
    pub disconnect_grace_ms: Option<u64>,
    /// Coordinators that share a config share them.
    pub connections: Arc<Connections>,
    pub consumer: ConsumerConfig,
    pub limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            min_session_timeout_ms: 6_000,
            max_session_timeout_ms: 1_800_000,
            initial_rebalance_delay_ms: 0,
            max_size: i32::MAX as usize,
            offset_metadata_max_bytes: 4096,
            offsets_retention_ms: 7 * 24 * 60 * 60 * 1000,
            offsets_retention_check_interval_ms: 600_000,
            disconnect_grace_ms: None,
            connections: Arc::default(),
            consumer: ConsumerConfig::default(),
            limits: Limits::default(),
        }
    }
}

/// Settings for KIP-848 groups.
#[derive(Clone, Debug)]
pub struct ConsumerConfig {
    /// `group.consumer.session.timeout.ms`
    pub session_timeout_ms: i32,
    /// `group.consumer.heartbeat.interval.ms`. `None`: as short as `heartbeats_per_second` allows.
    pub heartbeat_interval_ms: Option<i32>,
    /// `group.consumer.max.size`
    pub max_size: usize,
    /// `group.consumer.assignors`: names from [`assignors::ALL`](crate::assignors::ALL), the default first.
    pub assignors: Vec<String>,
    /// `group.consumer.migration.policy`
    pub migration_policy: MigrationPolicy,
    /// The broker's budget for stable groups; changing groups have as much again. No interval exceeds 5 s for it.
    pub heartbeats_per_second: usize,
    /// What that budget is spread over. Coordinators that share a config share it.
    pub load: Arc<Load>,
    /// A group with more members, partitions and subscribed topics than this, together, is assigned by a job.
    pub inline_assignment_max_work: usize,
    /// A step matches a group's regexes itself while their compiled bytes, times the bytes of the names to try, stay
    /// below this. The default is a few milliseconds at worst.
    pub inline_matching_max_work: usize,
}

impl Default for ConsumerConfig {
    fn default() -> Self {
        Self {
            session_timeout_ms: 45_000,
            heartbeat_interval_ms: None,
            max_size: i32::MAX as usize,
            assignors: vec!["uniform".to_owned(), "range".to_owned()],
            migration_policy: MigrationPolicy::Bidirectional,
            heartbeats_per_second: 2_000,
            load: Arc::default(),
            inline_assignment_max_work: 1_000,
            inline_matching_max_work: 32 << 20,
        }
    }
}

/// Which way a group with members may change protocol. An empty group always may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MigrationPolicy {
    Bidirectional,
    Upgrade,
    Downgrade,
    Disabled,
}

/// Bounds on what clients can make a coordinator keep, each with the error given past it.
#[derive(Clone, Debug)]
pub struct Limits {
    /// Groups in one coordinator: POLICY_VIOLATION.
    pub groups: usize,
    /// Members of one group, whatever `group.max.size` allows: GROUP_MAX_SIZE_REACHED.
    pub members: usize,
    /// Member ids that one group has handed out and not yet seen again: COORDINATOR_NOT_AVAILABLE, since they lapse.
    pub pending_members: usize,
    /// Protocols offered by one member: INVALID_REQUEST.
    pub member_protocols: usize,
    /// One member's protocol metadata or subscribed topic names: INVALID_REQUEST.
    pub member_metadata_bytes: usize,
    /// The same, over all members of a group: GROUP_MAX_SIZE_REACHED.
    pub group_metadata_bytes: usize,
    /// Different regexes in one group: GROUP_MAX_SIZE_REACHED.
    pub group_regexes: usize,
    /// The records of one commit: INVALID_COMMIT_OFFSET_SIZE.
    pub commit_bytes: usize,
    /// The events in one group's history, and their size. Past either, the oldest go.
    pub group_history_events: usize,
    pub group_history_bytes: usize,
    /// The histories of all groups. Each coordinator has an equal share.
    pub history_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            groups: 1_000_000,
            members: 100_000,
            pending_members: 100_000,
            member_protocols: 100,
            member_metadata_bytes: 4 << 20,
            group_metadata_bytes: 128 << 20,
            group_regexes: 256,
            commit_bytes: 64 << 20,
            group_history_events: 500,
            group_history_bytes: 256 << 10,
            history_bytes: 64 << 20,
        }
    }
}

/// A group's own settings, where they override the broker's.
#[derive(Clone, Copy, Debug, Default)]
pub struct GroupConfig {
    /// `consumer.session.timeout.ms`
    pub session_timeout_ms: Option<i32>,
    /// `consumer.heartbeat.interval.ms`
    pub heartbeat_interval_ms: Option<i32>,
}
