//! Static members of a classic group.

use kafka_protocol::messages::JoinGroupRequest;

use super::prelude::*;

fn restart(instance_id: &str) -> JoinGroupRequest {
    join("").with_group_instance_id(Some(text(instance_id)))
}

#[test]
fn a_restart_keeps_generation_and_assignment_and_fences_the_old_id() {
    let mut rig = Rig::new();
    let (leader, old) = rig.pair(STATIC);
    let new = rig.join(5, restart("two"));
    assert!(new.generation_id == 2 && new.member_id != *old && new.leader == *leader);
    assert_eq!((rig.sync(sync(&new.member_id, 2, &[])), rig.heartbeat(&leader, 2)), (Ok(a(2..4)), None));

    for (instance_id, expected) in [("two", FencedInstanceId), ("unknown", UnknownMemberId)] {
        let instance = || Some(text(instance_id));
        assert_eq!(rig.heartbeat_with(heartbeat(&old, 2).with_group_instance_id(instance())), Some(expected));
        assert_eq!(rig.sync(sync(&old, 2, &[]).with_group_instance_id(instance())), Err(expected));
        assert_eq!(rig.join_error(join(&old).with_group_instance_id(instance())), Some(expected));
        assert_eq!(
            rig.commit_each(7, commit(&old, 2, &a([0]), 1).with_group_instance_id(instance())),
            [Some(expected)]
        );
        assert_eq!(rig.leave(3, leave(&old, Some(instance_id))), Some(expected));
    }
}

#[test]
fn a_restart_fences_requests_that_are_waiting() {
    let mut rig = Rig::new();
    let (_, old) = rig.pair_syncing(STATIC);
    let waiting_sync = rig.send_sync(sync(&old, 2, &[]));
    let waiting_join = rig.send_join(5, restart("two"));
    assert_eq!(rig.synced(waiting_sync), Err(FencedInstanceId));
    rig.send_join(5, restart("two"));
    assert_eq!(error(rig.joined(waiting_join).error_code), Some(FencedInstanceId));
}

/// Kafka does not, and leaves the new topics unread.
#[test]
fn a_restart_with_other_topics_rebalances() {
    let mut rig = Rig::new();
    rig.pair(STATIC);
    let subscribing = |topics| join_with("", topics, &a([])).with_group_instance_id(Some(text("two")));
    rig.send_join(5, subscribing(&["a", "a"]));
    assert_eq!(rig.state(), "Stable 2");
    rig.send_join(5, subscribing(&["a", "b"]));
    assert_eq!(rig.state(), "PreparingRebalance 2");
}

/// Kafka does not, and leaves the withheld partitions unread.
#[test]
fn a_restart_between_two_cooperative_rounds_starts_the_second() {
    let mut rig = Rig::new();
    let id = rig.join(5, join_with("", &["a"], &a(0..4)).with_group_instance_id(Some(text("one")))).member_id;
    rig.sync(sync(&id, 1, &[(&id, a(0..2))])).unwrap();
    assert_eq!(rig.join(5, restart("one")).generation_id, 2);
}

#[test]
fn a_restarted_leader_is_kept_from_assigning() {
    let mut rig = Rig::new();
    let (old, _) = rig.pair(STATIC);
    let before_9 = rig.join(8, restart("one"));
    assert!(before_9.leader == *old && before_9.members.is_empty());
    let from_9 = rig.join(9, restart("one"));
    assert!(from_9.leader == from_9.member_id && from_9.members.len() == 2 && from_9.skip_assignment);
    assert_eq!(rig.state(), "Stable 2");
}

#[test]
fn a_silent_static_member_survives_the_join_phase_but_not_the_sync() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair([Some("one"), None]);
    let rejoin = rig.send_join(5, join_with(&follower, &["b"], &a([])));
    rig.pass_while(REBALANCE_MS, |rig| _ = rig.heartbeat(&leader, 2));
    let response = rig.joined(rejoin);
    assert!(response.leader == *follower && response.members.len() == 2);
    rig.sync(sync(&follower, 3, &[])).unwrap();
    rig.pass_while(REBALANCE_MS, |rig| {
        assert_eq!((rig.heartbeat(&leader, 3), rig.heartbeat(&follower, 3)), (None, None))
    });
    assert_eq!(rig.state(), "PreparingRebalance 1");
}

#[test]
fn the_join_phase_goes_on_if_only_silent_static_members_are_left() {
    let mut rig = Rig::new();
    let (leader, _) = rig.pair(STATIC);
    assert_eq!(rig.leave(3, leave("", Some("two"))), None);
    rig.pass_while(3 * REBALANCE_MS, |rig| assert_eq!(rig.heartbeat(&leader, 2), Some(RebalanceInProgress)));
    assert_eq!(rig.join(5, restart("one")).generation_id, 3);
}

/// Kafka keeps the old deadline until the first heartbeat.
#[test]
fn a_restart_brings_its_own_session_timeout() {
    let mut rig = Rig::new();
    let (leader, _) = rig.pair(STATIC);
    rig.join(5, restart("two").with_session_timeout_ms(20_000));
    rig.pass_while(20_000, |rig| assert_eq!(rig.heartbeat(&leader, 2), None));
    assert_eq!(rig.state(), "PreparingRebalance 1");
}
