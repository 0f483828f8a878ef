//! How much history is kept.

use super::*;

fn come_and_go(rig: &mut Rig, group_id: &str, times: usize) {
    for _ in 0..times {
        rig.beat(enter("m", &["a"]).with_group_id(text(group_id))).unwrap();
        rig.beat(beat("m", -1).with_group_id(text(group_id))).unwrap();
        rig.pass(1);
    }
}

fn stored_bytes(rig: &mut Rig) -> usize {
    rig.restart();
    rig.history_log.iter().map(|(key, value)| key.len() + value.as_ref().unwrap().len()).sum()
}

#[test]
fn a_group_keeps_its_latest_events() {
    let mut rig = Rig::with(|config| config.limits.group_history_events = 10);
    come_and_go(&mut rig, GROUP, 20);
    let before = rig.history();
    rig.restart();
    assert_eq!((before.len(), rig.history_log.len(), rig.last_rebalance().generation), (10, 10, 41));
    assert_eq!(rig.history(), before);
    assert_eq!(rig.coordinator.history(GROUP, rig.world.wall_ms() - 2).response, before[6..]);
}

#[test]
fn a_busy_group_gives_way_before_a_quiet_one_and_stale_events_before_both() {
    let mut rig = Rig::with(|config| config.limits.history_bytes = 100_000);
    come_and_go(&mut rig, GROUP, 2);
    come_and_go(&mut rig, "busy", 200);
    assert!(stored_bytes(&mut rig) < 100_000 && rig.history().len() == 4);
    rig.world.now_ms += 25 * 60 * 60 * 1000;
    // No time passes, in which the empty groups would be deleted.
    for _ in 0..4 {
        rig.beat(enter("m", &["a"]).with_group_id(text("busy"))).unwrap();
        rig.beat(beat("m", -1).with_group_id(text("busy"))).unwrap();
    }
    assert_eq!(rig.rebalances(), []);
}

#[test]
fn many_groups_share_the_total() {
    let mut rig = Rig::with(|config| config.limits.history_bytes = 100_000);
    (0..300).for_each(|group| come_and_go(&mut rig, &group.to_string(), 1));
    assert!((50_000..100_000).contains(&stored_bytes(&mut rig)));
    assert_eq!(["0", "299"].map(|group| rig.coordinator.history(group, 0).response.len()), [0, 2]);
    _ = rig.step(0, |coordinator, step, _| coordinator.forget_history(step));
    assert_eq!((rig.coordinator.history("299", 0).response.len(), stored_bytes(&mut rig)), (0, 0));
}

#[test]
fn deleted_groups_get_a_small_part_of_the_total() {
    let mut rig = Rig::with(|config| config.limits.history_bytes = 320_000);
    let pass_through = |rig: &mut Rig, group_id: &str, times| {
        come_and_go(rig, group_id, times);
        _ = rig.step(2, |coordinator, step, caller| coordinator.delete_group(step, caller, &text(group_id)));
    };
    pass_through(&mut rig, GROUP, 1);
    come_and_go(&mut rig, GROUP, 1);
    for group in 0..40 {
        pass_through(&mut rig, &group.to_string(), 1);
        assert!(stored_bytes(&mut rig) < 23_000);
    }
    let events = |rig: &Rig, group| rig.coordinator.history(group, 0).response.len();
    assert_eq!(["0", "38", "39", GROUP].map(|group| events(&rig, group)), [0, 3, 3, 5]);
    pass_through(&mut rig, "long", 30);
    assert_eq!(["39", GROUP].map(|group| events(&rig, group)), [3, 5]);
    assert!((5..40).contains(&events(&rig, "long")) && stored_bytes(&mut rig) < 23_000);
}

#[test]
fn a_large_rebalance_has_short_lists_and_whole_counts() {
    let mut rig = Rig::with(|config| config.initial_rebalance_delay_ms = 100);
    rig.caller.client_id = "\u{1}é".repeat(5_000).leak();
    rig.world.create_topic("a", 300);
    let tickets: Vec<_> = (0..300).map(|_| rig.send_join(3, join(""))).collect();
    rig.pass(200);
    let ids: Vec<_> = tickets.into_iter().map(|ticket| rig.joined(ticket).member_id).collect();
    let shares: Vec<_> = ids.iter().zip(0..).map(|(id, index)| (id.as_str(), a([index]))).collect();
    rig.sync(sync(&ids[0], 1, &shares)).unwrap();
    let formed = rig.last_rebalance();
    assert_eq!((formed.joined_count, formed.moved, formed.members), (300, 300, 300));
    assert!(formed.member.unwrap().member_id.ends_with(&ids[0][ids[0].len() - 36..]));
    rig.pass(SESSION_MS);
    assert_eq!((rig.evictions().len(), rig.last_rebalance().left_count), (20, 300));
    assert!(stored_bytes(&mut rig) < 128 << 10);
}

#[test]
fn a_record_that_cannot_be_read_is_passed_over() {
    let mut rig = Rig::new();
    come_and_go(&mut rig, GROUP, 1);
    let later_kind = [&[0; 8][..], br#"{"at_ms":1,"kind":"not-yet-invented"}"#].concat();
    rig.history_log.extend([(vec![1], Some(vec![2])), ([&9u64.to_be_bytes()[..], b"g"].concat(), Some(later_kind))]);
    rig.restart();
    assert_eq!(rig.history().len(), 2);
}
