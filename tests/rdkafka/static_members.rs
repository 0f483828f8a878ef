//! Members with a `group.instance.id`.

use crate::fixture::{Fixture, await_eq, expect_records, partitions, records};
use crate::member::Member;

fn start(kafka: &Fixture, name: &str, topic: &str) -> Member {
    kafka.member(name, &[topic]).set("group.instance.id", name).start()
}

#[tokio::test]
async fn a_restart_keeps_its_partitions_and_disturbs_nobody() {
    let kafka = Fixture::start();
    let topic = kafka.topic(4).await;
    let (all, first, second) = (partitions(&topic, 0..4), partitions(&topic, 0..2), partitions(&topic, 2..4));
    let leader = start(&kafka, "a", &topic);
    kafka.expect_assignments(&[(&leader, all.clone())]).await;
    let mut members = vec![(leader, first), (start(&kafka, "b", &topic), second)];

    // The leader, then the follower.
    for (name, offsets) in [("a", 0..5), ("b", 5..10)] {
        let (restarting, share) = members.remove(0);
        let (other, other_share) = &members[0];
        kafka.expect_assignments(&[(&restarting, share.clone()), (other, other_share.clone())]).await;
        let revoked = other.seen().revoked;

        restarting.leave();
        kafka.produce(&records(&all, offsets.clone())).await;
        assert_eq!(kafka.describe(), Some(("Stable".into(), vec!["a".into(), "b".into()])));
        let restarted = start(&kafka, name, &topic);
        kafka.expect_committed(&all, offsets.end).await;
        expect_records(&restarted, &[records(&share, offsets)]).await;
        assert_eq!(other.seen().revoked, revoked);
        members.push((restarted, share));
    }
}

#[tokio::test]
async fn a_second_holder_of_an_instance_id_fences_the_first() {
    let kafka = Fixture::start();
    let topic = kafka.topic(2).await;
    let first = start(&kafka, "a", &topic);
    kafka.expect_assignments(&[(&first, partitions(&topic, 0..2))]).await;

    let second = start(&kafka, "a", &topic);
    await_eq("the first one's error", Some("FencedInstanceId".to_owned()), async || first.seen().fatal_error).await;
    kafka.expect_assignments(&[(&second, partitions(&topic, 0..2))]).await;
    assert_eq!(second.seen().fatal_error, None);
}
