//! The admin client.

use kohort_tests::{PATIENCE, unique};
use rdkafka::admin::{
    AdminOptions, AlterConfig, ConfigSource, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::consumer::Consumer;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use crate::fixture::{Fixture, await_eq, expect_records, partitions, records};

/// The error of the one item that was asked for.
fn error_of<T>(results: Vec<Result<T, (T, Code)>>) -> Option<Code> {
    assert_eq!(results.len(), 1);
    results[0].as_ref().err().map(|(_, code)| *code)
}

#[tokio::test]
async fn a_topic_is_created_grown_and_deleted() {
    let kafka = Fixture::start();
    let (admin, options) = (&kafka.admin, AdminOptions::new());
    let topic = kafka.topic(2).await;
    kafka.produce(&records(&partitions(&topic, 0..2), 0..3)).await;
    kafka.grow_topic(&topic, 5).await;
    let shrunk = admin.create_partitions([&NewPartitions::new(&topic, 4)], &options).await.unwrap();
    assert_eq!(error_of(shrunk), Some(Code::InvalidPartitions));

    assert_eq!(error_of(admin.delete_topics(&[&topic], &options).await.unwrap()), None);
    kafka.await_partitions(&topic, 0).await;
    assert_eq!(error_of(admin.delete_topics(&[&topic], &options).await.unwrap()), Some(Code::UnknownTopicOrPartition));

    // The name starts again from offset 0.
    kafka.create_topic(&topic, 1).await;
    kafka.produce(&records(&partitions(&topic, [0]), 0..1)).await;
}

#[tokio::test]
async fn bad_topics_are_refused_and_a_dry_run_creates_none() {
    let kafka = Fixture::start();
    let (existing, name) = (kafka.topic(1).await, unique("topic"));
    let topic = |name, replicas| NewTopic::new(name, 1, TopicReplication::Fixed(replicas));
    for (topic, validate_only, expected) in [
        (topic(&existing, 1), false, Some(Code::TopicAlreadyExists)),
        (topic("no spaces", 1), false, Some(Code::InvalidTopic)),
        (topic(&name, 9), false, Some(Code::InvalidReplicationFactor)),
        (topic(&name, 1).set("retention.ms", "soon"), false, Some(Code::InvalidConfig)),
        (topic(&name, 1), true, None),
        (topic(&name, 1), false, None),
    ] {
        let options = AdminOptions::new().validate_only(validate_only);
        assert_eq!(error_of(kafka.admin.create_topics([&topic], &options).await.unwrap()), expected, "{topic:?}");
    }
}

#[tokio::test]
async fn altering_configs_replaces_every_override() {
    let kafka = Fixture::start();
    let (topic, options) = (kafka.topic(1).await, AdminOptions::new());
    let resource = ResourceSpecifier::Topic(&topic);
    let describe = async || {
        let configs = kafka.admin.describe_configs([&resource], &options).await.unwrap().remove(0).unwrap();
        ["retention.ms", "cleanup.policy"].map(|key| {
            let entry = configs.get(key).unwrap();
            (entry.value.clone().unwrap(), entry.source == ConfigSource::DynamicTopic)
        })
    };
    for (key, value, expected) in [
        ("retention.ms", "86400000", [("86400000", true), ("delete", false)]),
        ("cleanup.policy", "compact", [("604800000", false), ("compact", true)]),
    ] {
        let change = AlterConfig::new(resource).set(key, value);
        assert_eq!(error_of(kafka.admin.alter_configs([&change], &options).await.unwrap()), None);
        await_eq("configs", expected.map(|(value, is_override)| (value.to_owned(), is_override)), &describe).await;
    }
}

#[tokio::test]
async fn deleted_records_are_not_read() {
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    let partition = partitions(&topic, [0]);
    kafka.produce(&records(&partition, 0..10)).await;

    let mut cut = TopicPartitionList::new();
    cut.add_partition_offset(&topic, 0, Offset::Offset(4)).unwrap();
    assert_eq!(kafka.admin.delete_records(&cut, &AdminOptions::new()).await.unwrap(), cut);
    assert_eq!(kafka.observer.fetch_watermarks(&topic, 0, PATIENCE).unwrap(), (4, 10));
    expect_records(&kafka.member("a", &[&topic]).start(), &[records(&partition, 4..10)]).await;
}

#[tokio::test]
async fn a_group_is_deleted_with_its_offsets_once_empty() {
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    let partition = partitions(&topic, [0]);
    let delete = async || error_of(kafka.admin.delete_groups(&[&kafka.group], &AdminOptions::new()).await.unwrap());
    kafka.produce(&records(&partition, 0..3)).await;
    let member = kafka.member("a", &[&topic]).start();
    kafka.expect_committed(&partition, 3).await;
    assert_eq!(kafka.describe(), Some(("Stable".into(), vec!["a".into()])));
    assert_eq!(delete().await, Some(Code::NonEmptyGroup));

    member.leave();
    await_eq("the group", Some(("Empty".into(), vec![])), async || kafka.describe()).await;
    assert_eq!(delete().await, None);
    assert_eq!(delete().await, Some(Code::GroupIdNotFound));
    expect_records(&kafka.member("b", &[&topic]).start(), &[records(&partition, 0..3)]).await;
}
