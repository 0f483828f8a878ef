//! What is expected here is what Kafka 4.4's tools print.

use std::process::Command;

use kohort_tests::cluster::Port;
use kohort_tests::{unique, wait_for};

use super::{BINARY, Running, assert_row, kohort, rows, run};
use crate::fixture::Fixture;

#[test]
fn an_init_script_creates_describes_grows_and_deletes_a_topic() {
    let (kafka, name) = (Fixture::start(), unique("topic"));
    let topics = |flags: &str| kafka.run(&format!("kafka kafka-topics --topic {name} {flags}"));
    let create = "--create --partitions 2 --replication-factor 1 --config retention.ms=7200000";
    assert_eq!(topics(create).ok(), format!("Created topic {name}.\n"));
    let again = topics(create).fails_with("TopicExistsException");
    assert_eq!(again.out, format!("Error while executing topic command : Topic '{name}' already exists.\n"));
    assert_eq!(topics("--create --if-not-exists").ok(), "");
    assert_eq!(topics("-list").ok(), format!("{name}\n"));
    assert_eq!(topics("--alter --partitions 3").ok(), "");
    let described = topics("--describe").ok();
    let parts = ["\tPartitionCount: 3\tReplicationFactor: ", "retention.ms=7200000", "\tPartition: 2\tLeader: "];
    assert!(parts.iter().all(|part| described.contains(part)), "{described}");
    assert_eq!(topics("--describe --unavailable-partitions").ok(), "");

    let configs = |flags: &str| kafka.run(&format!("kafka configs --entity-type topics --entity-name {name} {flags}"));
    let altered = configs("--alter --add-config cleanup.policy=[compact,delete] --delete-config retention.ms").ok();
    assert_eq!(altered, format!("Completed updating config for topic {name}.\n"));
    let start = format!("Dynamic configs for topic {name} are:\n  cleanup.policy=compact,delete sensitive=false syn");
    let described = wait_for("the config", || Some(configs("--describe").ok()).filter(|it| it.starts_with(&start)));
    assert_eq!(described.lines().count(), 2, "{described}");
    configs("--alter --add-config no.such=1").fails_with("InvalidConfigurationException");

    assert_eq!(topics("--delete").ok(), "");
    wait_for("the topic to go", || topics("--describe").out.contains("does not exist as expected").then_some(()));
    topics("--describe --if-exists").ok();
    topics("--create --zookeeper zk:2181").fails_with("Give --bootstrap-server");
}

#[test]
fn health_checks_pass_under_the_names_of_both_images() {
    let (kafka, dir) = (Fixture::start(), tempfile::tempdir().unwrap());
    let linked = |name: &str, flags: &str| {
        let path = dir.path().join(name);
        std::os::unix::fs::symlink(BINARY, &path).unwrap();
        run(Command::new(path).args(flags.split(' ')).arg(kafka.broker.bootstrap())).ok()
    };
    assert!(linked("kafka-cluster.sh", "cluster-id --bootstrap-server").starts_with("Cluster ID: "));
    assert_row(&linked("kafka-cluster", "list-endpoints -b"), "ID HOST PORT RACK STATE ENDPOINT_TYPE");
    let versions = linked("kafka-broker-api-versions", "--bootstrap-server");
    assert!(
        versions.contains(" rack: null isFenced: false) -> (\n\tProduce(0): 0 to 13 [usable: 13],\n"),
        "{versions}"
    );
    let quorum = format!("kafka metadata-quorum --bootstrap-server {} describe --status", kafka.broker.bootstrap());
    let status = run(&mut kohort(&quorum)).ok();
    let names: Vec<_> = status.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect();
    let expected = "ClusterId LeaderId LeaderEpoch HighWatermark MaxFollowerLag MaxFollowerLagTimeMs CurrentVoters";
    assert_eq!(names.join(" "), format!("{expected} CurrentObservers"));
    assert!(status.contains("\nCurrentVoters:          [{\"id\": "), "{status}");
    linked("cub", "kafka-ready 1 60 -b");
    linked("ub", "kafka-ready 1 60 --bootstrap-servers");
    let bootstrap = kafka.broker.bootstrap();
    run(&mut kohort(&format!("kafka cub kafka-ready -b {bootstrap} 9 0.5"))).fails_with("Expected 9 brokers");
    for name in run(&mut kohort("kafka --list")).ok().lines() {
        assert!(run(&mut kohort(&format!("kafka {name} --help"))).ok().contains(&format!("Usage: {name}")));
    }
}

#[test]
fn offsets_are_listed_by_position_and_partition() {
    let (kafka, topic) = (Fixture::start(), unique("topic"));
    kafka.run(&format!("kafka topics --create --topic {topic} --partitions 11")).ok();
    kafka.feed(&format!("produce {topic} --partition 2"), "a\nb\n").ok();
    let offsets = |flags: &str| kafka.run(&format!("kafka get-offsets --topic {topic} {flags}"));
    assert_eq!(offsets("--partitions 2,10").ok(), format!("{topic}:10:0\n{topic}:2:2\n"));
    assert_eq!(offsets("--partitions 2 --time -2").ok(), format!("{topic}:2:0\n"));
    assert_eq!(offsets("--time 1").ok(), format!("{topic}:2:0\n"));
    offsets("--partitions 11").fails_with("Could not match any topic-partitions");
    offsets("--time -3").fails_with("latest or -1");
}

#[test]
fn a_front_waits_for_a_broker_that_is_still_starting() {
    let port = Port::reserve();
    let address = port.address();
    let early =
        Running::start(&mut kohort(&format!("kafka topics --bootstrap-server {address} --create --topic t")), b"");
    let hasty = format!("kafka consumer-groups --bootstrap-server {address} --list --timeout 300");
    run(&mut kohort(&hasty)).fails_with("TimeoutException");
    wait_for("a warning", || early.read("err").contains("Broker may not be available").then_some(()));
    let number = address.rsplit_once(':').unwrap().1.parse().unwrap();
    let _broker = kohort::Broker::builder().port(number).start().unwrap();
    assert_eq!(early.wait().ok(), "Created topic t.\n");
}

#[test]
fn the_advertised_listener_of_a_running_broker_is_put_right() {
    let (port, elsewhere) = (Port::reserve(), Port::reserve());
    let (address, wrong) = (port.address(), elsewhere.address());
    let builder = kohort::Broker::builder().set("listeners", format!("PLAINTEXT://{address}"));
    let builder = builder.set("zookeeper.connect", "zookeeper:2181");
    let _broker = builder.set("advertised.listeners", format!("PLAINTEXT://{wrong}")).start().unwrap();
    let misled = Running::start(&mut kohort(&format!("groups -b {address}")), b"");
    wait_for("advice", || misled.read("err").contains("advertised.listeners").then_some(()));
    let alter = format!("--alter --broker 1 --add-config advertised.listeners=[PLAINTEXT://{address}]");
    let altered = run(&mut kohort(&format!("kafka kafka-configs --bootstrap-server {address} {alter}")));
    assert_eq!(altered.ok(), "Completed updating config for broker 1.\n");
    assert_row(&run(&mut kohort(&format!("groups -b {address}"))).ok(), "No groups.");
}

#[test]
fn the_console_tools_make_a_round_trip_and_its_group_is_managed() {
    let (kafka, topic) = (Fixture::start(), unique("topic"));
    let (group, bootstrap) = (&kafka.group, kafka.broker.bootstrap());
    let shown = "--property print.key=true --property print.offset=true --formatter-property print.headers=true";
    let consume = format!("kafka console-consumer --topic {topic} --from-beginning");
    let early = kafka.spawn(&format!("{consume} --group {group} --max-messages 2 {shown}"));
    let parsed = "--property parse.key=true --property key.separator=: --property parse.headers=true";
    let mut produce = kohort(&format!("kafka console-producer --broker-list {bootstrap} --topic {topic} {parsed}"));
    let input = b"h:1,i:2\ta:1\nh:3\tb:2\nh:4\tc:3\nh:5\tno key\n";
    Running::start(&mut produce, input).wait().fails_with("No key separator found");
    let ended = early.wait();
    assert!(ended.err.ends_with("Processed a total of 2 messages\n"), "{ended:?}");
    assert_eq!(ended.ok(), "Offset:0\th:1,i:2\ta\t1\nOffset:1\th:3\tb\t2\n");
    let by_pattern = kafka.spawn(&format!("kafka console-consumer --whitelist {topic}.* --from-beginning"));
    by_pattern.await_output("1\n2\n3\n");
    assert_eq!(by_pattern.interrupt().code, Some(130));
    assert_eq!(kafka.run(&format!("kafka console-consumer --topic {topic} --timeout-ms 200")).ok(), "");

    let groups = |flags: &str| kafka.run(&format!("kafka consumer-groups {flags}")).ok();
    assert!(groups("--list").lines().any(|line| line == group));
    assert_row(&groups("--list --state empty --type"), &format!("{group} Classic Empty"));
    let heading = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID";
    let describe = format!("--describe --group {group}");
    assert_eq!(rows(&groups(&describe)), ["", heading, &format!("{group} {topic} 0 2 3 1 - - -")]);
    let reset = format!("--reset-offsets --group {group} --all-topics");
    assert_eq!(groups(&format!("{reset} --shift-by -1 --dry-run --export")), format!("{topic},0,1\n\n"));
    assert_row(&groups(&format!("{reset} --to-latest --execute")), &format!("{group} {topic} 0 3"));
    assert_row(&groups(&describe), &format!("{group} {topic} 0 3 3 0"));
    let deleted = format!("Deletion of requested consumer groups ('{group}') was successful.\n");
    assert_eq!(groups(&format!("--delete --group {group}")), deleted);
    assert!(groups(&describe).contains("GroupIdNotFoundException"));
}
