//! A member's process is killed.

use crate::fixture::{Fixture, expect_records, partitions, records};
use crate::member::serve_if_child;
use crate::takeover::{SESSION_TIMEOUT_MS, take_over};

#[tokio::test]
async fn the_others_take_over_from_a_killed_members_commits() {
    serve_if_child();
    take_over(&Fixture::start(), || {}).await;
}

#[tokio::test]
async fn a_successor_repeats_just_the_uncommitted_records() {
    let kafka = Fixture::start();
    let topic = kafka.topic(2).await;
    let all = partitions(&topic, 0..2);
    kafka.produce(&records(&all, 0..10)).await;
    let a = kafka.member("a", &[&topic]).set("session.timeout.ms", SESSION_TIMEOUT_MS).commit_up_to(6).start_process();
    expect_records(&a, &[records(&all, 0..10)]).await;
    kafka.expect_committed(&all, 6).await;

    a.kill();
    let b = kafka.member("b", &[&topic]).start();
    kafka.expect_committed(&all, 10).await;
    expect_records(&b, &[records(&all, 6..10)]).await;
}
