//! Which offsets expire. The broker's own retention is a minute at least, so these commits carry theirs (v2 to v4).

use crate::support::*;

/// Commits an offset that is due at once.
fn commit_due(group: &Group, request: OffsetCommitRequest) {
    assert_eq!(group.client.commit_at(4, &request.with_retention_time_ms(1)), NONE);
}

/// Returns once the coordinator of `group` has looked for expired offsets from start to end.
fn await_sweep(group: &Group, topic: &Topic) {
    for _ in 0..2 {
        let witness = group.neighbour();
        commit_due(&witness, offset_commit(&witness.id, topic, &[(0, 1)]));
        until(-1, || witness.offset(topic));
    }
}

#[test]
fn a_group_without_members_goes_with_its_last_offset() {
    let client = Client::start();
    let (due, default, hour) = (client.topic(1), client.topic(1), client.topic(1));
    let group = client.group();
    for (topic, retention_ms) in [(&default, -1), (&hour, HOUR_MS), (&due, 1)] {
        let request = offset_commit(&group.id, topic, &[(0, 5)]).with_retention_time_ms(retention_ms);
        assert_eq!(client.commit_at(2, &request), NONE);
    }
    until([-1, 5, 5], || [&due, &default, &hour].map(|topic| group.offset(topic)));
    assert_eq!(group.state(), "Empty");
    assert_eq!([group.delete_offset(&default, 0), group.delete_offset(&hour, 0)], [NONE; 2]);
    until("Dead", || group.state());
}

#[test]
fn a_stable_consumer_group_loses_only_topics_it_does_not_subscribe_to() {
    let client = Client::start();
    let (subscribed, other, group) = (client.topic(1), client.topic(1), client.group());
    let [leader, follower] = group.stable([group.member(), group.member().subscribed(&subscribed)]);
    commit_due(&group, leader.commit_request(&subscribed, 5));
    commit_due(&group, leader.commit_request(&other, 5));
    until(-1, || group.offset(&other));
    assert_eq!(group.offset(&subscribed), 5);
    assert_eq!([leader.leave(), follower.leave()], [NONE; 2]);
    until("Dead", || group.state());
}

#[test]
fn a_rebalancing_group_loses_nothing() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let [member] = group.stable([group.member()]);
    let _newcomer = group.disturb(group.member());
    commit_due(&group, member.commit_request(&topic, 5));
    await_sweep(&group, &topic);
    assert_eq!(group.offset(&topic), 5);
}

#[test]
fn a_group_whose_subscriptions_are_unknown_loses_nothing() {
    let client = Client::start();
    let (topic, connect) = (client.topic(1), client.group());
    let garbled = connect.neighbour();
    for (group, member) in
        [(&connect, connect.member().protocol_type("connect")), (&garbled, garbled.member().metadata("?"))]
    {
        let [member] = group.stable([member]);
        commit_due(group, member.commit_request(&topic, 5));
    }
    await_sweep(&connect, &topic);
    assert_eq!([connect.offset(&topic), garbled.offset(&topic)], [5, 5]);
}

#[test]
fn a_later_commit_replaces_the_retention_too() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    commit_due(&group, offset_commit(&group.id, &topic, &[(0, 5)]));
    assert_eq!(group.commit(&topic, 6), NONE);
    await_sweep(&group, &topic);
    assert_eq!(group.offset(&topic), 6);
}
