//! KIP-848 groups: epochs, ownership, static members and pace.

use kafka_protocol::messages::ConsumerGroupHeartbeatRequest;

use super::prelude::*;

/// `one` is at epoch 2 and has been told to give half of `a` to `two`, which is at epoch 3. Returns what it keeps.
fn revoking(rig: &mut Rig) -> Partitions {
    assert_eq!(rig.beat(enter("one", &["a"])), Ok((2, Some(a(0..4)))));
    assert_eq!(rig.beat(enter("two", &["a"])), Ok((3, Some(a([])))));
    let (epoch, kept) = rig.beat(beat("one", 2)).unwrap();
    assert_eq!((epoch, kept.as_ref().map(Partitions::len)), (2, Some(2)));
    kept.unwrap()
}

#[test]
fn a_partition_moves_only_once_its_owner_reports_it_gone() {
    let mut rig = Rig::new();
    let kept = revoking(&mut rig);
    assert_eq!((rig.beat(beat("one", 2)), rig.report("one", 2, &a(0..4))), (Ok((2, None)), Ok((2, None))));
    assert_eq!(rig.beat(beat("two", 3)), Ok((3, None)));
    assert_eq!(rig.describe_consumer().group_state.as_str(), "Reconciling");
    assert_eq!(rig.report("one", 2, &kept), Ok((3, None)));
    assert_eq!(rig.beat(beat("two", 3)), Ok((3, Some(&a(0..4) - &kept))));
    assert_eq!(rig.describe_consumer().group_state.as_str(), "Stable");

    let writes = rig.output.write;
    assert_eq!((rig.beat(beat("one", 3)), rig.output.write), (Ok((3, None)), writes));
    assert_eq!(rig.beat(beat("two", -1)), Ok((-1, None)));
    assert_eq!(rig.describe_consumer().group_state.as_str(), "Assigning");
    assert_eq!(rig.beat(beat("one", 3)), Ok((4, Some(a(0..4)))));
}

#[test]
fn a_member_that_will_not_give_up_is_removed_at_its_rebalance_timeout() {
    let mut rig = Rig::new();
    revoking(&mut rig);
    rig.pass_while(REBALANCE_MS, |rig| {
        assert_eq!((rig.beat(beat("one", 2)), rig.beat(beat("two", 3))), (Ok((2, None)), Ok((3, None))))
    });
    assert_eq!((rig.beat(beat("one", 2)), rig.beat(beat("two", 3))), (Err(UnknownMemberId), Ok((4, Some(a(0..4))))));
}

#[test]
fn a_groups_own_timers_apply() {
    let mut rig = Rig::with(|config| config.consumer.heartbeat_interval_ms = Some(5_000));
    assert_eq!(rig.beat_fully(1, enter("m", &["a"])).heartbeat_interval_ms, 5_000);
    (rig.world.group_config.session_timeout_ms, rig.world.group_config.heartbeat_interval_ms) =
        (Some(9_000), Some(700));
    assert_eq!(rig.beat_fully(1, beat("m", 2)).heartbeat_interval_ms, 700);
    rig.pass(9_000);
    assert_eq!(rig.beat(beat("m", 2)), Err(UnknownMemberId));
}

#[test]
fn epochs_are_checked() {
    let mut rig = Rig::new();
    assert_eq!((rig.beat(beat("one", 1)), rig.beat(beat("one", -1))), (Err(GroupIdNotFound), Err(GroupIdNotFound)));
    let kept = revoking(&mut rig);
    // Joining again says that it has nothing.
    assert_eq!(rig.beat(enter("one", &["a"])), Ok((3, Some(kept.clone()))));
    assert_eq!(rig.report("one", 2, &kept), Ok((3, None)));
    for fenced in [
        rig.beat(beat("one", 2)),
        rig.report("one", 2, &a(0..4)),
        rig.report("one", 1, &kept),
        rig.beat(beat("one", 4)),
    ] {
        assert_eq!(fenced, Err(FencedMemberEpoch));
    }
}

#[test]
fn a_malformed_heartbeat_makes_no_group() {
    let mut rig = Rig::new();
    let good = || enter("m", &["a"]);
    for request in [
        good().with_topic_partitions(None),
        good().with_topic_partitions(owned(&rig.world, &a([0]))),
        good().with_subscribed_topic_names(None),
        good().with_rebalance_timeout_ms(-1),
        good().with_member_id(text("")),
        good().with_group_id(text(" ")),
        good().with_instance_id(Some(text(""))),
        good().with_rack_id(Some(text(""))),
        beat("m", -2),
        beat("m", -3),
    ] {
        assert_eq!(rig.beat(request), Err(InvalidRequest));
    }
    assert_eq!(rig.beat(good().with_server_assignor(Some(text("roundrobin")))), Err(UnsupportedAssignor));
    assert_eq!(rig.coordinator.next_alarm(), None);
    assert!(!rig.beat_fully(0, enter("", &["a"])).member_id.unwrap().is_empty());
}

#[test]
fn an_older_epoch_may_commit_what_the_member_has_held_since() {
    let mut rig = Rig::new();
    let kept = revoking(&mut rig);
    let moved = &a(0..4) - &kept;
    rig.report("one", 2, &kept).unwrap();
    rig.beat(beat("two", 3)).unwrap();
    assert_eq!((rig.commit("one", 3, &a(0..4)), rig.commit("one", 2, &kept)), (None, None));
    for (member, epoch, partitions) in [("one", 2, &a(0..4)), ("one", 1, &kept), ("one", 4, &kept), ("two", 2, &moved)]
    {
        assert_eq!(rig.commit(member, epoch, partitions), Some(StaleMemberEpoch));
    }
    assert_eq!(rig.commit("", -1, &kept), Some(UnknownMemberId));
    assert_eq!(rig.commit_each(8, commit("one", 3, &a([0]), 5)), [Some(UnsupportedVersion)]);

    let fetch = |member: Option<&str>, epoch| {
        let request = fetch_all().with_member_id(member.map(text)).with_member_epoch(epoch);
        error(rig.coordinator.fetch_offsets(&rig.world, 9, &request).response.error_code)
    };
    assert_eq!([fetch(None, -1), fetch(Some("one"), 3)], [None, None]);
    assert_eq!([fetch(Some("one"), 2), fetch(Some(""), -1)], [Some(StaleMemberEpoch), Some(UnknownMemberId)]);
}

fn of_instance(request: ConsumerGroupHeartbeatRequest) -> ConsumerGroupHeartbeatRequest {
    request.with_instance_id(Some(text("instance")))
}

#[test]
fn a_static_member_steps_away_and_its_successor_inherits() {
    let mut rig = Rig::new();
    rig.beat(of_instance(enter("old", &["a"]))).unwrap();
    assert_eq!(rig.beat(of_instance(enter("new", &["a"]))), Err(UnreleasedInstanceId));
    // Kafka refuses this too, which is fatal to a client whose first reply was lost.
    assert_eq!(rig.beat(of_instance(enter("old", &["a"]))), Ok((2, Some(a(0..4)))));
    assert_eq!(rig.beat(of_instance(beat("old", -2))), Ok((-2, None)));
    assert_eq!(rig.beat(of_instance(beat("old", 2))), Err(FencedMemberEpoch));
    rig.restart();
    assert_eq!(rig.beat(of_instance(enter("new", &["a"]))), Ok((2, Some(a(0..4)))));
    rig.restart();
    assert_eq!(rig.beat(of_instance(beat("old", 2))), Err(FencedInstanceId));
    assert_eq!((rig.leave(3, leave("", Some("instance"))), rig.describe_consumer().members.len()), (None, 0));
}

#[test]
fn the_assignor_is_the_one_most_members_ask_for() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &["a"])).unwrap();
    assert_eq!(rig.describe_consumer().assignor_name.as_str(), "uniform");
    assert_eq!(rig.beat(beat("m", 2).with_server_assignor(Some(text("range")))), Ok((3, None)));
    assert_eq!(rig.describe_consumer().assignor_name.as_str(), "range");
}

#[test]
fn a_large_assignment_is_a_job_and_one_is_out_at_a_time() {
    let mut rig = Rig::with(|config| config.consumer.inline_assignment_max_work = 0);
    assert_eq!(rig.beat(of_instance(enter("old", &["a"]))), Ok((1, Some(a([])))));
    rig.beat(of_instance(beat("old", -2))).unwrap();
    rig.beat(of_instance(enter("new", &["a"]))).unwrap();
    rig.beat(enter("other", &["b"])).unwrap();
    assert_eq!(rig.output.jobs.len(), 1);
    rig.finish_job();
    assert_eq!(rig.beat(beat("new", 1)), Ok((2, Some(a(0..4)))));

    // The second job comes back to another group of the same name.
    rig.pass(45_000);
    rig.delete_group();
    rig.beat(enter("other", &["a"])).unwrap();
    rig.finish_job();
    assert_eq!(rig.beat(beat("other", 1)), Ok((1, None)));
    rig.finish_job();
    assert_eq!(rig.beat(beat("other", 1)), Ok((2, Some(a(0..4)))));
}

/// Kafka's is 5 s throughout.
#[test]
fn the_interval_spreads_a_budget_over_the_brokers_members() {
    let interval = |rig: &mut Rig, request| rig.beat_fully(1, request).heartbeat_interval_ms;
    let mut rig = Rig::with(|config| config.consumer.heartbeats_per_second = 100);
    rig.caller.is_patient = true;
    assert_eq!(interval(&mut rig, enter("one", &["a"])), 50);
    for (groups, expected_ms) in [(1..100, 1_000), (100..600, 5_000)] {
        groups.for_each(|group: i32| _ = rig.beat(enter("m", &["a"]).with_group_id(text(&group.to_string()))));
        assert_eq!(interval(&mut rig, beat("one", 2)), expected_ms);
    }
    assert_eq!(interval(&mut rig, enter("two", &["a"])), 20);
    // A coordinator that is dropped gives its share back.
    rig.log.clear();
    rig.restart();
    assert_eq!(interval(&mut rig, enter("one", &["a"])), 50);
}

#[test]
fn a_client_that_may_time_out_by_the_interval_gets_one_that_its_round_trip_fits() {
    let mut rig = Rig::new();
    let mut interval_ms = rig.beat_fully(1, enter("m", &["a"])).heartbeat_interval_ms as u64;
    assert_eq!(interval_ms, 200);
    // As librdkafka does, it skips a heartbeat that falls due while one is in flight.
    let mut overdue = |round_trip_ms: u64| {
        let was_overdue = round_trip_ms > interval_ms;
        rig.pass(round_trip_ms.next_multiple_of(interval_ms));
        interval_ms = rig.beat_fully(1, beat("m", 2)).heartbeat_interval_ms as u64;
        (was_overdue, interval_ms)
    };
    assert_eq!(overdue(300), (true, 600));
    assert!((0..100).all(|_| !overdue(300).0));
    assert_eq!((0..300).map(|_| overdue(1)).last(), Some((false, 200)));
}

/// Kafka fences the member, but its intervals are too long for a client to time out.
#[test]
fn a_heartbeat_that_is_repeated_on_a_new_connection_gets_what_its_lost_reply_had() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &["a"])).unwrap();
    rig.beat(enter("other", &["b"])).unwrap();
    assert_eq!(rig.beat(beat("m", 2)), Ok((3, None)));
    assert_eq!(rig.beat(beat("m", 2)), Err(FencedMemberEpoch));

    rig.beat(beat("other", -1)).unwrap();
    for _ in 0..2 {
        rig.caller.connection += 1;
        assert_eq!(rig.beat(beat("m", 2)), Ok((3, Some(a(0..4)))));
    }
    assert_eq!(rig.beat(beat("m", 3)), Ok((4, None)));
}
