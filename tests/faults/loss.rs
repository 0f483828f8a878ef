//! With `kohort.fsync=false`, a node whose machine went down may have forgotten what it acknowledged.

use std::fs;

use kohort_tests::cluster::NodeId;
use kohort_tests::records::Batch;
use kohort_tests::requests::Topic;
use kohort_tests::wait_for;

use crate::replicas;
use crate::rig::Rig;

fn start() -> (Rig, Topic) {
    let rig = Rig::start(&[("kohort.fsync", "false")]);
    let topic = rig.create_topic("topic", 1);
    (rig, topic)
}

fn write(rig: &Rig, topic: &Topic, value: &str) -> usize {
    rig.lines().insist("a write", |line| line.produce(topic, 0, Batch::of([value]).encode())) as usize
}

/// Cuts the power, and makes it look as if the machines had started anew.
fn crash_machines(rig: &mut Rig, ids: &[NodeId]) {
    rig.cut_power(ids, || 0);
    for &id in ids {
        let path = rig.data_dir(id).join("kohort.node");
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(boot_id.trim()), "{text}");
        fs::write(path, text.replace(boot_id.trim(), &uuid::Uuid::new_v4().to_string())).unwrap();
    }
}

#[test]
fn processes_that_were_killed_have_lost_nothing() {
    let (mut rig, topic) = start();
    let offset = write(&rig, &topic, "kept");
    rig.ids().into_iter().for_each(|id| rig.kill(id));
    rig.boot(&[1, 2]);
    assert_eq!(rig.lines().read(&topic, 0)[offset], "kept");
}

#[test]
fn a_node_whose_machine_crashed_does_not_vote_until_it_has_caught_up() {
    let (mut rig, topic) = start();
    let holder = rig.leader(&topic);
    let [crashed, behind] = rig.others(holder)[..] else { unreachable!() };
    rig.stop(&[behind]);
    let offset = write(&rig, &topic, "kept");
    crash_machines(&mut rig, &[crashed]);
    rig.kill(holder);

    rig.boot(&[crashed, behind]);
    rig.assert_unavailable(&topic);
    rig.boot(&[holder]);
    rig.await_ready_members();
    assert_eq!(rig.lines().read(&topic, 0)[offset], "kept");
    replicas::compare(&mut rig);
}

#[test]
fn a_majority_of_crashed_machines_waits_until_the_loss_is_accepted() {
    for crashed in [&[1, 2][..], &[1, 2, 3]] {
        let (mut rig, topic) = start();
        let offset = write(&rig, &topic, "synced");
        rig.await_whole();
        rig.stop(&[1, 2, 3]);
        rig.boot(&[1, 2, 3]);
        rig.await_ready_members();
        write(&rig, &topic, "unsynced");
        crash_machines(&mut rig, crashed);
        // A leader that survives may serve reads until its lease ends, and a start can take less time than that.
        wait_for("the lease to end", || {
            rig.lines().0.iter_mut().all(|line| line.fetch(&topic, 0, 0).is_err()).then_some(())
        });

        rig.boot(crashed);
        rig.assert_unavailable(&topic);
        rig.command(1, &["accept-loss"]);
        rig.await_ready_members();
        let later = write(&rig, &topic, "later");
        let values = rig.lines().read(&topic, 0);
        assert_eq!([&values[offset], &values[later]], ["synced", "later"]);
        replicas::compare(&mut rig);
    }
}
