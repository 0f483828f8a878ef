//! Unmodified rdkafka clients, while the broker is killed under them.

use kohort_tests::TestBroker;
use rdkafka::producer::FutureRecord;

use crate::fixture::{Fixture, await_shares, expect_records, partitions, records};
use crate::member::{Plan, Record, serve_if_child};
use crate::server::{RESTARTS, Server};
use crate::takeover::take_over;

fn start() -> (Server, Fixture) {
    let server = Server::on_lasting_port();
    let fixture = Fixture::of(TestBroker::at(server.process().bootstrap()));
    (server, fixture)
}

/// A killable member runs this test, by its name, as its process.
#[tokio::test]
async fn the_others_take_over_from_a_killed_members_commits() {
    serve_if_child();
    let (mut server, kafka) = start();
    take_over(&kafka, || _ = server.crash()).await;
}

#[tokio::test]
async fn a_stable_classic_group_and_a_producer_ride_out_restarts() {
    ride_out_restarts(|plan| plan).await;
}

#[tokio::test]
async fn a_stable_kip_848_group_and_a_producer_ride_out_restarts() {
    ride_out_restarts(|plan| plan.server_side("range")).await;
}

async fn ride_out_restarts(configure: fn(Plan) -> Plan) {
    let (mut server, kafka) = start();
    let topic = kafka.topic(2).await;
    let (all, share) = (partitions(&topic, 0..2), |index| partitions(&topic, [index]));
    let members = ["a", "b"].map(|name| configure(kafka.member(name, &[&topic])).start());
    let [a, b] = await_shares(members, [share(0), share(1)]).await;
    let revocations = || [&a, &b].map(|member| member.seen().revoked.len());
    let before = revocations();

    let producer = kafka.producer(&[("batch.num.messages", "5")]);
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
