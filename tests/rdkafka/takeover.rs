//! Three consumers share a topic, one is killed, and the others take over from its committed offsets.

use crate::fixture::{Fixture, expect_records, partitions, records};

/// The tests wait this long for an eviction, and a live process on a busy machine must never stall as long.
pub const SESSION_TIMEOUT_MS: &str = "6000";

/// `meanwhile` happens while the dead member still owns its partitions.
pub async fn take_over(kafka: &Fixture, meanwhile: impl FnOnce()) {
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
    meanwhile();
    kafka.expect_assignments(&[(&a, share(0..3)), (&c, share(3..6))]).await;
    kafka.produce(&records(&(&share(0..2) | &share(4..6)), 10..20)).await;
    kafka.expect_committed(&share(0..6), 20).await;
    expect_records(&a, &[records(&share(0..2), 0..20), records(&share(2..3), 10..20)]).await;
    expect_records(&c, &[records(&share(3..4), 10..20), records(&share(4..6), 0..20)]).await;
}
