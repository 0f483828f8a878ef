//! DescribeConfigs, AlterConfigs and IncrementalAlterConfigs.

use alter_configs_request::{AlterConfigsResource, AlterableConfig};

use crate::support::*;

const BOOLEAN: i8 = 1;
const STRING: i8 = 2;
const INT: i8 = 3;
const LONG: i8 = 5;
const DOUBLE: i8 = 6;
const LIST: i8 = 7;

/// Each standard key of a topic, with its type, its default and another legal value.
const TOPIC_KEYS: [(&str, i8, &str, &str); 25] = [
    ("cleanup.policy", LIST, "delete", "compact"),
    ("compression.gzip.level", INT, "-1", "5"),
    ("compression.lz4.level", INT, "9", "5"),
    ("compression.type", STRING, "producer", "lz4"),
    ("compression.zstd.level", INT, "3", "5"),
    ("delete.retention.ms", LONG, "86400000", "5"),
    ("file.delete.delay.ms", LONG, "60000", "5"),
    ("flush.messages", LONG, "9223372036854775807", "5"),
    ("flush.ms", LONG, "9223372036854775807", "5"),
    ("index.interval.bytes", INT, "4096", "5"),
    ("max.compaction.lag.ms", LONG, "9223372036854775807", "6"),
    ("max.message.bytes", INT, "1048588", "5"),
    ("message.timestamp.after.max.ms", LONG, "3600000", "5"),
    ("message.timestamp.before.max.ms", LONG, "9223372036854775807", "5"),
    ("message.timestamp.type", STRING, "CreateTime", "LogAppendTime"),
    ("min.cleanable.dirty.ratio", DOUBLE, "0.5", "0.25"),
    ("min.compaction.lag.ms", LONG, "0", "5"),
    ("min.insync.replicas", INT, "1", "2"),
    ("preallocate", BOOLEAN, "false", "true"),
    ("retention.bytes", LONG, "-1", "5"),
    ("retention.ms", LONG, "604800000", "-1"),
    ("segment.bytes", INT, "1073741824", "1048576"),
    ("segment.index.bytes", INT, "10485760", "1024"),
    ("segment.ms", LONG, "604800000", "5"),
    ("unclean.leader.election.enable", BOOLEAN, "false", "true"),
];

fn replace_configs(topic: &str, configs: &[(&str, Option<&str>)]) -> AlterConfigsRequest {
    let config =
        |&(key, value): &(_, Option<_>)| AlterableConfig::default().with_name(text(key)).with_value(value.map(text));
    let resource = AlterConfigsResource::default()
        .with_resource_type(TOPIC)
        .with_resource_name(text(topic))
        .with_configs(configs.iter().map(config).collect());
    AlterConfigsRequest::default().with_resources(vec![resource])
}

#[test]
fn a_topic_has_kafkas_defaults() {
    let client = Client::start();
    let topic = client.topic(1);
    for (key, kind, default, _) in TOPIC_KEYS {
        let config = client.config(TOPIC, &topic.name, key);
        assert_eq!((config.value.as_deref(), config.config_type), (Some(default), kind), "{key}");
        assert_eq!((config.read_only, config.is_sensitive), (false, false), "{key}");
        // Kafka's first start turns this one into a cluster-wide setting.
        assert!(config.config_source == FROM_DEFAULT || key == "min.insync.replicas", "{key}");
    }
}

#[test]
fn every_standard_key_is_accepted_and_echoed() {
    let client = Client::start();
    let name = client.topic(1).name;
    assert_eq!(client.change(TOPIC, &name, &TOPIC_KEYS.map(|(key, _, _, value)| (SET, key, value))), NONE);
    until(TOPIC_KEYS.map(|(key, _, _, value)| format!("{key}={value}")), || client.overrides(&name));
}

#[test]
fn every_version_describes_the_keys_asked_for_or_all() {
    let client = Client::start();
    let name = client.topic_with(&[("retention.ms", " 5000 ")]).name;
    for version in versions::<DescribeConfigsRequest>() {
        let describe = |request: DescribeConfigsRequest| only(client.call(version, &request).results);
        let result = describe(describe_configs(TOPIC, &name, &["retention.ms", "no.such.key"]));
        assert_eq!((result.error_code, result.resource_type, result.resource_name), (NONE, TOPIC, text(&name)));
        let config = only(result.configs);
        assert_eq!((config.value, config.config_source, config.synonyms), (Some(text("5000")), FROM_TOPIC, vec![]));
        let mut request = describe_configs(TOPIC, &name, &[]);
        let all = describe(request.clone()).configs.len();
        request.resources[0].configuration_keys = None;
        assert!(all >= TOPIC_KEYS.len() && all == describe(request).configs.len());
    }
}

#[test]
fn synonyms_run_from_the_value_in_force_to_the_default() {
    let client = Client::start();
    let (topic, node) = (client.topic_with(&[("max.message.bytes", "5000")]).name, client.node_id().to_string());
    let synonyms = |kind, name, key| -> Vec<_> {
        let synonyms = client.config(kind, name, key).synonyms.into_iter();
        synonyms.map(|synonym| format!("{}: {}={}", synonym.source, synonym.name, synonym.value.unwrap())).collect()
    };
    assert_eq!(synonyms(TOPIC, &topic, "cleanup.policy"), ["5: log.cleanup.policy=delete"]);
    assert_eq!(
        synonyms(TOPIC, &topic, "max.message.bytes"),
        ["1: max.message.bytes=5000", "5: message.max.bytes=1048588"]
    );
    assert_eq!(
        synonyms(BROKER, &node, "group.min.session.timeout.ms"),
        ["4: group.min.session.timeout.ms=100", "5: group.min.session.timeout.ms=6000"]
    );
}

#[test]
fn a_broker_is_described_by_its_node_id() {
    let client = Client::start();
    let node = client.node_id().to_string();
    for (key, value, source) in [
        ("group.min.session.timeout.ms", "100", FROM_FILE),
        ("auto.create.topics.enable", "true", FROM_DEFAULT),
        ("default.replication.factor", "1", FROM_DEFAULT),
        ("delete.topic.enable", "true", FROM_DEFAULT),
        ("group.max.session.timeout.ms", "1800000", FROM_DEFAULT),
        ("log.retention.hours", "168", FROM_DEFAULT),
        ("message.max.bytes", "1048588", FROM_DEFAULT),
        ("num.partitions", "1", FROM_DEFAULT),
        ("offsets.retention.minutes", "10080", FROM_DEFAULT),
        ("offsets.topic.num.partitions", "50", FROM_DEFAULT),
    ] {
        let config = client.config(BROKER, &node, key);
        assert_eq!((config.value.as_deref(), config.config_source), (Some(value), source), "{key}");
    }
    assert!(client.config(BROKER, &node, "num.partitions").read_only);
    // The empty name stands for what was set on all brokers while they ran.
    let shared = only(client.ask(&describe_configs(BROKER, "", &["num.partitions"])).results);
    assert_eq!((shared.error_code, shared.configs), (NONE, vec![]));
}

#[test]
fn a_resource_that_is_not_there_cannot_be_described_or_changed() {
    let client = Client::start();
    for (kind, name, error) in [
        (TOPIC, unique("topic").as_str(), UNKNOWN_TOPIC_OR_PARTITION),
        (BROKER, "99", INVALID_REQUEST),
        (BROKER, "one", INVALID_REQUEST),
        (99, "a", INVALID_REQUEST),
    ] {
        let result = only(client.ask(&describe_configs(kind, name, &[])).results);
        assert_eq!((result.error_code, result.configs), (error, vec![]), "{name}");
        assert_eq!(client.change(kind, name, &[(SET, "compression.type", "lz4")]), error, "{name}");
    }
    assert_eq!(only(client.ask(&describe_configs(TOPIC, "a b", &[])).results).error_code, INVALID_TOPIC_EXCEPTION);
    assert_eq!(client.change(BROKER, &client.node_id().to_string(), &[(SET, "node.id", "7")]), INVALID_REQUEST);
}

#[test]
fn alter_configs_drops_every_override_it_does_not_name() {
    let client = Client::start();
    for version in versions::<AlterConfigsRequest>() {
        let name = client.topic_with(&[("retention.ms", "5000"), ("segment.ms", "5000")]).name;
        let result = only(client.call(version, &replace_configs(&name, &[("segment.ms", Some("7000"))])).responses);
        assert_eq!((result.error_code, result.resource_type, result.resource_name), (NONE, TOPIC, text(&name)));
        until(["segment.ms=7000"], || client.overrides(&name));
    }
}

#[test]
fn incremental_changes_keep_the_other_overrides() {
    let client = Client::start();
    for version in versions::<IncrementalAlterConfigsRequest>() {
        let name = client.topic_with(&[("retention.ms", "5000"), ("segment.ms", "5000")]).name;
        let changes = [(DELETE, "retention.ms", ""), (SET, "retention.bytes", "7"), (DELETE, "flush.ms", "")];
        assert_eq!(only(client.call(version, &change_configs(TOPIC, &name, &changes)).responses).error_code, NONE);
        until(["retention.bytes=7", "segment.ms=5000"], || client.overrides(&name));
    }
}

#[test]
fn append_and_subtract_start_from_the_default() {
    let client = Client::start();
    let name = client.topic(1).name;
    for (operation, item, list) in [
        (APPEND, "compact", "delete,compact"),
        (APPEND, "compact", "delete,compact"),
        (SUBTRACT, "delete", "compact"),
        (SUBTRACT, "delete", "compact"),
        (APPEND, "compact,delete", "compact,delete"),
    ] {
        assert_eq!(client.change(TOPIC, &name, &[(operation, "cleanup.policy", item)]), NONE);
        client.catch_up();
        assert_eq!(client.overrides(&name), [format!("cleanup.policy={list}")]);
    }
}

#[test]
fn one_bad_change_voids_the_others_of_its_resource() {
    let client = Client::start();
    let name = client.topic_with(&[("flush.ms", "5")]).name;
    let good = (SET, "min.compaction.lag.ms", "10");
    for (bad, error) in [
        ((SET, "no.such.key", "1"), INVALID_CONFIG),
        ((SET, "retention.ms", "soon"), INVALID_CONFIG),
        ((SET, "retention.ms", "-2"), INVALID_CONFIG),
        ((SET, "max.message.bytes", "2147483648"), INVALID_CONFIG),
        ((SET, "segment.bytes", "1048575"), INVALID_CONFIG),
        ((SET, "min.cleanable.dirty.ratio", "1.5"), INVALID_CONFIG),
        ((SET, "compression.type", "brotli"), INVALID_CONFIG),
        ((SET, "max.compaction.lag.ms", "5"), INVALID_CONFIG),
        ((SET, "remote.storage.enable", "true"), INVALID_CONFIG),
        ((APPEND, "retention.ms", "1"), INVALID_CONFIG),
        ((APPEND, "cleanup.policy", "shred"), INVALID_CONFIG),
        (good, INVALID_REQUEST),
    ] {
        assert_eq!(client.change(TOPIC, &name, &[good, bad]), error, "{bad:?}");
    }
    let mut null = change_configs(TOPIC, &name, &[good]);
    null.resources[0].configs[0].value = None;
    assert_eq!(only(client.ask(&null).responses).error_code, INVALID_REQUEST);
    for (configs, error) in [
        (&[("no.such.key", Some("1"))][..], INVALID_CONFIG),
        (&[("retention.ms", None)], INVALID_REQUEST),
        (&[("retention.ms", Some("1")); 2], INVALID_REQUEST),
    ] {
        assert_eq!(only(client.ask(&replace_configs(&name, configs)).responses).error_code, error, "{configs:?}");
    }
    client.catch_up();
    assert_eq!(client.overrides(&name), ["flush.ms=5"]);
}

#[test]
fn resources_succeed_or_fail_apart() {
    let client = Client::start();
    let (good, bad, twice) = (client.topic(1).name, client.topic(1).name, client.topic(1).name);
    let changes = [(&twice, "5"), (&bad, "soon"), (&good, "5"), (&twice, "5")];
    let resources =
        changes.map(|(name, value)| only(change_configs(TOPIC, name, &[(SET, "flush.ms", value)]).resources));
    let reply = client.ask(&IncrementalAlterConfigsRequest::default().with_resources(resources.into()));
    let errors: Vec<_> = reply.responses.iter().map(|result| result.error_code).collect();
    assert_eq!(errors, [INVALID_REQUEST, INVALID_CONFIG, NONE, INVALID_REQUEST]);
    until(["flush.ms=5"], || client.overrides(&good));
    assert!(client.overrides(&twice).is_empty());
}

#[test]
fn validate_only_changes_no_config() {
    let client = Client::start();
    let name = client.topic_with(&[("flush.ms", "5")]).name;
    for (value, error) in [("7", NONE), ("soon", INVALID_CONFIG)] {
        let request = change_configs(TOPIC, &name, &[(SET, "flush.ms", value)]).with_validate_only(true);
        assert_eq!(only(client.ask(&request).responses).error_code, error);
        let request = replace_configs(&name, &[("flush.ms", Some(value))]).with_validate_only(true);
        assert_eq!(only(client.ask(&request).responses).error_code, error);
    }
    client.catch_up();
    assert_eq!(client.overrides(&name), ["flush.ms=5"]);
}

#[test]
fn a_change_reaches_a_partition_in_use() {
    let client = Client::start();
    let (topic, batch) = (client.topic(1), Batch::of([[0; 200]]));
    client.write(&topic, 0, &batch);
    for (operation, error) in [(SET, MESSAGE_TOO_LARGE), (DELETE, NONE)] {
        assert_eq!(client.change(TOPIC, &topic.name, &[(operation, "max.message.bytes", "100")]), NONE);
        until(error, || client.offer(&topic, batch.encode()).error_code);
    }
}
