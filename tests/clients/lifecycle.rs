//! Each client, in each mode and commit style, produces, joins, shares, leaves, commits and resumes.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use kohort_tests::{PATIENCE, TestBroker, eventually};
use kohort_workers::{Client, Commit, Group, Mode, Report, WorkerId};
use tokio::time::{Instant, timeout_at};

use crate::case::{Case, PARTITIONS, all_modes, place_of, run_cases};

const RECORDS_PER_STEP: u64 = 30;

/// Words by which the libraries tell of a commit that raced a rebalance: the only error that a healthy group gives.
const REBALANCE_WORDS: [&str; 3] = ["rebalanc", "generation", "stale"];

struct Run {
    case: Case,
    group: Group,
    worker: WorkerId,
    produced: u64,
    /// Member and value, in order of arrival, since the last check.
    received: Vec<(String, u64)>,
    /// What members last said that they had committed.
    committed: BTreeMap<i32, i64>,
    /// Reports that answer a command, not yet waited for.
    answers: Vec<Report>,
}

impl Run {
    async fn until(&mut self, what: &str, done: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !done(self) {
            let Ok(event) = timeout_at(deadline, self.group.next()).await else {
                panic!("gave up waiting for {what}: {:?} received {:?}", self.group.assignments(), self.received);
            };
            let event = event.unwrap();
            match event.report {
                Report::Record { partition, offset, value } => {
                    assert_eq!((partition, offset), place_of(value));
                    self.received.push((event.member, value));
                }
                Report::Committed { partition, offset } => _ = self.committed.insert(partition, offset),
                Report::Produced | Report::Left => self.answers.push(event.report),
                Report::Lost => panic!("{} was evicted", event.member),
                Report::Error(text) => {
                    let expected = REBALANCE_WORDS.iter().any(|word| text.to_lowercase().contains(word));
                    assert!(expected, "{}: {text}", event.member);
                }
                Report::Joining | Report::Owns(_) | Report::Leaving => {}
            }
        }
    }

    async fn await_answer(&mut self, answer: Report) {
        self.until(&format!("{answer:?}"), |run| !run.answers.is_empty()).await;
        assert_eq!(mem::take(&mut self.answers), [answer]);
    }

    async fn await_balance(&mut self) {
        self.until("even shares", |run| run.group.is_balanced(PARTITIONS)).await;
    }

    async fn join(&mut self, name: &str) {
        self.group.join(self.worker, name).await.unwrap();
        self.await_balance().await;
    }

    async fn leave(&mut self, name: &str) {
        self.group.leave(name).await.unwrap();
        self.await_answer(Report::Left).await;
    }

    async fn produce(&mut self) -> Range<u64> {
        let values = self.produced..self.produced + RECORDS_PER_STEP;
        self.produced = values.end;
        self.group.produce(self.worker, PARTITIONS, values.clone()).await.unwrap();
        self.await_answer(Report::Produced).await;
        values
    }

    /// Just `values` arrive, once each, in order, at their partitions' owners. Then they are committed.
    async fn expect_consumed(&mut self, values: Range<u64>) {
        self.until("records", |run| run.received.len() >= values.clone().count()).await;
        let mut received = mem::take(&mut self.received);
        received.sort_by_key(|(_, value)| place_of(*value).0);
        let assignments = self.group.assignments();
        let mut expected = Vec::new();
        for partition in 0..PARTITIONS {
            let (owner, _) = assignments.iter().find(|(_, owned)| owned.contains(&partition)).expect("an owner");
            let its_values = values.clone().filter(|value| place_of(*value).0 == partition);
            expected.extend(its_values.map(|value| (owner.to_string(), value)));
        }
        assert_eq!(received, expected);

        let ends = (0..PARTITIONS).map(|partition| (partition, place_of(values.end).1)).collect();
        if self.case.options.commit == Commit::Each {
            self.until("commits", |run| run.committed == ends).await;
        }
        self.case.await_commits(&ends).await;
    }
}

/// A library that quietly fell back to another mode would pass everything else.
async fn expect_mode(case: &Case) {
    let mode = match (case.listing().await.0.as_str(), case.describe_classic().await.protocol_data.as_str()) {
        ("consumer", _) => Mode::Consumer,
        ("classic", "cooperative-sticky") => Mode::Cooperative,
        ("classic", "range" | "roundrobin" | "RoundRobinAssigner") => Mode::Eager,
        other => panic!("the group's type and protocol are {other:?}"),
    };
    assert_eq!(mode, case.options.mode);
}

async fn lifecycle(case: Case) {
    let mut group = Group::new(case.options.clone());
    let worker = group.start_worker().await.unwrap();
    let mut run =
        Run { case, group, worker, produced: 0, received: Vec::new(), committed: BTreeMap::new(), answers: Vec::new() };

    let values = run.produce().await;
    run.join("a").await;
    run.expect_consumed(values).await;

    run.join("b").await;
    let values = run.produce().await;
    run.expect_consumed(values).await;
    expect_mode(&run.case).await;

    run.leave("a").await;
    run.await_balance().await;
    let values = run.produce().await;
    run.expect_consumed(values).await;

    run.leave("b").await;
    let values = run.produce().await;
    run.join("c").await;
    run.expect_consumed(values).await;

    run.group.stop().await.unwrap();
    eventually("an empty group", async || (run.case.listing().await.1 == "Empty").then_some(())).await;
}

macro_rules! clients {
    ($($test:ident: $client:ident,)*) => {$(
        #[test]
        #[ignore = "run by tests/clients/run"]
        fn $test() {
            run_cases(&TestBroker::start(), &all_modes(&[Client::$client]), &[Commit::Auto, Commit::Each], lifecycle);
        }
    )*};
}

clients! {
    java: JAVA,
    java_2_8: JAVA_2_8,
    confluent_kafka: CONFLUENT_KAFKA,
    confluent_kafka_2_0: CONFLUENT_KAFKA_2_0,
    kafka_python: KAFKA_PYTHON,
    aiokafka: AIOKAFKA,
    franz_go: FRANZ_GO,
    sarama: SARAMA,
    kafka_go: KAFKA_GO,
    kafkajs: KAFKAJS,
}
