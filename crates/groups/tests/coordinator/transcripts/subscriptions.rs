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
