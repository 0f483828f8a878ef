//! CreateTopics, AlterConfigs and IncrementalAlterConfigs. The codes are Kafka 4.4's answers.

use kohort_settings::Operation::{self, Append, Delete, Set, Subtract};
use kohort_settings::Resource::{self, Broker, ClusterDefault, Group, Topic};
use kohort_settings::{Compression, GroupConfig, Overrides, Refusal, Sources, TopicConfig, keys};

use crate::{assert_mentions, load, overrides};

const INVALID_CONFIG: i16 = 40;
const INVALID_REQUEST: i16 = 42;

fn alter(resource: Resource, changes: &[(&str, Operation, Option<&str>)]) -> Result<Overrides, Refusal> {
    Sources::new().load().unwrap().alter(resource, &overrides([]), changes.iter().copied())
}

/// What is stored for one change, or the error code.
fn stored(resource: Resource, name: &str, operation: Operation, value: &str) -> Result<String, i16> {
    alter(resource, &[(name, operation, Some(value))]).map(|next| next[name].clone()).map_err(|refusal| refusal.code())
}

#[test]
fn values_are_stored_as_kafka_echoes_them() {
    for (name, written, echoed) in [
        ("retention.ms", " +5 ", "5"),
        ("retention.bytes", "-5", "-5"),
        ("preallocate", "TRUE", "true"),
        ("cleanup.policy", " compact , delete,compact", "compact,delete"),
        ("cleanup.policy", "", ""),
        ("min.cleanable.dirty.ratio", "1", "1.0"),
        ("min.cleanable.dirty.ratio", "0.0001", "1.0E-4"),
        ("leader.replication.throttled.replicas", "0:1, 1:1", "0:1,1:1"),
    ] {
        assert_eq!(stored(Topic, name, Set, written).as_deref(), Ok(echoed));
    }
}

#[test]
fn bad_topic_configs() {
    for (name, value) in [
        ("retention.ms", ""),
        ("retention.ms", "-2"),
        ("Retention.ms", "1"),
        ("log.retention.ms", "1"),
        ("cleanup.policy", "Compact"),
        ("cleanup.policy", "compact,"),
        ("compression.type", "none"),
        ("compression.gzip.level", "0"),
        ("segment.bytes", "1048575"),
        ("min.cleanable.dirty.ratio", "1.1"),
        ("remote.storage.enable", "true"),
        ("leader.replication.throttled.replicas", "x"),
    ] {
        assert_eq!(stored(Topic, name, Set, value), Err(INVALID_CONFIG), "{name}={value}");
    }
    let lags = [("min.compaction.lag.ms", Set, Some("10")), ("max.compaction.lag.ms", Set, Some("5"))];
    assert_eq!(alter(Topic, &lags).unwrap_err().code(), INVALID_CONFIG);
    assert_mentions(alter(Topic, &[("retension.ms", Set, Some("1"))]).unwrap_err(), &["did you mean retention.ms?"]);
}

#[test]
fn malformed_requests() {
    let twice = [("retention.ms", Set, Some("1")), ("retention.ms", Delete, None)];
    for changes in
        [&twice[..], &[("retention.ms", Set, None)], &[("nope", Set, Some("1")), ("cleanup.policy", Append, None)]]
    {
        assert_eq!(alter(Topic, changes).unwrap_err().code(), INVALID_REQUEST);
    }
    assert_eq!([0, 1, 2, 3].map(Operation::try_from), [Set, Delete, Append, Subtract].map(Ok));
    assert_eq!([-1, 4].map(|code| Operation::try_from(code).unwrap_err().code()), [INVALID_REQUEST; 2]);
}

#[test]
fn create_topics_is_judged_a_little_differently() {
    let settings = load("");
    assert_eq!(settings.new_topic([("retention.ms", None)]).unwrap_err().code(), INVALID_CONFIG);
    let twice = [("retention.ms", Some("1")), ("retention.ms", Some("2"))];
    assert_eq!(settings.new_topic(twice), Ok(overrides([("retention.ms", "2")])));
    assert_eq!(settings.replace(Topic, twice).unwrap_err().code(), INVALID_REQUEST);
}

#[test]
fn lists_start_from_the_default_and_ignore_repeats() {
    assert_eq!(stored(Topic, "cleanup.policy", Append, "compact, delete").as_deref(), Ok("delete,compact"));
    assert_eq!(stored(Topic, "cleanup.policy", Subtract, "delete").as_deref(), Ok(""));
    assert_eq!(stored(Topic, "cleanup.policy", Append, "shred"), Err(INVALID_CONFIG));
    assert_eq!(stored(Topic, "retention.ms", Subtract, "1"), Err(INVALID_CONFIG));
    assert_eq!(stored(Broker, "log.retention.ms", Append, "1"), Err(INVALID_CONFIG));

    let current = overrides([("cleanup.policy", "compact"), ("retention.ms", "1"), ("segment.ms", "2")]);
    let changes = [("cleanup.policy", Append, Some("delete")), ("retention.ms", Delete, None), ("nope", Delete, None)];
    let expected = overrides([("cleanup.policy", "compact,delete"), ("segment.ms", "2")]);
    assert_eq!(load("").alter(Topic, &current, changes), Ok(expected));
}

#[test]
fn what_is_stored_is_bounded() {
    let name = "leader.replication.throttled.replicas";
    let pairs = |broker| (0..4000).map(|partition| format!("{partition}:{broker}")).collect::<Vec<_>>().join(",");
    let current = alter(Topic, &[(name, Set, Some(&pairs(1)))]).unwrap();
    assert_mentions(load("").alter(Topic, &current, [(name, Append, Some(&*pairs(2)))]).unwrap_err(), &["32767"]);

    assert_eq!(stored(Broker, &"x".repeat(256), Set, "1"), Err(INVALID_REQUEST));
    let full = (0..1000).map(|number| (format!("x{number}"), String::new())).collect();
    assert_mentions(load("").alter(Broker, &full, [("more", Set, Some("1"))]).unwrap_err(), &["limit is 1000"]);
}

#[test]
fn brokers() {
    for resource in [Broker, ClusterDefault] {
        assert_eq!(stored(resource, "log.retention.ms", Set, "5").as_deref(), Ok("5"));
        assert_eq!(stored(resource, "my.password", Set, "hunter2").as_deref(), Ok(""));
        for (name, value) in
            [("log.retention.ms", "x"), ("log.retention.ms", "0"), ("num.partitions", "3"), ("ssl.key.password", "x")]
        {
            assert_eq!(stored(resource, name, Set, value), Err(INVALID_REQUEST), "{name}={value}");
        }
    }
}

#[test]
fn broker_overrides_replace_earlier_ones_and_skip_what_is_not_allowed() {
    let none = overrides([]);
    let altered = load("max.connections=5").with_broker_overrides(&none, &overrides([("max.connections", "6")]));
    assert_eq!(altered.get(keys::MAX_CONNECTIONS), 6);
    let again = altered.with_broker_overrides(&overrides([("max.connections", "x"), ("node.id", "9")]), &none);
    assert_eq!((again.get(keys::MAX_CONNECTIONS), again.get(keys::NODE_ID)), (5, 1));
}

#[test]
fn groups() {
    let session = "consumer.session.timeout.ms";
    for (name, value) in
        [(session, "44999"), (session, "60001"), ("consumer.heartbeat.interval.ms", "15001"), ("x", "1")]
    {
        assert_eq!(stored(Group, name, Set, value), Err(INVALID_CONFIG), "{name}={value}");
    }
    let own =
        alter(Group, &[(session, Set, Some("60000")), ("consumer.heartbeat.interval.ms", Set, Some("100"))]).unwrap();
    let timers = |session_timeout_ms, heartbeat_interval_ms| GroupConfig { session_timeout_ms, heartbeat_interval_ms };
    assert_eq!(load("").group_config(&overrides([])), timers(45_000, None));
    assert_eq!(load("").group_config(&own), timers(60_000, Some(100)));
    assert_eq!(load("group.consumer.max.session.timeout.ms=50000").group_config(&own), timers(45_000, None));
}

#[test]
fn a_topic_takes_each_config_from_the_strongest_place() {
    let settings = load("log.roll.hours=1\nmessage.max.bytes=1\nlog.retention.bytes=1\ncompression.type=gzip");
    let cluster = overrides([("message.max.bytes", "2"), ("log.retention.bytes", "2"), ("compression.type", "lz4")]);
    let node = overrides([("log.retention.bytes", "3"), ("compression.type", "snappy")]);
    let own = overrides([("compression.type", "zstd"), ("cleanup.policy", "compact"), ("retention.ms", "-1")]);
    let expected = TopicConfig {
        delete: false,
        compact: true,
        retention_ms: None,
        retention_bytes: Some(3),
        segment_bytes: 1 << 30,
        segment_ms: 3_600_000,
        max_message_bytes: 2,
        log_append_time: false,
        message_timestamp_before_max_ms: i64::MAX,
        message_timestamp_after_max_ms: 3_600_000,
        min_cleanable_dirty_ratio: 0.5,
        min_compaction_lag_ms: 0,
        max_compaction_lag_ms: i64::MAX,
        delete_retention_ms: 86_400_000,
        compression: Compression::Zstd,
        min_insync_replicas: 1,
    };
    assert_eq!(settings.with_broker_overrides(&node, &cluster).topic_config(&own), expected);
    assert_eq!(settings.topic_config(&overrides([("internal.segment.bytes", "100")])).segment_bytes, 100);
}
