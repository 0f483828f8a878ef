//! A cluster's first start, cut short.

use std::time::Duration;

use kohort_tests::wait_for;

use crate::bare::write_to_every_shard;
use crate::clients::PARTITIONS;
use crate::replicas;
use crate::rig::Rig;

#[test]
fn power_cuts_during_the_first_start_leave_one_whole_cluster() {
    for seed in 1..=kohort_tests::variable("KOHORT_TEST_SEEDS").unwrap_or(3) {
        eprintln!("seed {seed}");
        let (mut rig, mut random) = (Rig::new(&[]), fastrand::Rng::with_seed(seed));
        let all = rig.ids();
        rig.boot(&all);
        wait_for("the founding to begin", || rig.data_dir(1).join("kohort.node").exists().then_some(()));
        // Ever later, so that the cuts fall in different steps.
        for range_ms in [0..30, 0..100, 0..300, 300..1_200] {
            std::thread::sleep(Duration::from_millis(random.u64(range_ms)));
            let victims: Vec<_> = all.iter().copied().filter(|_| random.u8(..4) > 0).collect();
            rig.cut_power(&victims, || random.u64(..));
            rig.boot(&victims);
        }
        rig.await_ready_members();
        let topic = rig.create_topic("topic", PARTITIONS);
        write_to_every_shard(&topic, || rig.lines());
        replicas::compare(&mut rig);
    }
}
