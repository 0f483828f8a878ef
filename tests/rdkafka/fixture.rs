//! A broker and a group id for one test, with ways to fill topics and to wait for members.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ops::Range;

use kohort_tests::{PATIENCE, TestBroker, eventually, unique};
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, TopicPartitionList};

use crate::member::{Member, Partition, Plan, Record};

/// Waits until `probe` gives `expected`. A failing test's output has every other value that it gave.
pub async fn await_eq<T: PartialEq + Debug>(what: &str, expected: T, mut probe: impl AsyncFnMut() -> T) {
    let mut last = None;
    eventually(&format!("{what} to be {expected:?}"), async || {
        let value = probe().await;
        if value == expected {
            return Some(());
        }
        if last.as_ref() != Some(&value) {
            eprintln!("{what}: {:?}", last.insert(value));
        }
        None
    })
    .await;
}

pub fn partitions(topic: &str, indexes: impl IntoIterator<Item = i32>) -> BTreeSet<Partition> {
    indexes.into_iter().map(|index| (topic.to_owned(), index)).collect()
}

/// A record for each of `offsets` in each of `partitions`, sorted.
pub fn records(partitions: &BTreeSet<Partition>, offsets: Range<i64>) -> Vec<Record> {
    let record = |partition: &Partition, offset| Record {
        partition: partition.clone(),
        offset,
        key: format!("key {}", partition.1),
        value: format!("value {offset} of partition {}", partition.1),
    };
    partitions.iter().flat_map(|partition| offsets.clone().map(|offset| record(partition, offset))).collect()
}

/// Waits until `member` has `count` records, and gives each partition's in order of arrival.
pub async fn await_records(member: &Member, count: usize) -> Vec<Record> {
    let mut records = eventually("records", async || Some(member.seen().records).filter(|it| it.len() >= count)).await;
    records.sort_by(|a, b| a.partition.cmp(&b.partition));
    records
}

/// `member` receives just these records, each once, and each partition's in this order.
pub async fn expect_records(member: &Member, expected: &[Vec<Record>]) {
    let mut expected = expected.concat();
    expected.sort_by(|a, b| a.partition.cmp(&b.partition));
    assert_eq!(await_records(member, expected.len()).await, expected);
}

/// Waits until each of `shares` is all that one member owns, and returns the members in that order. Under KIP-848
/// member ids are random, and so is who gets which.
pub async fn await_shares<const N: usize>(mut members: [Member; N], shares: [BTreeSet<Partition>; N]) -> [Member; N] {
    await_eq("the shares", shares.clone(), async || {
        members.sort_by_cached_key(|member| shares.iter().position(|share| *share == member.seen().owned));
        members.each_ref().map(|member| member.seen().owned)
    })
    .await;
    members
}

pub struct Fixture {
    pub group: String,
    pub admin: AdminClient<DefaultClientContext>,
    /// Has the group's id but never joins.
    pub observer: BaseConsumer,
    /// Last, so that it outlives the clients.
    pub broker: TestBroker,
}

impl Fixture {
    pub fn start() -> Self {
        Self::of(TestBroker::start())
    }

    pub fn of(broker: TestBroker) -> Self {
        let group = unique("group");
        let mut config = ClientConfig::new();
        let admin = config.set("bootstrap.servers", broker.bootstrap()).create().unwrap();
        let observer = config.set("group.id", &group).set("enable.auto.commit", "false").create().unwrap();
        Self { group, admin, observer, broker }
    }

    pub async fn topic(&self, partitions: i32) -> String {
        let name = unique("topic");
        self.create_topic(&name, partitions).await;
        name
    }

    pub async fn create_topic(&self, name: &str, partitions: i32) {
        let topic = NewTopic::new(name, partitions, TopicReplication::Fixed(1));
        assert_eq!(self.admin.create_topics([&topic], &AdminOptions::new()).await.unwrap(), [Ok(name.to_owned())]);
        self.await_partitions(name, partitions as usize).await;
    }

    pub async fn grow_topic(&self, name: &str, partitions: usize) {
        let request = NewPartitions::new(name, partitions);
        let results = self.admin.create_partitions([&request], &AdminOptions::new()).await.unwrap();
        assert_eq!(results, [Ok(name.to_owned())]);
        self.await_partitions(name, partitions).await;
    }

    /// Kafka's metadata trails its answers to changes.
    pub async fn await_partitions(&self, topic: &str, count: usize) {
        await_eq("the partition count", count, async || {
            self.observer.fetch_metadata(Some(topic), PATIENCE).unwrap().topics()[0].partitions().len()
        })
        .await;
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> FutureProducer {
        let mut config = ClientConfig::new();
        // Without idempotence, a retry could reorder records.
        config.set("bootstrap.servers", self.broker.bootstrap()).set("enable.idempotence", "true");
        config.extend(settings.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        config.create().unwrap()
    }

    pub async fn produce(&self, records: &[Record]) {
        self.produce_with(&[], records).await;
    }

    /// Each record must be acknowledged at its own offset.
    pub async fn produce_with(&self, settings: &[(&str, &str)], records: &[Record]) {
        let producer = self.producer(settings);
        let send = |Record { partition: (topic, index), key, value, .. }: &Record| {
            producer.send_result(FutureRecord::to(topic).partition(*index).key(key).payload(value)).unwrap()
        };
        for (record, delivery) in records.iter().zip(records.iter().map(send).collect::<Vec<_>>()) {
            assert_eq!(delivery.await.unwrap().unwrap().offset, record.offset);
        }
    }

    pub fn member(&self, name: &str, topics: &[&str]) -> Plan {
        Plan::new(self.broker.bootstrap(), &self.group, name, topics)
    }

    /// The group's state and its members' client ids, sorted; `None` if the broker does not list it.
    pub fn describe(&self) -> Option<(String, Vec<String>)> {
        let list = self.observer.fetch_group_list(Some(&self.group), PATIENCE).ok()?;
        let group = list.groups().first()?;
        let mut names: Vec<_> = group.members().iter().map(|member| member.client_id().to_owned()).collect();
        names.sort();
        Some((group.state().to_owned(), names))
    }

    /// Waits for a stable group of just these members, with just these assignments.
    pub async fn expect_assignments(&self, expected: &[(&Member, BTreeSet<Partition>)]) {
        let shares: Vec<_> = expected.iter().map(|(_, share)| share.clone()).collect();
        await_eq("the group", (Some(("Stable".to_owned(), expected.len())), shares), async || {
            let group = self.describe().map(|(state, members)| (state, members.len()));
            (group, expected.iter().map(|(member, _)| member.seen().owned).collect())
        })
        .await;
    }

    pub async fn expect_committed(&self, partitions: &BTreeSet<Partition>, offset: i64) {
        let mut list = TopicPartitionList::new();
        for (topic, index) in partitions {
            list.add_partition(topic, *index);
        }
        await_eq("committed offsets", vec![Some(offset); partitions.len()], async || {
            let committed = self.observer.committed_offsets(list.clone(), PATIENCE).unwrap();
            committed.elements().iter().map(|element| element.offset().to_raw()).collect()
        })
        .await;
    }
}
