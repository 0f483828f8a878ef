//! One node's fault that does not heal. The other two must carry every shard.

use std::time::{Duration, Instant};

use kohort_tests::cluster::NodeId;
use kohort_tests::faulty_disk::Orders;
use kohort_tests::requests::Topic;
use kohort_tests::wait_for;

use crate::bare::{Lines, write_to_every_shard};
use crate::clients::PARTITIONS;
use crate::replicas;
use crate::rig::Rig;

/// Longer than any of the nodes' own timers, so that what they do about the fault is put to the test too.
const OUTAGE: Duration = Duration::from_secs(4);
/// A node that sits on a request is passed over.
const TIMEOUT: Duration = Duration::from_secs(3);

/// The victim leads the metadata shard as well as its data shards.
fn outlast(fault: impl Fn(&mut Rig, NodeId)) -> (Rig, NodeId) {
    let mut rig = Rig::start(&[]);
    let topic = rig.create_topic("topic", PARTITIONS);
    let victim = rig.await_whole().shards[0].leader.unwrap();
    fault(&mut rig, victim);
    let (nodes, started) = ([rig.others(victim), vec![victim]].concat(), Instant::now());
    let lines = || Lines(nodes.iter().map(|&id| rig.line(id).within(TIMEOUT)).collect());
    wait_for("the outage to pass", || {
        let is_last = started.elapsed() > OUTAGE;
        write_to_every_shard(&topic, lines);
        is_last.then_some(())
    });
    (rig, victim)
}

fn outlast_cut(cut: impl Fn(&Rig, NodeId, NodeId)) {
    let (mut rig, _) = outlast(|rig, victim| rig.others(victim).into_iter().for_each(|other| cut(rig, victim, other)));
    rig.links().heal();
    replicas::compare(&mut rig);
}

#[test]
fn a_node_that_cannot_be_heard() {
    outlast_cut(|rig, victim, other| rig.links().cut(victim, other));
}

#[test]
fn a_node_that_cannot_hear() {
    outlast_cut(|rig, victim, other| rig.links().cut(other, victim));
}

/// The others hear from it and keep it in sync, but it could not win an election.
#[test]
fn a_node_that_cannot_connect_is_handed_no_shard() {
    let block = |rig: &mut Rig, id| rig.others(id).into_iter().for_each(|other| rig.links().block(id, other));
    let (mut rig, victim) = outlast(block);
    let via = rig.others(victim)[0];
    // Each handover would begin a term.
    let terms = || Some(rig.status(via)?.shards.iter().map(|shard| shard.term).collect::<Vec<_>>());
    wait_for("the terms to hold still", || {
        let before = terms()?;
        std::thread::sleep(OUTAGE);
        (terms()? == before).then_some(())
    });
    rig.links().heal();
    replicas::compare(&mut rig);
}

#[test]
fn a_node_that_cannot_be_connected_to() {
    outlast_cut(|rig, victim, other| rig.links().block(other, victim));
}

/// It has a majority for its shards through the third node, but cannot catch up on the metadata to serve them.
#[test]
fn a_node_that_reaches_only_one_other() {
    let (mut rig, _) = outlast(|rig, controller| {
        let [distant, bridge] = rig.others(controller)[..] else { unreachable!() };
        rig.links().isolate(controller, &[distant]);
        rig.kill(bridge);
        rig.await_status(distant, "the node to stop serving", |status| status.led_by(distant) == 0);
        rig.boot(&[bridge]);
    });
    rig.links().heal();
    replicas::compare(&mut rig);
}

#[test]
fn a_node_whose_disk_is_full_and_which_is_then_stopped() {
    let (mut rig, victim) =
        outlast(|rig, victim| rig.order(victim, Orders { free_bytes: Some(0), ..Orders::default() }));
    rig.stop(&[victim]);
    rig.boot(&[victim]);
    rig.await_ready(victim);
    replicas::compare(&mut rig);
}

#[test]
fn a_node_whose_disk_hangs() {
    let (mut rig, victim) = outlast(|rig, victim| rig.order(victim, Orders { hangs: true, ..Orders::default() }));
    rig.await_status(rig.others(victim)[0], "the others to lead every shard", |status| {
        status.shards.iter().all(|shard| shard.leader.is_some_and(|leader| leader != victim))
    });
    write_to_every_shard(&Topic::named("topic"), || rig.lines_to(&rig.others(victim)));
    rig.order(victim, Orders::default());
    rig.await_balance();
    replicas::compare(&mut rig);
}
