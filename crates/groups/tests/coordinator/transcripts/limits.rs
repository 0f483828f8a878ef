//! What happens at each stated limit.

use bytes::Bytes;

use super::prelude::*;

#[test]
fn a_full_group_refuses_newcomers_and_goes_on() {
    let mut rig = Rig::with(|config| (config.max_size, config.consumer.max_size) = (2, 2));
    let (leader, _) = rig.pair(STATIC);
    assert_eq!(rig.join_error(join("")), Some(GroupMaxSizeReached));
    assert_eq!(rig.beat(enter("m", &["a"])), Err(GroupMaxSizeReached));
    assert_eq!(
        (rig.join_error(join("").with_group_instance_id(Some(text("two")))), rig.heartbeat(&leader, 2)),
        (None, None)
    );

    let mut rig = Rig::with(|config| config.consumer.max_size = 1);
    rig.beat(enter("m", &["a"])).unwrap();
    assert_eq!(
        (rig.beat(enter("other", &["a"])), rig.join_error(join(""))),
        (Err(GroupMaxSizeReached), Some(GroupMaxSizeReached))
    );
    assert_eq!(rig.beat(enter("m", &["a"])), Ok((2, Some(a(0..4)))));
}

#[test]
fn groups_and_pending_members_are_counted() {
    let mut rig = Rig::with(|config| (config.limits.groups, config.limits.pending_members) = (1, 1));
    assert_eq!(
        [rig.join_error(join("")), rig.join_error(join(""))],
        [Some(MemberIdRequired), Some(CoordinatorNotAvailable)]
    );
    assert_eq!(rig.join_error(join("").with_group_id(text("other"))), Some(PolicyViolation));
    rig.pass(SESSION_MS);
    assert_eq!(rig.join_error(join("")), Some(MemberIdRequired));
}

#[test]
fn metadata_and_regexes_are_counted() {
    let limited = || {
        Rig::with(|c| {
            (c.limits.member_metadata_bytes, c.limits.group_metadata_bytes, c.limits.group_regexes) = (1_000, 1_500, 1)
        })
    };
    let mut rig = limited();
    let sized = |bytes| join("").with_protocols(offer(&["range"], vec![0; bytes].into()));
    assert_eq!(rig.join_error(sized(1_000)), Some(InvalidRequest));
    assert_eq!(rig.join_error(join("").with_protocols(offer(&["p"; 101], Bytes::new()))), Some(InvalidRequest));
    assert_eq!(rig.join(3, sized(900)).error_code, 0);
    assert_eq!(rig.join_error(sized(900)), Some(GroupMaxSizeReached));

    let mut rig = limited();
    assert_eq!(rig.beat(enter("m", &[&"x".repeat(1_000)])), Err(InvalidRequest));
    rig.beat(enter("m", &[&"x".repeat(900)]).with_subscribed_topic_regex(Some(text("a")))).unwrap();
    assert_eq!(rig.beat(enter("other", &[&"y".repeat(900)])), Err(GroupMaxSizeReached));
    assert_eq!(rig.beat(enter("other", &[]).with_subscribed_topic_regex(Some(text("b")))), Err(GroupMaxSizeReached));
}

#[test]
fn a_string_too_long_for_a_record_is_refused() {
    let (mut rig, long) = (Rig::new(), "x".repeat(32_768));
    assert_eq!(rig.commit_each(9, commit("", -1, &a([0]), 5).with_group_id(text(&long))), [Some(InvalidGroupId)]);
    for request in [join("").with_group_instance_id(Some(text(&long))), join("").with_protocol_type(text(&long))] {
        assert_eq!(rig.join_error(request), Some(InvalidRequest));
    }
    assert_eq!(rig.beat(enter(&long, &["a"])), Err(InvalidRequest));
    // The longest client id still makes a member id that fits.
    rig.caller.client_id = long[1..].to_owned().leak();
    rig.single();
}

#[test]
fn a_thousand_members_rebalance_in_one_generation_and_one_write() {
    let mut rig = Rig::new();
    let leader = rig.single();
    let tickets: Vec<_> = (1..1_000).map(|_| rig.send_join(3, join(""))).collect();
    assert_eq!(rig.join(5, join(&leader)).members.len(), 1_000);
    let syncs: Vec<_> =
        tickets.iter().map(|ticket| rig.send_sync(sync(&rig.joined(*ticket).member_id, 2, &[]))).collect();
    rig.sync(sync(&leader, 2, &[])).unwrap();
    assert!(syncs.iter().all(|ticket| rig.synced(*ticket).is_ok()) && rig.output.write == 2);
}

#[test]
fn a_small_commit_cannot_become_a_huge_write() {
    let mut rig = Rig::new();
    let mut request = commit("", -1, &a([0]), 5).with_group_id(text(&"x".repeat(32_000)));
    request.topics[0].partitions = vec![request.topics[0].partitions[0].clone(); 3_000];
    assert_eq!((rig.commit_each(9, request), rig.log.len()), (vec![Some(InvalidCommitOffsetSize); 3_000], 0));
}
