//! What stops the start, and what is never shown.

use kohort_settings::{Resource, Sources};

use crate::{assert_refused, load, load_with, overrides};

#[test]
fn security() {
    assert_refused("authorizer.class.name=a.B", &["StandardAuthorizer", "line 1"]);
    let authorizer = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\n";
    assert_refused(format!("{authorizer}super.users=admin"), &["User:alice", "line 2"]);
    assert_refused(format!("{authorizer}super.users=User:a, User:b"), &["semicolons", "line 2"]);
    assert_eq!(
        load(format!("{authorizer}super.users=User:a ; User:CN=b,O=c;")).super_users(),
        ["User:a", "User:CN=b,O=c"]
    );
    assert_eq!(load("super.users=User:CN=secret-store,O=a.keystone;User:CN=secrets").super_users().len(), 2);
    assert_refused("super.users=User:CN=a\\\nssl.key.password=hunter2", &["stray backslash"]);
    assert_refused("create.topic.policy.class.name=a.B", &["not be enforced"]);
    assert_eq!(load("authorizer.class.name=\nsecurity.inter.broker.protocol=PLAINTEXT").warnings(), []);
}

#[test]
fn storage() {
    assert_refused("log.dirs=/a,/b", &["log.dirs", "exactly one directory"]);
    assert_refused("log.dir=", &["log.dir:", "exactly one directory"]);
    assert_refused("remote.log.storage.system.enable=true", &["tiered storage"]);
    assert_refused("log.retention.hours=0", &["log.retention.hours", "-1 means no limit"]);
}

#[test]
fn contradictions() {
    assert_refused("group.min.session.timeout.ms=2000000", &["at most group.max.session.timeout.ms", "line 1"]);
    assert_refused("group.consumer.session.timeout.ms=10000", &["at least group.consumer.min.session.timeout.ms"]);
    assert_refused("group.consumer.heartbeat.interval.ms=15001", &["at most"]);
    assert_refused("group.consumer.min.session.timeout.ms=1\ngroup.consumer.session.timeout.ms=5000", &["less than"]);
    assert_refused("group.coordinator.rebalance.protocols=consumer", &["classic"]);
    assert_refused("group.consumer.assignors=", &["at least one"]);
    assert_refused("log.cleaner.min.compaction.lag.ms=2\nlog.cleaner.max.compaction.lag.ms=1", &["at least"]);
}

#[test]
fn the_minimum_heartbeat_binds_only_when_set() {
    let quick = "group.consumer.heartbeat.interval.ms=100\n";
    assert_eq!(load(quick).group_config(&overrides([])).heartbeat_interval_ms, Some(100));
    assert_refused(format!("{quick}group.consumer.min.heartbeat.interval.ms=5000"), &["at least", "line 1"]);
}

#[test]
fn secrets_are_never_shown() {
    for file in [
        "ssl.keystore.password=hunter2",
        "listener.name.a.plain.sasl.jaas.config=Module required password=\"hunter2\";",
        "sasl.jaas.config=Module required\n  user_admin=\"hunter2\";",
        "ssl.keystore.key=-----BEGIN PRIVATE KEY-----\nhunter2+abc==\n-----END PRIVATE KEY-----",
        "sl.key.pasword=hunter2",
        "num.partitions=1\\\nssl.key.password=hunter2",
        "broker.rack=a\\\nssl.key.password=hunter2",
    ] {
        let shown = match load_with(file, Sources::new()) {
            Ok(settings) => format!("{settings:?} {:?}", settings.describe(Resource::Broker, &overrides([]), &[])),
            Err(problem) => format!("{problem:?}"),
        };
        assert!(!shown.contains("hunter2"), "{file}");
    }
}
