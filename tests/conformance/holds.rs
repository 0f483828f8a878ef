//! Held heartbeats, and eviction on disconnect. Kafka has neither, so each test starts a Kohort.
//!
//! A heartbeat was held if its reply tells of a rebalance that began after it was sent. On a stalled machine a hold may
//! run out first, so the tests that need one try until they see it.

use std::thread::sleep;

use kohort_tests::TestBroker;

use crate::support::*;

fn group_with(settings: &[(&str, &str)]) -> Group {
    Client::of(TestBroker::with(settings)).group()
}

/// A stable group in which each member has named its software, and then sent a heartbeat at the usual time.
fn beating<const N: usize>(group: &Group, software: [&str; N]) -> [Member; N] {
    let members = group.stable(software.map(|name| group.member().software(name)));
    sleep(HEARTBEAT_INTERVAL);
    members.iter().for_each(|member| member.client.send(4, &member.heartbeat_request()));
    members
}

fn heard(member: &Member) -> i16 {
    member.client.receive::<HeartbeatRequest>().error_code
}

#[test]
fn java_and_librdkafka_under_any_name_hear_of_a_rebalance_at_once() {
    let software = [
        "apache-kafka-java",
        "librdkafka",
        "confluent-kafka-python",
        "confluent-kafka-go",
        "confluent-kafka-dotnet",
        "confluent-kafka-javascript",
        "karafka",
    ];
    until([REBALANCE_IN_PROGRESS; 7], || {
        let group = group_with(&[]);
        let members = beating(&group, software);
        sleep(HEARTBEAT_INTERVAL / 10);
        let _newcomer = group.disturb(group.member());
        members.each_ref().map(heard)
    });
}

/// Once these heartbeats are answered, a hold that began before them is still open.
fn answered_during_a_hold<const N: usize>(software: [&str; N], mut between: impl FnMut(&[Member])) {
    until(REBALANCE_IN_PROGRESS, || {
        let group = group_with(&[]);
        let members = beating(&group, software);
        between(&members[1..]);
        let _newcomer = group.disturb(group.member());
        heard(&members[0])
    });
}

#[test]
fn other_clients_are_answered_at_once() {
    answered_during_a_hold(["librdkafka", "kgo", "sarama", "kafka-python", "aiokafka"], |others| {
        others.iter().for_each(|member| assert_eq!(heard(member), NONE));
    });
}

#[test]
fn no_request_waits_behind_a_hold() {
    answered_during_a_hold(["librdkafka"; 3], |others| {
        let topic = others[0].client.another().topic(1);
        others[0].client.send(9, &others[0].commit_request(&topic, 7));
        others[1].client.send(12, &metadata(&[&topic.name]));
        others.iter().for_each(|member| assert_eq!(heard(member), NONE));
        assert_eq!(commit_errors(&others[0].client.receive::<OffsetCommitRequest>()), [NONE]);
        assert_eq!(only(others[1].client.receive::<MetadataRequest>().topics).error_code, NONE);
    });
}

#[test]
fn a_leave_does_not_wait_behind_the_members_own_join() {
    let group = group_with(&[]);
    let [slow] = group.stable([group.member()]);
    let leaver = group.disturb(group.member().software("librdkafka"));
    let leave = LeaveGroupRequest::default().with_group_id(text(&group.id)).with_member_id(text(leaver.id()));
    leaver.client.send(1, &leave);
    assert_eq!(leaver.client.receive::<JoinGroupRequest>().error_code, REBALANCE_IN_PROGRESS);
    assert_eq!(leaver.client.receive::<LeaveGroupRequest>().error_code, NONE);
    assert_eq!(group.member_ids(), [slow.id()]);
}

#[test]
fn one_setting_turns_holding_off() {
    // Only a reply that is not held can come this soon.
    until(true, || {
        let [member] = beating(&group_with(&[("kohort.heartbeat.hold", "false")]), ["librdkafka"]);
        let sent = std::time::Instant::now();
        assert_eq!(heard(&member), NONE);
        sent.elapsed() < HEARTBEAT_INTERVAL / 2
    });
}

#[test]
fn a_member_that_dies_during_a_hold_is_found_no_later_than_any_other() {
    let group = group_with(&[]);
    // The hold is longer than the difference between the sessions.
    let [held, plain] =
        group.stable([group.member().software("librdkafka").session(7_000), group.member().session(7_500)]);
    sleep(HEARTBEAT_INTERVAL);
    held.client.send(4, &held.heartbeat_request());
    assert_eq!(plain.heartbeat(), NONE);
    until(true, || {
        let ids = group.member_ids();
        assert_ne!(ids, [held.id()]);
        ids.is_empty()
    });
}

#[test]
fn a_closed_connection_evicts_neither_a_static_member_nor_one_that_came_back() {
    let group = group_with(&[("kohort.group.evict.on.disconnect", "true")]);
    let [instance, reconnected, gone] = group.stable([group.instance("a"), group.member(), group.member()]);
    // A second heartbeat shows when the next is due.
    for member in [&instance, &reconnected, &gone].repeat(2) {
        assert_eq!(member.heartbeat(), NONE);
    }
    let (staying, back) = (ids([&instance, &reconnected]), reconnected.twin());
    drop((instance, reconnected));
    assert_eq!(back.heartbeat(), NONE);
    drop(gone);
    until(staying, || group.member_ids());
}
