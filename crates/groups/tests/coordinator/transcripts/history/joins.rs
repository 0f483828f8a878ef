//! Clients that are turned away, and topics that are not there.

use kohort_views::FindingKind::{DuplicateInstanceId, IdleMembers, JoinRefused, MissingTopic};

use super::*;

#[test]
fn a_client_with_no_common_assignor_is_a_finding_until_it_has_joined() {
    let mut rig = Rig::new();
    rig.single();
    rig.connect("odd", 2);
    for _ in 0..3 {
        let protocols = offer(&["sticky"], embed(&subscription(&["a"], &a([]))));
        assert_eq!(rig.join_error(join("").with_protocols(protocols)), Some(InconsistentGroupProtocol));
    }
    let found = rig.finding(JoinRefused).unwrap();
    assert_eq!(found.summary, "odd at host cannot join the group.");
    assert_eq!(
        found.evidence,
        ["odd at host got INCONSISTENT_GROUP_PROTOCOL 3 times, last 0 ms ago. It offers the assignors [sticky], and \
          the members share [range]."]
    );
    rig.pass(1);
    rig.send_join(3, join(""));
    assert_eq!((rig.finding(JoinRefused), rig.incidents().len()), (None, 1));
}

#[test]
fn each_lasting_refusal_is_kept_with_what_did_not_fit() {
    let mut rig = Rig::with(|config| config.limits.members = 1);
    assert_eq!(rig.join_error(join("").with_session_timeout_ms(1)), Some(InvalidSessionTimeout));
    assert_eq!(rig.history(), [], "there is no group to keep it");
    rig.beat(enter("m", &["a"])).unwrap();
    rig.join_error(join("").with_session_timeout_ms(1));
    rig.beat(enter("n", &["a"]).with_server_assignor(Some(text("sticky")))).unwrap_err();
    rig.beat(enter("n", &["a"])).unwrap_err();
    rig.restart();
    let evidence = rig.finding(JoinRefused).unwrap().evidence;
    let expected = ["no room", "no assignor \"sticky\"", "session.timeout.ms is 1, and the broker allows 6000 to"];
    assert_eq!(evidence.len(), 3);
    assert!(evidence.iter().zip(expected).all(|(fact, words)| fact.contains(words)), "{evidence:?}");
    rig.pass(6 * 60_000);
    assert_eq!(rig.finding(JoinRefused), None);
}

#[test]
fn a_duplicate_is_over_once_either_process_has_an_id_of_its_own() {
    for (client, is_over) in [("old", true), ("new", true), ("another", false)] {
        let mut rig = Rig::new();
        let request = |id, instance| enter(id, &["a"]).with_instance_id(Some(text(instance)));
        rig.connect("old", 1);
        rig.beat(request("m", "one")).unwrap();
        rig.connect("new", 2);
        rig.beat(request("n", "one")).unwrap_err();
        rig.pass(1);
        rig.connect(client, 3);
        rig.beat(request("o", "two")).unwrap();
        assert_eq!(rig.finding(DuplicateInstanceId).is_none(), is_over, "{client}");
    }
}

#[test]
fn a_mistyped_topic_is_named_beside_others_but_a_deleted_one_is_not() {
    let mut rig = Rig::new();
    let id = rig.join(3, join_with("", &["a", "bb"], &a([]))).member_id.to_string();
    rig.sync(sync(&id, 1, &[(&id, a(0..4))])).unwrap();
    let found = rig.finding(MissingTopic).unwrap();
    assert_eq!(
        (&*found.summary, found.members, rig.finding(IdleMembers)),
        ("No such topic exists: bb.", vec![id], None)
    );
    rig.create_topic("bb");
    rig.world.topics.remove("a");
    assert_eq!(rig.finding(MissingTopic), None);
}
