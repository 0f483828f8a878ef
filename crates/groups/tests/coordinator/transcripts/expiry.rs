//! When offsets, and groups, expire.

use super::prelude::*;

const RETENTION_MS: u64 = 20_000;

fn rig() -> Rig {
    Rig::with(|config| {
        (config.offsets_retention_ms, config.offsets_retention_check_interval_ms) = (RETENTION_MS as i64, 1_000)
    })
}

fn both_topics() -> Partitions {
    &a([0]) | &partitions("b", [0])
}

#[test]
fn a_group_that_never_had_members_counts_from_each_commit_and_goes_with_its_last_offset() {
    let mut rig = rig();
    rig.commit("", -1, &a([0]));
    rig.pass(5_000);
    rig.commit("", -1, &a([1]));
    rig.pass(RETENTION_MS - 5_000);
    assert_eq!(rig.committed(), a([1]));
    rig.pass(5_000);
    assert_eq!((rig.state().as_str(), rig.coordinator.next_alarm()), ("Dead 0", None));
    rig.restart();
    assert_eq!(rig.log, []);
}

#[test]
fn a_stable_group_loses_only_topics_that_it_does_not_read() {
    let mut rig = rig();
    let id = rig.single();
    rig.commit(&id, 1, &both_topics());
    rig.pass_while(2 * RETENTION_MS, |rig| _ = rig.heartbeat(&id, 1));
    assert_eq!(rig.committed(), a([0]));

    let mut rig = self::rig();
    rig.beat(enter("m", &["a"])).unwrap();
    rig.commit("m", 2, &both_topics());
    rig.pass(2 * RETENTION_MS);
    assert_eq!(rig.committed(), a([0]));
}

#[test]
fn a_rebalancing_or_non_consumer_group_loses_nothing() {
    for protocol_type in ["consumer", "connect"] {
        let mut rig = rig();
        rig.commit("", -1, &both_topics());
        let id = rig.join(3, join("").with_protocol_type(text(protocol_type))).member_id;
        if protocol_type == "connect" {
            rig.sync(sync(&id, 1, &[]).with_protocol_type(Some(text("connect")))).unwrap();
        }
        rig.pass_while(RETENTION_MS + 2_000, |rig| assert_eq!(rig.heartbeat(&id, 1), None));
        assert_eq!(rig.committed(), both_topics());
    }
}

/// Kafka counts a KIP-848 group's from the commit.
#[test]
fn an_emptied_group_counts_from_when_it_emptied_across_restarts() {
    for classic in [true, false] {
        let mut rig = rig();
        rig.commit("", -1, &a([0]));
        if classic {
            let id = rig.single();
            rig.pass(9_000);
            rig.leave(3, leave(&id, None));
        } else {
            rig.beat(enter("m", &["a"])).unwrap();
            rig.pass(9_000);
            rig.beat(beat("m", -1)).unwrap();
        }
        rig.pass(5_000);
        rig.restart();
        rig.pass(RETENTION_MS - 5_001);
        assert_eq!(rig.committed(), a([0]));
        rig.pass(1);
        rig.restart();
        assert_eq!(rig.log, []);
    }
}

/// Kafka counts from when the group emptied, and so drops this offset at the next sweep.
#[test]
fn a_commit_to_an_emptied_group_gets_its_full_time() {
    let mut rig = rig();
    let id = rig.single();
    rig.commit(&id, 1, &a([0]));
    rig.leave(3, leave(&id, None));
    rig.pass(RETENTION_MS - 1_000);
    rig.commit("", -1, &a([1]));
    rig.pass(2_000);
    assert_eq!(rig.committed(), a([1]));
}

#[test]
fn an_old_commit_may_bring_its_own_retention() {
    let mut rig = rig();
    for (index, retention_ms) in [(0, 2_000), (1, -1), (2, i64::MAX)] {
        rig.commit_each(2, commit("", -1, &a([index]), 5).with_retention_time_ms(retention_ms));
    }
    rig.restart();
    rig.pass(2_000);
    assert_eq!(rig.committed(), a([1, 2]));
    rig.pass(RETENTION_MS);
    assert_eq!(rig.committed(), a([2]));
}

#[test]
fn a_large_sweep_takes_several_steps_and_misses_nothing() {
    let mut rig = rig();
    rig.world.create_topic("a", 1_000);
    for group in 0..30 {
        rig.commit_each(9, commit("", -1, &a(0..1_000), 5).with_group_id(text(&group.to_string())));
    }
    rig.pass(RETENTION_MS);
    assert_eq!((rig.output.write, rig.coordinator.next_alarm()), (33, None));
}
