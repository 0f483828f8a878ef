//! The leader's assignment reaches every member untouched.

use std::collections::BTreeSet;

use kohort_tests::{eventually, unique};

use crate::fixture::{Fixture, expect_records, partitions, records};
use crate::member::{Member, Partition};

fn start(kafka: &Fixture, name: &str, assignor: &str, topics: &[&str]) -> Member {
    kafka.member(name, topics).set("partition.assignment.strategy", assignor).start()
}

#[tokio::test]
async fn range_gives_the_first_member_the_odd_partition() {
    let kafka = Fixture::start();
    let topic = kafka.topic(10).await;
    let [a, b, c] = ["a", "b", "c"].map(|name| start(&kafka, name, "range", &[&topic]));
    let share = |indexes| partitions(&topic, indexes);
    kafka.expect_assignments(&[(&a, share(0..=3)), (&b, share(4..=6)), (&c, share(7..=9))]).await;
}

#[tokio::test]
async fn range_over_two_topics_gives_8_6_and_6() {
    let kafka = Fixture::start();
    let (x, y) = (kafka.topic(10).await, kafka.topic(10).await);
    let [a, b, c] = ["a", "b", "c"].map(|name| start(&kafka, name, "range", &[&x, &y]));
    let share = |first, last| &partitions(&x, first..=last) | &partitions(&y, first..=last);
    kafka.expect_assignments(&[(&a, share(0, 3)), (&b, share(4, 6)), (&c, share(7, 9))]).await;
}

#[tokio::test]
async fn range_over_topics_of_3_2_and_3_gives_5_and_3() {
    let kafka = Fixture::start();
    let (x, y, z) = (kafka.topic(3).await, kafka.topic(2).await, kafka.topic(3).await);
    let [a, b] = ["a", "b"].map(|name| start(&kafka, name, "range", &[&x, &y, &z]));
    let five = BTreeSet::from([(x.clone(), 0), (x.clone(), 1), (y.clone(), 0), (z.clone(), 0), (z.clone(), 1)]);
    let three = BTreeSet::from([(x, 2), (y, 1), (z, 2)]);
    kafka.expect_assignments(&[(&a, five), (&b, three)]).await;
}

#[tokio::test]
async fn round_robin_gives_3_3_2_and_2() {
    let kafka = Fixture::start();
    let topic = kafka.topic(10).await;
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| start(&kafka, name, "roundrobin", &[&topic]));
    let share = |first| partitions(&topic, (first..10).step_by(4));
    kafka.expect_assignments(&[(&a, share(0)), (&b, share(1)), (&c, share(2)), (&d, share(3))]).await;
}

#[tokio::test]
async fn round_robin_gives_a_topics_only_subscriber_all_of_it() {
    let kafka = Fixture::start();
    let prefix = unique("topic");
    let [x, y, z] = ["x", "y", "z"].map(|name| format!("{prefix}-{name}"));
    for (topic, count) in [(&x, 1), (&y, 2), (&z, 3)] {
        kafka.create_topic(topic, count).await;
    }
    let a = start(&kafka, "a", "roundrobin", &[&x]);
    let b = start(&kafka, "b", "roundrobin", &[&x, &y]);
    let c = start(&kafka, "c", "roundrobin", &[&x, &y, &z]);
    let rest = &partitions(&y, [1]) | &partitions(&z, 0..3);
    kafka.expect_assignments(&[(&a, partitions(&x, [0])), (&b, partitions(&y, [0])), (&c, rest)]).await;
}

#[tokio::test]
async fn members_agree_on_the_one_assignor_that_all_have() {
    let kafka = Fixture::start();
    let topic = kafka.topic(4).await;
    let a = start(&kafka, "a", "range,roundrobin", &[&topic]);
    kafka.expect_assignments(&[(&a, partitions(&topic, 0..4))]).await;
    let b = start(&kafka, "b", "roundrobin", &[&topic]);
    kafka.expect_assignments(&[(&a, partitions(&topic, [0, 2])), (&b, partitions(&topic, [1, 3]))]).await;
}

/// Which member gets which partition depends on the order of their joins.
async fn await_even_shares(all: &BTreeSet<Partition>, members: &[&Member]) {
    eventually("even shares", async || {
        let shares: Vec<_> = members.iter().map(|member| member.seen().owned).collect();
        let even = shares.iter().all(|share| share.len() == all.len() / members.len());
        (even && shares.into_iter().flatten().collect::<BTreeSet<_>>() == *all).then_some(())
    })
    .await;
}

#[tokio::test]
async fn sticky_moves_only_the_partitions_of_the_member_that_left() {
    let kafka = Fixture::start();
    let topic = kafka.topic(12).await;
    let all = partitions(&topic, 0..12);
    let [a, b, c] = ["a", "b", "c"].map(|name| start(&kafka, name, "cooperative-sticky", &[&topic]));
    await_even_shares(&all, &[&a, &b, &c]).await;
    let before = [a.seen(), c.seen()];

    b.leave();
    await_even_shares(&all, &[&a, &c]).await;
    for (before, after) in before.iter().zip([a.seen(), c.seen()]) {
        assert!(after.owned.is_superset(&before.owned), "{:?} became {:?}", before.owned, after.owned);
        assert_eq!(after.revoked, before.revoked);
    }
}

#[tokio::test]
async fn extra_members_idle_until_one_leaves() {
    let kafka = Fixture::start();
    let topic = kafka.topic(2).await;
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| start(&kafka, name, "range", &[&topic]));
    let (first, second, none) = (partitions(&topic, [0]), partitions(&topic, [1]), BTreeSet::new);
    kafka.expect_assignments(&[(&a, first.clone()), (&b, second.clone()), (&c, none()), (&d, none())]).await;
    kafka.produce(&records(&(&first | &second), 0..5)).await;
    kafka.expect_committed(&(&first | &second), 5).await;

    b.leave();
    kafka.expect_assignments(&[(&a, first), (&c, second.clone()), (&d, none())]).await;
    kafka.produce(&records(&second, 5..10)).await;
    expect_records(&c, &[records(&second, 5..10)]).await;
    assert_eq!(d.seen().records, []);
}
