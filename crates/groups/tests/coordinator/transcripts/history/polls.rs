//! Telling a member that stopped polling from one that meant to leave.

use super::*;

const POLL_TIMEOUT: &str = "poll-timeout max.poll.interval.ms=30000";

/// A classic group whose member has been in it for longer than its poll interval.
fn aged(commits: bool) -> (Rig, String) {
    let mut rig = Rig::new();
    rig.connect("slow", 1);
    let id = rig.single();
    rig.pass_while(REBALANCE_MS, |rig| _ = if commits { rig.commit(&id, 1, &a([0])) } else { rig.heartbeat(&id, 1) });
    rig.lines();
    (rig, id)
}

#[test]
fn java_says_so() {
    let (mut rig, id) = aged(true);
    let mut request = leave(&id, None);
    request.members[0].reason = Some(text("consumer poll timeout has expired."));
    rig.leave(5, request);
    assert_eq!((rig.last_cause(), rig.evictions()), ((Cause::PollTimeout, false), vec![POLL_TIMEOUT.to_owned()]));
}

#[test]
fn a_member_that_leaves_and_stays_connected_was_slow() {
    let (mut rig, id) = aged(false);
    rig.leave(1, leave(&id, None));
    assert_eq!((rig.last_cause().0, rig.lines().len()), (Cause::MemberLeft, 1));
    rig.pass(2_000);
    let lines = rig.lines();
    assert!(lines.len() == 2 && lines.iter().all(|line| line.contains("poll-timeout (inferred)")), "{lines:#?}");
    rig.restart();
    assert_eq!((rig.last_cause(), rig.evictions()), ((Cause::PollTimeout, true), vec![POLL_TIMEOUT.to_owned()]));
    assert!(rig.finding(FindingKind::SlowMember).unwrap().evidence[0].contains("inferred"));
    rig.pass(60_000);
    assert_eq!(rig.finding(FindingKind::SlowMember), None);
}

#[test]
fn so_was_one_that_comes_back_at_once_for_the_same_topics() {
    for (topic, cause) in [("a", Cause::PollTimeout), ("b", Cause::MemberLeft)] {
        let (mut rig, id) = aged(false);
        rig.leave(1, leave(&id, None));
        rig.join(5, join_with("", &[topic], &a([])));
        rig.pass(2_000);
        assert_eq!(rig.last_cause().0, cause);
    }
}

#[test]
fn one_that_hangs_up_was_committing_or_was_new_has_just_left() {
    let mut young = Rig::new();
    young.connect("young", 1);
    let id = young.single();
    for ((mut rig, id), hangs_up) in [(aged(false), true), (aged(true), false), ((young, id), false)] {
        rig.leave(1, leave(&id, None));
        rig.config.connections.set_open(1, !hangs_up);
        rig.pass(5_000);
        assert_eq!((rig.last_cause(), rig.evictions().len()), ((Cause::MemberLeft, false), 0));
        assert!(rig.lines().last().unwrap().contains("rebalanced in 0 ms: member-left"));
    }
}

#[test]
fn a_static_member_falls_silent_and_returns_on_its_connection() {
    for (silent_ms, connection, was_slow) in
        [(3_000, 1, true), (SESSION_MS, 1, true), (3_000, 2, false), (SESSION_MS, 2, false)]
    {
        let mut rig = Rig::new();
        rig.connect("slow", 1);
        let request = join("").with_group_instance_id(Some(text("one")));
        let id = rig.join(5, request.clone()).member_id;
        rig.sync(sync(&id, 1, &[(&id, a(0..4))])).unwrap();
        rig.pass_while(3 * REBALANCE_MS, |rig| _ = rig.heartbeat(&id, 1));
        rig.pass(silent_ms);
        rig.connect("slow", connection);
        rig.join(5, request);
        assert_eq!(rig.evictions().contains(&POLL_TIMEOUT.to_owned()), was_slow, "{silent_ms} {connection}");
    }
}

#[test]
fn under_kip_848_a_slow_member_leaves_late_and_a_paused_one_does_not() {
    for (epoch, was_slow) in [(-1, true), (2, false)] {
        let mut rig = Rig::new();
        rig.connect("slow", 1);
        rig.beat(enter("m", &["a"])).unwrap();
        rig.pass(45_000);
        assert_eq!(rig.beat(beat("m", epoch)), Err(UnknownMemberId));
        rig.beat(enter("m", &["a"])).unwrap();
        assert_eq!(rig.evictions().contains(&POLL_TIMEOUT.to_owned()), was_slow);
    }
}

#[test]
fn a_member_that_falls_silent_one_poll_interval_after_its_last_commit_is_stuck() {
    for (idle_ms, is_connected, is_stuck) in
        [(5_000, true, false), (30_000, true, true), (30_000, false, false), (90_000, true, false)]
    {
        let mut rig = Rig::new();
        rig.connect("slow", 1);
        rig.beat(enter("m", &["a"])).unwrap();
        rig.pass_while(100_000, |rig| _ = (rig.beat(beat("m", 2)), rig.commit("m", 2, &a([0]))));
        rig.pass_while(idle_ms, |rig| _ = rig.beat(beat("m", 2)));
        rig.config.connections.set_open(1, is_connected);
        rig.pass(45_000);
        assert_eq!(rig.finding(FindingKind::SlowMember).is_some(), is_stuck, "{idle_ms} {is_connected}");
    }
}
