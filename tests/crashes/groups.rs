//! Groups across restarts, in the bare protocol.

use crate::server::{RESTARTS, Server, outlast_a_compaction, start_request};
use crate::support::*;

fn reconnect<'a>(client: Client, group: &mut Group, members: impl IntoIterator<Item = &'a mut Member>) {
    members.into_iter().for_each(|member| member.client = client.another());
    group.client = client;
}

#[test]
fn a_stable_group_goes_on_without_a_rebalance_from_the_first_request() {
    for restart in RESTARTS {
        let mut server = Server::start(&[]);
        let (mut group, topic) = (server.client().group(), server.client().topic(1));
        let mut members = group.stable([group.member().subscribed(&topic), group.instance("static")]);
        assert_eq!(members[0].commit(&topic, 7), NONE);
        let described = group.describe();

        reconnect(restart(&mut server).client(), &mut group, &mut members);
        assert_eq!((group.offset(&topic), group.describe()), (7, described));
        for member in &members {
            assert_eq!((member.heartbeat(), member.commit(&topic, 8)), (NONE, NONE));
            assert_eq!(member.sync().assignment, member.id());
        }
        assert_eq!(members[1].join().generation_id, 2, "an unchanged follower's join changes nothing");
        assert_eq!(group.state(), "Stable");
    }
}

#[test]
fn a_replaced_static_member_stays_fenced() {
    let mut server = Server::start(&[]);
    let mut group = server.client().group();
    let [mut leader, mut old] = group.stable([group.member(), group.instance("static")]);
    let mut new = group.instance("static");
    assert_eq!(new.join().error_code, NONE);

    reconnect(server.crash().client(), &mut group, [&mut leader, &mut old, &mut new]);
    assert_eq!([&leader, &new, &old].map(Member::heartbeat), [NONE, NONE, FENCED_INSTANCE_ID]);
    assert_eq!(new.sync().assignment, old.id());
}

#[test]
fn sessions_are_armed_again() {
    let mut server = Server::start(&[]);
    let mut group = server.client().group();
    let [mut alive, _silent] = group.stable([group.member(), group.member().session(SHORT_MS)]);

    reconnect(server.crash().client(), &mut group, [&mut alive]);
    until(REBALANCE_IN_PROGRESS, || alive.heartbeat());
    assert_eq!(roster(&alive.join()), [alive.id()]);
}

#[test]
fn a_member_that_had_just_left_leaves_no_partition_unowned() {
    let mut server = Server::start(&[]);
    let mut group = server.client().group();
    let [mut stayer, leaver] = group.stable([group.member(), group.member().session(SHORT_MS)]);
    assert_eq!(leaver.leave(), NONE);

    reconnect(server.crash().client(), &mut group, [&mut stayer]);
    let described = group.describe();
    assert!(described.group_state.as_str() != "Stable" || described.members.len() == 2, "{described:?}");
    until(REBALANCE_IN_PROGRESS, || stayer.heartbeat());
    assert_eq!(roster(&stayer.join()), [stayer.id()]);
}

#[test]
fn a_rebalance_that_was_under_way_ends_in_a_whole_group() {
    let mut server = Server::start(&[]);
    let mut group = server.client().group();
    let [mut first] = group.stable([group.member()]);
    let mut second = group.disturb(group.member());

    reconnect(server.crash().client(), &mut group, [&mut first, &mut second]);
    // A client whose id is not known starts again without one.
    assert_eq!(second.heartbeat(), UNKNOWN_MEMBER_ID);
    let mut second = group.disturb(second.claiming("", -1));
    assert_eq!(first.heartbeat(), REBALANCE_IN_PROGRESS);
    let listed = roster(&first.join());
    assert_eq!((second.joined().generation_id, listed), (2, ids([&first, &second])));
}

#[test]
fn a_compacted_log_loads_as_the_state_that_it_came_from() {
    let mut server = Server::start(&["offsets.topic.num.partitions=1"]);
    let client = server.client();
    let topic = client.topic(2);
    let mut groups = [(); 5].map(|()| client.group());
    let [deleted, reused, younger_than_offsets, large, emptied] = &groups;
    for group in [deleted, reused] {
        let [member] = group.stable([group.member()]);
        assert_eq!([member.commit(&topic, 1), member.leave(), group.delete()], [NONE; 3]);
    }
    assert_eq!(client.commit(&offset_commit(&reused.id, &topic, &[(1, 2)])), NONE);
    assert_eq!(younger_than_offsets.commit(&topic, 3), NONE);
    younger_than_offsets.stable([younger_than_offsets.member()]);
    large.stable([large.member().protocol_type("other").metadata(vec![7; 600_000])]);
    let [member] = emptied.stable([emptied.member()]);
    assert_eq!([member.commit(&topic, 4), member.leave()], [NONE; 2]);

    outlast_a_compaction(&server);
    let state = |group: &Group| (group.describe(), [0, 1].map(|partition| group.committed(&topic, partition)));
    let before = groups.each_ref().map(state);

    for restart in RESTARTS {
        let client = restart(&mut server).client();
        groups.iter_mut().for_each(|group| group.client = client.another());
        assert!(groups.each_ref().map(state) == before);
    }
    let [deleted, _, _, _, emptied] = &groups;
    assert_eq!([deleted, emptied].map(|group| group.member().version(3).join().generation_id), [1, 3]);
}

#[test]
fn sigterm_answers_waiting_requests_and_exits_cleanly() {
    let mut server = Server::start(&[]);
    let client = server.client();
    let (joining, syncing, topic) = (client.group(), client.group(), client.topic(1));
    let _leader = joining.stable([joining.member()]);
    let mut joiner = joining.disturb(joining.member());
    let [_leader, follower] = syncing.completing([syncing.member(), syncing.member()]);
    follower.park_sync();
    let fetching = start_request(&client, 12, &patient(fetch(&topic, &[(0, 0)])));

    server.stop();
    assert_eq!([joiner.joined().error_code, follower.synced().error_code], [NOT_COORDINATOR; 2]);
    assert_eq!(records(&fetched(fetching())), []);
}

#[test]
fn sigterm_answers_a_held_heartbeat() {
    // On a stalled machine the hold may run out first.
    until(NOT_COORDINATOR, || {
        let mut server = Server::start(&[]);
        let group = server.client().group();
        let [member] = group.stable([group.member().software("librdkafka")]);
        std::thread::sleep(HEARTBEAT_INTERVAL);
        let held = start_request(&member.client, 4, &member.heartbeat_request());
        server.stop();
        held().error_code
    });
}
