//! `kohort.group.evict.on.disconnect`, under both protocols.

use std::time::Duration;

use kohort_tests::TestBroker;
use kohort_workers::{Client, Commit, Mode};

use crate::case::run_cases;
use crate::flow::Flow;

const KINDS: [(Client, Mode); 6] = [
    (Client::JAVA, Mode::Eager),
    (Client::JAVA, Mode::Consumer),
    (Client::CONFLUENT_KAFKA, Mode::Eager),
    (Client::CONFLUENT_KAFKA, Mode::Consumer),
    (Client::FRANZ_GO, Mode::Eager),
    (Client::FRANZ_GO, Mode::Consumer),
];
const EVICT: (&str, &str) = ("kohort.group.evict.on.disconnect", "true");

#[test]
#[ignore = "run by tests/clients/run"]
fn a_killed_consumer_is_replaced_before_its_session_ends() {
    // Longer than the test's patience.
    const SESSION_MS: u32 = 200_000;
    let session = SESSION_MS.to_string();
    let broker = TestBroker::with(&[
        EVICT,
        ("group.consumer.session.timeout.ms", &session),
        ("group.consumer.max.session.timeout.ms", &session),
    ]);
    run_cases(&broker, &KINDS, &[Commit::Auto], async |mut case| {
        if case.options.mode != Mode::Consumer {
            case.options.timers_ms.push(("session.timeout.ms", SESSION_MS));
        }
        let mut flow = Flow::start(case).await;
        let doomed = flow.group.start_worker().await.unwrap();
        flow.join(flow.worker, "a").await;
        flow.join(doomed, "b").await;
        // Two heartbeats show the broker when the next is due.
        flow.run_for(Duration::from_secs(7)).await;
        flow.group.kill(doomed).await.unwrap();
        flow.settle().await;
    });
}

#[test]
#[ignore = "run by tests/clients/run"]
fn a_live_consumer_whose_idle_connection_is_closed_between_heartbeats_stays() {
    // The interval is longer than the grace that follows each close.
    let broker = TestBroker::with(&[
        EVICT,
        ("connections.max.idle.ms", "1500"),
        ("kohort.heartbeat.hold", "false"),
        ("group.consumer.heartbeat.interval.ms", "7000"),
    ]);
    run_cases(&broker, &KINDS, &[Commit::Each], async |mut case| {
        if case.options.mode != Mode::Consumer {
            case.options.timers_ms.push(("heartbeat.interval.ms", 7_000));
        }
        let mut flow = Flow::start(case).await;
        flow.join(flow.worker, "a").await;
        flow.run_for(Duration::from_secs(23)).await;
        flow.settle().await;
    });
}
