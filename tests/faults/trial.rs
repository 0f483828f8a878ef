//! A cluster under load, and the checks that follow each fault and the whole run.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kohort_tests::cluster::NodeId;
use kohort_tests::requests::Topic;
use kohort_tests::wait_for;

use crate::atomicity::{self, Outcome};
use crate::bare::write_to_every_shard;
use crate::clients::{self, Client, GROUPS, LEDGER, PARTITIONS, PROTOCOLS, TRANSFERS};
use crate::history::{self, Event, Group, History, Log, Value, Violation};
use crate::replicas;
use crate::rig::Rig;

/// How soon after a fault has healed every shard must acknowledge a write.
const RECOVERY_LIMIT: Duration = Duration::from_secs(5);
/// Takes those writes, with a partition in each data shard.
const PROBE: &str = "probe";
const PRODUCERS: &str = "the producers";
const TRANSACTIONS: &str = "the transactions";

pub struct Trial {
    pub history: History,
    session_ms: i32,
    producers: Vec<Client>,
    has_transactions: bool,
    /// Each group's members, oldest first.
    members: BTreeMap<Group, VecDeque<Client>>,
    members_started: u32,
    leaving: Vec<Client>,
    observers: BTreeMap<NodeId, Client>,
    /// Where the bare clients find the nodes.
    addresses: Arc<Mutex<Vec<String>>>,
    pub rig: Rig,
}

impl Trial {
    /// Two producers, and two members in each group. Returns once all are at work.
    pub fn start(session_ms: i32) -> Self {
        let session = session_ms.to_string();
        let rig = Rig::start(&[
            ("group.consumer.min.session.timeout.ms", &session),
            ("group.consumer.session.timeout.ms", &session),
            ("group.consumer.min.heartbeat.interval.ms", "200"),
            ("group.consumer.heartbeat.interval.ms", "200"),
            ("log.cleaner.backoff.ms", "500"),
        ]);
        rig.create_topic(LEDGER, PARTITIONS);
        rig.create_topic(PROBE, PARTITIONS);
        let history = History::default();
        let producers = (1..=2).map(|id| clients::produce(&rig.bootstrap_members(), id, history.clone())).collect();
        let (members, leaving, observers, addresses, members_started) = Default::default();
        let mut trial = Self {
            history,
            session_ms,
            producers,
            has_transactions: false,
            members,
            members_started,
            leaving,
            observers,
            addresses,
            rig,
        };
        GROUPS.repeat(2).into_iter().for_each(|group| trial.join(group));
        trial.observe_members();
        let topics = kohort_tests::requests::create_topics(clients::churned_topics());
        trial.rig.lines().insist("topics", |line| line.create_topics(&topics));
        trial.producers.push(clients::churn(trial.addresses.clone(), trial.history.clone()));
        trial.await_progress();
        trial
    }

    /// Adds a transactional producer for each protocol, and a reader.
    pub fn start_transactions(&mut self) {
        self.rig.create_topic(TRANSFERS, PARTITIONS);
        let (addresses, history) = (&self.addresses, &self.history);
        self.producers.push(clients::read_committed(addresses.clone(), history.clone()));
        self.producers
            .extend(PROTOCOLS.map(|protocol| clients::transact(protocol, addresses.clone(), history.clone())));
        self.has_transactions = true;
        self.await_work_of(&[TRANSACTIONS]);
    }

    fn join(&mut self, group: Group) {
        self.members_started += 1;
        let (bootstrap, history) = (self.rig.bootstrap_members(), self.history.clone());
        let member = clients::consume(&bootstrap, group, self.members_started, self.session_ms, history);
        self.members.entry(group).or_default().push_back(member);
    }

    /// Sets off a rebalance, and does not wait for it.
    pub fn replace_a_member(&mut self, group: Group) {
        let oldest = self.members.get_mut(group).unwrap().pop_front().unwrap();
        oldest.tell_to_stop();
        self.leaving.push(oldest);
        self.join(group);
    }

    /// Has one observer for each of the cluster's nodes.
    pub fn observe_members(&mut self) {
        *self.addresses.lock().unwrap() = self.rig.members.iter().map(|&id| self.rig.address(id)).collect();
        self.observers.retain(|id, _| self.rig.members.contains(id));
        for &id in &self.rig.members {
            self.observers.entry(id).or_insert_with(|| clients::observe(self.rig.address(id), self.history.clone()));
        }
    }

    /// Waits until each partition has taken a new record, each group has committed to each partition, and each
    /// transactional producer has committed.
    pub fn await_progress(&self) {
        let transactions = self.has_transactions.then_some(TRANSACTIONS);
        self.await_work_of(&[&GROUPS[..], &[PRODUCERS], transactions.as_slice()].concat());
    }

    /// Waits until each partition has taken a new record.
    pub fn await_records(&self) {
        self.await_work_of(&[PRODUCERS]);
    }

    fn await_work_of(&self, doers: &[&str]) {
        let count = |doer| if doer == TRANSACTIONS { PROTOCOLS.len() as i32 } else { PARTITIONS };
        let mut idle: Vec<_> =
            doers.iter().flat_map(|&doer| (0..count(doer)).map(move |index| (doer, index))).collect();
        let (mut seen, started) = (self.history.now(), Instant::now());
        while !idle.is_empty() {
            for event in self.history.since(seen) {
                seen += 1;
                match event {
                    Event::Acknowledged(placed) => idle.retain(|&it| it != (PRODUCERS, placed.partition)),
                    Event::Committed { group, partition, .. } => idle.retain(|&it| it != (group, partition)),
                    Event::Ended(ended) if ended.outcome == Outcome::Committed => {
                        idle.retain(|&it| it != (TRANSACTIONS, ended.id.producer as i32));
                    }
                    _ => {}
                }
            }
            if started.elapsed() > kohort_tests::PATIENCE {
                self.assert_sound();
                panic!("these make no progress: {idle:?}");
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Call it as a fault heals. Gives how long it took until every shard had acknowledged a write.
    pub fn await_writes(&self) -> Duration {
        let healed = Instant::now();
        let rig = &self.rig;
        write_to_every_shard(&Topic::named(PROBE), || rig.lines());
        let took = healed.elapsed();
        assert!(took <= RECOVERY_LIMIT, "the last shard took {took:?} to acknowledge a write");
        took
    }

    fn log(&self) -> Log {
        let (mut lines, ledger) = (self.rig.lines(), Topic::named(LEDGER));
        let values = |partition| lines.read(&ledger, partition).iter().map(|bytes| Value::parse(bytes)).collect();
        (0..PARTITIONS).map(values).collect()
    }

    pub fn violations(&self) -> Vec<Violation> {
        let events = self.history.since(0);
        let mut violations = history::check(&events, &self.log());
        if self.has_transactions {
            let (mut lines, transfers) = (self.rig.lines(), Topic::named(TRANSFERS));
            let records = (0..PARTITIONS).flat_map(|partition| lines.read_committed(&transfers, partition));
            let visible: Vec<_> = records.map(|record| Value::parse(&record.value.unwrap())).collect();
            violations.extend(atomicity::check(&events, &visible));
        }
        violations
    }

    pub fn assert_sound(&self) {
        let violations = self.violations();
        assert!(
            violations.is_empty(),
            "{} violations: {:#?}",
            violations.len(),
            &violations[..violations.len().min(8)]
        );
    }

    /// Every record is delivered and every group commits it. Then the history is checked and the replicas compared.
    pub fn finish(mut self) {
        self.producers.drain(..).for_each(Client::stop);
        self.assert_sound();
        let ends: Vec<_> = self.log().iter().map(|values| values.len() as i64).collect();
        let (mut lines, ledger) = (self.rig.lines(), Topic::named(LEDGER));
        for group in GROUPS {
            wait_for(&format!("{group} to commit every record"), || {
                (lines.insist("offsets", |line| line.offsets(group, &ledger, PARTITIONS)) == ends).then_some(())
            });
        }
        let members = std::mem::take(&mut self.members).into_values().flatten();
        let clients: Vec<_> = members.chain(self.leaving.drain(..)).collect();
        clients.iter().for_each(Client::tell_to_stop);
        clients.into_iter().chain(std::mem::take(&mut self.observers).into_values()).for_each(Client::stop);
        self.assert_sound();
        eprintln!("{} records and {} events were checked", ends.iter().sum::<i64>(), self.history.now());
        if self.has_transactions {
            let ended = |outcome| {
                let is_such = |event: &&Event| matches!(event, Event::Ended(it) if it.outcome == outcome);
                (outcome, self.history.since(0).iter().filter(is_such).count())
            };
            eprintln!("and transactions: {:?}", [Outcome::Committed, Outcome::Aborted, Outcome::InDoubt].map(ended));
        }
        replicas::compare(&mut self.rig);
    }
}
