//! Rival producers run transactions while replies are lost, markers lag, and the coordinator loses what it had not
//! committed. Each write to a partition must meet a marker, with the verdict that its producer was told.

use std::collections::BTreeMap;

use fastrand::Rng;
use kohort_transactions::*;

use crate::rig::*;

const IDS: [&str; 2] = ["a", "b"];

#[derive(Clone, Copy, PartialEq)]
enum Bug {
    ReplyBeforeCommit,
    MarkBeforeCommit,
}

#[derive(Clone, Copy)]
enum Intent {
    Init(Option<Producer>),
    Write(Producer),
    End(Producer, bool),
}

struct Client {
    id: &'static str,
    protocol: Protocol,
    intent: Intent,
    /// Numbers its current transaction.
    transaction: u64,
}

struct World {
    rig: Rig,
    random: Rng,
    bug: Option<Bug>,
    /// The length of the log at the last load, and how much of it is committed.
    loaded: usize,
    committed: usize,
    /// By partition and producer id: the last marker's epoch, and the transactions that have written since.
    partitions: BTreeMap<(i32, i64), (i16, Vec<u64>)>,
    /// Each transaction's outcome, as partitions and its producer have heard it.
    verdicts: BTreeMap<u64, bool>,
}

impl World {
    fn commit(&mut self, write: u64, unless: Bug) {
        if self.bug != Some(unless) {
            self.committed = self.committed.max(self.loaded + write as usize);
        }
    }

    fn hear(&mut self, transaction: u64, is_commit: bool) {
        assert_eq!(*self.verdicts.entry(transaction).or_insert(is_commit), is_commit, "a transaction ended both ways");
    }

    /// `None` if the reply is lost.
    fn ask<T>(
        &mut self,
        act: impl Fn(&mut Coordinator, &mut Step, Option<i64>) -> Outcome<T>,
    ) -> Option<Result<T, Refusal>> {
        let outcome = self.rig.ask(act);
        (self.random.u8(..5) > 0).then(|| {
            self.commit(outcome.after_write, Bug::ReplyBeforeCommit);
            outcome.response
        })
    }

    fn act(&mut self, client: &mut Client) {
        let Client { id, protocol, intent, transaction } = *client;
        let partition = self.random.i32(0..3);
        let outcome = match intent {
            Intent::Init(claimed) => {
                self.ask(|machine, step, unused| machine.init(step, id, TIMEOUT_MS, claimed, unused))
            }
            Intent::Write(me) => {
                let added =
                    self.ask(|machine, step, _| machine.add(step, id, me, protocol, [("t", partition)].into_iter()));
                added.map(|added| added.map(|()| me))
            }
            Intent::End(me, is_commit) => {
                self.ask(|machine, step, unused| machine.end(step, id, me, protocol, is_commit, unused))
            }
        };
        client.intent = match (intent, outcome) {
            (_, None | Some(Err(Refusal::Ending))) => intent,
            (Intent::Write(me) | Intent::End(me, _), Some(Err(_))) => Intent::Init(Some(me)),
            // Fenced: a new process starts now and then, and fences its rival in turn.
            (Intent::Init(claimed), Some(Err(_))) => Intent::Init(claimed.filter(|_| self.random.u8(..10) > 0)),
            (Intent::Write(_), Some(Ok(me))) => {
                let (epoch, open) = self.partitions.entry((partition, me.id)).or_default();
                assert!(me.epoch >= *epoch, "a fenced producer was let in");
                open.push(transaction);
                if self.random.bool() { intent } else { Intent::End(me, self.random.u8(..4) > 0) }
            }
            (Intent::Init(_) | Intent::End(..), Some(Ok(me))) => {
                if let Intent::End(_, is_commit) = intent {
                    self.hear(transaction, is_commit);
                }
                client.transaction = self.random.u64(..);
                Intent::Write(me)
            }
        };
    }

    /// Marks one partition of a decision, or reports that all have been.
    fn mark(&mut self) {
        let Some(at) = self.random.choice(0..self.rig.output.decisions.len()) else { return };
        let Decision { transactional_id, producer, is_commit, after_write, .. } = self.rig.output.decisions[at].clone();
        self.commit(after_write, Bug::MarkBeforeCommit);
        match self.rig.output.decisions[at].partitions.get_mut("t").and_then(|left| left.pop_first()) {
            Some(partition) => {
                let ended = self.partitions.insert((partition, producer.id), (producer.epoch, Vec::new()));
                ended.into_iter().flat_map(|(_, open)| open).for_each(|transaction| self.hear(transaction, is_commit));
            }
            None => {
                self.rig.output.decisions.remove(at);
                self.rig.step(|machine, step| machine.markers_written(step, &transactional_id));
            }
        }
    }

    fn crash(&mut self) {
        let all = |machine: &Coordinator| machine.list(|id, found| Some((id.to_owned(), found.clone()))).response;
        if self.rig.output.records.is_empty() {
            assert_eq!(all(&load(&self.rig.log, self.rig.now_ms).0), all(&self.rig.machine), "replay differs");
        }
        self.rig.log.truncate(self.random.usize(self.committed..=self.rig.log.len()));
        if self.random.bool() {
            let compacted: BTreeMap<_, _> = self.rig.log.drain(..).flatten().collect();
            self.rig.log.push(compacted.into_iter().collect());
        }
        (self.loaded, self.committed) = (self.rig.log.len(), self.rig.log.len());
        self.rig.reload();
    }
}

/// Returns how many transactions committed.
fn run(seed: u64, bug: Option<Bug>) -> usize {
    let (rig, random, (partitions, verdicts)) = (Rig::new(Vec::new()), Rng::with_seed(seed), Default::default());
    let mut world = World { rig, random, bug, loaded: 0, committed: 0, partitions, verdicts };
    let mut clients = [0, 0, 1].map(|at| {
        let protocol = if world.random.bool() { Protocol::Old } else { Protocol::V2 };
        Client { id: IDS[at], protocol, intent: Intent::Init(None), transaction: 0 }
    });
    for _ in 0..1_000 {
        match world.random.usize(..100) {
            at @ ..50 => world.act(&mut clients[at % 3]),
            50..90 => world.mark(),
            90..96 => world.rig.pass(world.random.u64(..500)),
            _ => world.crash(),
        }
    }
    world.rig.pass(TIMEOUT_MS as u64);
    while !world.rig.output.decisions.is_empty() {
        world.mark();
    }
    assert!(world.partitions.values().all(|(_, open)| open.is_empty()), "a transaction hangs");
    world.verdicts.values().filter(|&&is_commit| is_commit).count()
}

#[test]
fn every_write_gets_the_verdict_that_its_producer_was_told() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().expect(name));
    let first = number("KOHORT_SIM_FIRST_SEED", 0);
    for seed in first..first + number("KOHORT_SIM_SEEDS", 100) {
        let commits = std::panic::catch_unwind(|| run(seed, None)).unwrap_or_else(|_| panic!("seed {seed} failed"));
        assert!(commits > 10, "seed {seed} committed only {commits}");
    }
}

#[test]
fn catches_a_reply_or_a_marker_before_its_write_is_committed() {
    for bug in [Bug::ReplyBeforeCommit, Bug::MarkBeforeCommit] {
        assert!((0..200).any(|seed| std::panic::catch_unwind(|| run(seed, Some(bug))).is_err()));
    }
}
