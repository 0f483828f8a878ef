//! librdkafka with settings that Kohort's held heartbeats and evictions could trip over.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use kohort_tests::{TestBroker, eventually};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::fixture::{Fixture, await_eq, partitions};

#[tokio::test]
async fn commits_stop_waiting_for_holds_with_one_request_in_flight() {
    const INTERVAL: Duration = Duration::from_secs(3);
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", kafka.broker.bootstrap()).set("group.id", &kafka.group).set("max.in.flight", "1");
    let consumer: BaseConsumer = config.create().unwrap();
    consumer.subscribe(&[&topic]).unwrap();
    await_eq("the assignment", 1, async || {
        assert!(consumer.poll(Duration::ZERO).is_none());
        consumer.assignment().unwrap().count()
    })
    .await;

    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(&topic, 0, Offset::Offset(0)).unwrap();
    let mut unhindered_since = Instant::now();
    eventually("two heartbeats that hold up no commit", async || {
        let sent = Instant::now();
        consumer.commit(&offsets, CommitMode::Sync).unwrap();
        if sent.elapsed() > INTERVAL / 2 {
            unhindered_since = Instant::now();
        }
        (unhindered_since.elapsed() > INTERVAL * 5 / 2).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_closed_connection_evicts_no_static_kip_848_member() {
    let kafka = Fixture::of(TestBroker::with(&[
        ("kohort.group.evict.on.disconnect", "true"),
        ("group.consumer.session.timeout.ms", "300000"),
        ("group.consumer.max.session.timeout.ms", "300000"),
    ]));
    let topic = kafka.topic(3).await;
    let plan = |name| kafka.member(name, &[&topic]).server_side("uniform");
    let instance = plan("static").set("group.instance.id", "static").start_process();
    let (dynamic, survivor) = (plan("dynamic").start_process(), plan("survivor").start());
    let sizes = async || [&instance, &dynamic, &survivor].map(|member| member.seen().owned.len());
    await_eq("the shares", [1; 3], sizes).await;

    let rest = &partitions(&topic, 0..3) - &instance.seen().owned;
    instance.kill();
    dynamic.kill();
    // The group is never stable again, since it waits for the static member.
    await_eq("the members", BTreeSet::from(["static", "survivor"].map(String::from)), async || {
        let members = kafka.broker.kohort().group(&kafka.group).map(|group| group.members).unwrap_or_default();
        members.into_iter().map(|member| member.identity.client_id).collect()
    })
    .await;
    assert!(survivor.seen().owned.is_subset(&rest));
}
