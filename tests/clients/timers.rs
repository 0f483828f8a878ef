//! Held heartbeats evict no live member, whatever its timers.

use std::time::Duration;

use kohort_tests::TestBroker;
use kohort_workers::{Client, Commit, Mode};

use crate::case::run_cases;
use crate::flow::Flow;

/// Two sessions of the longest below, in which members do nothing but heartbeat.
const QUIET: Duration = Duration::from_secs(22);

fn members_stay(java_ms: &[(&'static str, u32)], librdkafka_ms: &[(&'static str, u32)]) {
    let kinds = [(Client::JAVA, Mode::Eager), (Client::CONFLUENT_KAFKA, Mode::Cooperative)];
    // A commit would renew the session, and hide a heartbeat that came too late.
    run_cases(&TestBroker::start(), &kinds, &[Commit::Each], async |mut case| {
        case.options.timers_ms.extend(if case.options.client == Client::JAVA { java_ms } else { librdkafka_ms });
        let mut flow = Flow::start(case).await;
        flow.join(flow.worker, "a").await;
        flow.join(flow.worker, "b").await;
        flow.run_for(QUIET).await;
        flow.group.leave("a").await.unwrap();
        flow.settle().await;
    });
}

#[test]
#[ignore = "run by tests/clients/run"]
fn an_interval_close_to_the_session() {
    let timers_ms = [("session.timeout.ms", 11_000), ("heartbeat.interval.ms", 8_000)];
    members_stay(&timers_ms, &timers_ms);
}

#[test]
#[ignore = "run by tests/clients/run"]
fn the_shortest_session_that_kafka_allows() {
    let timers_ms = [("session.timeout.ms", 6_000), ("heartbeat.interval.ms", 1_000)];
    members_stay(&timers_ms, &timers_ms);
}

#[test]
#[ignore = "run by tests/clients/run"]
fn a_request_timeout_shorter_than_a_hold() {
    let session = ("session.timeout.ms", 11_000);
    members_stay(&[session, ("request.timeout.ms", 2_000)], &[session, ("socket.timeout.ms", 2_000)]);
}
