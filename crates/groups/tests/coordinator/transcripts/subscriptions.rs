//! KIP-848 subscriptions, by name and by regex.

use kafka_protocol::messages::ConsumerGroupHeartbeatRequest;

use super::prelude::*;

fn matching(request: ConsumerGroupHeartbeatRequest, regex: &str) -> ConsumerGroupHeartbeatRequest {
    request.with_subscribed_topic_regex(Some(text(regex)))
}

#[test]
fn creating_growing_or_deleting_a_subscribed_topic_reaches_the_member() {
    for request in [enter("m", &["c"]), matching(enter("m", &[]), "c+")] {
        let mut rig = Rig::new();
        assert_eq!(rig.beat(request), Ok((2, Some(a([])))));
        for name in ["c", "other"] {
            rig.world.create_topic(name, 1);
            rig.topic_changed(name);
        }
        assert_eq!(rig.beat(beat("m", 2)), Ok((3, Some(partitions("c", [0])))));
        rig.world.topics.get_mut("c").unwrap().partitions = 2;
        rig.topic_changed("c");
        assert_eq!(rig.beat(beat("m", 3)), Ok((4, Some(partitions("c", 0..2)))));
        rig.world.topics.remove("c");
        rig.topic_changed("c");
        assert_eq!((rig.beat(beat("m", 4)), rig.report("m", 4, &a([]))), (Ok((4, Some(a([])))), Ok((5, None))));
    }
}

#[test]
fn reordering_names_or_subscribing_to_nothing_raises_no_epoch() {
    let mut rig = Rig::new();
    assert_eq!(rig.beat(enter("idle", &[])), Ok((1, Some(a([])))));
    rig.beat(enter("m", &["a", "b"])).unwrap();
    assert_eq!(rig.beat(beat("m", 2).with_subscribed_topic_names(topic_names(&["b", "a", "b"]))), Ok((2, None)));
}

#[test]
fn a_regex_adds_to_the_names_and_is_cleared_by_an_empty_one() {
    let mut rig = Rig::new();
    assert_eq!(rig.beat(matching(enter("m", &["a"]), "b")), Ok((2, Some(&a(0..4) | &partitions("b", 0..2)))));
    assert_eq!(rig.beat(matching(beat("m", 2), "")), Ok((2, Some(a(0..4)))));
    rig.beat(beat("m", -1)).unwrap();
    rig.delete_group();
    rig.restart();
    assert_eq!(rig.log, []);
}

#[test]
fn a_regex_must_match_the_whole_name() {
    let many: Vec<_> = (0..1_000).map(|n| format!("department-{n}.events")).chain(["x.y".to_owned()]).collect();
    let cases = [
        ("x", 0),
        ("x|y", 0),
        ("x.y", 2),
        (r"\Qx.\Ey", 1),
        (r"\w{1,249}", 7),
        (r"(?i)X\.\pL", 1),
        (&many.join("|"), 2),
    ];
    for (regex, expected) in cases {
        let mut rig = Rig::new();
        ["x.y", "xzy"].iter().for_each(|name| rig.world.create_topic(name, 1));
        assert_eq!(rig.beat(matching(enter("m", &[]), regex)).unwrap().1.unwrap().len(), expected, "{regex}");
    }
}

#[test]
fn a_bad_or_huge_regex_disturbs_nobody() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &["a"])).unwrap();
    for regex in
        ["(", "a)(b", "(?=a)a", r"(a)\1", "a\\", "((a{1000}){1000}){1000}", &"a".repeat(40_000), &"(".repeat(10_000)]
    {
        assert_eq!(rig.beat(matching(enter("other", &[]), regex)), Err(InvalidRegularExpression));
    }
    assert_eq!(rig.beat(beat("m", 2)), Ok((2, None)));
}

#[test]
fn what_a_regex_matches_is_written_once_for_a_run_of_new_topics() {
    let mut rig = Rig::new();
    rig.beat(matching(enter("m", &[]), "new-.*")).unwrap();
    for name in (0..20).map(|n| format!("new-{n}")) {
        rig.world.create_topic(&name, 1);
        rig.topic_changed(&name);
    }
    assert_eq!(rig.beat(beat("m", 2)).unwrap().1.unwrap().len(), 20);
    assert_eq!(rig.log.iter().filter(|(key, _)| key.ends_with(b"new-.*")).count(), 2);
}

/// Legal, slow on every name, and a match for those that end in `x`.
const COSTLY: &str = "(.*[0-7].{12}|.*[89a].{9}|.?){400}x";

/// A broker on which [`COSTLY`] is too much for a step, for all topics and for any one [`long`] name.
fn rig_with_long_names() -> Rig {
    let mut rig = Rig::new();
    ["x", "y"].iter().for_each(|end| rig.world.create_topic(&long(end), 1));
    rig
}

fn long(end: &str) -> String {
    "-".repeat(130) + end
}

fn first_of(ends: &[&str]) -> Partitions {
    ends.iter().flat_map(|end| partitions(&long(end), [0])).collect()
}

#[test]
fn a_costly_regex_is_matched_by_a_job_and_holds_up_no_other_member() {
    let mut rig = rig_with_long_names();
    assert_eq!(rig.beat(matching(enter("slow", &[]), COSTLY)), Ok((2, Some(a([])))));
    assert_eq!(rig.beat(matching(enter("quick", &[]), "a+")), Ok((3, Some(a(0..4)))));
    assert_eq!(rig.output.jobs.len(), 1);
    rig.finish_job();
    assert_eq!(rig.beat(beat("slow", 2)), Ok((4, Some(first_of(&["x"])))));
    assert!(rig.output.jobs.is_empty());
}

#[test]
fn an_ordinary_regex_is_a_job_among_many_topics_but_not_for_one_more() {
    let mut rig = Rig::new();
    (0..2_000).for_each(|n| rig.world.create_topic(&format!("topic-{n}"), 1));
    assert_eq!(rig.beat(matching(enter("m", &[]), "a.*")), Ok((2, Some(a([])))));
    rig.finish_job();
    rig.create_topic("a2");
    assert_eq!(rig.beat(beat("m", 2)), Ok((4, Some(&a(0..4) | &partitions("a2", [0])))));
}

#[test]
fn topics_that_come_and_go_during_a_job_are_not_missed() {
    let mut rig = rig_with_long_names();
    rig.beat(matching(enter("m", &[]), COSTLY)).unwrap();
    ["1x", "2x", "3y"].iter().for_each(|end| rig.create_topic(&long(end)));
    for name in [long("x"), long("2x")] {
        rig.world.topics.remove(&name);
        rig.topic_changed(&name);
    }
    for _ in 0..2 {
        assert_eq!(rig.output.jobs.len(), 1);
        rig.finish_job();
    }
    assert_eq!((rig.beat(beat("m", 2)), rig.output.jobs.len()), (Ok((3, Some(first_of(&["1x"])))), 0));
}

#[test]
fn a_regex_that_is_dropped_and_taken_up_again_during_its_job_gets_another() {
    let mut rig = rig_with_long_names();
    rig.beat(matching(enter("m", &[]), COSTLY)).unwrap();
    rig.beat(beat("m", -1)).unwrap();
    let given_up = rig.output.jobs.remove(0).run();
    assert_eq!((rig.beat(matching(enter("m", &[]), COSTLY)), rig.output.jobs.len()), (Ok((4, Some(a([])))), 0));
    rig.step(0, |coordinator, step, _| coordinator.finish_job(step, given_up));
    rig.finish_job();
    assert_eq!(rig.beat(beat("m", 4)), Ok((5, Some(first_of(&["x"])))));
}

#[test]
fn after_a_restart_a_costly_regex_keeps_its_topics_until_its_job_is_back() {
    let mut rig = rig_with_long_names();
    rig.beat(matching(enter("m", &[]), COSTLY)).unwrap();
    rig.finish_job();
    assert_eq!(rig.beat(beat("m", 2)), Ok((3, Some(first_of(&["x"])))));
    rig.world.create_topic(&long("1x"), 1);
    rig.restart();
    assert_eq!(rig.beat(enter("other", &["a"])), Ok((4, Some(a(0..4)))));
    assert_eq!(rig.beat(beat("m", 3)), Ok((4, None)));
    rig.finish_job();
    assert_eq!(rig.beat(beat("m", 4)), Ok((5, Some(first_of(&["x", "1x"])))));
}

#[test]
fn a_new_topic_reaches_a_group_through_resubscriptions_and_a_restart_and_not_once_it_is_deleted() {
    let mut rig = Rig::new();
    rig.beat(enter("m", &["c"])).unwrap();
    rig.beat(beat("m", 2).with_subscribed_topic_names(topic_names(&["c", "d"]))).unwrap();
    rig.create_topic("c");
    assert_eq!(rig.beat(beat("m", 3)), Ok((4, Some(partitions("c", [0])))));
    rig.restart();
    rig.create_topic("d");
    assert_eq!(rig.beat(beat("m", 4)).unwrap().1.unwrap().len(), 2);
    rig.beat(beat("m", -1)).unwrap();
    assert_eq!(rig.delete_group(), None);
    let records = rig.log.len();
    rig.create_topic("d");
    assert_eq!(rig.log.len(), records);
}
