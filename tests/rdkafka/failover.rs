//! A member's process is killed.

use crate::fixture::{Fixture, expect_records, partitions, records};
use crate::member::serve_if_child;

/// The tests wait this long for an eviction, and a live process on a busy machine must never stall as long.
const SESSION_TIMEOUT_MS: &str = "6000";

#[tokio::test]
async fn the_others_take_over_from_a_killed_members_commits() {
    serve_if_child();
    let kafka = Fixture::start();
    let topic = kafka.topic(6).await;
    let share = |indexes| partitions(&topic, indexes);
    // The first to join leads, so it is the leader that dies.
    let b = kafka.member("b", &[&topic]).set("session.timeout.ms", SESSION_TIMEOUT_MS).start_process();
    kafka.expect_assignments(&[(&b, share(0..6))]).await;
    let [a, c] = ["a", "c"].map(|name| kafka.member(name, &[&topic]).start());
    kafka.expect_assignments(&[(&a, share(0..2)), (&b, share(2..4)), (&c, share(4..6))]).await;

    kafka.produce(&records(&share(0..6), 0..10)).await;
    expect_records(&b, &[records(&share(2..4), 0..10)]).await;
    kafka.expect_committed(&share(0..6), 10).await;

    b.kill();
    kafka.produce(&records(&share(2..4), 10..20)).await;
    kafka.expect_assignments(&[(&a, share(0..3)), (&c, share(3..6))]).await;
    kafka.produce(&records(&(&share(0..2) | &share(4..6)), 10..20)).await;
    kafka.expect_committed(&share(0..6), 20).await;
    expect_records(&a, &[records(&share(0..2), 0..20), records(&share(2..3), 10..20)]).await;
    expect_records(&c, &[records(&share(3..4), 10..20), records(&share(4..6), 0..20)]).await;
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
