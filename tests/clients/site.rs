//! Broker processes for whole applications to run against, and a numbered stream of input for them.

use std::time::Duration;

use kohort_tests::bare::{Line, Lines};
use kohort_tests::cluster::{Cluster, Roles};
use kohort_tests::records::{Batch, Record};
use kohort_tests::requests::{Topic, create_topics, init_producer_id, new_topic};
use kohort_tests::{PATIENCE, Patience, http, variable};
use kohort_views::Group;

pub const PARTITIONS: i32 = 4;
pub const INPUT: &str = "input";
const INTERVAL: Duration = Duration::from_millis(20);

pub struct Site {
    pub cluster: Cluster,
    pub lines: Lines,
    producer_id: i64,
    /// How many inputs were acknowledged. The one numbered `n` is in partition `n % PARTITIONS`.
    pub inputs: i32,
}

/// Asks `probe` until it gives a value. A JVM that shares its core can take a minute just to start.
#[track_caller]
pub fn patiently<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    Patience { limit: 4 * PATIENCE, pause: INTERVAL }.wait(|| probe().ok_or(what))
}

impl Site {
    /// `KOHORT_TEST_NODES` nodes, with [`INPUT`] and these topics.
    pub fn start(topics: &[&str]) -> Self {
        let binary = std::env::var("KOHORT_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_kohort-under-test").to_owned());
        let mut cluster = Cluster::new(binary, &vec![Roles::Both; variable("KOHORT_TEST_NODES").unwrap_or(1) as usize]);
        cluster.set("group.min.session.timeout.ms", "1000").start_all();
        let mut lines = Lines(cluster.ids().into_iter().map(|id| Line::to(cluster.address(id))).collect());
        let request = create_topics(topics.iter().chain(&[INPUT]).map(|name| new_topic(name, PARTITIONS, &[])));
        lines.insist("topics", |line| line.create_topics(&request));
        let producer_id = lines.insist("a producer id", |line| {
            line.ask(5, &init_producer_id()).map(|reply| reply.producer_id.0).filter(|&id| id >= 0).ok_or(None)
        });
        Self { cluster, lines, producer_id, inputs: 0 }
    }

    /// Writes one input after another, each made from its number, until `is_done`.
    #[track_caller]
    pub fn feed_until(&mut self, what: &str, input: fn(i32) -> String, mut is_done: impl FnMut() -> bool) {
        patiently(what, || {
            let (partition, sequence) = (self.inputs % PARTITIONS, self.inputs / PARTITIONS);
            let batch = Batch::of([input(self.inputs)]).sequenced(self.producer_id, 0, sequence).encode();
            self.lines.insist("an input", |line| line.produce(&Topic::named(INPUT), partition, batch.clone()));
            self.inputs += 1;
            is_done().then_some(())
        });
    }

    /// Each partition's committed records.
    pub fn read(&mut self, topic: &str) -> Vec<Vec<Record>> {
        (0..PARTITIONS).map(|partition| self.lines.read_committed(&Topic::named(topic), partition)).collect()
    }

    /// Waits until the group has this many members and nothing left to read. It must then have no findings.
    pub fn assert_healthy(&self, group: &str, members: usize) {
        let view = patiently(&format!("{group} to settle"), || {
            let view: Group = http::view(self.cluster.process(1).url(), &format!("groups/{group}"))?;
            (view.members.len() == members && !view.is_rebalancing && view.lag.unwrap_or(0) == 0).then_some(view)
        });
        assert_eq!(view.findings, []);
    }
}
