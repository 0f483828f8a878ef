//! InitProducerId, zombies and timeouts.

use crate::support::transactions::*;
use crate::support::*;

#[test]
fn a_new_producer_aborts_the_old_ones_transaction_and_fences_it() {
    let client = Client::start();
    for protocol in [OLD, V2] {
        let (topic, group, mut zombie) = (client.topic(1), client.group(), client.transactional(protocol));
        zombie.write(&topic, "zombie");
        zombie.stage(&group, &topic, 7);
        let mut heir = client.transactional_as(&zombie.me.id, protocol, LONG_MS);
        assert!(heir.me.producer_id == zombie.me.producer_id && heir.me.epoch > zombie.me.epoch);
        assert_eq!(
            (client.fetch_committed(&topic, 0).last_stable_offset, group.stable_offset(&topic, 0)),
            (2, (NONE, -1))
        );

        assert_eq!(
            [3, 4, 5].map(|version| zombie.bump(version)),
            [INVALID_PRODUCER_EPOCH, PRODUCER_FENCED, PRODUCER_FENCED].map(Err)
        );
        heir.write(&topic, "heir");
        for version in [3, 11, 13] {
            assert_eq!(zombie.offer_at(version, &topic, Batch::of(["zombie"])), INVALID_PRODUCER_EPOCH);
        }
        let commit = zombie.me.commit_offset(&group.id, &topic, 8);
        for version in versions::<TxnOffsetCommitRequest>() {
            assert_eq!(zombie.offer_offset(version, &group, &commit), INVALID_PRODUCER_EPOCH);
        }
        for version in 0..=5 {
            let errors = [
                zombie.end_at(version, COMMIT).error_code,
                only(zombie.add_at(version.min(3), &topic, &[0])),
                zombie.add_offsets_at(version.min(4), &group.id),
            ];
            assert_eq!(errors, [if version < 2 { INVALID_PRODUCER_EPOCH } else { PRODUCER_FENCED }; 3]);
        }
        heir.end(COMMIT);
        assert_eq!(client.read_committed(&topic), ["heir"]);
    }
}

#[test]
fn a_producer_that_names_its_own_epoch_gets_the_next_and_so_does_its_retry() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic(1), client.transactional(OLD));
    assert_eq!([producer.bump(5), producer.bump(5)], [Ok(1); 2]);
    let first = producer.twin();
    producer.me.epoch = 1;
    producer.write(&topic, "a");
    assert_eq!([producer.bump(5), producer.bump(5)], [Ok(2); 2]);
    assert_eq!(first.bump(5), Err(PRODUCER_FENCED));
    assert_eq!(aborted(&client.fetch_committed(&topic, 0)), [(producer.me.producer_id, 0)]);
}

#[test]
fn the_timeout_must_be_positive_and_at_most_15_minutes() {
    let producer = Client::start().transactional(OLD);
    for (timeout_ms, error) in
        [(0, INVALID_TRANSACTION_TIMEOUT), (900_001, INVALID_TRANSACTION_TIMEOUT), (900_000, NONE)]
    {
        assert_eq!(producer.coordinator.call(5, &init_transactions(&producer.me.id, timeout_ms)).error_code, error);
    }
    assert_eq!(producer.describe().producer_epoch, 1);
}

#[test]
fn a_transaction_that_times_out_is_aborted_and_its_producer_can_go_on() {
    let client = Client::start();
    let topic = client.topic(1);
    let mut producer = client.transactional_as(&unique("slow"), V2, SHORT_MS);
    producer.write(&topic, "a");
    producer.await_state("CompleteAbort");
    assert_eq!(aborted(&client.fetch_committed(&topic, 0)), [(producer.me.producer_id, 0)]);
    assert_eq!(producer.offer_at(12, &topic, Batch::of(["b"])), INVALID_PRODUCER_EPOCH);
    assert_eq!([4, 5].map(|version| producer.end_at(version, COMMIT).error_code), [PRODUCER_FENCED, INVALID_TXN_STATE]);
    assert_eq!(producer.end_at(5, ABORT).producer_epoch, 1);
    assert_eq!(producer.bump(5), Ok(1));
}

#[test]
#[ignore = "it takes 32,767 writes, one after another"]
fn after_the_last_epoch_comes_a_new_producer_id() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic(1), client.transactional(V2));
    while producer.me.epoch < i16::MAX - 1 {
        producer.me.epoch = producer.bump(5).unwrap();
    }
    producer.write(&topic, "a");
    let last = producer.twin();
    producer.end(COMMIT);
    assert!(producer.me.producer_id != last.me.producer_id && producer.me.epoch == 0);
    assert_eq!(last.end_at(5, COMMIT).producer_id.0, producer.me.producer_id);
    producer.write(&topic, "b");
    producer.end(COMMIT);
    assert_eq!(client.read_committed(&topic), ["a", "b"]);
}
