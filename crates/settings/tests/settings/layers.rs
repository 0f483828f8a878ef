//! Flags over variables over the file, and synonyms across them.

use std::path::Path;

use kohort_settings::{Sources, keys};

use crate::{assert_mentions, assert_refused, load, load_with, overrides};

fn variable(name: &str, value: &str) -> Sources {
    Sources::new().variables([(name, value)])
}

#[test]
fn nothing_needs_setting() {
    let settings = Sources::new().load().unwrap();
    assert_eq!(settings.data_dir(), Path::new("./kohort-data"));
    assert_eq!((settings.get(keys::NODE_ID), settings.get(keys::GROUP_INITIAL_REBALANCE_DELAY_MS)), (1, 0));
    assert_eq!(settings.get(keys::BROKER_RACK), None);
    assert!(settings.get(keys::KOHORT_FSYNC) && !settings.is_set(keys::KOHORT_FSYNC));
}

#[test]
fn a_higher_layer_wins_whatever_the_order_of_calls() {
    let partitions = |sources| load_with("num.partitions=2", sources).unwrap().get(keys::NUM_PARTITIONS);
    assert_eq!(partitions(Sources::new()), 2);
    assert_eq!(partitions(variable("KAFKA_NUM_PARTITIONS", "3")), 3);
    assert_eq!(partitions(Sources::new().set("num.partitions", "4").variables([("KAFKA_NUM_PARTITIONS", "3")])), 4);
    assert!(load_with("num.partitions=many", Sources::new().set("num.partitions", "4")).is_ok());
}

#[test]
fn a_bad_value_is_named_with_its_place_and_what_is_allowed() {
    assert_refused("\nnum.partitions=0", &["num.partitions", "\"0\"", "from 1 to", "server.properties, line 2"]);
    assert_refused("num.partitions=2147483648", &["2147483647"]);
    let error = variable("KAFKA_KOHORT_FSYNC", "yes").load().unwrap_err();
    assert_mentions(error, &["kohort.fsync", "\"yes\"", "true or false", "variable KAFKA_KOHORT_FSYNC"]);
    let error = Sources::new().override_flag("kohort.log.format", "\u{1b}[2J").load().unwrap_err();
    assert_mentions(error, &["\\u{1b}[2J", "text, json", "--override"]);
}

#[test]
fn the_variables_of_containers_pass_quietly() {
    let names =
        ["KAFKA_HEAP_OPTS", "KAFKA_OPTS", "KAFKA_JMX_PORT", "KAFKA_REST_HOST_NAME", "KAFKA_ZOOKEEPER_CONNECT", "PATH"];
    let sources = variable("KAFKA_LOG_FLUSH_INTERVAL_MESSAGES", "9223372036854775807");
    let settings = sources.variables(names.map(|name| (name, "x"))).load().unwrap();
    assert_eq!(settings.warnings(), []);
    assert!(settings.get(keys::KOHORT_FSYNC));
    assert_mentions(&variable("KAFKA_A_B__C___D", "x").load().unwrap().warnings()[0], &["\"a.b_c-d\""]);
}

#[test]
fn an_unknown_name_warns_and_suggests_the_nearest() {
    let meant = [
        ("num.partitons", "num.partitions"),
        ("retention.ms", "log.retention.ms"),
        ("KAFKA_NUM_PARTITIONS", "num.partitions"),
        ("advertised.host.name", "advertised.listeners"),
    ];
    for (written, meant) in meant {
        assert_mentions(&load(format!("{written}=3")).warnings()[0], &[&written.to_lowercase(), meant, "line 1"]);
    }
    assert_eq!(load("colour.of.the.sky=3").warnings()[0].message, "Unknown setting \"colour.of.the.sky\" is ignored");
}

#[test]
fn the_finer_unit_wins_within_a_layer_and_the_higher_layer_across_them() {
    let retention = |file, sources| load_with(file, sources).unwrap().topic_config(&overrides([])).retention_ms;
    assert_eq!(retention("log.retention.hours=2", Sources::new()), Some(7_200_000));
    assert_eq!(retention("log.retention.hours=-1", Sources::new()), None);
    assert_eq!(retention("log.retention.minutes=2\nlog.retention.hours=2", Sources::new()), Some(120_000));
    assert_eq!(retention("log.retention.ms=5\nlog.retention.minutes=2", Sources::new()), Some(5));

    let settings = load_with("log.retention.ms=5", variable("KAFKA_LOG_RETENTION_HOURS", "1")).unwrap();
    assert_eq!(settings.get(keys::LOG_RETENTION_MS), 3_600_000);
    assert_mentions(&settings.warnings()[0], &["log.retention.ms gives way", "KAFKA_LOG_RETENTION_HOURS"]);
}

#[test]
fn the_data_directory_follows_the_layers() {
    let directory = |file, sources| load_with(file, sources).unwrap().data_dir().to_owned();
    assert_eq!(directory("log.dirs=/a\nlog.dir=/b", Sources::new()), Path::new("/a"));
    assert_eq!(directory("log.dirs=/a", variable("KAFKA_LOG_DIR", "/b")), Path::new("/b"));
    assert_eq!(directory("log.dirs=/a,/b", Sources::new().data_dir("/c, d").set("log.dirs", "/e")), Path::new("/c, d"));
    assert!(Sources::new().data_dir("").load().is_err());
}

#[test]
fn the_two_ids_fill_in_for_each_other() {
    let ids = |file, sources| {
        let settings = load_with(file, sources).unwrap();
        (settings.get(keys::NODE_ID), settings.get(keys::BROKER_ID))
    };
    assert_eq!(ids("broker.id=0", Sources::new()), (0, 0));
    assert_eq!(ids("node.id=7\nbroker.id=-1", Sources::new()), (7, 7));
    assert_eq!(ids("node.id=7", variable("KAFKA_BROKER_ID", "8")), (8, 8));
    assert_refused("node.id=7\nbroker.id=8", &["must equal", "line 1", "line 2"]);
}

#[test]
fn request_memory_always_has_a_limit_that_fits_one_request() {
    assert_eq!(load("queued.max.request.bytes=-1").request_memory_bytes(), 128 << 20);
    assert_eq!(load("queued.max.request.bytes=200000000").request_memory_bytes(), 200_000_000);
    assert_eq!(load("socket.request.max.bytes=1000000000").request_memory_bytes(), 1_000_000_000);
    assert_refused("queued.max.request.bytes=1000", &["at least socket.request.max.bytes"]);
}

#[test]
fn assignors_go_by_short_or_class_name() {
    let settings =
        load("group.consumer.assignors=org.apache.kafka.coordinator.group.assignor.RangeAssignor, RoundRobin");
    assert_eq!(settings.get(keys::GROUP_CONSUMER_ASSIGNORS), ["range", "roundrobin"]);
    assert_refused("group.consumer.assignors=com.example.Mine", &["uniform, range, roundrobin"]);
}

#[test]
fn a_higher_layer_wins_however_a_listeners_name_is_spelled() {
    let sources = variable("KAFKA_LISTENER_NAME_SASL_SSL_SSL_CLIENT_AUTH", "required");
    let settings = load_with("listener.name.sasl_ssl.ssl.client.auth=none", sources).unwrap();
    assert_eq!(settings.security().map(|(_, value)| value).collect::<Vec<_>>(), ["required"]);
}
