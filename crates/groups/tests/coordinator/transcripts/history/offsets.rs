//! Commits that were refused, and offsets that were reset or lost.

use super::*;

fn resets(rig: &Rig) -> Vec<(Option<i64>, i64)> {
    let reset = |kind| if let EventKind::OffsetsReset { offsets, .. } = kind { offsets } else { Vec::new() };
    rig.incidents().into_iter().flat_map(reset).map(|change| (change.from, change.to)).collect()
}

#[test]
fn a_flood_of_refused_commits_is_a_few_events_lines_and_writes() {
    let mut rig = Rig::new();
    let id = rig.single();
    let (_, writes) = (rig.lines(), rig.output.write);
    rig.pass_while(300_000, |rig| {
        rig.heartbeat(&id, 1);
        for stranger in 0..20 {
            assert_eq!(rig.commit(&id, 7, &a([0])), Some(IllegalGeneration));
            assert_eq!(rig.commit(&format!("{stranger}-{}", rig.world.now_ms), 1, &a([0])), Some(UnknownMemberId));
        }
    });
    let total = |rig: &Rig, wanted: &str| -> u32 {
        let count = |kind| match kind {
            EventKind::CommitRefused { error, count, .. } if error == wanted => count,
            _ => 0,
        };
        rig.incidents().into_iter().map(count).sum()
    };
    assert_eq!((total(&rig, "ILLEGAL_GENERATION"), total(&rig, "UNKNOWN_MEMBER_ID")), (6_000, 6_000));
    assert!(rig.incidents().len() <= 9 * 5 && rig.lines().len() <= 10 * 6 && rig.output.write - writes <= 10 * 6);
    rig.pass(60_000);
    rig.restart();
    assert_eq!((total(&rig, "ILLEGAL_GENERATION"), total(&rig, "UNKNOWN_MEMBER_ID")), (6_000, 6_000));
}

#[test]
fn a_refusal_does_not_wait_for_its_event_but_a_reader_does() {
    let mut rig = Rig::new();
    rig.single();
    let request = commit("nobody", 1, &a([0]), 5);
    let reply = rig.step(9, |coordinator, step, caller| coordinator.commit_offsets(step, caller, &request));
    assert_eq!((reply.after_write, rig.coordinator.history(GROUP, 0).after_write), (1, 2));
}

#[test]
fn an_outsiders_commit_to_a_group_that_had_members_is_a_reset() {
    let mut rig = Rig::new();
    let id = rig.single();
    rig.commit(&id, 1, &a([0]));
    rig.leave(5, leave(&id, None));
    // What follows on one connection is a consumer at work, unless it goes back.
    for (connection, offset) in [(2, 7), (2, 9), (2, 10), (2, 11), (2, 3), (3, 20)] {
        rig.connect("tool", connection);
        rig.commit_each(9, commit("", -1, &a([0]), offset));
    }
    assert_eq!(resets(&rig), [(Some(7), 9), (Some(11), 3), (Some(3), 20)]);
}

#[test]
fn a_self_assigned_group_is_reset_only_backwards_or_by_a_tool() {
    let mut rig = Rig::new();
    for (client_id, offset) in [("flink", 5), ("flink", 9), ("flink", 2), ("adminclient-1", 30), ("flink", 31)] {
        rig.caller.client_id = client_id;
        rig.commit_each(9, commit("", -1, &a([0]), offset));
    }
    assert_eq!(resets(&rig), [(Some(9), 2), (Some(2), 30)]);
}

#[test]
fn lost_offsets_say_how_they_went_and_outlast_their_group() {
    let mut rig =
        Rig::with(|config| (config.offsets_retention_ms, config.offsets_retention_check_interval_ms) = (5_000, 1_000));
    rig.commit("", -1, &(&a(0..3) | &partitions("b", [0])));
    _ = rig.step(0, |coordinator, step, caller| coordinator.delete_offsets(step, caller, &delete_offsets(&a([1, 3]))));
    rig.world.topics.remove("b");
    rig.topic_changed("b");
    rig.pass(5_000);
    rig.commit("", -1, &a([0]));
    rig.delete_group();
    let expected = [
        r#"had offsets deleted by client "client" at host: count 1, of "a""#,
        r#"had offsets deleted with their topic: count 1, of "b""#,
        r#"had offsets expire after 5000 ms: count 2, of "a""#,
        "was deleted, since nothing was left in it",
        r#"was deleted by client "client" at host"#,
    ];
    assert_eq!(rig.lines(), expected.map(|line| format!("Group \"g\" {line}")));
    rig.restart();
    let EventKind::OffsetsExpired { partitions, .. } = &rig.incidents()[2] else { panic!() };
    assert_eq!((&partitions[0].partitions[..], rig.incidents().len()), (&[0, 2][..], 5));
}
