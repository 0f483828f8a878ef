//! Transactions across restarts, in the bare protocol.

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTransaction;

use crate::server::{RESTARTS, Server, outlast_a_compaction};
use crate::support::transactions::*;
use crate::support::*;

fn reconnect(client: &Client, group: &mut Group, producer: &mut Producer) {
    (group.client, producer.client, producer.coordinator) = (client.another(), client.another(), client.another());
}

#[test]
fn an_open_transaction_stays_open_and_its_producer_can_end_it() {
    for (restart, (protocol, is_commit)) in RESTARTS.into_iter().cycle().zip([(OLD, COMMIT), (V2, COMMIT), (V2, ABORT)])
    {
        let mut server = Server::start(&[]);
        let client = server.client();
        let (topic, mut group, mut producer) = (client.topic(1), client.group(), client.transactional(protocol));
        for (value, offset, is_commit) in
            [("committed", 1, Some(COMMIT)), ("aborted", 2, Some(ABORT)), ("open", 3, None)]
        {
            producer.write(&topic, value);
            producer.stage(&group, &topic, offset);
            is_commit.inspect(|&is_commit| producer.end(is_commit));
        }

        let client = restart(&mut server).client();
        reconnect(&client, &mut group, &mut producer);
        assert_eq!((group.stable_offset(&topic, 0), group.offset(&topic)), ((UNSTABLE_OFFSET_COMMIT, -1), 1));
        assert_eq!(client.read_committed(&topic), ["committed"]);
        producer.end(is_commit);

        let client = server.crash().client();
        reconnect(&client, &mut group, &mut producer);
        producer.await_state(if is_commit { "CompleteCommit" } else { "CompleteAbort" });
        assert_eq!(group.stable_offset(&topic, 0), (NONE, if is_commit { 3 } else { 1 }));
        assert_eq!(client.read_committed(&topic), ["committed", "open"][..1 + usize::from(is_commit)]);
        assert_eq!(client.bounds(&topic), (0, 6), "no marker is written twice");
    }
}

#[test]
fn a_timeout_that_falls_during_the_restart_settles_records_and_offsets() {
    let mut server = Server::start(&[]);
    let client = server.client();
    let (topic, mut group) = (client.topic(1), client.group());
    let mut producer = client.transactional_as("slow", V2, SHORT_MS);
    producer.stage(&group, &topic, 1);
    // On a starved machine it may have timed out already.
    producer.offer_at(13, &topic, Batch::of(["open"]));
    server.kill();
    outlast_short_timeout(|| {});

    let client = server.run().client();
    reconnect(&client, &mut group, &mut producer);
    producer.await_state("CompleteAbort");
    let reply = client.fetch_committed(&topic, 0);
    assert_eq!((group.stable_offset(&topic, 0), reply.last_stable_offset), ((NONE, -1), reply.high_watermark));
}

#[test]
fn offsets_load_alike_after_their_partition_is_compacted() {
    let mut server = Server::start(&["offsets.topic.num.partitions=1"]);
    let client = server.client();
    let (topics, mut group) = ([(); 3].map(|()| client.topic(1)), client.group());
    let mut producer = client.transactional(V2);
    for (topic, is_commit) in topics.iter().zip([COMMIT, ABORT, COMMIT]) {
        assert_eq!(group.commit(topic, 1), NONE);
        producer.stage(&group, topic, 2);
        if topic == &topics[2] {
            assert_eq!(group.commit(topic, 3), NONE);
        }
        producer.end(is_commit);
    }
    outlast_a_compaction(&server);
    reconnect(&server.crash().client(), &mut group, &mut producer);
    assert_eq!(topics.each_ref().map(|topic| group.stable_offset(topic, 0)), [(NONE, 2), (NONE, 1), (NONE, 3)]);
}

#[test]
fn a_marker_in_the_coordinators_own_log_does_not_keep_it_from_loading() {
    let mut server = Server::start(&[]);
    let client = server.client();
    let (mut group, mut producer) = (client.group(), client.transactional(OLD));
    let log = Topic { name: "__transaction_state".into(), id: Default::default() };
    let old = producer.me.add_partitions(&log, &[0]);
    let transaction = AddPartitionsToTxnTransaction::default()
        .with_transactional_id(old.v3_and_below_transactional_id)
        .with_producer_id(old.v3_and_below_producer_id)
        .with_producer_epoch(old.v3_and_below_producer_epoch)
        .with_topics(old.v3_and_below_topics);
    producer.coordinator.call(4, &AddPartitionsToTxnRequest::default().with_transactions(vec![transaction]));
    producer.end(COMMIT);

    reconnect(&server.crash().client(), &mut group, &mut producer);
    producer.await_state("CompleteCommit");
}
