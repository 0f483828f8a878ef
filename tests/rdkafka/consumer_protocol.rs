//! KIP-848: the broker assigns, and resolves patterns.

use kohort_tests::{TestBroker, unique};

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
async fn a_new_topic_under_a_pattern_gets_owners() {
    let kafka = Fixture::start();
    let prefix = unique("topic");
    let [old, new, unmatched] = ["in-old", "in-new", "out"].map(|name| format!("{prefix}-{name}"));
    kafka.create_topic(&old, 2).await;
    let pattern = format!("^{prefix}-in-.*");
    let members = ["a", "b"].map(|name| kafka.member(name, &[&pattern]).server_side("range").start());
    let members = await_shares(members, [0, 1].map(|index| partitions(&old, [index]))).await;

    kafka.create_topic(&unmatched, 2).await;
    kafka.create_topic(&new, 2).await;
    let members =
        await_shares(members, [0, 1].map(|index| &partitions(&old, [index]) | &partitions(&new, [index]))).await;
    kafka.produce(&records(&partitions(&new, 0..2), 0..3)).await;
    for (member, index) in members.iter().zip(0..) {
        expect_records(member, &[records(&partitions(&new, [index]), 0..3)]).await;
    }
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
