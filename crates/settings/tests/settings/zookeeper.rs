//! Files for Kafka with ZooKeeper.

use kohort_settings::{Overrides, Resource, Settings};

use crate::container::start;
use crate::listeners::show;
use crate::{assert_mentions, load};

const ONE_REPLICA: &str = "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1";

fn broker(host: &str, variables: &str) -> Settings {
    start(&format!("KAFKA_ZOOKEEPER_CONNECT=zk:2181 KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://{host}:9092 {variables}"))
}

#[test]
fn one_broker_shows_no_sign_of_peers() {
    for (host, variables) in [
        ("kafka", String::new()),
        ("kafka1", "KAFKA_BROKER_ID=1".to_owned()),
        ("kafka", "KAFKA_BROKER_ID=42".to_owned()),
        ("192.168.99.2", "KAFKA_BROKER_ID=1001".to_owned()),
        ("3f2a9c1b7de2", String::new()),
        ("kafka3", "KAFKA_BROKER_ID=1".to_owned()),
        ("kafka", format!("KAFKA_BROKER_ID=2 {ONE_REPLICA}")),
        ("kafka", format!("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR=3 {ONE_REPLICA}")),
    ] {
        assert_eq!(broker(host, &variables).sign_of_peers(), None, "{host} {variables}");
    }
}

#[test]
fn one_of_several_does() {
    for (host, variables, sign) in [
        ("kafka", "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=3".to_owned(), "offsets.topic.replication.factor is 3"),
        ("kafka", format!("KAFKA_MIN_INSYNC_REPLICAS=2 {ONE_REPLICA}"), "min.insync.replicas is 2"),
        ("kafka", "KAFKA_CREATE_TOPICS=a:1:2".to_owned(), "topic \"a\" is to have 2 replicas"),
        ("kafka-2", format!("KAFKA_BROKER_ID=2 {ONE_REPLICA}"), "it is named kafka-2"),
        ("broker03.internal", "KAFKA_BROKER_ID=103".to_owned(), "it is named broker03.internal"),
        ("other", "KAFKA_BROKER_ID=3".to_owned(), "broker.id is 3"),
    ] {
        assert_eq!(broker(host, &variables).sign_of_peers().as_deref(), Some(sign));
    }
}

#[test]
fn the_lines_that_it_is_given_make_it_a_member() {
    for (host, id, voters) in [
        ("kafka-2", 2, "1@kafka-1:19099,2@kafka-2:19099,3@kafka-3:19099"),
        ("broker00.net", 100, "100@broker00.net:19099,101@broker01.net:19099,102@broker02.net:19099"),
        ("alpha", 1, "1@alpha:19099,2@kafka2:19099,3@kafka3:19099"),
    ] {
        let variables = format!("KAFKA_BROKER_ID={id} KAFKA_DEFAULT_REPLICATION_FACTOR=3");
        let advice = broker(host, &variables).ask_for_voters("a sign", &[]);
        assert_mentions(&advice, &[&format!("KAFKA_CONTROLLER_QUORUM_VOTERS: {voters}\n")]);
        let lines = advice.lines().filter(|line| line.starts_with("  ")).map(|line| line.replace(": ", "="));
        let mended = broker(host, &(variables + &lines.collect::<String>()));
        assert_eq!((mended.sign_of_peers(), mended.cluster().unwrap().voters.len()), (None, 3));
    }
    let from_file = load("zookeeper.connect=zk\nbroker.id=2\nlisteners=PLAINTEXT://b:9092");
    let advice = from_file.ask_for_voters("a sign", &[(7, "a".to_owned())]);
    assert_mentions(advice, &["controller.quorum.voters=2@b:19099,7@a:19099\n"]);
}

#[test]
fn advertised_listeners_can_be_altered_only_with_zookeeper() {
    let alter =
        |settings: &Settings, resource, value| settings.replace(resource, [("advertised.listeners", Some(value))]);
    let (settings, new) = (broker("kafka", ""), "PLAINTEXT://127.0.0.1:32768");
    let altered = settings.with_broker_overrides(&alter(&settings, Resource::Broker, new).unwrap(), &Overrides::new());
    assert_eq!(show(&altered.altered_listeners().unwrap().unwrap()[0]), "PLAINTEXT *:9092 as 127.0.0.1:32768");
    assert_mentions(alter(&settings, Resource::Broker, "OTHER://a:1").unwrap_err(), &["none named OTHER"]);
    assert_mentions(alter(&settings, Resource::Broker, "PLAINTEXT://0.0.0.0:1").unwrap_err(), &["cannot connect"]);
    assert_mentions(alter(&settings, Resource::ClusterDefault, new).unwrap_err(), &["cannot be changed"]);
    assert_mentions(alter(&start(""), Resource::Broker, new).unwrap_err(), &["cannot be changed"]);
}
