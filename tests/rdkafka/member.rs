//! A consumer that polls on a thread, or in a process that can be killed, and what it has seen.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::{ClientConfig, ClientContext, Message};
use serde::{Deserialize, Serialize};

/// Carries a [`Plan`] to a child process.
const PLAN_VARIABLE: &str = "KOHORT_TEST_MEMBER";
/// A child process is this binary again, running a test that begins with [`serve_if_child`].
const CHILD_TEST: &str = "failover::the_others_take_over_from_a_killed_members_commits";

/// A topic's name and a partition's index.
pub type Partition = (String, i32);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Record {
    pub partition: Partition,
    pub offset: i64,
    pub key: String,
    pub value: String,
}

#[derive(Clone, Default)]
pub struct Seen {
    pub owned: BTreeSet<Partition>,
    pub revoked: Vec<Partition>,
    pub records: Vec<Record>,
    pub fatal_error: Option<String>,
}

#[derive(Serialize, Deserialize)]
enum Report {
    Assigned(Vec<Partition>),
    Revoked(Vec<Partition>),
    Received(Record),
    Failed(String),
}

impl Seen {
    fn note(&mut self, report: Report) {
        match report {
            Report::Assigned(partitions) => self.owned.extend(partitions),
            Report::Revoked(partitions) => {
                self.owned.retain(|partition| !partitions.contains(partition));
                self.revoked.extend(partitions);
            }
            Report::Received(record) => self.records.push(record),
            Report::Failed(error) => self.fatal_error = Some(error),
        }
    }
}

/// A member yet to start.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    settings: BTreeMap<String, String>,
    topics: Vec<String>,
    commit_limit: i64,
    /// By partition, in place of `commit_limit`.
    stuck: BTreeMap<i32, i64>,
}

impl Plan {
    /// Member ids begin with `name`, so assignors take members in the order of their names.
    pub fn new(bootstrap: &str, group: &str, name: &str, topics: &[&str]) -> Self {
        let topics = topics.iter().map(|topic| topic.to_string()).collect();
        Self { settings: BTreeMap::new(), topics, commit_limit: i64::MAX, stuck: BTreeMap::new() }
            .set("bootstrap.servers", bootstrap)
            .set("group.id", group)
            .set("client.id", name)
            .set("auto.offset.reset", "earliest")
            .set("enable.auto.offset.store", "false")
            .set("auto.commit.interval.ms", "100")
            .set("heartbeat.interval.ms", "100")
            .set("fetch.wait.max.ms", "100")
    }

    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings.insert(key.to_owned(), value.to_owned());
        self
    }

    /// The member speaks KIP-848, and asks for this assignor of the broker's.
    pub fn server_side(mut self, assignor: &str) -> Self {
        self.settings.remove("heartbeat.interval.ms");
        self.set("group.protocol", "consumer").set("group.remote.assignor", assignor)
    }

    /// The member goes on reading past `offset`, but commits no further.
    pub fn commit_up_to(self, offset: i64) -> Self {
        Self { commit_limit: offset, ..self }
    }

    /// The same, for one partition.
    pub fn stuck_at(mut self, partition: i32, offset: i64) -> Self {
        self.stuck.insert(partition, offset);
        self
    }

    pub fn start(self) -> Member {
        let (seen, orders) = (Arc::<Mutex<Seen>>::default(), Arc::<Orders>::default());
        let thread = thread::spawn({
            let (seen, orders) = (seen.clone(), orders.clone());
            move || self.consume(Box::new(move |report| seen.lock().unwrap().note(report)), &orders)
        });
        Member { seen, orders, thread: Some(thread), process: None }
    }

    pub fn start_process(self) -> Member {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([CHILD_TEST, "--exact", "--no-capture", "--quiet"])
            .env(PLAN_VARIABLE, serde_json::to_string(&self).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let seen = Arc::<Mutex<Seen>>::default();
        let thread = thread::spawn({
            let seen = seen.clone();
            // The other lines are the test harness's own.
            let reports = lines.filter_map(|line| serde_json::from_str(&line).ok());
            move || reports.for_each(|report| seen.lock().unwrap().note(report))
        });
        Member { seen, orders: Arc::default(), thread: Some(thread), process: Some(process) }
    }

    fn consume(self, report: Box<dyn Fn(Report) + Send + Sync>, orders: &Orders) {
        let config = ClientConfig::from_iter(self.settings);
        let consumer: BaseConsumer<Reporter> = config.create_with_context(Reporter(report)).unwrap();
        let report = &consumer.context().0;
        let subscribe =
            |topics: Vec<String>| consumer.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>());
        subscribe(self.topics).unwrap();
        while !orders.must_leave.load(Ordering::Relaxed) {
            orders.topics.lock().unwrap().take().map(subscribe).transpose().unwrap();
            let must_stall = orders.must_stall.load(Ordering::Relaxed);
            orders.is_stalled.store(must_stall, Ordering::Relaxed);
            if must_stall {
                thread::sleep(Duration::from_millis(20));
                continue;
            }
            match consumer.poll(Duration::from_millis(20)) {
                Some(Ok(message)) => {
                    let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap().to_vec()).unwrap();
                    report(Report::Received(Record {
                        partition: (message.topic().to_owned(), message.partition()),
                        offset: message.offset(),
                        key: text(message.key()),
                        value: text(message.payload()),
                    }));
                    if message.offset() < *self.stuck.get(&message.partition()).unwrap_or(&self.commit_limit) {
                        consumer.store_offset_from_message(&message).unwrap();
                    }
                }
                Some(Err(error)) => match consumer.client().fatal_error() {
                    Some((code, _)) => return report(Report::Failed(format!("{code:?}"))),
                    None => eprintln!("{error}"),
                },
                None => {}
            }
        }
    }
}

/// In a process that [`Plan::start_process`] started, consumes until killed or orphaned.
pub fn serve_if_child() {
    let Ok(plan) = std::env::var(PLAN_VARIABLE) else { return };
    thread::spawn(|| {
        io::stdin().lines().next();
        std::process::exit(1);
    });
    let print = |report| println!("{}", serde_json::to_string(&report).unwrap());
    serde_json::from_str::<Plan>(&plan).unwrap().consume(Box::new(print), &Orders::default());
    std::process::exit(1);
}

struct Reporter(Box<dyn Fn(Report) + Send + Sync>);

impl ClientContext for Reporter {}

impl ConsumerContext for Reporter {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let list = |list: &rdkafka::TopicPartitionList| list.to_topic_map().into_keys().collect();
        match rebalance {
            Rebalance::Assign(partitions) => self.0(Report::Assigned(list(partitions))),
            Rebalance::Revoke(partitions) => self.0(Report::Revoked(list(partitions))),
            Rebalance::Error(error) => self.0(Report::Failed(error.to_string())),
        }
    }
}

/// What a member on a thread is to do.
#[derive(Default)]
struct Orders {
    must_leave: AtomicBool,
    must_stall: AtomicBool,
    /// Its answer.
    is_stalled: AtomicBool,
    topics: Mutex<Option<Vec<String>>>,
}

pub struct Member {
    seen: Arc<Mutex<Seen>>,
    orders: Arc<Orders>,
    thread: Option<JoinHandle<()>>,
    process: Option<Child>,
}

impl Member {
    pub fn seen(&self) -> Seen {
        self.seen.lock().unwrap().clone()
    }

    /// A stalled member does not poll. It returns once the poll that was under way has ended.
    pub fn stall(&self, must_stall: bool) {
        self.orders.must_stall.store(must_stall, Ordering::Relaxed);
        let has_obeyed = || (self.orders.is_stalled.load(Ordering::Relaxed) == must_stall).then_some(());
        kohort_tests::wait_for("the member to obey", has_obeyed);
    }

    pub fn subscribe(&self, topics: &[&str]) {
        *self.orders.topics.lock().unwrap() = Some(topics.iter().map(|topic| topic.to_string()).collect());
    }

    /// Closes the consumer, which commits first.
    pub fn leave(mut self) {
        assert!(self.process.is_none());
        self.orders.must_leave.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap();
    }

    /// Sends SIGKILL.
    pub fn kill(self) {
        assert!(self.process.is_some());
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.orders.must_leave.store(true, Ordering::Relaxed);
        if let Some(process) = &mut self.process {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
        // Closing can block for long on a broker that has just failed the test.
        if let Some(thread) = self.thread.take().filter(|_| !thread::panicking()) {
            thread.join().unwrap();
        }
    }
}
