//! What a subscription covers changes under a running group.

use kohort_tests::unique;

use crate::fixture::{Fixture, await_shares, expect_records, partitions, records};
use crate::member::Member;

fn start_pair(kafka: &Fixture, subscription: &str) -> [Member; 2] {
    ["a", "b"].map(|name| kafka.member(name, &[subscription]).set("topic.metadata.refresh.interval.ms", "200").start())
}

#[tokio::test]
async fn new_partitions_get_owners() {
    let kafka = Fixture::start();
    let topic = kafka.topic(2).await;
    let share = |indexes| partitions(&topic, indexes);
    let [a, b] = start_pair(&kafka, &topic);
    kafka.expect_assignments(&[(&a, share(0..1)), (&b, share(1..2))]).await;

    kafka.grow_topic(&topic, 6).await;
    kafka.expect_assignments(&[(&a, share(0..3)), (&b, share(3..6))]).await;
    kafka.produce(&records(&share(0..6), 0..3)).await;
    expect_records(&a, &[records(&share(0..3), 0..3)]).await;
    expect_records(&b, &[records(&share(3..6), 0..3)]).await;
}

#[tokio::test]
async fn a_new_topic_under_a_pattern_gets_owners() {
    let kafka = Fixture::start();
    follow_a_pattern(&kafka, |pattern| start_pair(&kafka, pattern)).await;
}

#[tokio::test]
async fn a_new_topic_under_a_pattern_that_the_broker_resolves_gets_owners() {
    let kafka = Fixture::start();
    let start = |pattern: &str| ["a", "b"].map(|name| kafka.member(name, &[pattern]).server_side("range").start());
    follow_a_pattern(&kafka, start).await;
}

async fn follow_a_pattern(kafka: &Fixture, start: impl Fn(&str) -> [Member; 2]) {
    let prefix = unique("topic");
    let [old, new, unmatched] = ["in-old", "in-new", "out"].map(|name| format!("{prefix}-{name}"));
    kafka.create_topic(&old, 2).await;
    let members = await_shares(start(&format!("^{prefix}-in-.*")), [0, 1].map(|index| partitions(&old, [index]))).await;

    kafka.create_topic(&unmatched, 2).await;
    kafka.create_topic(&new, 2).await;
    let shares = [0, 1].map(|index| &partitions(&old, [index]) | &partitions(&new, [index]));
    let members = await_shares(members, shares).await;
    kafka.produce(&records(&partitions(&new, 0..2), 0..3)).await;
    for (member, index) in members.iter().zip(0..) {
        expect_records(member, &[records(&partitions(&new, [index]), 0..3)]).await;
    }
}
