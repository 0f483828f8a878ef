//! One group id under both protocols.

use bytes::Bytes;
use kohort_groups::MigrationPolicy;

use super::prelude::*;

#[test]
fn an_empty_group_changes_type_either_way_and_keeps_its_offsets() {
    let mut rig = Rig::with(|config| config.consumer.migration_policy = MigrationPolicy::Disabled);
    let id = rig.single();
    rig.commit(&id, 1, &a([0]));
    rig.leave(3, leave(&id, None));
    assert_eq!(rig.beat(enter("m", &["a"])), Ok((2, Some(a(0..4)))));
    assert_eq!(rig.join_error(join("")), Some(InconsistentGroupProtocol));
    rig.beat(beat("m", -1)).unwrap();
    assert_eq!(rig.join_error(join("stranger")), Some(UnknownMemberId));
    rig.single();
    rig.restart();
    assert_eq!((rig.state().as_str(), rig.committed(), rig.log.len()), ("Stable 1", a([0]), 2));
}

#[test]
fn a_live_group_is_upgraded_and_turns_classic_again() {
    let mut rig = Rig::new();
    let old = rig.single();
    assert_eq!(rig.beat(beat("new", 1)), Err(GroupIdNotFound));
    assert_eq!(rig.beat(enter("new", &["a"])), Ok((2, Some(a([])))));
    rig.restart();
    assert_eq!(
        (rig.heartbeat(&old, 1), rig.sync(sync(&old, 1, &[]))),
        (Some(RebalanceInProgress), Err(RebalanceInProgress))
    );
    assert_eq!(rig.commit_each(2, commit(&old, 1, &a([0]), 5)), [None]);
    assert_eq!(rig.commit(&old, 0, &a([0])), Some(IllegalGeneration));

    // It is cooperative: it joins with its partitions, and again once it has given some up.
    let first = rig.join(5, join_with(&old, &["a"], &a(0..4)));
    assert!(first.generation_id == 1 && first.leader.is_empty() && first.members.is_empty());
    let kept = rig.sync(sync(&old, 1, &[])).unwrap();
    assert_eq!((kept.len(), rig.beat(beat("new", 2))), (2, Ok((2, None))));
    assert_eq!(rig.join(5, join_with(&old, &["a"], &kept)).generation_id, 2);
    assert_eq!((rig.sync(sync(&old, 2, &[])), rig.heartbeat(&old, 2)), (Ok(kept.clone()), None));
    assert_eq!(rig.beat(beat("new", 2)), Ok((2, Some(&a(0..4) - &kept))));
    assert_eq!((rig.heartbeat(&old, 1), rig.heartbeat("new", 2)), (Some(IllegalGeneration), Some(UnknownMemberId)));

    rig.beat(beat("new", -1)).unwrap();
    rig.restart();
    assert_eq!((rig.heartbeat(&old, 2), rig.commit(&old, 2, &kept)), (Some(RebalanceInProgress), None));
    let last = rig.join(5, join(&old));
    assert!(last.generation_id == 3 && last.leader == *old);
}

#[test]
fn a_classic_member_joins_a_consumer_group_and_is_called_when_its_partitions_are_free() {
    let mut rig = Rig::new();
    rig.beat(enter("new", &["a"])).unwrap();
    assert_eq!(rig.join_error(join("").with_protocol_type(text("connect"))), Some(InconsistentGroupProtocol));
    assert_eq!(
        rig.join_error(join("").with_protocols(offer(&["range"], Bytes::from_static(b"x")))),
        Some(InconsistentGroupProtocol)
    );
    let old = rig.join(5, join("")).member_id;
    assert_eq!(rig.join(5, join(&old)).generation_id, 3);
    assert_eq!((rig.sync(sync(&old, 3, &[])), rig.heartbeat(&old, 3)), (Ok(a([])), None));
    let kept = rig.beat(beat("new", 2)).unwrap().1.unwrap();
    rig.report("new", 2, &kept).unwrap();
    // It hears the call and never comes.
    rig.pass_while(REBALANCE_MS, |rig| assert_eq!(rig.heartbeat(&old, 3), Some(RebalanceInProgress)));
    assert_eq!(rig.heartbeat(&old, 3), Some(UnknownMemberId));
}

#[test]
fn an_upgrade_answers_waiting_requests_and_respects_what_members_still_own() {
    let mut rig = Rig::new();
    let leader = rig.join(3, join_with("", &["a"], &a(0..4))).member_id;
    let waiting = rig.send_join(3, join(""));
    assert_eq!(rig.beat(enter("new", &["a"])), Ok((2, Some(a([])))));
    assert_eq!(
        (error(rig.joined(waiting).error_code), rig.heartbeat(&leader, 1)),
        (Some(RebalanceInProgress), Some(RebalanceInProgress))
    );
}

#[test]
fn a_classic_static_member_is_replaced_without_leaving() {
    let mut rig = Rig::new();
    let (leader, _) = rig.pair(STATIC);
    assert_eq!(rig.beat(enter("new", &["a"]).with_instance_id(Some(text("two")))), Ok((2, Some(a(2..4)))));
    assert_eq!(rig.heartbeat(&leader, 2), None);

    // Kafka does not tell it that it leads, and so nobody watches for new partitions.
    let back = rig.join(9, join("").with_group_instance_id(Some(text("two"))));
    assert!(back.generation_id == 2 && back.leader == back.member_id && back.skip_assignment);
    rig.restart();
    assert_eq!((rig.sync(sync(&back.member_id, 2, &[])), rig.heartbeat(&leader, 2)), (Ok(a(2..4)), None));
}

#[test]
fn some_groups_cannot_be_upgraded() {
    let refuses = |mut rig: Rig| {
        let before = rig.describe();
        assert_eq!((rig.beat(enter("new", &["a"])), rig.describe()), (Err(GroupIdNotFound), before));
    };
    let mut rig = Rig::with(|config| config.consumer.migration_policy = MigrationPolicy::Downgrade);
    rig.single();
    refuses(rig);
    for request in
        [join("").with_protocol_type(text("connect")), join("").with_protocols(offer(&["range"], Bytes::new()))]
    {
        let mut rig = Rig::new();
        rig.join(3, request);
        refuses(rig);
    }
    let mut rig = Rig::new();
    let id = rig.join(3, join("")).member_id;
    let mut request = sync(&id, 1, &[(&id, a([]))]);
    request.assignments[0].assignment = embed(&assignment(&a([0])).with_user_data(Some(Bytes::from_static(b"state"))));
    rig.sync(request).unwrap();
    refuses(rig);
}

#[test]
fn user_data_that_only_echoes_the_members_own_does_not_stop_an_upgrade() {
    let (mut rig, user_data) = (Rig::new(), Some(Bytes::from_static(b"state")));
    let metadata = embed(&subscription(&["a"], &a([])).with_user_data(user_data.clone()));
    let id = rig.join(3, join("").with_protocols(offer(&["range"], metadata))).member_id;
    let mut request = sync(&id, 1, &[(&id, a([]))]);
    request.assignments[0].assignment = embed(&assignment(&a([0])).with_user_data(user_data));
    rig.sync(request).unwrap();
    rig.beat(enter("new", &["a"])).unwrap();
    assert_eq!(rig.describe_consumer().members.len(), 2);
}

#[test]
fn with_downgrades_off_classic_members_stay_in_a_consumer_group() {
    let mut rig = Rig::with(|config| config.consumer.migration_policy = MigrationPolicy::Upgrade);
    let old = rig.single();
    rig.beat(enter("new", &["a"])).unwrap();
    rig.beat(beat("new", -1)).unwrap();
    assert_eq!((rig.join(5, join(&old)).generation_id, rig.sync(sync(&old, 3, &[]))), (3, Ok(a(0..4))));
    assert_eq!(rig.describe_consumer().members[0].member_type, 0);
}

/// Kafka answers INCONSISTENT_GROUP_PROTOCOL, which is fatal to a client.
#[test]
fn a_change_of_type_between_join_and_sync_only_asks_for_another_join() {
    let offering =
        |id: &str, names: &[&str]| join(id).with_protocols(offer(names, embed(&subscription(&["a"], &a([])))));
    let mut rig = Rig::new();
    let first = rig.join(3, offering("", &["sticky", "range"])).member_id;
    rig.send_join(3, offering("", &["range"]));
    assert_eq!(rig.join(5, offering(&first, &["sticky", "range"])).protocol_name.as_deref(), Some("range"));
    rig.beat(enter("new", &["a"])).unwrap();
    assert_eq!(rig.sync(sync(&first, 2, &[])), Err(RebalanceInProgress));

    let again = rig.join(5, offering(&first, &["sticky", "range"]));
    assert_eq!(again.protocol_name.as_deref(), Some("sticky"));
    rig.beat(beat("new", -1)).unwrap();
    assert_eq!(
        rig.sync(sync(&first, again.generation_id, &[]).with_protocol_name(again.protocol_name)),
        Err(RebalanceInProgress)
    );
}
