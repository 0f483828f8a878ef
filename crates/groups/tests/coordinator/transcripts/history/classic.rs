//! Rebalances of classic groups.

use super::*;

#[test]
fn a_rebalance_has_its_cause_phases_and_moves() {
    let mut rig = Rig::new();
    let first = rig.single();
    rig.connect("second", 2);
    let waiting = rig.send_join(3, join("").with_reason(Some(text("hello"))));
    rig.pass(2_000);
    let under_way = rig.last_rebalance();
    assert_eq!((under_way.duration_ms, under_way.generation), (None, 2));
    assert_eq!(phases(&under_way)[0].2, first);

    rig.join(5, join(&first));
    let second = rig.joined(waiting).member_id.to_string();
    rig.pass(300);
    rig.sync(sync(&first, 2, &[(&first, a(0..2)), (&second, a(2..4))])).unwrap();
    let [formed, grown] = &rig.rebalances()[..] else { panic!() };
    assert_eq!(moves(formed), [(vec![0, 1, 2, 3], "", &*first)]);
    let member = grown.member.clone().unwrap();
    assert_eq!((grown.cause, &*member.client_id, &*member.host), (Cause::MemberJoined, "second", "host"));
    assert_eq!((grown.reason.as_deref(), grown.duration_ms, grown.generation), (Some("hello"), Some(2_300), 2));
    assert_eq!(phases(grown), [("join", 2_000, &*first), ("sync", 300, &*first)]);
    assert_eq!((grown.moved, moves(grown)), (2, vec![(vec![2, 3], &*first, &*second)]));
    assert_eq!((grown.members, grown.joined.clone(), grown.further_causes.len()), (2, vec![member], 0));
}

#[test]
fn both_rounds_of_a_cooperative_rebalance_are_one_event() {
    let mut rig = Rig::new();
    let first = rig.single();
    let waiting = rig.send_join(3, join(""));
    rig.join(5, join_with(&first, &["a"], &a(0..4)));
    let second = rig.joined(waiting).member_id.to_string();
    rig.sync(sync(&first, 2, &[(&first, a(0..2))])).unwrap();
    assert_eq!(rig.last_rebalance().duration_ms, None);
    rig.pass(700);
    rig.send_join(5, join_with(&first, &["a"], &a(0..2)));
    rig.pass(100);
    rig.join(5, join(&second));
    rig.sync(sync(&first, 3, &[(&first, a(0..2)), (&second, a(2..4))])).unwrap();
    let [_, grown] = &rig.rebalances()[..] else { panic!("{:#?}", rig.rebalances()) };
    assert_eq!(
        (grown.cause, grown.rounds, grown.generation, grown.further_causes.len()),
        (Cause::MemberJoined, 2, 3, 0)
    );
    assert_eq!(phases(grown), [("join", 800, &*first), ("sync", 0, "")]);
    assert_eq!(moves(grown), [(vec![2, 3], &*first, &*second)]);
}

#[test]
fn a_second_round_that_never_comes_is_not_waited_for_forever() {
    let mut rig = Rig::new();
    let id = rig.single();
    rig.join(5, join_with(&id, &["a"], &a(0..4)));
    rig.sync(sync(&id, 2, &[(&id, a(0..3))])).unwrap();
    rig.pass_while(REBALANCE_MS, |rig| assert_eq!(rig.heartbeat(&id, 2), None));
    assert_eq!((rig.last_rebalance().duration_ms, moves(&rig.last_rebalance())), (Some(0), vec![(vec![3], &*id, "")]));
}

#[test]
fn a_rejoin_is_put_down_to_what_has_changed() {
    let mut rig = Rig::new();
    let id = rig.single();
    let mut generation = 1;
    let mut rejoin = |rig: &mut Rig, topics: &[&str], reason: &str| {
        rig.join(8, join_with(&id, topics, &a([])).with_reason(Some(text(reason))));
        generation += 1;
        let all = topics.iter().flat_map(|name| partitions(name, 0..rig.world.topics[*name].partitions)).collect();
        rig.sync(sync(&id, generation, &[(&id, all)])).unwrap();
        (rig.last_cause(), rig.last_rebalance().detail.unwrap_or_default())
    };
    let said = |cause, is_inferred, detail: &str| ((cause, is_inferred), detail.to_owned());
    assert_eq!(rejoin(&mut rig, &["a"], ""), said(Cause::MemberRejoined, false, ""));
    assert_eq!(
        rejoin(&mut rig, &["a", "b"], ""),
        said(Cause::SubscriptionChanged, false, "The subscription gained b.")
    );
    rig.world.topics.get_mut("b").unwrap().partitions = 3;
    assert_eq!(
        rejoin(&mut rig, &["a", "b"], ""),
        said(Cause::PartitionsChanged, true, "Topic b now has 3 partitions.")
    );
    rig.world.topics.get_mut("b").unwrap().partitions = 4;
    let java = "cached metadata has changed";
    assert_eq!(
        rejoin(&mut rig, &["a", "b"], java),
        said(Cause::PartitionsChanged, false, "Topic b now has 4 partitions.")
    );
    rig.pass(1);
    rig.create_topic("c");
    assert_eq!(
        rejoin(&mut rig, &["a", "b", "c"], ""),
        said(Cause::PartitionsChanged, true, "Topic c now has 1 partition.")
    );
    rig.world.topics.remove("c");
    assert_eq!(rejoin(&mut rig, &["a", "b"], ""), said(Cause::PartitionsChanged, true, "Topic c was deleted."));
    assert_eq!(rejoin(&mut rig, &["a"], ""), said(Cause::SubscriptionChanged, false, "The subscription lost b."));
}

#[test]
fn each_member_may_find_new_partitions_for_itself() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair(DYNAMIC);
    rig.world.topics.get_mut("a").unwrap().partitions = 6;
    for (generation, finder, other) in [(3, &follower, &leader), (4, &leader, &follower)] {
        rig.send_join(5, join_with(finder, &["a"], &a([if *finder == leader { 0 } else { 3 }])));
        rig.send_join(5, join(other));
        rig.sync(sync(&leader, generation, &[(&leader, a(0..3)), (&follower, a(3..6))])).unwrap();
        assert_eq!(rig.last_cause(), (Cause::PartitionsChanged, true));
        assert_eq!(rig.last_rebalance().member.unwrap().member_id, *finder);
    }
}

#[test]
fn an_eviction_names_its_timeout() {
    let mut rig = Rig::new();
    let (leader, follower) = rig.pair(DYNAMIC);
    rig.pass_while(SESSION_MS, |rig| _ = rig.heartbeat(&leader, 2));
    assert_eq!((rig.last_cause().0, rig.last_rebalance().left[0].member_id.clone()), (Cause::SessionTimeout, follower));
    assert!(rig.last_rebalance().detail.unwrap().contains("had closed"));

    // The leader goes on with its heartbeats, and never joins.
    let waiting = rig.send_join(3, join(""));
    rig.pass_while(REBALANCE_MS, |rig| _ = rig.heartbeat(&leader, 2));
    let third = rig.joined(waiting).member_id;
    assert_eq!(phases(&rig.last_rebalance())[0], ("join", REBALANCE_MS, &*leader));
    rig.pass_while(REBALANCE_MS, |rig| _ = rig.heartbeat(&third, 3));
    let poll = "max.poll.interval.ms=30000";
    let expected = [
        "session-timeout session.timeout.ms=10000".to_owned(),
        format!("rebalance-timeout {poll}"),
        format!("sync-timeout {poll}"),
    ];
    assert_eq!(rig.evictions(), expected);
    let further: Vec<_> = rig.last_rebalance().further_causes.iter().map(|call| call.cause).collect();
    assert_eq!(further, [Cause::MemberJoined, Cause::RebalanceTimeout, Cause::SyncTimeout]);
}

#[test]
fn an_administrator_is_told_from_the_member() {
    let mut rig = Rig::new();
    let (leader, _) = rig.pair(STATIC);
    rig.connect("adminclient-1", 9);
    rig.leave(5, leave("", Some("two")));
    assert_eq!(rig.last_rebalance().detail.unwrap(), "Client adminclient-1 at host removed it.");
    assert_eq!((rig.last_cause().0, rig.evictions().len()), (Cause::MemberRemoved, 1));
    rig.connect("client", 1);
    rig.leave(5, leave(&leader, Some("one")));
    assert_eq!((rig.last_rebalance().further_causes[0].cause, rig.evictions().len()), (Cause::MemberLeft, 1));
    assert_eq!((rig.last_rebalance().members, rig.last_rebalance().moved), (0, 4));
}

#[test]
fn an_opaque_assignment_has_no_moves() {
    let mut rig = Rig::new();
    let id = rig.join(3, join("").with_protocol_type(text("connect"))).member_id;
    rig.send_sync(sync(&id, 1, &[(&id, a(0..4))]).with_protocol_type(Some(text("connect"))));
    assert_eq!((rig.last_rebalance().duration_ms, rig.last_rebalance().moved), (Some(0), 0));
}

#[test]
fn each_event_is_one_escaped_line() {
    let mut rig = Rig::new();
    rig.caller.client_id = "x\n\u{1b}[2J";
    let id = rig.join(3, join("").with_reason(Some(text("why\r")))).member_id;
    rig.sync(sync(&id, 1, &[])).unwrap();
    rig.join(5, join_with(&id, &["\u{9b}\n"], &a([])));
    rig.commit("\n", 7, &a([0]));
    rig.pass(SESSION_MS);
    let lines = rig.lines();
    let starts = [
        "is rebalancing: member-joined",
        "rebalanced in 0 ms",
        "is rebalancing: subscription-changed",
        "refused",
        "lost",
        "rebalanced",
    ];
    assert_eq!(lines.len(), starts.len(), "{lines:#?}");
    assert!(
        lines.iter().zip(starts).all(|(line, start)| line.starts_with(&format!("Group \"g\" {start}"))),
        "{lines:#?}"
    );
    assert!(lines[0].ends_with(r#"saying "why\r""#) && !lines.concat().contains(char::is_control), "{lines:#?}");
}

#[test]
fn a_long_rebalance_that_a_restart_cuts_short_is_kept() {
    let mut rig = Rig::new();
    rig.single();
    rig.send_join(3, join(""));
    rig.pass(5_000);
    rig.restart();
    let cut = rig.last_rebalance();
    assert_eq!(
        (rig.rebalances().len(), cut.cause, cut.further_causes[0].cause),
        (2, Cause::MemberJoined, Cause::Reloaded)
    );
    assert!(cut.duration_ms.is_some() && cut.detail.unwrap().contains("cut short"));
}

#[test]
fn a_leader_that_assigned_nothing_saw_new_partitions_only_if_the_topic_is_new() {
    for (topic, cause) in [("a", Cause::MemberRejoined), ("c", Cause::PartitionsChanged)] {
        let mut rig = Rig::new();
        let id = rig.join(3, join_with("", &[topic], &a([]))).member_id.to_string();
        rig.sync(sync(&id, 1, &[(&id, a([]))])).unwrap();
        rig.pass(1);
        rig.create_topic("c");
        rig.join(3, join_with(&id, &[topic], &a([])));
        assert_eq!(rig.last_cause(), (cause, true));
    }
}
