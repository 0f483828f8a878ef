//! Rebalances of KIP-848 groups.

use kohort_views::Protocol;

use super::*;

#[test]
fn a_rebalance_lasts_until_all_have_their_targets_and_blames_the_revoker() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &["a"])).unwrap();
    rig.beat(enter("n", &["a"])).unwrap();
    let kept = rig.beat(beat("m", 2)).unwrap().1.unwrap();
    rig.pass(900);
    assert_eq!((rig.last_rebalance().duration_ms, phases(&rig.last_rebalance())[1].2), (None, "m"));
    rig.report("m", 2, &kept).unwrap();
    rig.pass(50);
    rig.beat(beat("n", 3)).unwrap();
    let [_, grown] = &rig.rebalances()[..] else { panic!() };
    assert_eq!((grown.cause, grown.protocol, grown.generation), (Cause::MemberJoined, Protocol::Consumer, 3));
    assert_eq!(phases(grown), [("assign", 0, ""), ("reconcile", 950, "m")]);
    let given = (&a(0..4) - &kept).into_iter().map(|(_, index)| index).collect();
    assert_eq!((grown.duration_ms, moves(grown)), (Some(950), vec![(given, "m", "n")]));
}

#[test]
fn each_change_has_its_cause() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &["a"])).unwrap();
    let mut after = |change: &dyn Fn(&mut Rig)| {
        change(&mut rig);
        rig.reconcile(&["m"]);
        format!("{} {}", rig.last_cause().0.name(), rig.last_rebalance().detail.unwrap_or_default())
    };
    let resubscribe = |rig: &mut Rig| _ = rig.beat(beat("m", 2).with_subscribed_topic_names(topic_names(&["b"])));
    assert_eq!(after(&resubscribe), "subscription-changed The subscription gained b and lost a.");
    let pattern = |rig: &mut Rig| _ = rig.beat(beat("m", 3).with_subscribed_topic_regex(Some(text("c.*"))));
    assert_eq!(after(&pattern), "subscription-changed The subscription's pattern is now c.*.");
    assert_eq!(after(&|rig| rig.create_topic("cc")), "partitions-changed Topic cc now has 1 partition.");
    assert_eq!(after(&|rig| _ = rig.beat(beat("m", 5).with_server_assignor(Some(text("range"))))), "assignor-changed ");
    rig.beat(beat("m", -1)).unwrap();
    assert_eq!((rig.last_cause().0, rig.last_rebalance().moved, rig.rebalances().len()), (Cause::MemberLeft, 3, 6));
}

#[test]
fn a_member_that_does_not_revoke_is_evicted_and_blamed() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &["a"])).unwrap();
    rig.beat(enter("n", &["a"])).unwrap();
    rig.pass_while(REBALANCE_MS, |rig| _ = (rig.beat(beat("m", 2)), rig.beat(beat("n", 3))));
    rig.reconcile(&["n"]);
    assert_eq!(rig.evictions(), ["rebalance-timeout max.poll.interval.ms=30000"]);
    assert_eq!(phases(&rig.last_rebalance())[1], ("reconcile", REBALANCE_MS, "m"));
    assert_eq!(moves(&rig.last_rebalance()), [(vec![0, 1, 2, 3], "m", "n")]);
    assert!(rig.finding(FindingKind::SlowMember).unwrap().members.contains(&"m".to_owned()));
    rig.pass(45_000);
    assert_eq!(rig.evictions()[1], "session-timeout group.consumer.session.timeout.ms=45000");
}

#[test]
fn a_member_that_holds_a_rebalance_up_for_a_minute_is_named_before_it_is_evicted() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &["a"]).with_rebalance_timeout_ms(300_000)).unwrap();
    rig.beat(enter("n", &["a"])).unwrap();
    let mut after = |ms| {
        rig.pass_while(ms, |rig| _ = (rig.beat(beat("m", 2)), rig.beat(beat("n", 3))));
        rig.finding(FindingKind::SlowMember).map(|finding| finding.members)
    };
    assert_eq!([after(50_000), after(20_000)], [None, Some(vec!["m".to_owned()])]);
}

#[test]
fn a_rebalance_goes_on_across_a_restart() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &["a"])).unwrap();
    rig.beat(enter("n", &["a"])).unwrap();
    rig.pass(400);
    rig.restart();
    rig.reconcile(&["m", "n"]);
    let [_, grown] = &rig.rebalances()[..] else { panic!() };
    assert_eq!((grown.cause, grown.duration_ms, grown.moved), (Cause::MemberJoined, Some(400), 2));
}

#[test]
fn a_change_of_protocol_keeps_the_history_and_the_owners() {
    let mut rig = Rig::new();
    let old = rig.single();
    rig.beat(enter("m", &["a"])).unwrap();
    rig.leave(5, leave(&old, None));
    rig.reconcile(&["m"]);
    let [formed, changed] = &rig.rebalances()[..] else { panic!() };
    assert_eq!((formed.protocol, changed.protocol), (Protocol::Classic, Protocol::Consumer));
    assert_eq!(moves(changed), [(vec![0, 1, 2, 3], &*old, "m")]);
}

#[test]
fn a_change_of_protocol_is_an_event_if_the_group_has_members() {
    let mut rig = Rig::new();
    rig.beat(enter("first", &["a"])).unwrap();
    rig.beat(beat("first", -1)).unwrap();
    rig.single();
    assert_eq!(rig.incidents(), []);
    rig.beat(enter("m", &["a"])).unwrap();
    rig.beat(beat("m", -1)).unwrap();
    rig.restart();
    let changes = [Protocol::Consumer, Protocol::Classic].map(|protocol| EventKind::ProtocolChanged { protocol });
    assert_eq!(rig.incidents(), changes);
}
