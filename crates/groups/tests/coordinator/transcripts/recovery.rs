//! Loading from a compacted log.

use super::prelude::*;

#[test]
fn a_stable_generation_goes_on_and_its_sessions_start_again() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair(DYNAMIC);
    rig.commit(&leader, 2, &a([0]));
    let before = (rig.describe(), rig.offsets());
    rig.pass(SESSION_MS - 1);
    rig.restart();
    assert_eq!((rig.describe(), rig.offsets()), before);
    assert_eq!((rig.sync(sync(&follower, 2, &[])), rig.commit(&follower, 2, &a([2]))), (Ok(a(2..4)), None));
    rig.pass_while(SESSION_MS, |rig| assert_eq!(rig.heartbeat(&follower, 2), None));
    assert_eq!(rig.state(), "PreparingRebalance 1");
}

#[test]
fn a_member_that_had_just_left_ends_in_a_rebalance() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair(DYNAMIC);
    rig.leave(3, leave(&follower, None));
    rig.restart();
    rig.pass_while(SESSION_MS, |rig| _ = rig.heartbeat(&leader, 2));
    assert_eq!(rig.heartbeat(&leader, 2), Some(RebalanceInProgress));
}

#[test]
fn a_replaced_static_member_stays_replaced() {
    for mid_rebalance in [false, true] {
        let mut rig = Rig::new();
        let (leader, old) = rig.pair(STATIC);
        if mid_rebalance {
            rig.send_join(5, join(&leader));
        }
        let new = rig.join(5, join("").with_group_instance_id(Some(text("two"))));
        rig.restart();
        let mut beat =
            |id: &str| rig.heartbeat_with(heartbeat(id, new.generation_id).with_group_instance_id(Some(text("two"))));
        // In the middle of a rebalance, Kafka forgets the new id and fences it.
        assert_eq!(
            (beat(&new.member_id), beat(&old)),
            (mid_rebalance.then_some(RebalanceInProgress), Some(FencedInstanceId))
        );
    }
}

#[test]
fn an_empty_group_keeps_its_generation_and_a_reused_id_only_its_own_past() {
    let mut rig = Rig::new();
    rig.commit("", -1, &a([0]));
    rig.delete_group();
    rig.commit("", -1, &a([1]));
    let id = rig.single();
    rig.leave(3, leave(&id, None));
    rig.restart();
    assert_eq!((rig.state().as_str(), rig.committed()), ("Empty 0", a([1])));
    assert_eq!(rig.join(3, join("")).generation_id, 3);
}

#[test]
fn a_record_of_600_kb_comes_back() {
    let mut rig = Rig::new();
    let id = rig.join(3, join("").with_protocols(offer(&["range"], vec![7; 600_000].into()))).member_id;
    rig.sync(sync(&id, 1, &[])).unwrap();
    rig.restart();
    assert_eq!(rig.describe().members[0].member_metadata, vec![7; 600_000]);
}

#[test]
fn a_revocation_goes_on_where_it_was() {
    let mut rig = Rig::new();
    rig.world.create_topic("a", 100);
    rig.beat(enter("one", &["a"])).unwrap();
    rig.beat(enter("two", &["a"])).unwrap();
    let kept = rig.beat(beat("one", 2)).unwrap().1.unwrap();
    rig.restart();
    assert_eq!((rig.output.write, rig.beat(beat("two", 3))), (0, Ok((3, None))));
    assert_eq!(rig.report("one", 2, &kept), Ok((3, None)));
    assert_eq!(rig.beat(beat("two", 3)), Ok((3, Some(&a(0..100) - &kept))));

    // The partitions have moved, and the log's order no longer shows how.
    rig.restart();
    assert_eq!((rig.describe_consumer().group_state.as_str(), rig.commit("one", 2, &kept)), ("Stable", None));
    rig.pass(45_000);
    assert_eq!(rig.describe_consumer().group_state.as_str(), "Empty");
}

#[test]
fn topics_that_changed_meanwhile_reach_the_members() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &[]).with_subscribed_topic_regex(Some(text("a.*")))).unwrap();
    rig.world.create_topic("a2", 1);
    rig.restart();
    assert_eq!(rig.beat(beat("m", 2)), Ok((3, Some(&a(0..4) | &partitions("a2", [0])))));
}

#[test]
fn a_group_over_a_lowered_limit_rebalances_down_to_it() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair(DYNAMIC);
    std::sync::Arc::make_mut(&mut rig.config).max_size = 1;
    rig.restart();
    let first = rig.send_join(5, join(&follower));
    assert_eq!(rig.join_error(join(&leader)), Some(GroupMaxSizeReached));
    assert_eq!(rig.joined(first).members.len(), 1);
}
