//! Files as people save them.

use std::path::Path;

use kohort_settings::{Origin, Sources, keys};

use crate::{assert_mentions, assert_refused, load, overrides};

const CLEAN: &str =
    "num.partitions=6\nlog.dirs=/data/é\nlog.message.timestamp.type=LogAppendTime\nkohort.fsync=false\n";

#[test]
fn untidy_files_read_like_a_clean_one() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1_comment = [b"# caf\xe9\n", CLEAN.as_bytes()].concat();
    let texts = [
        CLEAN.to_owned(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', " \t\n\n  "),
        CLEAN.replace('\n', "\u{a0}\n\u{feff}"),
        CLEAN.replace('=', " = "),
        CLEAN.replace('=', ": "),
        CLEAN.replace('=', "=\\\n    "),
        CLEAN.replace('é', "\\u00e9"),
        CLEAN.to_uppercase().replace("/DATA/É", "/data/é"),
        CLEAN.trim_end().to_owned() + "\\",
        format!("\u{feff}{CLEAN}"),
        format!("# From C:\\users\\me\\\n! num.partitions=1\nnum.partitions=2\n{CLEAN}"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1_comment]) {
        let settings = load(&bytes);
        let read = (settings.get(keys::NUM_PARTITIONS), settings.data_dir(), settings.get(keys::KOHORT_FSYNC));
        assert_eq!(read, (6, Path::new("/data/é"), false), "{}", bytes.escape_ascii());
        assert!(settings.topic_config(&overrides([])).log_append_time);
        assert_eq!(settings.warnings(), []);
    }
}

#[test]
fn what_cannot_be_read_safely_is_named() {
    assert_refused("\nlog.dirs=/data # the big disk", &["log.dirs", "comment", "line 2"]);
    assert_refused("log.dirs=\"/data\"", &["log.dirs", "quotes"]);
    assert_refused("\"log.dirs\"=/data", &["Stray characters", "log.dirs"]);
    assert_refused("log.dirs\u{a0}/data", &["Stray characters", "log.dirs"]);
    assert_refused(b"log.dirs=/caf\xe9", &["log.dirs", "UTF-8"]);
    assert_refused(b"a\0=\0b\0", &["UTF-8"]);
    assert_refused("\n\nlog.dirs=C:\\users", &["escape", "line 3"]);
    assert_refused("#".repeat((1 << 20) + 1), &["limit"]);
    assert_mentions(Sources::new().file("no/such.properties").load().unwrap_err(), &["Cannot read", "no/such"]);
}

#[test]
fn a_value_remembers_its_line() {
    let settings = load("# one\r\nlog.dirs=\\\r\n /data\r\nnum.partitions=2\r\n");
    assert!(matches!(settings.origin(keys::NUM_PARTITIONS), Origin::File { line: Some(4), .. }));
    assert_eq!(settings.origin(keys::NODE_ID), &Origin::Default);
}

#[test]
fn the_example_shows_the_defaults() {
    let example = load(include_str!("../../../../config/server.properties"));
    assert_eq!(example.warnings(), []);
    let values = |settings: &kohort_settings::Settings| {
        let entries = settings.describe(kohort_settings::Resource::Broker, &overrides([]), &[]);
        let entries =
            entries.into_iter().filter(|entry| entry.name != "log.dirs").map(|entry| (entry.name, entry.value));
        (entries.collect::<Vec<_>>(), settings.data_dir().to_owned())
    };
    assert_eq!(values(&example), values(&load("")));
}

#[test]
fn a_combined_kafka_node_starts_without_a_warning() {
    for quorum in ["controller.quorum.voters=1@localhost:9093", "controller.quorum.bootstrap.servers=localhost:9093"] {
        let settings = load(format!(
            "{quorum}
            node.id=1
            process.roles=broker,controller
            listeners=PLAINTEXT://:9092,CONTROLLER://:9093
            advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
            controller.listener.names=CONTROLLER
            inter.broker.listener.name=PLAINTEXT
            listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
            log.dirs=/tmp/logs
            num.io.threads=8
            socket.send.buffer.bytes=102400
            share.coordinator.state.topic.min.isr=1
            transaction.state.log.replication.factor=1"
        ));
        assert_eq!(settings.warnings(), []);
        assert_eq!(crate::listeners::shown(&settings), ["PLAINTEXT *:9092 as localhost:9092"]);
    }
}
