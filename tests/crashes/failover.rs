//! Unmodified rdkafka clients, while the broker is killed under them.

use kohort_tests::TestBroker;
use rdkafka::producer::FutureRecord;

use crate::fixture::{Fixture, expect_records, partitions, records};
use crate::member::{Plan, Record, serve_if_child};
use crate::server::{RESTARTS, Server};

fn start() -> (Server, Fixture) {
    let server = Server::on_lasting_port();
    let fixture = Fixture::of(TestBroker::at(server.process().bootstrap()));
    (server, fixture)
}

/// The default lets the wait between attempts grow to ten seconds.
fn member(kafka: &Fixture, name: &str, topic: &str) -> Plan {
    kafka.member(name, &[topic]).set("reconnect.backoff.max.ms", "200")
}

/// A killable member runs this test, by its name, as its process.
#[tokio::test]
async fn the_others_take_over_from_a_killed_members_commits() {
    serve_if_child();
    let (mut server, kafka) = start();
    let topic = kafka.topic(6).await;
    let share = |indexes| partitions(&topic, indexes);
    let b = member(&kafka, "b", &topic).set("session.timeout.ms", "6000").start_process();
    let [a, c] = ["a", "c"].map(|name| member(&kafka, name, &topic).start());
    kafka.expect_assignments(&[(&a, share(0..2)), (&b, share(2..4)), (&c, share(4..6))]).await;
    kafka.produce(&records(&share(0..6), 0..10)).await;
    kafka.expect_committed(&share(0..6), 10).await;

    b.kill();
    kafka.produce(&records(&share(2..4), 10..20)).await;
    server.crash();
    kafka.expect_assignments(&[(&a, share(0..3)), (&c, share(3..6))]).await;
    kafka.produce(&records(&(&share(0..2) | &share(4..6)), 10..20)).await;
    kafka.expect_committed(&share(0..6), 20).await;
    expect_records(&a, &[records(&share(0..2), 0..20), records(&share(2..3), 10..20)]).await;
    expect_records(&c, &[records(&share(3..4), 10..20), records(&share(4..6), 0..20)]).await;
}

#[tokio::test]
async fn a_stable_group_and_a_producer_ride_out_restarts() {
    let (mut server, kafka) = start();
    let topic = kafka.topic(2).await;
    let (all, share) = (partitions(&topic, 0..2), |index| partitions(&topic, [index]));
    let [a, b] = ["a", "b"].map(|name| member(&kafka, name, &topic).start());
    kafka.expect_assignments(&[(&a, share(0)), (&b, share(1))]).await;
    let revocations = || [&a, &b].map(|member| member.seen().revoked.len());
    let before = revocations();

    let producer = kafka.producer(&[("batch.num.messages", "5"), ("reconnect.backoff.max.ms", "200")]);
    for (round, restart) in (0..).zip(RESTARTS) {
        let sent = records(&all, 500 * round..500 * (round + 1));
        let send = |record: &Record| {
            let message = FutureRecord::to(&topic).partition(record.partition.1).key(&record.key);
            producer.send_result(message.payload(&record.value)).unwrap()
        };
        for (index, (record, delivery)) in sent.iter().zip(sent.iter().map(send).collect::<Vec<_>>()).enumerate() {
            assert_eq!(delivery.await.unwrap().unwrap().offset, record.offset);
            if index == 0 {
                restart(&mut server);
            }
        }
    }
    kafka.expect_committed(&all, 1000).await;
    expect_records(&a, &[records(&share(0), 0..1000)]).await;
    expect_records(&b, &[records(&share(1), 0..1000)]).await;
    assert_eq!(revocations(), before);
}
