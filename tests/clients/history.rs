//! Causes as the Java client provokes them. Its classic consumer gives reasons.

use kafka_protocol::messages::CreatePartitionsRequest;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kohort_client::text;
use kohort_tests::TestBroker;
use kohort_tests::history::{Past, client, serve};
use kohort_views::{Cause, FindingKind};
use kohort_workers::{Client, Commit, Group, Mode};

use crate::case::{Case, PARTITIONS, run_cases};

const POLL_MS: i32 = 6_000;

/// Runs `test` with a Java worker's group, on a broker of its own.
fn with_java(mode: Mode, timers_ms: &[(&'static str, u32)], test: impl AsyncFn(&Case, Past, Group) + Sync) {
    let broker = serve(env!("CARGO_BIN_EXE_kohort-under-test"), "--ephemeral", &[]);
    run_cases(&TestBroker::at(broker.bootstrap()), &[(Client::JAVA, mode)], &[Commit::Auto], async |mut case| {
        case.options.timers_ms.extend(timers_ms);
        test(&case, Past { broker: &broker, group: &case.options.group }, Group::new(case.options.clone())).await;
    });
}

#[test]
#[ignore = "run by tests/clients/run"]
fn java_joins_finds_new_partitions_and_leaves() {
    with_java(Mode::Cooperative, &[("metadata.max.age.ms", 300)], async |case, past, mut group| {
        let worker = group.start_worker().await.unwrap();
        for (name, size) in [("a", 1), ("b", 2)] {
            group.join(worker, name).await.unwrap();
            past.settled(size).await;
            while !group.is_balanced(PARTITIONS) {
                group.next().await.unwrap();
            }
        }
        let joined = past.rebalance(Cause::MemberJoined).await;
        assert_eq!((client(&joined), joined.moved, joined.rounds >= 2), ("b", 3, true));

        let grown = CreatePartitionsTopic::default().with_name(text(&case.options.topic)).with_assignments(None);
        let request = CreatePartitionsRequest::default().with_topics(vec![grown.with_count(8)]).with_timeout_ms(60_000);
        assert_eq!(past.broker.connect().await.call(3, &request).await.unwrap().results[0].error_code, 0);
        let grown = past.rebalance(Cause::PartitionsChanged).await;
        assert_eq!((grown.is_inferred, grown.reason.as_deref()), (false, Some("cached metadata has changed")));

        group.leave("b").await.unwrap();
        let left = past.rebalance(Cause::MemberLeft).await;
        assert_eq!((client(&left), left.reason.as_deref()), ("b", Some("the consumer is being closed")));
        assert!(past.settled(1).await.iter().all(|rebalance| rebalance.cause != Cause::SubscriptionChanged));
    });
}

#[test]
#[ignore = "run by tests/clients/run"]
fn java_stops_polling() {
    for mode in [Mode::Eager, Mode::Consumer] {
        with_java(mode, &[("max.poll.interval.ms", POLL_MS as u32)], async |_, past, mut group| {
            let worker = group.start_worker().await.unwrap();
            group.join(worker, "slow").await.unwrap();
            while !group.is_balanced(PARTITIONS) {
                group.next().await.unwrap();
            }
            group.stall("slow", true).await.unwrap();
            let left = past.rebalance(Cause::PollTimeout).await;
            assert_eq!((left.is_inferred, left.reason.is_none()), (mode == Mode::Consumer, mode == Mode::Consumer));
            assert_eq!(past.eviction(Cause::PollTimeout).await.2, Some(POLL_MS));
            assert!(past.finding(FindingKind::SlowMember).is_some());
        });
    }
}

#[test]
#[ignore = "run by tests/clients/run"]
fn a_dead_member_with_a_long_session_misses_the_rebalance() {
    with_java(
        Mode::Eager,
        &[("max.poll.interval.ms", POLL_MS as u32), ("session.timeout.ms", 200_000)],
        async |_, past, mut group| {
            let doomed = group.start_worker().await.unwrap();
            group.join(doomed, "dead").await.unwrap();
            past.settled(1).await;
            group.kill(doomed).await.unwrap();
            let worker = group.start_worker().await.unwrap();
            group.join(worker, "next").await.unwrap();
            assert_eq!(past.eviction(Cause::RebalanceTimeout).await, ("dead".to_owned(), false, Some(POLL_MS)));
            let phases = past.settled(1).await.pop().unwrap().phases;
            assert_eq!(phases[0].held_up_by.as_ref().unwrap().client_id, "dead");
        },
    );
}
