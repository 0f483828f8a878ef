//! The image's scripts and tools as compose files and Testcontainers use them, without Docker.

mod image;
mod zookeeper;

use std::fs;

use kohort_tests::cluster::Port;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rustix::process::Signal;

use self::image::Container;
use self::zookeeper::ZooKeeper;
use crate::command_line::assert_mentions;
use crate::support::*;

fn cluster_id(client: &Client) -> String {
    client.ask(&metadata(&[])).cluster_id.unwrap().to_string()
}

#[test]
fn it_keeps_its_id_and_topics_in_the_volume_and_is_healthy_only_while_it_serves() {
    let mut container = Container::new(&["CLUSTER_ID=first", "KOHORT_TOPICS=a:2", "KAFKA_CREATE_TOPICS=b:3:1:compact"]);
    fs::write(container.path("proc/1/cmdline"), "sleep\0infinity\0").unwrap();
    assert!(container.is_healthy(), "a container of tools has no broker to wait for");
    fs::write(container.path("proc/1/cmdline"), "bash\0/etc/kafka/docker/run\0").unwrap();
    assert!(!container.is_healthy());

    let client = container.start();
    until(true, || container.is_healthy());
    assert_eq!((cluster_id(&client).as_str(), client.metadata("a").partitions.len()), ("first", 2));
    assert_eq!(client.config(TOPIC, "b", "cleanup.policy").value, Some(text("compact")));
    client.create("made", 1, &[]);
    container.broker.as_ref().unwrap().signal(Signal::TERM);
    until(Some(true), || container.broker.as_mut().unwrap().exit_status().map(|status| status.success()));
    assert!(!container.is_healthy());
    assert!(container.path("var/lib/kafka/data/kohort.format").exists());

    container.spawn("exec $ROOT/etc/confluent/docker/run CLUSTER_ID=second --topic c:1");
    let client = container.await_text("Kafka Server started");
    assert_eq!(cluster_id(&client), "first");
    assert_mentions(&container.log(), &["\"second\"", "keeps its id", "CLUSTER_ID"]);
    for tool in [
        "kafka-topics",
        "kafka-topics.sh",
        "$ROOT/opt/kafka/bin/kafka-topics.sh",
        "$ROOT/opt/bitnami/kafka/bin/kafka-topics.sh",
    ] {
        let listed = container.exec(&format!("{tool} --bootstrap-server $ADDRESS --list --exclude-internal"));
        assert_eq!(listed, "a\nb\nc\nmade\n");
    }
    container.exec("cub kafka-ready -b $ADDRESS 1 60");
}

#[test]
fn commands_beside_the_broker_find_the_listener_that_works_there() {
    let (outer, published) = (Port::reserve(), Port::reserve());
    let mut container = Container::new(&[
        &format!("KAFKA_LISTENERS=HOST://{},INNER://$ADDRESS", outer.address()),
        &format!("KAFKA_ADVERTISED_LISTENERS=HOST://{},INNER://$ADDRESS", published.address()),
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=HOST:PLAINTEXT,INNER:PLAINTEXT",
        "KOHORT_TOPICS=orders:1",
    ]);
    container.start();
    let advertised = [published.address(), container.port.address()].map(|address| format!("advertise {address}"));
    assert_mentions(&container.log(), &["listener HOST", &advertised[0], "listener INNER", &advertised[1]]);
    container.exec("grep -qx $ADDRESS $ROOT/dev/shm/kohort-*-bootstrap");
    let read = container.exec("echo one | kohort produce orders; kohort consume orders --group billing --until-end");
    assert_eq!(read, "one\n");
    assert_mentions(&container.exec("kohort group why billing"), &["Latest events"]);
    let chosen = container.try_exec(&format!("KOHORT_BOOTSTRAP={} kohort topics", published.address()));
    assert_mentions(&String::from_utf8_lossy(&chosen.stderr), &["no answer from", &published.address()]);
}

#[test]
fn scripts_may_edit_its_steps_and_format_its_storage() {
    let mut container = Container::new(&["BROKER_ID_COMMAND=echo $((40 + 2))"]);
    container.spawn(
        r#"cd $ROOT/etc/confluent/docker
           . ./bash-config
           sed -i '/KAFKA_ZOOKEEPER_CONNECT/d' configure
           echo 'kafka-storage format --ignore-formatted -t "$(kafka-storage random-uuid | tee id)" -c $ROOT/etc/kafka/kafka.properties' >> configure
           echo '' > ensure
           exec ./run"#,
    );
    let client = container.await_text("Transitioning from RECOVERY to RUNNING");
    container.await_text("[KafkaServer id=42] started");
    let id = fs::read_to_string(container.path("etc/confluent/docker/id")).unwrap();
    assert_eq!((cluster_id(&client), id.trim().len()), (id.trim().to_owned(), 22));
}

#[test]
fn with_zookeeper_the_advertised_address_can_be_altered_and_the_log_says_when() {
    const AWAITED: &str = "Checking need to trigger auto leader balancing";
    let zookeeper = ZooKeeper::start();
    let mut container = Container::new(&[&format!("KAFKA_ZOOKEEPER_CONNECT={}", zookeeper.address)]);
    container.spawn("zookeeper-server-start -daemon zookeeper.properties; exec $ROOT/etc/confluent/docker/launch");
    let client = container.await_text("Creating new log file");
    assert!(!fs::read_to_string(container.path("out")).unwrap().contains(AWAITED));

    container.exec(
        "kafka-configs --alter --bootstrap-server $ADDRESS --entity-type brokers --entity-name 1 \
         --add-config advertised.listeners=[PLAINTEXT://localhost:${ADDRESS#*:}]",
    );
    container.await_text(AWAITED);
    let host = |client: &Client| only(client.ask(&metadata(&[])).brokers).host.to_string();
    assert_eq!(host(&client), "localhost");
    container.broker = None;
    assert_eq!(host(&container.start()), "localhost");
}

#[test]
fn brokers_that_share_a_zookeeper_do_not_become_separate_clusters() {
    let zookeeper = ZooKeeper::start();
    let broker = |id: i32, root: &str, more: &str| {
        let connect = format!("KAFKA_ZOOKEEPER_CONNECT={}{root}", zookeeper.address);
        let advertised = format!("KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://host{id}.invalid:9092");
        let mut container = Container::new(&[&connect, &format!("KAFKA_BROKER_ID={id}"), &advertised, more]);
        container.spawn("exec $ROOT/etc/kafka/docker/run");
        container
    };
    let mut evident = broker(1, "", "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=3");
    assert_mentions(&evident.await_failure(), &["replication.factor is 3", "KAFKA_CONTROLLER_QUORUM_VOTERS: 1@host1."]);
    assert_eq!(evident.path("var/lib/kafka/data").read_dir().unwrap().count(), 0);

    let (mut first, mut elsewhere) = (broker(10, "", "TZ=UTC"), broker(30, "/other", "TZ=UTC"));
    until(2, || zookeeper.brokers());
    let log = broker(20, "", "TZ=UTC").await_failure();
    assert_mentions(&log, &["KAFKA_CONTROLLER_QUORUM_VOTERS: 10@host10.invalid:19099,20@host20.invalid:19099\n"]);
    assert_eq!([&mut first, &mut elsewhere].map(|other| other.broker.as_mut().unwrap().exit_status()), [None, None]);
}

#[test]
fn a_lone_voter_becomes_a_cluster_when_a_broker_calls() {
    let controller = Port::reserve();
    let voters = format!("KAFKA_CONTROLLER_QUORUM_VOTERS=1@{}", controller.address());
    let listeners = format!("KAFKA_LISTENERS=PLAINTEXT://$ADDRESS,CONTROLLER://{}", controller.address());
    let mut first = Container::new(&["KAFKA_NODE_ID=1", "CLUSTER_ID=grown", &voters, &listeners]);
    let client = first.start();
    let topic = client.topic(1);
    assert_eq!(client.group_named("early".to_owned()).commit(&topic, 7), NONE);

    let mut second = Container::new(&["KAFKA_NODE_ID=2", "KAFKA_PROCESS_ROLES=broker", &voters]);
    let client = second.start();
    until(2, || client.ask(&metadata(&[])).brokers.len());
    assert_eq!(cluster_id(&client), "grown");
    until(true, || first.is_healthy() && second.is_healthy());
    assert_mentions(&second.exec("kafka-consumer-groups --bootstrap-server $ADDRESS --list"), &["early"]);
}

#[test]
fn a_secured_node_takes_the_images_secrets_and_lets_no_stranger_make_it_a_cluster() {
    let controller = Port::reserve();
    let mut container = Container::new(&[
        &format!("KAFKA_LISTENERS=CLIENT://$ADDRESS,CONTROLLER://{}", controller.address()),
        &format!("KAFKA_CONTROLLER_QUORUM_VOTERS=1@{}", controller.address()),
        "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=CLIENT:SASL_SSL,CONTROLLER:PLAINTEXT",
        "KAFKA_SSL_KEYSTORE_TYPE=PEM",
        "KAFKA_SSL_KEYSTORE_FILENAME=node.pem",
        "KAFKA_CLIENT_USERS=alice,bob",
        "KAFKA_CLIENT_PASSWORDS_FILE=passwords",
    ]);
    container
        .exec(r"kohort container certificates $ROOT/etc/kafka/secrets 127.0.0.1; printf 'one,two\r\n' > passwords");
    container.spawn("exec $ROOT/etc/kafka/docker/run");
    until(true, || fs::read_to_string(container.path("out")).unwrap().contains("Kafka Server started"));
    until(true, || container.is_healthy());
    let logs_in = |mechanism: &str, password: &str| {
        let mut config = rdkafka::ClientConfig::new();
        config.set("bootstrap.servers", container.port.address()).set("security.protocol", "SASL_SSL");
        config.set("ssl.ca.location", container.path("etc/kafka/secrets/ca.pem").to_str().unwrap());
        config.set("sasl.mechanism", mechanism).set("sasl.username", "bob").set("sasl.password", password);
        config.create::<BaseConsumer>().unwrap().fetch_metadata(None, kohort_tests::PATIENCE).is_ok()
    };
    assert!(logs_in("PLAIN", "two") && logs_in("SCRAM-SHA-512", "two"));
    assert!(std::net::TcpStream::connect(controller.address()).is_err());
}

#[test]
fn the_log_explains_advertised_listeners_to_a_client_that_never_comes_back() {
    let closed = Port::reserve();
    let mut container = Container::new(&[&format!("KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://{}", closed.address())]);
    container.spawn("exec $ROOT/etc/kafka/docker/run");
    container.await_text("Kafka Server started");
    let mut config = rdkafka::ClientConfig::new();
    config.set("bootstrap.servers", container.port.address()).set("group.id", "lost").set("client.id", "billing");
    let consumer: BaseConsumer = config.create().unwrap();
    consumer.subscribe(&["orders"]).unwrap();
    until(true, || container.log().contains("KAFKA_ADVERTISED_LISTENERS"));
    assert_mentions(&container.log(), &["\"billing\" at 127.0.0.1", &format!("cannot reach {}", closed.address())]);
}

#[test]
fn a_volume_of_a_newer_format_is_refused_untouched() {
    let mut container = Container::new(&["KAFKA_NODE_ID=1"]);
    let newer = crate::stored::Newer::unpack("node", &container.path("var/lib/kafka/data"), "");
    container.spawn("kafka-storage format -t other -c unused; exec $ROOT/etc/kafka/docker/run");
    newer.assert_refused(&container.await_failure());
}
