//! ConsumerGroupHeartbeat: joining, epochs, handing partitions over, and leaving.

use crate::support::*;

#[test]
fn a_member_joins_is_assigned_and_leaves() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.lasting_group());
    let mut member = group.consumer(&[&topic]);
    let reply = member.join();
    assert_eq!((reply.error_code, reply.member_id), (NONE, Some(text(member.id()))));
    assert!(reply.member_epoch > 0 && reply.heartbeat_interval_ms > 0 && reply.assignment.is_some());
    member.await_holding(&partitions(&topic, 0..2));

    let (epoch, steady) = (member.epoch, member.send(member.beat()));
    assert_eq!((steady.member_epoch, steady.assignment), (epoch, None));
    // A client sends every field again after a lost reply, and is told its assignment again.
    let full = member.request.clone().with_member_epoch(epoch);
    let reply = member.send(full.with_topic_partitions(member.report(&member.assigned).topic_partitions));
    assert_eq!((reply.member_epoch, reply.assignment.is_some()), (epoch, true));

    let left = member.send(member.beat().with_member_epoch(LEAVE));
    assert_eq!((left.member_id, left.member_epoch, left.assignment), (Some(text(member.id())), LEAVE, None));
    assert_eq!([member.error_at(LEAVE), member.error_at(epoch)], [UNKNOWN_MEMBER_ID; 2]);
    assert_eq!(group.inspect().group_state.as_str(), "Empty");
}

#[test]
fn at_v0_the_broker_makes_the_member_id() {
    let client = Client::start();
    let group = client.group();
    let request = group.consumer(&[]).request.with_member_id(text(""));
    let ids = [(); 2].map(|()| client.call(0, &request).member_id.unwrap().to_string());
    assert!(!ids[0].is_empty() && ids[0] != ids[1]);
    assert_eq!(group.consumer_ids(), sorted(ids));
}

#[test]
fn a_bad_first_heartbeat_makes_no_group() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let member = group.consumer(&[&topic]);
    let join = || member.request.clone();
    for (request, error) in [
        (join().with_group_id(text("")), INVALID_REQUEST),
        (join().with_member_id(text("")), INVALID_REQUEST),
        (join().with_member_id(text(" ")), INVALID_REQUEST),
        (join().with_instance_id(Some(text(""))), INVALID_REQUEST),
        (join().with_rack_id(Some(text(""))), INVALID_REQUEST),
        (join().with_rebalance_timeout_ms(-1), INVALID_REQUEST),
        (join().with_subscribed_topic_names(None), INVALID_REQUEST),
        (join().with_topic_partitions(None), INVALID_REQUEST),
        (join().with_topic_partitions(member.report(&partitions(&topic, [0])).topic_partitions), INVALID_REQUEST),
        (join().with_member_epoch(-3), INVALID_REQUEST),
        (join().with_member_epoch(LEAVE_FOR_NOW), INVALID_REQUEST),
        (join().with_member_epoch(LEAVE), GROUP_ID_NOT_FOUND),
        (join().with_member_epoch(1), GROUP_ID_NOT_FOUND),
        (join().with_server_assignor(Some(text("unheard-of"))), UNSUPPORTED_ASSIGNOR),
    ] {
        let reply = client.ask(&request);
        assert_eq!((reply.error_code, reply.member_id, reply.assignment), (error, None, None), "{request:?}");
        assert!(reply.error_message.is_some_and(|message| !message.is_empty()));
    }
    assert_eq!(group.inspect().error_code, GROUP_ID_NOT_FOUND);
}

#[test]
fn a_wrong_epoch_is_fenced_and_epoch_0_starts_over() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let [mut member] = group.settled([group.consumer(&[&topic])]);
    let epoch = member.epoch;
    assert_eq!(group.consumer(&[]).error_at(epoch), UNKNOWN_MEMBER_ID);
    assert_eq!(member.error_at(epoch + 1), FENCED_MEMBER_EPOCH);
    assert_eq!((member.join().member_epoch, member.held), (epoch, partitions(&topic, 0..2)));
}

#[test]
fn a_partition_moves_only_once_its_owner_reports_a_list_without_it() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let ([mut old], mut new) = (group.settled([group.consumer(&[&topic])]), group.consumer(&[&topic]));
    let epoch = old.epoch;
    new.join();
    old.await_count(1);
    let moving = &old.held - &old.assigned;
    for request in [old.beat(), old.report(&old.held), old.report(&moving)] {
        assert_eq!(old.send(request).member_epoch, epoch);
        assert_eq!((new.heartbeat(), new.held.len()), (NONE, 0));
    }
    assert!(new.epoch > epoch, "a member that only waits does advance");
    assert_eq!(old.comply().member_epoch, new.epoch);
    assert_eq!((new.heartbeat(), new.assigned), (NONE, moving));
}

#[test]
fn a_member_that_missed_a_reply_may_use_its_previous_epoch() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let [mut member] = group.settled([group.consumer(&[&topic])]);
    group.consumer(&[&topic]).join();
    member.await_count(1);
    let (silent, greedy, repeat) = (member.beat(), member.report(&member.held), member.report(&member.assigned));
    let advanced = member.comply().member_epoch;
    assert_eq!([silent, greedy].map(|request| client.ask(&request).error_code), [FENCED_MEMBER_EPOCH; 2]);
    assert_eq!(client.ask(&repeat).member_epoch, advanced);
}

#[test]
fn a_leavers_partitions_are_free_at_once_even_those_being_revoked() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let ([mut old], mut new) = (group.settled([group.consumer(&[&topic])]), group.consumer(&[&topic]));
    new.join();
    old.await_count(1);
    assert_eq!(old.error_at(LEAVE), NONE);
    new.await_holding(&partitions(&topic, 0..2));
}

#[test]
fn a_member_that_keeps_a_revoked_partition_goes_at_its_rebalance_timeout() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let [mut stuck] = group.settled([group.consumer(&[&topic]).rebalance(300)]);
    // With nothing to give up, this one is not timed however long it waits.
    let mut waiter = group.consumer(&[&topic]).rebalance(1);
    waiter.join();
    until(UNKNOWN_MEMBER_ID, || {
        assert_eq!(waiter.heartbeat(), NONE);
        let error = stuck.heartbeat();
        assert!(error != NONE || waiter.held.is_empty());
        error
    });
    waiter.await_holding(&partitions(&topic, 0..2));
}

#[test]
fn a_revocation_in_time_stops_the_clock_and_heartbeats_renew_the_session() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    group.shorten_sessions();
    let [mut a, mut b] = group.settled([(); 2].map(|()| group.consumer(&[&topic]).rebalance(SHORT_MS)));
    outlast_short_timeout(|| assert_eq!([a.heartbeat(), b.heartbeat()], [NONE; 2]));
    b.await_holding(&partitions(&topic, 0..2));
    assert_eq!(a.heartbeat(), UNKNOWN_MEMBER_ID);
}

#[test]
fn a_full_group_turns_newcomers_away_but_not_its_members() {
    let group = Client::start().group();
    let mut members = group.settled([(); MAX_GROUP_SIZE].map(|()| group.consumer(&[])));
    let epoch = group.inspect().group_epoch;
    assert_eq!(group.consumer(&[]).join().error_code, GROUP_MAX_SIZE_REACHED);
    assert_eq!(group.member().try_join().error_code, GROUP_MAX_SIZE_REACHED);
    assert_eq!((members[0].join().error_code, group.inspect().group_epoch), (NONE, epoch));
    assert_eq!([members[0].error_at(LEAVE), group.consumer(&[]).join().error_code], [NONE; 2]);
}
