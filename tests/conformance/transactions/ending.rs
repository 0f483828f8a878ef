//! EndTxn, and requests that come after it.

use crate::support::transactions::*;
use crate::support::*;

#[test]
fn a_repeated_end_succeeds_without_a_second_marker_and_the_opposite_fails() {
    let client = Client::start();
    for (version, is_commit) in
        versions::<EndTxnRequest>().zip([COMMIT, ABORT].into_iter().cycle()).chain([(5, COMMIT)])
    {
        let protocol = if version < 5 { OLD } else { V2 };
        let (topic, mut producer) = (client.topic(1), client.transactional(protocol));
        producer.write(&topic, "a");
        let first = producer.end_at(version, is_commit);
        assert_eq!((first.error_code, first.producer_epoch), (NONE, if version < 5 { -1 } else { 1 }));
        assert_eq!(producer.end_at(version, is_commit), first);
        assert_eq!(producer.end_at(version, !is_commit).error_code, INVALID_TXN_STATE);
        producer.await_state(if is_commit { "CompleteCommit" } else { "CompleteAbort" });
        assert_eq!(client.bounds(&topic), (0, 2));
    }
}

#[test]
fn only_v5_may_end_an_empty_transaction_and_only_by_aborting() {
    let producer = Client::start().transactional(V2);
    for (version, is_commit) in [(4, COMMIT), (4, ABORT), (5, COMMIT)] {
        assert_eq!(producer.end_at(version, is_commit).error_code, INVALID_TXN_STATE);
    }
    let reply = producer.end_at(5, ABORT);
    assert_eq!((reply.error_code, reply.producer_id.0, reply.producer_epoch), (NONE, producer.me.producer_id, 1));
}

#[test]
fn an_unknown_id_or_another_producer_id_has_no_mapping() {
    let client = Client::start();
    let (topic, group, mut producer) = (client.topic(1), client.group(), client.transactional(V2));
    let mut unknown = producer.twin();
    unknown.me.id = unique("unknown");
    unknown.coordinator = client.transaction_coordinator(&unknown.me.id);
    producer.me.producer_id += 1_000_000;
    for mut stranger in [unknown, producer] {
        let errors = [
            stranger.end_at(5, COMMIT).error_code,
            only(stranger.add_at(3, &topic, &[0])),
            stranger.add_offsets_at(3, &group.id),
            stranger.offer_at(9, &topic, Batch::of(["a"])),
            stranger.offer_at(12, &topic, Batch::of(["a"])),
            stranger.offer_offset(5, &group, &stranger.me.commit_offset(&group.id, &topic, 1)),
        ];
        assert_eq!(errors, [INVALID_PRODUCER_ID_MAPPING; 6]);
    }
    assert_eq!(client.bounds(&topic), (0, 0));
}

#[test]
fn a_topic_that_was_deleted_does_not_block_the_commit() {
    let client = Client::start();
    let (kept, deleted, mut producer) = (client.topic(1), client.topic(1), client.transactional(OLD));
    producer.twin().write(&deleted, "lost");
    producer.write(&kept, "a");
    client.delete(&deleted);
    producer.end(COMMIT);
    assert_eq!(client.read_committed(&kept), ["a"]);
}

#[test]
fn partitions_are_added_all_or_none() {
    let client = Client::start();
    let (topic, producer) = (client.topic(1), client.transactional(OLD));
    for version in 0..=3 {
        assert_eq!(producer.add_at(version, &topic, &[0, 7]), [OPERATION_NOT_ATTEMPTED, UNKNOWN_TOPIC_OR_PARTITION]);
    }
    producer.await_state("Empty");
}

#[test]
fn under_the_old_protocol_a_write_outside_the_transaction_is_refused() {
    let client = Client::start();
    let (topic, other, group, mut producer) =
        (client.topic(1), client.topic(1), client.group(), client.transactional(OLD));
    let assert_refused = |mut late: Producer| {
        let commit = late.me.commit_offset(&group.id, &topic, 9);
        // Kafka verifies several requests at once, and at times answers all as the version of one calls for.
        let errors = [INVALID_TXN_STATE, TRANSACTION_ABORTABLE];
        until(errors, || [10, 11].map(|at| late.offer_at(at, &topic, Batch::of(["late"]))));
        until(errors, || [3, 4].map(|at| late.offer_offset(at, &group, &commit)));
    };
    assert_refused(producer.twin());
    producer.write(&topic, "a");
    producer.stage(&group, &topic, 1);
    producer.end(COMMIT);
    assert_refused(producer.twin());
    assert_eq!(producer.add_at(3, &other, &[0]), [NONE]);
    assert_refused(producer.twin());
    assert_eq!((client.fetch_committed(&topic, 0).last_stable_offset, group.stable_offset(&topic, 0)), (2, (NONE, 1)));
}

#[test]
fn a_write_that_races_the_end_never_leaves_a_transaction_open() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    for protocol in [OLD, V2] {
        let mut producer = client.transactional(protocol);
        for round in 0..10 {
            producer.me.epoch = producer.bump(5).unwrap();
            assert_eq!((only(producer.add_at(3, &topic, &[0])), producer.add_offsets_at(3, &group.id)), (NONE, NONE));
            producer.coordinator.send(protocol.end, &producer.me.end(ABORT));
            std::thread::sleep(std::time::Duration::from_micros(100 * round));
            producer.client.send(protocol.produce, &producer.me.produce(&topic, 0, 0, Batch::of(["late"])));
            group.client.send(protocol.commit, &producer.me.commit_offset(&group.id, &topic, 1));
            producer.coordinator.receive::<EndTxnRequest>();
            producer.client.receive::<ProduceRequest>();
            group.client.receive::<TxnOffsetCommitRequest>();
            producer.end(ABORT);
            let reply = client.fetch_committed(&topic, 0);
            assert_eq!((reply.last_stable_offset, group.stable_offset(&topic, 0)), (reply.high_watermark, (NONE, -1)));
        }
    }
    assert_eq!(client.read_committed(&topic), [""; 0]);
}

#[test]
fn a_producer_in_a_transaction_cannot_write_beside_it() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic(1), client.transactional(OLD));
    producer.write(&topic, "a");
    let plain = Batch::of(["b"]).sequenced(producer.me.producer_id, 0, 1);
    assert_eq!(client.offer(&topic, plain.encode()).error_code, INVALID_TXN_STATE);
    let nameless = producer.me.produce(&topic, 0, 1, Batch::of(["b"])).with_transactional_id(None);
    assert_eq!(produced(client.ask(&nameless)).error_code, TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
}

#[test]
fn under_v2_the_last_epoch_is_a_retry_until_the_next_transaction_opens() {
    let client = Client::start();
    let (topic, group, mut producer) = (client.topic(1), client.group(), client.transactional(V2));
    producer.write(&topic, "a");
    let mut late = producer.twin();
    producer.end(COMMIT);
    assert_eq!(late.end_at(5, COMMIT).error_code, NONE);
    for _ in 0..2 {
        assert_eq!(late.offer_at(12, &topic, Batch::of(["late"])), INVALID_PRODUCER_EPOCH);
        assert_eq!(late.offer_offset(5, &group, &late.me.commit_offset(&group.id, &topic, 1)), INVALID_PRODUCER_EPOCH);
        producer.write(&topic, "b");
    }
    assert_eq!(late.end_at(5, COMMIT).error_code, PRODUCER_FENCED);
    producer.await_state("Ongoing");
}

#[test]
fn under_v2_each_transaction_starts_at_sequence_0() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic(1), client.transactional(V2));
    for _ in 0..2 {
        assert_eq!(
            Producer { sequence: 1, ..producer.twin() }.offer_at(12, &topic, Batch::of(["a"])),
            OUT_OF_ORDER_SEQUENCE_NUMBER
        );
        let mut retry = producer.twin();
        producer.write(&topic, "a");
        retry.write(&topic, "a");
        producer.end(COMMIT);
    }
    assert_eq!(client.read_committed(&topic), ["a", "a"]);
}
