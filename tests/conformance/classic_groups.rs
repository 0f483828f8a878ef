//! The classic protocol: joining, syncing, leaving and choosing a protocol.

use crate::support::*;

#[test]
fn a_member_joins_syncs_heartbeats_and_leaves_at_every_version() {
    let client = Client::start();
    for version in versions::<JoinGroupRequest>() {
        let group = client.lasting_group();
        let mut member = group.member().metadata("anything").version(version);
        let reply = member.join();
        assert_eq!((reply.error_code, reply.generation_id, reply.skip_assignment), (NONE, 1, false));
        assert_eq!((reply.leader, reply.protocol_name), (text(member.id()), Some(text("range"))));
        assert_eq!(reply.protocol_type.as_deref(), (version >= 7).then_some("consumer"));
        let listed = only(reply.members);
        assert_eq!((listed.member_id, listed.group_instance_id), (text(member.id()), None));
        assert_eq!(listed.metadata, "anything");
        assert!(Uuid::parse_str(member.id().strip_prefix("test-").unwrap()).is_ok(), "{}", member.id());

        let request = member.sync_request(&[(member.id(), "mine".into())]);
        let request = request.with_protocol_type(Some(text("consumer"))).with_protocol_name(Some(text("range")));
        let reply = client.call(version.min(5), &request);
        assert_eq!((reply.error_code, reply.assignment), (NONE, "mine".into()));
        let protocol = reply.protocol_type.as_deref().zip(reply.protocol_name.as_deref());
        assert_eq!(protocol, (version >= 5).then_some(("consumer", "range")));

        assert_eq!(member.heartbeat_at(version.min(4)), NONE);
        assert_eq!([(); 2].map(|()| member.leave_at(version.min(5))), [NONE, UNKNOWN_MEMBER_ID]);
        assert_eq!((member.heartbeat(), group.state().as_str()), (UNKNOWN_MEMBER_ID, "Empty"));
    }
}

#[test]
fn a_refused_join_names_no_generation_leader_or_protocol() {
    let group = Client::start().group();
    for version in versions::<JoinGroupRequest>() {
        let mut nameless = group.member();
        nameless.request.group_id = text("");
        let id_required = (version >= 4).then(|| (group.member(), MEMBER_ID_REQUIRED));
        for (member, error) in id_required.into_iter().chain([
            (nameless, INVALID_GROUP_ID),
            (group.member().session(99), INVALID_SESSION_TIMEOUT),
            (group.member().session(1_800_001), INVALID_SESSION_TIMEOUT),
            (group.member().claiming("stranger", 0), UNKNOWN_MEMBER_ID),
            (group.member().offering(&[]), INCONSISTENT_GROUP_PROTOCOL),
            (group.member().protocol_type(""), INCONSISTENT_GROUP_PROTOCOL),
        ]) {
            let reply = member.version(version).try_join();
            assert_eq!((reply.error_code, reply.generation_id, reply.leader.as_str()), (error, -1, ""), "v{version}");
            assert_eq!((reply.protocol_name.as_deref(), reply.members), ((version < 7).then_some(""), vec![]));
        }
    }
}

#[test]
fn a_stranger_or_another_generation_is_refused() {
    let client = Client::start();
    let group = client.group();
    let errors = |member: Member| [member.heartbeat(), member.sync().error_code];
    assert_eq!(errors(group.member().claiming("stranger", 1)), [UNKNOWN_MEMBER_ID; 2]);
    assert_eq!(group.member().claiming("stranger", 1).leave(), UNKNOWN_MEMBER_ID);
    assert_eq!(group.state(), "Dead");

    let [member] = group.stable([group.member()]);
    assert_eq!(errors(group.member().claiming("stranger", 7)), [UNKNOWN_MEMBER_ID; 2]);
    assert_eq!(errors(group.member().claiming("", 1)), [UNKNOWN_MEMBER_ID; 2]);
    assert_eq!(errors(client.group().member().claiming(&member.id(), 1)), [UNKNOWN_MEMBER_ID; 2]);
    for generation in [-1, 0, 2] {
        assert_eq!(errors(group.member().claiming(&member.id(), generation)), [ILLEGAL_GENERATION; 2]);
    }
    let mut nameless = member.twin();
    nameless.request.group_id = text("");
    assert_eq!(nameless.leave(), INVALID_GROUP_ID);
    assert_eq!(errors(nameless), [INVALID_GROUP_ID; 2]);
    assert_eq!(member.heartbeat(), NONE);
}

#[test]
fn newcomers_wait_for_everyone_and_only_the_leader_gets_the_list() {
    let group = Client::start().group();
    let [mut leader, mut follower] = group.stable([group.member(), group.member()]);
    let mut newcomers = [group.disturb(group.member()), group.disturb(group.member())];
    until(4, || group.member_ids().len());
    assert_eq!([leader.heartbeat(), leader.sync().error_code], [REBALANCE_IN_PROGRESS; 2]);
    leader.send_join();
    leader.client.assert_waiting();
    for reply in [follower.join(), newcomers[0].joined(), newcomers[1].joined()] {
        assert_eq!((reply.generation_id, reply.leader, reply.members), (3, text(leader.id()), vec![]));
    }
    assert_eq!(roster(&leader.joined()), ids([&leader, &follower, &newcomers[0], &newcomers[1]]));
    assert_eq!((follower.heartbeat(), group.state().as_str()), (NONE, "CompletingRebalance"));
}

#[test]
fn groups_do_not_disturb_each_other() {
    let client = Client::start();
    let busy = client.group();
    let quiet = busy.neighbour();
    let ([_leader], [member]) = (busy.stable([busy.member()]), quiet.stable([quiet.member()]));
    busy.disturb(busy.member());
    assert_eq!((member.heartbeat(), quiet.member_ids()), (NONE, ids([&member])));
}

#[test]
fn a_pending_member_is_unseen_but_holds_up_a_join_phase() {
    let client = Client::start();
    for joins in [true, false] {
        let group = client.group();
        let ([mut leader], mut pending) = (group.stable([group.member()]), group.member());
        pending.take_id();
        assert_eq!((leader.heartbeat(), group.member_ids()), (NONE, ids([&leader])));
        leader = group.disturb(leader);
        leader.client.assert_waiting();
        if joins {
            assert_eq!(pending.join().generation_id, 2);
            assert_eq!(roster(&leader.joined()), ids([&leader, &pending]));
        } else {
            assert_eq!(pending.leave(), NONE);
            assert_eq!(roster(&leader.joined()), ids([&leader]));
            assert_eq!(pending.join().error_code, UNKNOWN_MEMBER_ID);
        }
    }
}

#[test]
fn an_unchanged_follower_of_a_stable_group_gets_the_current_generation() {
    let group = Client::start().group();
    let [leader, mut follower] = group.stable([group.member(), group.member()]);
    let reply = follower.join();
    assert_eq!((reply.generation_id, reply.leader, reply.members), (2, text(leader.id()), vec![]));
    assert_eq!((follower.sync().assignment, leader.heartbeat()), (follower.id().into(), NONE));
}

#[test]
fn any_join_by_the_leader_of_a_stable_group_rebalances() {
    let group = Client::start().group();
    let [leader, mut follower] = group.stable([group.member(), group.member()]);
    let mut leader = group.disturb(leader);
    assert_eq!(follower.heartbeat(), REBALANCE_IN_PROGRESS);
    assert_eq!([follower.join().generation_id, leader.joined().generation_id], [3, 3]);
}

#[test]
fn changed_metadata_rebalances_a_stable_or_completing_group() {
    let client = Client::start();
    for bring_up in [Group::stable, Group::completing] {
        let group = client.group();
        let [mut leader, follower] = bring_up(&group, [group.member(), group.member()]);
        let mut follower = group.disturb(follower.metadata("changed"));
        let listed = leader.join().members.into_iter().find(|listed| listed.member_id.as_str() == follower.id());
        assert_eq!((listed.unwrap().metadata, follower.joined().generation_id), ("changed".into(), 3));
    }
}

#[test]
fn an_unchanged_join_while_completing_repeats_the_answer() {
    let group = Client::start().group();
    let [mut leader, mut follower] = group.completing([group.member(), group.member()]);
    assert_eq!(roster(&leader.join()), ids([&leader, &follower]));
    assert_eq!(follower.join().members, []);
    assert_eq!((leader.generation, follower.generation, group.state().as_str()), (2, 2, "CompletingRebalance"));
}

#[test]
fn a_join_repeated_on_a_new_socket_is_answered_there() {
    let group = Client::start().group();
    let [mut leader] = group.stable([group.member()]);
    let mut again = group.disturb(group.member()).twin();
    again.send_join();
    again.client.assert_waiting();
    assert_eq!(roster(&leader.join()), ids([&leader, &again]));
    assert_eq!(again.joined().generation_id, 2);
}

#[test]
fn the_leaders_first_sync_decides_every_assignment() {
    let group = Client::start().group();
    let [leader, early, late, left_out] = group.completing([(); 4].map(|()| group.member()));
    early.park_sync();
    let plan = [(early.id(), "early"), (late.id(), "late"), (leader.id(), "leader"), ("stranger".into(), "none")];
    assert_eq!(leader.sync_with(&plan.map(|(id, bytes)| (id, bytes.into()))).assignment, "leader");
    assert_eq!(early.synced().assignment, "early");
    let other_plan = [leader.id(), late.id(), left_out.id()].map(|id| (id, Bytes::from("other")));
    for (member, assignment) in [(&leader, "leader"), (&late, "late"), (&early, "early"), (&left_out, "")] {
        let reply = member.sync_with(&other_plan);
        assert_eq!((reply.error_code, reply.assignment), (NONE, assignment.into()));
    }
    assert_eq!(group.member_ids(), ids([&leader, &early, &late, &left_out]));
}

#[test]
fn a_waiting_sync_ends_when_a_new_rebalance_starts() {
    let group = Client::start().group();
    let [_leader, follower] = group.completing([group.member(), group.member()]);
    follower.park_sync();
    group.disturb(group.member());
    let reply = follower.synced();
    assert_eq!((reply.error_code, reply.assignment), (REBALANCE_IN_PROGRESS, Bytes::new()));
}

#[test]
fn a_follower_takes_over_from_a_leader_that_leaves() {
    let client = Client::start();
    for bring_up in [Group::stable, Group::completing] {
        let group = client.group();
        let [leader, mut follower] = bring_up(&group, [group.member(), group.member()]);
        assert_eq!([leader.leave(), follower.heartbeat()], [NONE, REBALANCE_IN_PROGRESS]);
        let reply = follower.join();
        assert_eq!((roster(&reply), reply.generation_id, reply.leader), (ids([&follower]), 3, text(follower.id())));
    }
}

#[test]
fn a_leave_ends_the_members_own_join_or_the_wait_for_it() {
    let group = Client::start().group();
    let [leader] = group.stable([group.member()]);
    let [mut quitter, mut stayer] = [group.disturb(group.member()), group.disturb(group.member())];
    until(3, || group.member_ids().len());
    assert_eq!([quitter.twin().leave(), quitter.joined().error_code], [NONE, UNKNOWN_MEMBER_ID]);
    assert_eq!(leader.leave(), NONE);
    assert_eq!(roster(&stayer.joined()), ids([&stayer]));
}

#[test]
fn several_members_leave_in_one_request_and_emptying_takes_a_generation() {
    let client = Client::start();
    let group = client.lasting_group();
    let [a, b] = group.stable([group.member(), group.member()]);
    let leavers = [&a, &group.member().claiming("stranger", 2), &b].map(Member::identity);
    let reply = client.ask(&LeaveGroupRequest::default().with_group_id(text(&group.id)).with_members(leavers.into()));
    let results: Vec<_> = reply.members.iter().map(|left| (left.member_id.to_string(), left.error_code)).collect();
    assert_eq!(results, [(a.id(), NONE), ("stranger".into(), UNKNOWN_MEMBER_ID), (b.id(), NONE)]);
    assert_eq!((reply.error_code, group.state().as_str()), (NONE, "Empty"));
    // An empty group is open to any protocol.
    assert_eq!(group.member().protocol_type("connect").offering(&["other"]).join().generation_id, 4);
}

#[test]
fn each_member_votes_for_its_first_choice_among_those_all_support() {
    let client = Client::start();
    for (offers, winner) in [
        ([&["a", "b"][..], &["b", "a"], &["b", "a"]], "b"),
        ([&["a", "b"], &["a", "b"], &["b"]], "b"),
        ([&["c", "a", "b"], &["c", "a", "b"], &["b", "a"]], "a"),
    ] {
        let group = client.group();
        let members = offers.map(|offer| {
            let mut member = group.member().offering(offer);
            member.request.protocols.iter_mut().for_each(|offer| offer.metadata = offer.name.clone().into_bytes());
            member
        });
        let reply = group.completing(members)[0].join();
        assert_eq!(reply.protocol_name.as_deref(), Some(winner));
        assert_eq!(reply.members.iter().map(|member| &member.metadata).collect::<Vec<_>>(), [winner; 3]);
    }
}

#[test]
fn an_inconsistent_protocol_leaves_the_group_undisturbed() {
    let client = Client::start();
    let group = client.group();
    let [leader, follower] = group.stable([group.member().offering(&["range", "sticky"]), group.member()]);
    for member in [
        group.member().offering(&["sticky"]),
        group.member().offering(&[]),
        group.member().protocol_type("connect"),
        group.instance("a").offering(&["other"]),
        follower.twin().offering(&["other"]),
    ] {
        assert_eq!(member.try_join().error_code, INCONSISTENT_GROUP_PROTOCOL, "{:?}", member.request);
    }
    for (kind, name) in [(Some("connect"), Some("range")), (Some("consumer"), Some("sticky")), (None, None)] {
        let request = leader.sync_request(&[]).with_protocol_type(kind.map(text)).with_protocol_name(name.map(text));
        assert_eq!(client.call(5, &request).error_code, INCONSISTENT_GROUP_PROTOCOL, "{kind:?} {name:?}");
    }
    assert_eq!([leader.heartbeat(), follower.heartbeat()], [NONE; 2]);
}

#[test]
fn a_full_group_turns_newcomers_away_but_not_its_members() {
    let group = Client::start().group();
    let mut members = group.stable([(); MAX_GROUP_SIZE].map(|()| group.member()));
    assert_eq!(group.member().try_join().error_code, GROUP_MAX_SIZE_REACHED);
    assert_eq!(group.instance("a").try_join().error_code, GROUP_MAX_SIZE_REACHED);
    assert_eq!([members[1].join().error_code, members[0].heartbeat()], [NONE; 2]);
}
