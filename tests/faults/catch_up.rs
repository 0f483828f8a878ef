//! A node that was away, or lost its disk, comes back.

use std::fs;

use kohort_tests::cluster::NodeId;
use kohort_tests::records::Batch;
use kohort_tests::wait_for;

use crate::bare::write_to_every_shard;
use crate::clients::PARTITIONS;
use crate::replicas;
use crate::rig::Rig;

const MIB: u64 = 1 << 20;

/// The most memory that the process has ever had resident.
#[cfg(target_os = "linux")]
fn peak_bytes(rig: &Rig, id: NodeId) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", rig.process(id).pid().as_raw_nonzero())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    1024 * line.trim_end_matches("kB").trim().parse::<u64>().unwrap()
}

fn journal_bytes(rig: &Rig, id: NodeId) -> u64 {
    let files = fs::read_dir(rig.data_dir(id).join("journal")).unwrap();
    // A file may be trimmed while they are counted.
    files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum()
}

#[test]
fn a_wiped_node_catches_up_in_bounded_memory_and_no_journal_waits_for_it() {
    const WRITTEN_BYTES: u64 = 400 * MIB;
    let mut rig = Rig::start(&[]);
    let topic = rig.create_topic("topic", 1);
    let leader = rig.leader(&topic);
    let wiped = rig.others(leader)[0];
    rig.kill(wiped);
    let (mut lines, batch) = (rig.lines(), Batch::of([vec![7; MIB as usize / 2]]).encode());
    for _ in 0..2 * WRITTEN_BYTES / MIB {
        lines.insist("a write", |line| line.produce(&topic, 0, batch.clone()));
    }
    for id in rig.others(wiped) {
        wait_for("the journal to be trimmed", || (journal_bytes(&rig, id) < WRITTEN_BYTES / 2).then_some(()));
    }

    rig.wipe(wiped);
    rig.boot(&[wiped]);
    rig.await_ready(wiped);
    #[cfg(target_os = "linux")]
    for id in rig.ids() {
        let peak_bytes = peak_bytes(&rig, id);
        assert!(peak_bytes < WRITTEN_BYTES / 3, "node {id} took {} MiB", peak_bytes / MIB);
    }
    replicas::compare(&mut rig);
}

#[test]
fn a_wiped_node_does_not_vote_away_what_it_had_acknowledged() {
    let mut rig = Rig::start(&[]);
    let topic = rig.create_topic("topic", 1);
    let holder = rig.leader(&topic);
    let [wiped, behind] = rig.others(holder)[..] else { unreachable!() };
    rig.kill(behind);
    let offset = rig.lines().insist("a write", |line| line.produce(&topic, 0, Batch::of(["kept"]).encode()));
    rig.kill(holder);
    rig.kill(wiped);
    rig.wipe(wiped);

    // These two are a majority by number, and neither has the record.
    rig.boot(&[wiped, behind]);
    rig.assert_unavailable(&topic);
    rig.boot(&[holder]);
    rig.await_ready_members();
    assert_eq!(rig.lines().read(&topic, 0)[offset as usize], "kept");
    replicas::compare(&mut rig);
}

#[test]
fn once_a_wiped_node_is_ready_another_may_die() {
    let mut rig = Rig::start(&[]);
    let topic = rig.create_topic("topic", PARTITIONS);
    rig.kill(3);
    rig.wipe(3);
    rig.boot(&[3]);
    rig.await_ready(3);
    rig.kill(1);
    write_to_every_shard(&topic, || rig.lines());
}
