//! The coordinator's settings: Kafka's, under names that follow Kafka's, and the limits that Kafka leaves unstated.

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
    /// How long a dynamic member outlives its connection, unless it is heard on another. `None`: as on Kafka, for
    /// the rest of its session.
    pub disconnect_grace_ms: Option<u64>,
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
            limits: Limits::default(),
        }
    }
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
    /// `consumer.assignment.interval.ms`
    pub assignment_interval_ms: Option<i32>,
}
