//! Static members of classic groups: restarts, fencing and silence.

use crate::support::*;

#[test]
fn a_static_member_joins_in_one_step_under_its_instance_id() {
    let client = Client::start();
    for version in 5..=9 {
        let group = client.group();
        let reply = group.instance("a").version(version).try_join();
        assert_eq!((reply.error_code, reply.generation_id), (NONE, 1));
        assert!(reply.member_id.starts_with("a-"), "{reply:?}");
        assert_eq!(only(reply.members).group_instance_id.as_deref(), Some("a"));
        // Kafka describes only what is replicated, and answers the join before that.
        until(1, || group.member_ids().len());
        assert_eq!(only(group.describe().members).group_instance_id.as_deref(), Some("a"));
    }
}

#[test]
fn a_restart_gets_a_new_id_with_the_same_generation_and_assignment() {
    let group = Client::start().group();
    let [leader, old] = group.stable([group.instance("a"), group.instance("b")]);
    let mut new = group.instance("b");
    let reply = new.join();
    assert_eq!((reply.generation_id, reply.leader, reply.members), (2, text(leader.id()), vec![]));
    assert!(new.id() != old.id() && !reply.skip_assignment);
    assert_eq!(new.sync().assignment, old.id());
    assert_eq!((leader.heartbeat(), group.member_ids()), (NONE, ids([&leader, &new])));
}

#[test]
fn a_restart_that_changes_only_user_data_does_not_rebalance() {
    let group = Client::start().group();
    let [_old] = group.stable([group.instance("a").metadata(subscription(&["x", "y"]))]);
    let changed = ConsumerProtocolSubscription::default().with_topics(vec![text("y"), text("x")]);
    let mut new = group.instance("a").metadata(embedded(&changed.with_user_data(Some("new".into()))));
    assert_eq!(new.join().generation_id, 1);
}

#[test]
fn the_old_id_is_fenced_everywhere() {
    let client = Client::start();
    let (group, topic) = (client.group(), client.topic(1));
    let ([mut old], mut new) = (group.stable([group.instance("a")]), group.instance("a"));
    new.join();
    let errors = |member: &Member| {
        [
            member.heartbeat(),
            member.sync().error_code,
            member.commit(&topic, 1),
            member.try_join().error_code,
            member.leave(),
        ]
    };
    assert_eq!(errors(&old), [FENCED_INSTANCE_ID; 5]);
    old.request.group_instance_id = None;
    assert_eq!(errors(&old), [UNKNOWN_MEMBER_ID; 5]);
    assert_eq!(errors(&group.instance("unknown").claiming(&new.id(), 1)), [UNKNOWN_MEMBER_ID; 5]);
    assert_eq!([new.heartbeat(), new.commit(&topic, 1)], [NONE; 2]);
}

#[test]
fn a_restart_fences_a_waiting_join() {
    let group = Client::start().group();
    let [mut leader] = group.stable([group.member()]);
    let (mut old, mut new) = (group.disturb(group.instance("a")), group.instance("a"));
    new.send_join();
    assert_eq!(old.joined().error_code, FENCED_INSTANCE_ID);
    let reply = leader.join();
    assert_eq!(new.joined().generation_id, 2);
    assert_eq!(roster(&reply), ids([&leader, &new]));
}

#[test]
fn a_restart_while_completing_fences_the_waiting_sync_and_rebalances() {
    let group = Client::start().group();
    let [mut leader, old] = group.completing([group.member(), group.instance("a")]);
    old.park_sync();
    // The leader is assigning to the old id.
    let mut new = group.disturb(group.instance("a"));
    assert_eq!([old.synced().error_code, leader.sync().error_code], [FENCED_INSTANCE_ID, REBALANCE_IN_PROGRESS]);
    assert_eq!([leader.join().generation_id, new.joined().generation_id], [3, 3]);
}

#[test]
fn a_restarted_leader_is_kept_from_assigning() {
    let client = Client::start();
    for version in 5..=9 {
        let group = client.group();
        let [old, follower] = group.stable([group.instance("a"), group.member()]);
        let mut new = group.instance("a").version(version);
        let reply = new.join();
        let expected = if version < 9 { (old.id(), vec![], false) } else { (new.id(), ids([&new, &follower]), true) };
        assert_eq!((reply.leader.to_string(), roster(&reply), reply.skip_assignment), expected, "v{version}");
        assert_eq!(new.sync().assignment, old.id());
        assert_eq!((new.generation, follower.heartbeat()), (2, NONE));
        assert_eq!(follower.try_join().leader.as_str(), new.id());
    }
}

#[test]
fn a_restart_that_changes_the_chosen_protocol_rebalances() {
    let group = Client::start().group();
    let [mut leader, _old] = group.stable([group.member().offering(&["sticky", "range"]), group.instance("a")]);
    let _new = group.disturb(group.instance("a").offering(&["sticky", "range"]));
    assert_eq!(leader.join().protocol_name.as_deref(), Some("sticky"));
}

#[test]
fn a_silent_static_member_outlasts_a_join_phase_but_must_sync() {
    let group = Client::start().group();
    let [silent, _dynamic] = group.stable([group.instance("a").rebalance(SHORT_MS), group.member().rebalance(100)]);
    let mut newcomer = group.member().rebalance(100);
    let reply = newcomer.join();
    assert_eq!((roster(&reply), reply.leader), (ids([&silent, &newcomer]), text(newcomer.id())));
    assert_eq!(newcomer.sync().error_code, NONE);
    until(false, || group.member_ids().contains(&silent.id()));
}

#[test]
fn a_join_phase_goes_on_while_only_silent_static_members_are_left() {
    let group = Client::start().group();
    let [leaver, mut silent] = group.stable([group.member(), group.instance("a").rebalance(100)]);
    assert_eq!(leaver.leave(), NONE);
    outlast_short_timeout(|| assert_eq!(group.state(), "PreparingRebalance"));
    assert_eq!(silent.join().generation_id, 3);
}

#[test]
fn an_operator_removes_a_static_member_by_its_instance_id() {
    let client = Client::start();
    for version in 3..=5 {
        let group = client.group();
        let [leader, removed] = group.stable([group.member(), group.instance("a")]);
        assert_eq!([group.instance("b").leave_at(version), leader.heartbeat()], [UNKNOWN_MEMBER_ID, NONE]);
        assert_eq!([group.instance("a").leave_at(version), leader.heartbeat()], [NONE, REBALANCE_IN_PROGRESS]);
        assert_eq!((removed.heartbeat(), group.member_ids()), (UNKNOWN_MEMBER_ID, ids([&leader])));
    }
}

#[test]
fn a_restart_brings_its_own_session_timeout() {
    let group = Client::start().lasting_group();
    let ([_old], mut new) = (group.stable([group.instance("a")]), group.instance("a").session(SHORT_MS));
    assert_eq!([new.join().error_code, new.heartbeat()], [NONE; 2]);
    until("Empty", || group.state());
    // An expired instance comes back as a newcomer.
    assert_eq!(new.try_join().error_code, UNKNOWN_MEMBER_ID);
    assert_eq!(group.instance("a").join().generation_id, 3);
}
