//! The test kit's speed: `cargo bench --workspace --bench kit`. It needs Linux, for `/proc`.

use std::fs;
use std::time::{Duration, Instant};

use kohort::Broker;
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

const STARTS: usize = 200;
const SIDE_BY_SIDE: usize = 200;
const TESTS: usize = 9;
const PARTITIONS: i32 = 3;
const RECORDS: usize = 100;
const PATIENCE: Duration = Duration::from_secs(60);

fn start() -> Broker {
    Broker::builder().topic("orders", PARTITIONS).start().unwrap()
}

/// The median and the slowest, in milliseconds. What `run` returns is dropped off the clock.
fn time<T>(runs: usize, mut run: impl FnMut() -> T) -> (f64, f64) {
    let timed = |_| {
        let started = Instant::now();
        let _kept = run();
        started.elapsed().as_secs_f64() * 1000.0
    };
    let mut times: Vec<_> = (0..runs).map(timed).collect();
    times.sort_by(f64::total_cmp);
    (times[runs / 2], times[runs - 1])
}

/// Resident kilobytes, threads and descriptors.
fn footprint() -> [f64; 3] {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let field = |name| status.split(name).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    [field("VmRSS:"), field("Threads:"), fs::read_dir("/proc/self/fd").unwrap().count() as f64]
}

/// Produces, consumes in a group and commits, with librdkafka's defaults.
fn exercise(bootstrap: &str) {
    let mut config = ClientConfig::new();
    let producer: BaseProducer = config.set("bootstrap.servers", bootstrap).create().unwrap();
    for key in (0..RECORDS).map(|index| index.to_string()) {
        producer.send(BaseRecord::to("orders").key(&key).payload("2 apples")).unwrap();
    }
    // `flush` would poll in steps of 100 ms.
    while producer.in_flight_count() > 0 {
        producer.poll(Duration::from_millis(1));
    }
    let consumer: BaseConsumer =
        config.set("group.id", "billing").set("auto.offset.reset", "earliest").create().unwrap();
    consumer.subscribe(&["orders"]).unwrap();
    (0..RECORDS)
        .for_each(|_| _ = std::iter::repeat_with(|| consumer.poll(PATIENCE)).flatten().next().unwrap().unwrap());
    consumer.commit_consumer_state(CommitMode::Sync).unwrap();
}

fn main() {
    let (first, _) = time(1, start);
    let (median, slowest) = time(STARTS, start);
    println!("start: {median:.2} ms (the first {first:.2}, the slowest of {STARTS} {slowest:.2})");

    let before = footprint();
    let brokers: Vec<_> = (0..SIDE_BY_SIDE).map(|_| start()).collect();
    // Long enough for their periodic work to have begun.
    std::thread::sleep(Duration::from_secs(3));
    let after = footprint();
    let [kilobytes, threads, descriptors] = [0, 1, 2].map(|at| (after[at] - before[at]) / SIDE_BY_SIDE as f64);
    println!("each of {SIDE_BY_SIDE} idle: {kilobytes:.0} KB, {threads:.1} threads, {descriptors:.1} descriptors");
    drop(brokers);

    let (median, slowest) = time(TESTS, || drop(Broker::builder().nodes(3).start().unwrap()));
    println!("start and stop of three nodes: {median:.0} ms (the slowest of {TESTS} {slowest:.0})");
    let (kohort, slowest) = time(TESTS, || exercise(start().bootstrap_servers()));
    println!("an rdkafka test: {kohort:.0} ms (the slowest of {TESTS} {slowest:.0})");
    let (mock, _) = time(TESTS, || {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("orders", PARTITIONS, 1).unwrap();
        exercise(&cluster.bootstrap_servers());
    });
    println!("the same with MockCluster: {mock:.0} ms, {:.1} times as long", mock / kohort);
}
