//! Members that are there, and get nowhere.

use kohort_views::FindingKind::{RebalanceStorm, StuckMember};

use super::*;

/// The finding, if partition 1 has had a record waiting since that time.
fn with_record(rig: &Rig, kind: FindingKind, at_ms: i64) -> Option<Finding> {
    rig.finding_with(kind, |group| group.partitions[1].unread_at_ms = Some(at_ms))
}

fn now_ms(rig: &Rig) -> i64 {
    rig.world.wall_ms()
}

#[test]
fn a_member_is_stuck_once_a_record_has_waited_long_without_any_commit() {
    let mut rig = Rig::new();
    let id = rig.single();
    let wait = |rig: &mut Rig, ms| rig.pass_while(ms, |rig| _ = rig.heartbeat(&id, 1));
    assert_eq!(rig.commit(&id, 1, &a(0..4)), None);
    wait(&mut rig, 600_000);
    assert_eq!(rig.finding(StuckMember), None, "it has nothing to do");
    let written_ms = now_ms(&rig);
    wait(&mut rig, 80_000);
    assert_eq!(with_record(&rig, StuckMember, written_ms), None);
    wait(&mut rig, 20_000);
    let found = with_record(&rig, StuckMember, written_ms).unwrap();
    assert_eq!((&found.members, &found.partitions[0].partitions), (&vec![id.clone()], &vec![1]));

    let excuses: [fn(&mut Group); 3] = [
        |group| group.members[0].rebalance_timeout_ms = Some(1_800_000),
        |group| group.members[0].identity.client_id = "connector-consumer-archive-0".to_owned(),
        |group| group.partitions[1].waits_for = Some(Default::default()),
    ];
    for excuse in excuses {
        let fill = |group: &mut Group| {
            group.partitions[1].unread_at_ms = Some(written_ms);
            excuse(group);
        };
        assert_eq!(rig.finding_with(StuckMember, fill), None);
    }
    // As a paused Java consumer does, it commits the same offsets again.
    assert_eq!(rig.commit(&id, 1, &a(0..4)), None);
    assert_eq!(with_record(&rig, StuckMember, written_ms), None);
}

#[test]
fn a_storm_of_restarts_names_the_record_that_none_gets_past() {
    let mut rig = Rig::new();
    assert_eq!(rig.commit("", -1, &a(0..4)), None);
    let written_ms = now_ms(&rig);
    for _ in 0..5 {
        rig.pass(2_000);
        rig.beat(enter("m", &["a"])).unwrap();
        rig.beat(beat("m", -1)).unwrap();
    }
    let found = with_record(&rig, RebalanceStorm, written_ms).unwrap();
    assert!(found.evidence.last().unwrap().ends_with(" of a-1.") && found.advice.contains("group reset"), "{found:?}");
    assert_eq!(with_record(&rig, RebalanceStorm, now_ms(&rig)).unwrap().partitions, []);
}
