//! A group under a flow of records, in which every record must arrive and no live member be evicted.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use kohort_tests::PATIENCE;
use kohort_workers::{Group, Report, WorkerId};
use tokio::time::{Instant, timeout_at};

use crate::case::{Case, PARTITIONS, place_of};

const RECORDS_PER_STEP: u64 = 12;

pub struct Flow {
    pub case: Case,
    pub group: Group,
    /// It produces, so it must not be killed.
    pub worker: WorkerId,
    produced: u64,
    undelivered: BTreeSet<u64>,
    /// Name and member id, as the broker last showed them.
    member_ids: HashSet<(String, String)>,
}

impl Flow {
    pub async fn start(case: Case) -> Self {
        let mut group = Group::new(case.options.clone());
        let worker = group.start_worker().await.unwrap();
        Self { case, group, worker, produced: 0, undelivered: BTreeSet::new(), member_ids: HashSet::new() }
    }

    pub async fn join(&mut self, worker: WorkerId, name: &str) {
        self.group.join(worker, name).await.unwrap();
        self.settle().await;
    }

    /// Produces, then waits until shares are even and every record has arrived.
    pub async fn settle(&mut self) {
        self.produce().await;
        let done = |flow: &Self| flow.undelivered.is_empty() && flow.group.is_balanced(PARTITIONS);
        // A killed member may first hold its partitions for a session of 45 s.
        let settled = self.watch(Instant::now() + 2 * PATIENCE, done).await;
        assert!(settled, "undelivered: {:?}; assignments: {:?}", self.undelivered, self.group.assignments());
        self.check_member_ids().await;
    }

    /// Produces, then lets the members' timers run.
    pub async fn run_for(&mut self, time: Duration) {
        self.produce().await;
        self.watch(Instant::now() + time, |_| false).await;
        self.check_member_ids().await;
    }

    async fn produce(&mut self) {
        let values = self.produced..self.produced + RECORDS_PER_STEP;
        self.produced = values.end;
        self.undelivered.extend(values.clone());
        self.group.produce(self.worker, PARTITIONS, values).await.unwrap();
    }

    /// Takes events until `done`, or until `deadline`, which gives false.
    async fn watch(&mut self, deadline: Instant, done: impl Fn(&Self) -> bool) -> bool {
        while !done(self) {
            let Ok(event) = timeout_at(deadline, self.group.next()).await else { return false };
            let event = event.unwrap();
            match event.report {
                Report::Record { partition, offset, value } => {
                    assert_eq!((partition, offset), place_of(value));
                    self.undelivered.remove(&value);
                }
                Report::Lost if self.group.assignments().contains_key(event.member.as_str()) => {
                    panic!("{} was evicted", event.member)
                }
                Report::Error(text) => eprintln!("{} {}: {text}", self.case.options.group, event.member),
                _ => {}
            }
        }
        true
    }

    /// Some libraries rejoin after an eviction without a word, so ask the broker too: once it has shown a live member,
    /// it must keep showing it, under the same id.
    async fn check_member_ids(&mut self) {
        let Some(ids) = self.case.member_ids().await else { return };
        let live = self.group.assignments();
        for known in self.member_ids.iter().filter(|(name, _)| live.contains_key(name.as_str())) {
            assert!(ids.contains(known), "{known:?} was evicted: the group has {ids:?}");
        }
        self.member_ids = ids;
    }
}
