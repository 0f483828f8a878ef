//! What the hot paths allocate. These are counts, not times, so they hold on any machine.

use allocation_counter::measure;

use super::prelude::*;

#[test]
fn a_steady_heartbeat_allocates_nothing_and_moves_no_alarm() {
    let mut rig = Rig::new();
    let classic = heartbeat(&rig.single(), 1);
    rig.beat(enter("m", &["a"]).with_group_id(text("other"))).unwrap();
    let modern = beat("m", 2).with_group_id(text("other"));
    // A string from a frame is already shared, and cloning it is free; one made here is not until its first clone.
    drop(modern.clone());
    rig.pass(1_000);
    let alarm = rig.coordinator.next_alarm();
    let allocated = measure(|| {
        rig.step(1, |coordinator, step, caller| {
            assert_eq!(coordinator.heartbeat(step, caller, &classic).response.error_code, 0);
            assert_eq!(coordinator.consumer_heartbeat(step, caller, &modern).response.error_code, 0);
        });
    });
    assert_eq!((allocated.count_total, rig.coordinator.next_alarm()), (0, alarm));
}

#[test]
fn a_commit_allocates_nothing_for_each_partition() {
    let mut rig = Rig::new();
    rig.world.create_topic("a", 50);
    let request = commit("", -1, &a(0..50), 5);
    rig.commit_each(9, request.clone());
    let mut step = rig.world.step(&mut rig.output);
    let allocated = measure(|| _ = rig.coordinator.commit_offsets(&mut step, &rig.caller, &request));
    assert!(allocated.count_total <= 3 && rig.output.records.len() == 50, "{allocated:?}");
}

#[test]
fn a_loaded_offset_takes_under_60_bytes_at_the_peak() {
    let mut rig = Rig::new();
    rig.world.create_topic("a", 100);
    for group in 0..100 {
        rig.commit_each(9, commit("", -1, &a(0..100), 5).with_group_id(text(&group.to_string())));
    }
    let allocated = measure(|| rig.coordinator = rig.world.load(&rig.config, 0, &rig.log, &mut rig.output));
    assert!(allocated.bytes_max < 60 * 10_000, "{allocated:?}");
}

#[test]
fn a_snapshot_allocates_nothing_for_each_partition() {
    let mut rig = Rig::new();
    rig.world.create_topic("a", 900);
    rig.commit_each(9, commit("", -1, &a(0..900), 5));
    rig.beat(enter("m", &["a"])).unwrap();
    let (step, mut snapshot) = (rig.world.step(&mut rig.output), None);
    let allocated = measure(|| snapshot = rig.coordinator.snapshot(&step, GROUP).response);
    assert!(allocated.count_total < 30, "{allocated:?}");
    let view = snapshot.unwrap().view(&rig.world);
    assert_eq!(
        view.partitions.iter().filter(|row| row.owners == ["m"] && row.committed_offset == Some(5)).count(),
        900
    );
}
