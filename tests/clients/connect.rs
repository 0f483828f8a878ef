//! Two Kafka Connect workers in distributed mode, with exactly-once sources.

use std::fs;

use kohort_tests::cluster::Port;
use kohort_tests::records::Record;
use serde_json::{Value, json};

use crate::program::Program;
use crate::site::{PARTITIONS, Site, patiently};

const GROUP: &str = "connect";
const NUMBERS: &str = "numbers";

struct Worker {
    program: Program,
    port: Port,
}

impl Worker {
    fn start(site: &Site) -> Self {
        let (port, bootstrap) = (Port::reserve(), site.cluster.bootstrap());
        let mut settings = vec![
            format!("bootstrap.servers={bootstrap}"),
            format!("group.id={GROUP}"),
            format!("listeners=http://{}", port.address()),
            "exactly.once.source.support=enabled".to_owned(),
            "plugin.discovery=service_load".to_owned(),
            "session.timeout.ms=8000".to_owned(),
            // By default a lost worker's tasks wait five minutes for its return.
            "scheduled.rebalance.max.delay.ms=0".to_owned(),
        ];
        for part in ["key", "value"] {
            settings.push(format!("{part}.converter=org.apache.kafka.connect.storage.StringConverter"));
        }
        for store in ["config", "offset", "status"] {
            settings.push(format!("{store}.storage.topic=connect-{store}\n{store}.storage.replication.factor=-1"));
        }
        let file = site.cluster.dir().join(format!("connect-{}.properties", port.address()));
        fs::write(&file, settings.join("\n")).unwrap();
        Self { program: Program::start("connect", &[file.to_str().unwrap()]), port }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}/connectors/counter/{path}", self.port.address())
    }

    fn configure(&mut self, config: &Value) -> Option<()> {
        self.program.assert_alive();
        let request = ureq::put(self.url("config")).config().proxy(None).build();
        request.content_type("application/json").send(config.to_string()).ok().map(drop)
    }

    /// How many of the connector's tasks run on this worker.
    fn tasks(&mut self) -> Option<i32> {
        self.program.assert_alive();
        let mut reply = ureq::get(self.url("status")).config().proxy(None).build().call().ok()?;
        let status: Value = serde_json::from_reader(reply.body_mut().as_reader()).unwrap();
        let tasks = status["tasks"].as_array()?.iter();
        Some(tasks.filter(|task| task["state"] == "RUNNING" && task["worker_id"] == self.port.address()).count() as i32)
    }
}

/// Waits until every task has written more, and checks that none has skipped or repeated a number.
fn assert_counting(site: &mut Site) {
    let before = site.read(NUMBERS);
    let after = patiently("every task to write", || {
        Some(site.read(NUMBERS)).filter(|now| now.iter().zip(&before).all(|(now, before)| now.len() > before.len()))
    });
    for records in after {
        let numbers: Vec<_> = records.iter().map(Record::text).collect();
        assert_eq!(numbers, (0..records.len()).map(|number| number.to_string()).collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "run by tests/clients/run"]
fn workers_share_tasks_and_hand_them_over() {
    let mut site = Site::start(&[NUMBERS]);
    let (mut survivor, mut victim) = (Worker::start(&site), Worker::start(&site));
    let config = json!({ "connector.class": "Counter", "tasks.max": PARTITIONS.to_string(), "topic": NUMBERS });
    patiently("the connector", || survivor.configure(&config));
    patiently("even shares", || {
        (survivor.tasks()? == PARTITIONS / 2 && victim.tasks()? == PARTITIONS / 2).then_some(())
    });
    assert_counting(&mut site);
    site.assert_healthy(GROUP, 2);

    drop(victim.program);
    patiently("the handover", || (survivor.tasks()? == PARTITIONS).then_some(()));
    assert_counting(&mut site);
    site.assert_healthy(GROUP, 1);
}
