//! KIP-848: the broker assigns.

use kohort_tests::TestBroker;

use crate::fixture::{Fixture, await_eq, await_shares, expect_records, partitions, records};

#[tokio::test]
async fn range_gives_a_member_the_same_partitions_of_each_topic() {
    let kafka = Fixture::start();
    let (x, y) = (kafka.topic(6).await, kafka.topic(6).await);
    let members = ["a", "b", "c"].map(|name| kafka.member(name, &[&x, &y]).server_side("range").start());
    await_shares(members, [0..2, 2..4, 4..6].map(|run| &partitions(&x, run.clone()) | &partitions(&y, run))).await;
}

#[tokio::test]
async fn round_robin_gives_3_3_2_and_2_where_it_is_offered() {
    let kafka = Fixture::of(TestBroker::with(&[("group.consumer.assignors", "uniform,roundrobin")]));
    let topic = kafka.topic(10).await;
    let members = ["a", "b", "c", "d"].map(|name| kafka.member(name, &[&topic]).server_side("roundrobin").start());
    await_shares(members, [0, 1, 2, 3].map(|first| partitions(&topic, (first..10).step_by(4)))).await;
}

#[tokio::test]
async fn an_assignor_that_is_not_offered_fails_only_its_member() {
    let kafka = Fixture::start();
    let topic = kafka.topic(2).await;
    let start = |name, assignor| kafka.member(name, &[&topic]).server_side(assignor).start();
    let [a] = await_shares([start("a", "uniform")], [partitions(&topic, 0..2)]).await;
    let b = start("b", "roundrobin");
    await_eq("the error", Some("UnsupportedAssignor".to_owned()), async || b.seen().fatal_error).await;
    assert_eq!(a.seen().revoked, []);
}

#[tokio::test]
async fn a_static_member_restarts_with_its_partitions_and_disturbs_nobody() {
    let kafka = Fixture::start();
    let topic = kafka.topic(4).await;
    let start = |name| kafka.member(name, &[&topic]).server_side("uniform").set("group.instance.id", name).start();
    let (a, b, all) = (start("a"), start("b"), partitions(&topic, 0..4));
    await_eq("the shares", [2, 2], async || [&a, &b].map(|member| member.seen().owned.len())).await;
    let (share, revoked) = (a.seen().owned, b.seen().revoked);

    a.leave();
    kafka.produce(&records(&all, 0..5)).await;
    expect_records(&b, &[records(&(&all - &share), 0..5)]).await;
    let a = start("a");
    expect_records(&a, &[records(&share, 0..5)]).await;
    assert_eq!(b.seen().revoked, revoked);

    let second = start("a");
    await_eq("the error", Some("UnreleasedInstanceId".to_owned()), async || second.seen().fatal_error).await;
    assert_eq!(a.seen().owned, share);
}
