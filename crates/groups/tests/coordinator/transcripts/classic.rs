//! Joining, syncing and leaving a classic group.

use bytes::Bytes;

use super::prelude::*;

#[test]
fn only_a_dynamic_member_from_version_4_must_fetch_its_id_first() {
    for version in 0..=9 {
        let mut rig = Rig::new();
        let mut response = rig.join(version, join(""));
        assert!(response.member_id.starts_with("client-"));
        if version >= 4 {
            assert_eq!((error(response.error_code), response.generation_id), (Some(MemberIdRequired), -1));
            assert_eq!(response.protocol_name.is_none(), version >= 7);
            response = rig.join(version, join(&response.member_id));
        }
        assert_eq!((response.error_code, response.generation_id, &response.leader), (0, 1, &response.member_id));
    }
    let response = Rig::new().join(5, join("").with_group_instance_id(Some(text("one"))));
    assert!(response.error_code == 0 && response.member_id.starts_with("one-"));
}

#[test]
fn a_refused_join_leaves_no_group_behind() {
    let mut rig = Rig::new();
    assert_eq!(rig.join_error(join("").with_group_id(text(""))), Some(InvalidGroupId));
    assert_eq!(rig.join_error(join("").with_session_timeout_ms(5_999)), Some(InvalidSessionTimeout));
    assert_eq!(rig.join_error(join("").with_session_timeout_ms(1_800_001)), Some(InvalidSessionTimeout));
    assert_eq!(rig.join_error(join("stranger")), Some(UnknownMemberId));
    assert_eq!(rig.join_error(join("").with_protocols(Vec::new())), Some(InconsistentGroupProtocol));
    assert_eq!(rig.join_error(join("").with_protocol_type(text(""))), Some(InconsistentGroupProtocol));
    assert_eq!((rig.state().as_str(), rig.coordinator.next_alarm()), ("Dead 0", None));
}

#[test]
fn a_pending_member_holds_up_a_join_phase_until_it_joins_leaves_or_lapses() {
    for ending in ["joins", "leaves", "lapses"] {
        let mut rig = Rig::new();
        let leader = rig.single();
        let pending = rig.join(5, join("")).member_id;
        assert_eq!((rig.heartbeat(&leader, 1), rig.state().as_str()), (None, "Stable 1"));
        let rejoin = rig.send_join(5, join(&leader));
        rig.pass(SESSION_MS - 1);
        assert!(rig.is_waiting(rejoin));
        match ending {
            "joins" => assert_eq!(rig.join_error(join(&pending)), None),
            "leaves" => assert_eq!(rig.leave(3, leave(&pending, None)), None),
            _ => rig.pass(1),
        }
        assert_eq!(rig.joined(rejoin).members.len(), if ending == "joins" { 2 } else { 1 });
        assert_eq!(rig.join_error(join(&pending)), (ending != "joins").then_some(UnknownMemberId));
    }
}

#[test]
fn a_stable_group_rebalances_for_its_leader_or_for_changed_metadata() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair(DYNAMIC);
    let again = rig.join(5, join(&follower));
    assert_eq!((again.generation_id, again.members.len(), rig.state().as_str()), (2, 0, "Stable 2"));

    let changed = rig.send_join(5, join_with(&follower, &["b"], &a([])));
    assert_eq!(rig.heartbeat(&leader, 2), Some(RebalanceInProgress));
    assert_eq!(rig.join(5, join(&leader)).members.len(), 2);
    assert_eq!((rig.joined(changed).generation_id, rig.joined(changed).members.len()), (3, 0));

    rig.sync(sync(&leader, 3, &[])).unwrap();
    let rejoin = rig.send_join(5, join(&leader));
    assert!(rig.is_waiting(rejoin));
}

#[test]
fn while_syncing_only_a_changed_join_rebalances() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair_syncing(DYNAMIC);
    assert_eq!(rig.join(5, join(&follower)).generation_id, 2);
    assert_eq!(rig.join(5, join(&leader)).members.len(), 2);
    let early = rig.send_sync(sync(&follower, 2, &[]));
    rig.send_join(5, join_with(&leader, &["b"], &a([])));
    assert_eq!(rig.synced(early), Err(RebalanceInProgress));
    assert_eq!(rig.sync(sync(&follower, 2, &[])), Err(RebalanceInProgress));
}

#[test]
fn the_leaders_first_assignment_is_relayed_and_kept() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair_syncing(DYNAMIC);
    let early = rig.send_sync(sync(&follower, 2, &[]));
    assert!(rig.is_waiting(early));
    let leaders = rig.send_sync(sync(&leader, 2, &[(&follower, a(0..3)), ("stranger", a([3]))]));
    assert_eq!((rig.synced(leaders), rig.synced(early)), (Ok(a([])), Ok(a(0..3))));
    assert!([early, leaders].iter().all(|ticket| rig.answers[ticket].after_write == rig.output.write));
    assert!(rig.describe().members[0].member_assignment.is_empty());

    assert_eq!(rig.sync(sync(&leader, 2, &[(&leader, a(0..4))])), Ok(a([])));
    assert_eq!(rig.sync(sync(&follower, 2, &[])), Ok(a(0..3)));
    assert_eq!(rig.sync(sync(&follower, 1, &[])), Err(IllegalGeneration));
    assert_eq!(rig.sync(sync("stranger", 1, &[])), Err(UnknownMemberId));
}

#[test]
fn a_member_that_heartbeats_but_never_syncs_is_removed() {
    for leader_syncs in [false, true] {
        let mut rig = Rig::new();
        let (leader, follower) = rig.pair_syncing(DYNAMIC);
        let (prompt, idle) = if leader_syncs { (&leader, &follower) } else { (&follower, &leader) };
        rig.send_sync(sync(prompt, 2, &[]));
        rig.pass_while(REBALANCE_MS, |rig| {
            assert_eq!((rig.heartbeat(idle, 2), rig.heartbeat(prompt, 2)), (None, None))
        });
        assert_eq!(rig.heartbeat(idle, 2), Some(UnknownMemberId));
        assert_eq!(rig.join(5, join(prompt)).leader.as_str(), prompt);
    }
}

#[test]
fn a_member_that_heartbeats_but_never_rejoins_is_removed_and_a_waiting_one_outlives_its_session() {
    let mut rig = Rig::new();
    let leader = rig.single();
    let newcomer = rig.send_join(3, join(""));
    rig.pass_while(REBALANCE_MS, |rig| assert_eq!(rig.heartbeat(&leader, 1), Some(RebalanceInProgress)));
    let response = rig.joined(newcomer);
    assert_eq!((response.members.len(), &response.leader), (1, &response.member_id));
    rig.pass(SESSION_MS - 1);
    assert_eq!(rig.state(), "CompletingRebalance 1");
    rig.pass(1);
    assert_eq!(rig.state(), "Empty 0");
}

#[test]
fn a_silent_leader_does_not_wedge_a_waiting_follower() {
    let mut rig = Rig::new();
    let (_, follower) = rig.pair_syncing(DYNAMIC);
    let early = rig.send_sync(sync(&follower, 2, &[]));
    rig.pass(SESSION_MS);
    assert_eq!(rig.synced(early), Err(RebalanceInProgress));
    assert_eq!(rig.join(5, join(&follower)).generation_id, 3);
}

#[test]
fn a_repeated_join_answers_the_one_before_it() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair(DYNAMIC);
    let (first, second) = (rig.send_join(5, join(&leader)), rig.send_join(5, join(&leader)));
    assert_eq!((error(rig.joined(first).error_code), rig.is_waiting(second)), (Some(RebalanceInProgress), true));
    rig.send_join(5, join(&follower));
    assert_eq!(rig.joined(second).generation_id, 3);
}

#[test]
fn members_vote_among_the_protocols_that_all_support() {
    let mut rig = Rig::new();
    let offering = |id: &str, names: &[&str]| join(id).with_protocols(offer(names, Bytes::new()));
    let leader = rig.join(3, offering("", &["x", "y", "z"])).member_id;
    rig.send_join(3, offering("", &["w", "z", "z", "y"]));
    rig.send_join(3, offering("", &["z", "x", "y"]));
    assert_eq!(rig.join(3, offering(&leader, &["x", "y", "z"])).protocol_name.as_deref(), Some("z"));

    assert_eq!(rig.join_error(offering("", &["x", "w"])), Some(InconsistentGroupProtocol));
    assert_eq!(
        rig.join_error(offering("", &["z"]).with_protocol_type(text("connect"))),
        Some(InconsistentGroupProtocol)
    );
    let named = |name: Option<&str>| sync(&leader, 2, &[]).with_protocol_name(name.map(text));
    for wrong in [named(Some("y")), named(None), named(Some("z")).with_protocol_type(Some(text("connect")))] {
        assert_eq!(rig.sync(wrong), Err(InconsistentGroupProtocol));
    }
    assert_eq!(rig.sync(named(Some("z"))), Ok(a([])));
}

#[test]
fn leaving_rebalances_the_rest_at_every_version() {
    for version in 0..=5 {
        let mut rig = Rig::new();
        assert_eq!(rig.leave(version, leave("stranger", None)), Some(UnknownMemberId));
        let (leader, follower) = rig.pair(DYNAMIC);
        assert_eq!(rig.leave(version, leave(&leader, None)), None);
        assert_eq!(rig.leave(version, leave(&leader, None)), Some(UnknownMemberId));
        assert_eq!(rig.heartbeat(&follower, 2), Some(RebalanceInProgress));
        assert_eq!(rig.leave(version, leave(&follower, None)), None);
        assert_eq!(rig.join(3, join("")).generation_id, 4);
    }
}

#[test]
fn the_initial_delay_goes_on_while_members_keep_coming() {
    let mut rig = Rig::with(|config| config.initial_rebalance_delay_ms = 3_000);
    let first = rig.send_join(3, join(""));
    rig.pass(2_000);
    rig.send_join(3, join(""));
    rig.pass(3_999);
    assert!(rig.is_waiting(first));
    rig.pass(1);
    let response = rig.joined(first);
    assert_eq!((response.generation_id, response.members.len(), &response.leader), (1, 2, &response.member_id));
}
