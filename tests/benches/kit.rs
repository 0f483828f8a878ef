//! The test kit's speed, as JSON for the benchmark's `kit` row. It needs Linux, for `/proc`.

use std::fs;
use std::time::{Duration, Instant};

use kohort::Broker;
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

const STARTS: usize = 200;
const SIDE_BY_SIDE: usize = 200;
const TESTS: usize = 5;
const PARTITIONS: i32 = 3;
const RECORDS: usize = 100;
const PATIENCE: Duration = Duration::from_secs(60);

fn start() -> Broker {
    Broker::builder().topic("orders", PARTITIONS).start().unwrap()
}

/// What `run` returns is dropped off the clock.
fn median_ms<T>(runs: usize, mut run: impl FnMut() -> T) -> f64 {
    let timed = |_| {
        let started = Instant::now();
        let _kept = run();
        started.elapsed().as_secs_f64() * 1000.0
    };
    let mut times: Vec<_> = (0..runs).map(timed).collect();
    times.sort_by(f64::total_cmp);
    times[runs / 2]
}

fn resident_mb() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes: f64 = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    kibibytes * 1024.0 / 1e6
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
    let start_ms = median_ms(STARTS, start);

    let before_mb = resident_mb();
    let brokers: Vec<_> = (0..SIDE_BY_SIDE).map(|_| start()).collect();
    // Long enough for their periodic work to have begun.
    std::thread::sleep(Duration::from_secs(3));
    let idle_mb = (resident_mb() - before_mb) / SIDE_BY_SIDE as f64;
    drop(brokers);

    let figures = serde_json::json!({
        "start_ms": start_ms,
        "idle_mb": idle_mb,
        "cluster_ms": median_ms(TESTS, || drop(Broker::builder().nodes(3).start().unwrap())),
        "test_ms": median_ms(TESTS, || exercise(start().bootstrap_servers())),
        "mock_test_ms": median_ms(TESTS, || {
            let cluster = MockCluster::new(1).unwrap();
            cluster.create_topic("orders", PARTITIONS, 1).unwrap();
            exercise(&cluster.bootstrap_servers());
        }),
    });
    println!("{figures}");
}
