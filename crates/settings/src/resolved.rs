//! The configs in force for one topic or one group, as plain values.

use crate::keys::*;
use crate::{Key, Overrides, Resource, Settings, Typed};

/// The codec that a topic's batches are stored in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Whichever the producer used.
    Producer,
    Uncompressed,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

/// What the log acts on. Fields have the names of Kafka's topic configs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TopicConfig {
    /// `cleanup.policy` includes `delete`.
    pub delete: bool,
    /// `cleanup.policy` includes `compact`.
    pub compact: bool,
    /// `None` is no limit.
    pub retention_ms: Option<i64>,
    /// `None` is no limit.
    pub retention_bytes: Option<u64>,
    pub segment_bytes: u64,
    pub segment_ms: i64,
    pub max_message_bytes: usize,
    /// `message.timestamp.type` is `LogAppendTime`.
    pub log_append_time: bool,
    pub message_timestamp_before_max_ms: i64,
    pub message_timestamp_after_max_ms: i64,
    pub min_cleanable_dirty_ratio: f64,
    pub min_compaction_lag_ms: i64,
    pub max_compaction_lag_ms: i64,
    pub delete_retention_ms: i64,
    pub compression: Compression,
    pub min_insync_replicas: i32,
}

/// The timers of a KIP-848 group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupConfig {
    pub session_timeout_ms: i32,
    /// `None` if neither the group nor the broker sets it, which leaves the choice to the coordinator.
    pub heartbeat_interval_ms: Option<i32>,
}

impl Settings {
    /// A topic's overrides, over this broker's, over the cluster default's, over the settings given at the start.
    pub fn topic_config(&self, overrides: &Overrides) -> TopicConfig {
        let long = |key| self.overridden::<i64>(Resource::Topic, overrides, key);
        let int = |key| self.overridden::<i32>(Resource::Topic, overrides, key);
        let word = |key| self.overridden::<String>(Resource::Topic, overrides, key);
        let policy = self.overridden(Resource::Topic, overrides, LOG_CLEANUP_POLICY);
        let small_segment_bytes = self.overridden(Resource::Topic, overrides, INTERNAL_SEGMENT_BYTES);
        TopicConfig {
            delete: policy.iter().any(|item| item == "delete"),
            compact: policy.iter().any(|item| item == "compact"),
            retention_ms: Some(long(LOG_RETENTION_MS)).filter(|ms| *ms >= 0),
            retention_bytes: long(LOG_RETENTION_BYTES).try_into().ok(),
            segment_bytes: small_segment_bytes.unwrap_or_else(|| int(LOG_SEGMENT_BYTES)).unsigned_abs().into(),
            segment_ms: long(LOG_ROLL_MS),
            max_message_bytes: int(MESSAGE_MAX_BYTES).unsigned_abs() as usize,
            log_append_time: word(LOG_MESSAGE_TIMESTAMP_TYPE) == "LogAppendTime",
            message_timestamp_before_max_ms: long(LOG_MESSAGE_TIMESTAMP_BEFORE_MAX_MS),
            message_timestamp_after_max_ms: long(LOG_MESSAGE_TIMESTAMP_AFTER_MAX_MS),
            min_cleanable_dirty_ratio: self.overridden(Resource::Topic, overrides, LOG_CLEANER_MIN_CLEANABLE_RATIO),
            min_compaction_lag_ms: long(LOG_CLEANER_MIN_COMPACTION_LAG_MS),
            max_compaction_lag_ms: long(LOG_CLEANER_MAX_COMPACTION_LAG_MS),
            delete_retention_ms: long(LOG_CLEANER_DELETE_RETENTION_MS),
            compression: match word(COMPRESSION_TYPE).as_str() {
                "uncompressed" => Compression::Uncompressed,
                "gzip" => Compression::Gzip,
                "snappy" => Compression::Snappy,
                "lz4" => Compression::Lz4,
                "zstd" => Compression::Zstd,
                _ => Compression::Producer,
            },
            min_insync_replicas: int(MIN_INSYNC_REPLICAS),
        }
    }

    /// A group's overrides, over the broker's settings. Overrides that a restart has put out of bounds do not apply.
    pub fn group_config(&self, overrides: &Overrides) -> GroupConfig {
        let none = Overrides::new();
        let overrides = if crate::checks::group_timers(self, overrides).is_ok() { overrides } else { &none };
        let heartbeat = GROUP_CONSUMER_HEARTBEAT_INTERVAL_MS;
        GroupConfig {
            session_timeout_ms: self.overridden(Resource::Group, overrides, GROUP_CONSUMER_SESSION_TIMEOUT_MS),
            heartbeat_interval_ms: own(Resource::Group, overrides, heartbeat)
                .or_else(|| self.is_set(heartbeat).then(|| self.get(heartbeat))),
        }
    }

    pub(crate) fn overridden<T: Typed>(&self, resource: Resource, overrides: &Overrides, key: Key<T>) -> T {
        own(resource, overrides, key).unwrap_or_else(|| self.get(key))
    }
}

fn own<T: Typed>(resource: Resource, overrides: &Overrides, key: Key<T>) -> Option<T> {
    T::read(Some(overrides.get(key.row().name_on(resource)?)?))
}
