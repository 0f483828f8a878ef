//! Transactional producers, `read_committed` consumers, and what Kohort shows and does to them.

use std::time::Duration;

use kohort::views::FindingKind;
use kohort_tests::{PATIENCE, TestBroker, unique, wait_for};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::fixture::Fixture;

impl Fixture {
    fn transactional(&self, id: &str) -> FutureProducer {
        let producer = self.producer(&[("transactional.id", id), ("transaction.timeout.ms", "600000")]);
        producer.init_transactions(PATIENCE).unwrap();
        producer
    }

    fn reader(&self, topic: &str) -> BaseConsumer {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.broker.bootstrap()).set("group.id", &self.group);
        config.set("isolation.level", "read_committed").set("auto.offset.reset", "earliest");
        let consumer: BaseConsumer = config.set("enable.auto.commit", "false").create().unwrap();
        consumer.subscribe(&[topic]).unwrap();
        consumer
    }
}

async fn begin(producer: &FutureProducer, topic: &str, value: &str) {
    producer.begin_transaction().unwrap();
    producer.send(FutureRecord::<(), _>::to(topic).payload(value), PATIENCE).await.unwrap();
}

fn next(consumer: &BaseConsumer) -> String {
    wait_for("a record", || {
        Some(consumer.poll(Duration::from_millis(50))?.ok()?.payload_view::<str>()?.ok()?.to_owned())
    })
}

#[tokio::test]
async fn records_and_offsets_commit_or_abort_together() {
    let fixture = Fixture::start();
    let (topic, producer) = (fixture.topic(1).await, fixture.transactional(&unique("producer")));
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition(&topic, 0);
    for (value, offset, is_commit) in [("aborted", 100, false), ("committed", 2, true), ("aborted", 100, false)] {
        begin(&producer, &topic, value).await;
        offsets.set_all_offsets(Offset::Offset(offset)).unwrap();
        producer.send_offsets_to_transaction(&offsets, &fixture.observer.group_metadata().unwrap(), PATIENCE).unwrap();
        if is_commit { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }.unwrap();
    }
    begin(&producer, &topic, "last").await;
    producer.commit_transaction(PATIENCE).unwrap();
    let reader = fixture.reader(&topic);
    assert_eq!([next(&reader), next(&reader)], ["committed", "last"]);
    assert_eq!(reader.committed(PATIENCE).unwrap().elements()[0].offset(), Offset::Offset(2));
}

#[tokio::test]
async fn a_finding_names_the_transaction_that_blocks_a_group_and_markers_are_no_lag() {
    let fixture = Fixture::of(TestBroker::with(&[]));
    let (topic, producer) = (fixture.topic(1).await, fixture.transactional("payments-1"));
    let (reader, group) = (fixture.reader(&topic), || fixture.broker.kohort().group(&fixture.group).unwrap());
    begin(&producer, &topic, "committed").await;
    producer.commit_transaction(PATIENCE).unwrap();
    assert_eq!(next(&reader), "committed");
    reader.commit_consumer_state(CommitMode::Sync).unwrap();
    assert_eq!((group().lag, group().findings), (Some(0), vec![]));

    begin(&producer, &topic, "open").await;
    let finding = wait_for("the finding", || {
        assert!(reader.poll(Duration::from_millis(50)).is_none());
        group().findings.pop()
    });
    assert!(finding.kind == FindingKind::BlockedByTransaction && finding.summary.contains("payments-1"), "{finding:?}");
    let open = group().partitions.remove(0).waits_for.unwrap();
    assert_eq!((open.transactional_id.as_deref(), open.first_offset, group().lag), (Some("payments-1"), 2, Some(1)));

    fixture.broker.kohort().time_out_transaction("payments-1").unwrap();
    wait_for("no lag and no finding", || (group().lag == Some(0) && group().findings.is_empty()).then_some(()));
    assert!(producer.commit_transaction(PATIENCE).is_err());
    assert!(fixture.broker.kohort().time_out_transaction("payments-1").unwrap_err().to_string().contains("no open"));
}

#[tokio::test]
async fn the_kit_fences_a_producer_and_a_reset_forgets_it() {
    let fixture = Fixture::of(TestBroker::with(&[]));
    let kohort = fixture.broker.kohort();
    let is_unknown = || kohort.fence_producer("zombie").is_err_and(|error| error.to_string().contains("no producer"));
    assert!(is_unknown());
    let (topic, zombie) = (fixture.topic(1).await, fixture.transactional("zombie"));
    begin(&zombie, &topic, "aborted").await;
    kohort.fence_producer("zombie").unwrap();
    let Err(KafkaError::Transaction(error)) = zombie.commit_transaction(PATIENCE) else { panic!("it was not fenced") };
    assert!(error.is_fatal() && error.code() == RDKafkaErrorCode::Fenced, "{error:?}");

    let heir = fixture.transactional("zombie");
    begin(&heir, &topic, "committed").await;
    heir.commit_transaction(PATIENCE).unwrap();
    assert_eq!(next(&fixture.reader(&topic)), "committed");
    begin(&heir, &topic, "open").await;
    kohort.reset().unwrap();
    assert!(is_unknown());
}

#[tokio::test]
async fn a_transaction_commits_whichever_node_dies_while_it_is_open() {
    let fixture = Fixture::of(TestBroker::of(kohort::Broker::builder().nodes(3)));
    let (topic, producer) = (fixture.topic(1).await, fixture.transactional("survivor"));
    let (kohort, mut offsets) = (fixture.broker.kohort(), TopicPartitionList::new());
    offsets.add_partition(&topic, 0);
    let nodes = [1, 2, 3];
    for (offset, &node) in (1..).zip(&nodes) {
        begin(&producer, &topic, &node.to_string()).await;
        offsets.set_all_offsets(Offset::Offset(offset)).unwrap();
        producer.send_offsets_to_transaction(&offsets, &fixture.observer.group_metadata().unwrap(), PATIENCE).unwrap();
        kohort.crash_node(node).unwrap();
        producer.commit_transaction(PATIENCE).unwrap();
        kohort.start_node(node).unwrap();
    }
    let committed = wait_for("a stable offset", || fixture.observer.committed_offsets(offsets.clone(), PATIENCE).ok());
    assert_eq!(committed.elements()[0].offset(), Offset::Offset(3));
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", fixture.broker.bootstrap()).set("group.id", "reader");
    let reader: BaseConsumer = config.set("isolation.level", "read_committed").create().unwrap();
    offsets.set_all_offsets(Offset::Beginning).unwrap();
    reader.assign(&offsets).unwrap();
    nodes.iter().for_each(|node| assert_eq!(next(&reader), node.to_string()));
}
