//! One fault after another, under load. The seed chooses the faults, their victims and their lengths; the timing of
//! real processes is its own.
//!
//! `KOHORT_TEST_SEED` and `KOHORT_TEST_FAULTS` change the run. Without them each kind of fault happens once.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use kohort_tests::cluster::{NodeId, Roles};
use kohort_tests::errors::UNKNOWN_TOPIC_OR_PARTITION;
use kohort_tests::faulty_disk::{Orders, STALLED};
use kohort_tests::records::Batch;
use kohort_tests::variable;

use crate::clients::{GROUPS, PARTITIONS};
use crate::rig::Rig;
use crate::trial::Trial;

/// Short, so that a member whose farewell a fault swallowed holds up its group for only a few faults.
const SESSION_MS: i32 = 4_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    KillTwo,
    Terminate,
    Pause,
    /// Nothing that the victim sends arrives, or nothing that is sent to it.
    OneWayCut,
    TwoWayCut,
    /// The victim and one other node cannot reach each other, but both reach the rest.
    PartialCut,
    /// The victim's own connections stall, while those made to it work.
    Firewall,
    PowerCut,
    WipedDisk,
    FullDisk,
    KillDuringSnapshot,
    RecreateTopic,
    AddNode,
    RemoveNode,
}

use Fault::*;

/// Each kind once, in any order that keeps the cluster at three nodes or four.
fn round(random: &mut Rng) -> Vec<Fault> {
    let processes = [Kill, KillTwo, Terminate, Pause];
    let links = [OneWayCut, TwoWayCut, PartialCut, Firewall];
    let disks = [PowerCut, WipedDisk, FullDisk, KillDuringSnapshot];
    let mut faults = [&processes[..], &links, &disks, &[RecreateTopic, AddNode, AddNode]].concat();
    random.shuffle(&mut faults);
    *faults.iter_mut().rfind(|fault| **fault == AddNode).unwrap() = RemoveNode;
    faults
}

#[test]
fn nothing_acknowledged_is_lost_in_any_fault() {
    let seed = variable("KOHORT_TEST_SEED").unwrap_or(1);
    let mut nemesis = Nemesis { random: Rng::with_seed(seed), plain_broker: None };
    let mut faults = round(&mut nemesis.random);
    let (round_length, started) = (faults.len(), Instant::now());
    let count = variable("KOHORT_TEST_FAULTS").map_or(round_length, |count| count as usize);
    while faults.len() < count {
        faults.extend(round(&mut nemesis.random));
    }
    eprintln!("KOHORT_TEST_SEED={seed} KOHORT_TEST_FAULTS={count}");

    let mut trial = Trial::start(SESSION_MS);
    trial.start_transactions();
    let mut slowest = Duration::ZERO;
    for (number, &fault) in (1..).zip(&faults[..count]) {
        trial.replace_a_member(nemesis.random.choice(GROUPS).unwrap());
        nemesis.linger(0..100);
        let victim = nemesis.pick(&trial.rig.members);
        eprintln!("[{:.1?}] fault {number}: {fault:?}, node {victim} of {:?}", started.elapsed(), trial.rig.members);
        nemesis.inflict_and_heal(fault, victim, &mut trial.rig);
        slowest = slowest.max(trial.await_writes());
        trial.rig.await_ready_members();
        trial.observe_members();
        if number % round_length == 0 {
            trial.await_progress();
            trial.assert_sound();
        }
    }
    eprintln!("[{:.1?}] the slowest recovery took {slowest:.1?}", started.elapsed());
    trial.finish();
}

struct Nemesis {
    random: Rng,
    /// The fourth node, if it is no controller.
    plain_broker: Option<NodeId>,
}

impl Nemesis {
    fn pick(&mut self, ids: &[NodeId]) -> NodeId {
        *self.random.choice(ids).unwrap()
    }

    fn linger(&mut self, range_ms: std::ops::Range<u64>) {
        sleep(Duration::from_millis(self.random.u64(range_ms)));
    }

    /// Some faults end before an election, some during it, and most after it.
    fn last(&mut self) {
        self.linger(100..1_500);
    }

    fn inflict_and_heal(&mut self, fault: Fault, victim: NodeId, rig: &mut Rig) {
        let others = rig.others(victim);
        let second = self.pick(&others);
        match fault {
            Kill => {
                rig.kill(victim);
                self.last();
                rig.boot(&[victim]);
            }
            KillTwo => {
                rig.kill(victim);
                self.linger(0..700);
                rig.kill(second);
                self.linger(0..700);
                rig.boot(&[victim]);
                self.linger(0..700);
                rig.boot(&[second]);
            }
            Terminate => {
                rig.stop(&[victim]);
                self.last();
                rig.boot(&[victim]);
            }
            Pause => {
                rig.pause(victim);
                self.last();
                rig.resume(victim);
            }
            OneWayCut | TwoWayCut | PartialCut | Firewall => {
                match fault {
                    OneWayCut if self.random.bool() => others.iter().for_each(|&to| rig.links().cut(victim, to)),
                    OneWayCut => others.iter().for_each(|&from| rig.links().cut(from, victim)),
                    TwoWayCut => rig.isolate(victim),
                    PartialCut => rig.links().isolate(victim, &[second]),
                    _ => others.iter().for_each(|&target| rig.links().block(victim, target)),
                }
                self.last();
                rig.links().heal();
            }
            PowerCut => {
                let all = rig.members.clone();
                rig.cut_power(&all, || self.random.u64(..));
                // The first ones back must not need the last.
                rig.boot(&others);
                self.last();
                rig.boot(&[victim]);
            }
            WipedDisk => {
                self.wipe(victim, rig);
                self.last();
                rig.boot(&[victim]);
            }
            FullDisk => {
                let victims = if self.random.u8(..3) == 0 { rig.members.clone() } else { vec![victim] };
                // With nothing left, or with less than the reserve.
                let free_bytes = self.random.choice([0, 1 << 20]);
                victims.iter().for_each(|&id| rig.order(id, Orders { free_bytes, ..Orders::default() }));
                self.linger(600..2_000);
                victims.iter().for_each(|&id| rig.order(id, Orders::default()));
            }
            KillDuringSnapshot => self.kill_during_snapshot(victim, rig),
            RecreateTopic => self.recreate_topic(victim, rig),
            AddNode => self.add_node(victim, rig),
            RemoveNode => self.remove_node(victim, rig),
        }
    }

    /// The nodes that replace a lost one must be a majority themselves, so an earlier loss is made good first.
    fn wipe(&mut self, victim: NodeId, rig: &mut Rig) {
        rig.await_whole();
        rig.kill(victim);
        rig.wipe(victim);
    }

    /// Kills the receiver, and now and then a sender too.
    fn kill_during_snapshot(&mut self, victim: NodeId, rig: &mut Rig) {
        self.wipe(victim, rig);
        rig.boot_with(victim, Orders { segment_writes: Some(self.random.u32(..8)), ..Orders::default() });
        rig.await_log(victim, STALLED);
        let sender = self.pick(&rig.others(victim));
        if self.random.bool() {
            rig.kill(sender);
            rig.boot(&[sender]);
        }
        if self.random.bool() {
            rig.kill(victim);
        } else {
            rig.cut_power(&[victim], || self.random.u64(..));
        }
        rig.boot(&[victim]);
    }

    /// The victim sleeps through the change. Neither records nor offsets may pass from the old topic to the new.
    fn recreate_topic(&mut self, victim: NodeId, rig: &mut Rig) {
        const NAME: &str = "recreated";
        let topic = rig.create_topic(NAME, PARTITIONS);
        let write = |rig: &Rig, value: &str| {
            let mut lines = rig.lines();
            for partition in 0..PARTITIONS {
                lines.insist("a write", |line| line.produce(&topic, partition, Batch::of([value]).encode()));
            }
        };
        write(rig, "old");
        rig.lines().insist("a commit", |line| line.commit(NAME, &topic, 0, 1));
        rig.await_whole();
        rig.kill(victim);
        rig.lines().insist("a deletion", |line| match line.delete_topic(NAME) {
            // An earlier attempt was in doubt.
            Err(Some(UNKNOWN_TOPIC_OR_PARTITION)) => Ok(()),
            outcome => outcome,
        });
        rig.create_topic(NAME, PARTITIONS);
        rig.boot(&[victim]);
        write(rig, "new");
        let mut lines = rig.lines();
        for partition in 0..PARTITIONS {
            let values = lines.read(&topic, partition);
            assert!(!values.is_empty() && values.iter().all(|value| value == "new"), "{partition}: {values:?}");
        }
        assert_eq!(lines.insist("offsets", |line| line.offsets(NAME, &topic, 1)), [-1]);
    }

    fn add_node(&mut self, via: NodeId, rig: &mut Rig) {
        let roles = if self.random.u8(..3) == 0 { Roles::Broker } else { Roles::Both };
        let id = rig.add(roles);
        rig.boot(&[id]);
        rig.members.push(id);
        self.change_nodes(rig, via, &["add-node", &id.to_string()], id);
        self.plain_broker = (roles == Roles::Broker).then_some(id);
        self.update_voters(rig);
    }

    /// Three controllers always remain. Now and then the node is dead when it is removed.
    fn remove_node(&mut self, victim: NodeId, rig: &mut Rig) {
        let id = self.plain_broker.take().unwrap_or(victim);
        let is_dead = self.random.u8(..3) == 0;
        rig.await_whole();
        if is_dead {
            rig.kill(id);
        }
        rig.members = rig.others(id);
        let via = self.pick(&rig.members);
        self.change_nodes(rig, via, &["remove-node", &id.to_string()], id);
        if !is_dead {
            // Until then it may not have taken charge of SIGTERM.
            rig.await_status(id, "the removed node to answer", |_| true);
            rig.stop(&[id]);
        }
        self.update_voters(rig);
    }

    /// Now and then some nodes lose power in the middle of the change, and the operator gives the order again.
    fn change_nodes(&mut self, rig: &mut Rig, via: NodeId, order: &[&str], id: NodeId) {
        if self.random.bool() {
            let mut command = rig.cluster_command(via, order);
            let mut interrupted = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            self.linger(0..500);
            let victims: Vec<_> = rig.running().into_iter().filter(|_| self.random.bool()).collect();
            interrupted.kill().and_then(|()| interrupted.wait()).unwrap();
            rig.cut_power(&victims, || self.random.u64(..));
            rig.boot(&victims);
            rig.await_ready(via);
        }
        let output = rig.try_command(via, order);
        let error = String::from_utf8_lossy(&output.stderr);
        let was_removed = order[0] == "remove-node" && error.contains(&format!("no node {id}"));
        assert!(output.status.success() || was_removed, "{order:?}: {error}");
    }

    /// As an operator would. Once a node has restarted with the new list, its links to all of them can be cut.
    fn update_voters(&self, rig: &mut Rig) {
        let voters = rig.others(self.plain_broker.unwrap_or(-1));
        rig.set_voters(&voters);
    }
}
