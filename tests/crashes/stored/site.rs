//! One node or three in a real process, on new ports at each start, and asked in a way that outlasts a change of leader.

use std::cell::RefCell;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Command;

use kafka_protocol::protocol::Request;
use kohort_tests::BROKER_PROPERTIES;
use kohort_tests::bare::Line;
use kohort_tests::process::BrokerProcess;
use kohort_tests::wait_for;
use tempfile::TempDir;

use crate::server::{log_in, serve_in};
use crate::support::*;

/// Sessions start at each load, and no test lives to see this one end.
pub const SESSION_MS: i32 = 1_800_000;

const SETTINGS: [&str; 6] = [
    "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users=User:ANONYMOUS",
    "group.consumer.session.timeout.ms=1800000",
    "group.consumer.max.session.timeout.ms=1800000",
    "producer.id.expiration.check.interval.ms=200",
    "offsets.retention.check.interval.ms=200",
];

pub struct Site {
    process: Option<BrokerProcess>,
    lines: RefCell<Vec<Line>>,
    nodes: usize,
    dir: TempDir,
}

impl Site {
    pub fn new(nodes: usize) -> Self {
        Self { process: None, lines: RefCell::default(), nodes, dir: TempDir::new().unwrap() }
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn node_dirs(&self) -> Vec<PathBuf> {
        let data = self.dir().join("data");
        if self.nodes == 1 { vec![data] } else { (1..=self.nodes).map(|id| data.join(format!("node-{id}"))).collect() }
    }

    pub fn command(&self, settings: &[&str]) -> Command {
        let mut command = serve_in(self.dir());
        command.args([BROKER_PROPERTIES, "--port=0", "--data-dir=data", &format!("--nodes={}", self.nodes)]);
        command.args(SETTINGS.iter().chain(settings).map(|setting| format!("--override={setting}")));
        command
    }

    pub fn start(&mut self, settings: &[&str]) {
        self.start_as(&mut self.command(settings));
    }

    pub fn start_as(&mut self, command: &mut Command) {
        let process = self.process.insert(BrokerProcess::start(command));
        self.lines = RefCell::new(process.bootstrap().split(',').map(|address| Line::to(address.into())).collect());
    }

    pub fn process(&self) -> &BrokerProcess {
        self.process.as_ref().unwrap()
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn stop(&mut self) {
        assert!(self.process.take().unwrap().terminate().success());
    }

    /// Asks each node in turn until one answers without an error. So a write must be one that can be sent twice.
    #[track_caller]
    pub fn ask<R: Request<Response: Debug>>(&self, request: &R) -> R::Response {
        self.call(R::VERSIONS.max, request, NONE)
    }

    /// The same, until the reply's first error is `error`.
    #[track_caller]
    pub fn call<R: Request<Response: Debug>>(&self, version: i16, request: &R, error: i16) -> R::Response {
        let (lines, mut reply) = (&mut *self.lines.borrow_mut(), None);
        until(Ok::<_, Vec<i16>>(()), || {
            let mut errors = Vec::new();
            for line in lines.iter_mut() {
                reply = line.ask(version, request);
                let Some(reply) = &reply else { continue };
                match error_codes(reply).into_iter().find(|&code| code != NONE).unwrap_or(NONE) {
                    first if first == error => return Ok(()),
                    first => errors.push(first),
                }
            }
            Err(errors)
        });
        reply.unwrap()
    }

    /// The replies of the nodes that answer just now.
    pub fn ask_each<R: Request>(&self, version: i16, request: &R) -> Vec<R::Response> {
        self.lines.borrow_mut().iter_mut().filter_map(|line| line.ask(version, request)).collect()
    }

    pub fn cluster_id(&self) -> String {
        self.ask(&metadata(&[])).cluster_id.unwrap().to_string()
    }

    pub fn topic(&self, name: &str) -> Topic {
        Topic { name: name.to_owned(), id: only(self.ask(&metadata(&[name])).topics).topic_id }
    }

    /// Gives the batch's offset.
    #[track_caller]
    pub fn write(&self, topic: &Topic, partition: i32, batch: &Batch) -> i64 {
        produced(self.ask(&produce(topic, [(partition, batch.encode())]))).base_offset
    }

    /// The replies to the fetches that a consumer makes from the log's start to its end.
    pub fn read(&self, topic: &Topic, partition: i32, isolation: i8) -> Vec<fetch_response::PartitionData> {
        let (mut offset, mut replies) =
            (listed(self.ask(&list_offsets(topic, partition, EARLIEST))).offset, Vec::new());
        loop {
            let reply = fetched(self.ask(&fetch(topic, &[(partition, offset)]).with_isolation_level(isolation)));
            let Some(last) = batches(&reply).pop() else { return replies };
            offset = last.next_offset();
            replies.push(reply);
        }
    }

    pub fn read_committed(&self, topic: &Topic, partition: i32) -> Vec<String> {
        self.read(topic, partition, 1).iter().flat_map(committed_records).map(|record| record.text()).collect()
    }

    pub fn producers(&self, topic: &Topic, partition: i32) -> Vec<describe_producers_response::ProducerState> {
        let wanted = describe_producers_request::TopicRequest::default().with_name(text(&topic.name));
        let request =
            DescribeProducersRequest::default().with_topics(vec![wanted.with_partition_indexes(vec![partition])]);
        let mut producers = only(only(self.ask(&request).topics).partitions).active_producers;
        producers.sort_by_key(|producer| producer.producer_id);
        producers
    }

    /// A coordinator that has just loaded may be sending the markers of a finished one again, which is waited out.
    pub fn transaction(&self, id: &str) -> describe_transactions_response::TransactionState {
        let describe = || only(self.ask(&describe_transaction(id)).transaction_states);
        wait_for("a transaction's markers", || {
            Some(describe()).filter(|it| !it.transaction_state.starts_with("Prepare"))
        })
    }

    pub fn await_transaction(&self, id: &str, state: &str) {
        until(state, || self.transaction(id).transaction_state.to_string());
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.kill();
        if !self.dir().join("log").exists() {
            return;
        }
        let log = log_in(self.dir());
        if std::thread::panicking() {
            eprintln!("The broker's log:\n{log}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}
