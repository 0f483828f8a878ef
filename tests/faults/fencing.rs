//! A leader that the others have replaced, and that has not heard of it.

use std::time::{Duration, Instant};

use kohort_tests::cluster::NodeId;
use kohort_tests::records::Batch;
use kohort_tests::requests::{self, LATEST};
use kohort_tests::wait_for;

use crate::member::{Member, Protocol};
use crate::rig::Rig;

const SESSION_MS: i32 = 4_000;

/// Cuts `id` off, and with `pauses` freezes it too, so that it does not even see its heartbeats go unanswered.
fn depose(rig: &mut Rig, id: NodeId, pauses: bool) {
    if pauses {
        rig.pause(id);
    }
    rig.isolate(id);
}

fn acknowledges_nothing_and_serves_nothing_stale(pauses: bool) {
    let mut rig = Rig::start(&[]);
    let topic = rig.create_topic("topic", 1);
    let (old, group) = (rig.leader(&topic), rig.group_led_by(rig.leader(&topic)));
    let write = |value| Batch::of([value]).encode();
    let mut lines = rig.lines_to(&[old]);
    lines.insist("a write", |line| line.produce(&topic, 0, write("before")));
    lines.insist("a commit", |line| line.commit(&group, &topic, 0, 1));
    let [mut produce, mut commit, mut offsets, mut end] = [(); 4].map(|()| rig.line(old));

    depose(&mut rig, old, pauses);
    produce.send(12, &requests::produce(&topic, [(0, write("deposed"))]).with_timeout_ms(1_000)).unwrap();
    commit.send(9, &requests::offset_commit(&group, &topic, &[(0, 9)])).unwrap();
    let mut majority = rig.lines_to(&rig.others(old));
    majority.insist("a write", |line| line.produce(&topic, 0, write("after")));
    majority.insist("a commit", |line| line.commit(&group, &topic, 0, 2));
    // A frozen node finds these waiting the moment that it wakes.
    offsets.send(9, &requests::offset_fetch(&group, &topic, &[0])).unwrap();
    end.send(7, &requests::list_offsets(&topic, 0, LATEST)).unwrap();
    rig.resume(old);

    use kafka_protocol::messages::{ListOffsetsRequest, OffsetCommitRequest, OffsetFetchRequest, ProduceRequest};
    let errors = [
        produce.receive::<ProduceRequest>().unwrap().responses[0].partition_responses[0].error_code,
        requests::commit_errors(&commit.receive::<OffsetCommitRequest>().unwrap())[0],
        offsets.receive::<OffsetFetchRequest>().unwrap().groups[0].error_code,
        end.receive::<ListOffsetsRequest>().unwrap().topics[0].partitions[0].error_code,
    ];
    assert!(!errors.contains(&0), "produce, commit, offset fetch and list offsets gave {errors:?}");

    rig.links().heal();
    let mut lines = rig.lines_to(&[old]);
    assert_eq!(lines.insist("offsets", |line| line.offsets(&group, &topic, 1)), [2]);
    assert_eq!(lines.read(&topic, 0), ["before", "after"]);
}

#[test]
fn a_cut_off_leader_acknowledges_nothing_and_serves_nothing_stale() {
    acknowledges_nothing_and_serves_nothing_stale(false);
}

#[test]
fn a_paused_leader_acknowledges_nothing_and_serves_nothing_stale() {
    acknowledges_nothing_and_serves_nothing_stale(true);
}

#[test]
fn a_late_acknowledgement_does_not_vouch_for_a_stale_offset() {
    let rig = Rig::start(&[]);
    let topic = rig.create_topic("topic", 1);
    let (old, others, group) = (1, rig.others(1), rig.group_led_by(1));
    let [mut commit, mut offsets] = [(); 2].map(|()| rig.line(old));
    let mut majority = rig.lines_to(&others);

    // The commit reaches the followers, whose replies are held up. The leader's fetch then waits for that commit.
    others.iter().for_each(|&other| rig.links().cut(other, old));
    commit.send(9, &requests::offset_commit(&group, &topic, &[(0, 1)])).unwrap();
    // If this is too short, the commit is only lost.
    std::thread::sleep(Duration::from_millis(50));
    rig.isolate(old);
    majority.insist("a commit", |line| line.commit(&group, &topic, 0, 2));
    let fetched = std::thread::scope(|scope| {
        let fetch = scope.spawn(|| offsets.offsets(&group, &topic, 1));
        std::thread::sleep(Duration::from_millis(50));
        rig.links().release_replies(old);
        fetch.join().unwrap()
    });
    assert_eq!(fetched.ok(), None);
}

fn evicts_nobody(protocol: Protocol, pauses: bool) {
    let session = SESSION_MS.to_string();
    let mut rig = Rig::start(&[
        ("group.consumer.min.session.timeout.ms", &session),
        ("group.consumer.session.timeout.ms", &session),
        ("group.consumer.heartbeat.interval.ms", "500"),
    ]);
    let topic = rig.create_topic("topic", 1);
    let member = Member::join(&mut rig.lines(), protocol, &topic, SESSION_MS);
    let old = rig.coordinator(member.group);
    depose(&mut rig, old, pauses);

    let (mut majority, deposed) = (rig.lines_to(&rig.others(old)), Instant::now());
    wait_for("the session at the old coordinator to lapse", || {
        majority.insist("a heartbeat", |line| member.heartbeat(line));
        (deposed.elapsed() > Duration::from_millis(SESSION_MS as u64 * 5 / 4)).then_some(())
    });
    rig.resume(old);
    let mut line = rig.line(old);
    member.heartbeat(&mut line).unwrap_err();

    rig.links().heal();
    wait_for("the group to return to its old coordinator", || {
        majority.0.iter_mut().for_each(|line| _ = member.heartbeat(line));
        member.commit(&mut line, &topic, 1).ok()
    });
    rig.lines().insist("a heartbeat", |line| member.heartbeat(line));
}

#[test]
fn a_cut_off_coordinator_evicts_no_classic_member() {
    evicts_nobody(Protocol::Classic, false);
}

#[test]
fn a_paused_coordinator_evicts_no_classic_member() {
    evicts_nobody(Protocol::Classic, true);
}

#[test]
fn a_cut_off_coordinator_evicts_no_kip_848_member() {
    evicts_nobody(Protocol::Consumer, false);
}

#[test]
fn a_paused_coordinator_evicts_no_kip_848_member() {
    evicts_nobody(Protocol::Consumer, true);
}
