//! The last stable offset, markers and the list of aborted transactions.

use crate::support::transactions::*;
use crate::support::*;

#[test]
fn read_committed_sees_nothing_from_the_oldest_open_transaction_on() {
    let client = Client::start();
    let (topic, mut first, mut second) = (client.topic(1), client.transactional(OLD), client.transactional(V2));
    let later_ms = now_ms() + 60_000;
    client.write(&topic, 0, &Batch::of(["before"]));
    first.write(&topic, "first");
    second.write(&topic, "second");
    client.write(&topic, 0, &Batch::new([Record::new("after").at(later_ms)]));
    let listed =
        |timestamp, level| listed(client.ask(&list_offsets(&topic, 0, timestamp).with_isolation_level(level))).offset;

    let reply = client.fetch_committed(&topic, 0);
    assert_eq!((values(&reply), reply.last_stable_offset, reply.high_watermark), (vec!["before".into()], 1, 4));
    let beyond = client.fetch_committed(&topic, 3);
    assert_eq!((beyond.error_code, values(&beyond).len()), (NONE, 0));
    let reply = client.fetch(&topic, 0, 0);
    assert_eq!((values(&reply).len(), reply.last_stable_offset), (4, 1));
    assert_eq!([listed(LATEST, 1), listed(LATEST, 0), listed(later_ms, 1), listed(later_ms, 0)], [1, 4, -1, 3]);

    first.end(COMMIT);
    assert_eq!((client.read_committed(&topic), listed(LATEST, 1)), (vec!["before".into(), "first".into()], 2));
    second.end(ABORT);
    assert_eq!(client.read_committed(&topic), ["before", "first", "after"]);
    assert_eq!([listed(LATEST, 1), listed(later_ms, 1)], [6, 3]);
}

#[test]
fn a_parked_fetch_sleeps_through_open_writes_and_wakes_on_the_marker() {
    let client = Client::start();
    let (topic, mut producer, consumer) = (client.topic(1), client.transactional(V2), client.another());
    consumer.send(12, &committed(patient(fetch(&topic, &[(0, 0)]))));
    producer.write(&topic, "open");
    client.write(&topic, 0, &Batch::of(["plain"]));
    consumer.assert_waiting();
    producer.end(COMMIT);
    let reply = fetched(consumer.receive::<FetchRequest>());
    assert_eq!((batches(&reply).len(), reply.last_stable_offset), (3, 3));
}

#[test]
fn a_marker_is_a_control_batch_of_one_offset() {
    let client = Client::start();
    for (protocol, is_commit) in [(OLD, COMMIT), (OLD, ABORT), (V2, COMMIT), (V2, ABORT)] {
        let (topic, mut producer) = (client.topic(1), client.transactional(protocol));
        producer.write(&topic, "a");
        producer.end(is_commit);
        let marker = only(client.read(&topic, 0, 1));
        assert_eq!((marker.flags, marker.base_offset, marker.next_offset()), (TRANSACTIONAL | CONTROL, 1, 2));
        let epoch = i16::from(protocol == V2);
        assert_eq!(
            (marker.producer_id, marker.producer_epoch, marker.base_sequence),
            (producer.me.producer_id, epoch, -1)
        );
        let Record { key, value, .. } = only(marker.records);
        assert_eq!(key.unwrap()[..], [0, 0, 0, is_commit.into()]);
        assert!(matches!(value.unwrap()[..], [0, 0, 0..0x80, _, _, _]));
    }
}

#[test]
fn a_fetch_lists_the_aborted_transactions_that_reach_into_it() {
    let client = Client::start();
    let (topic, mut long, mut short) = (client.topic(1), client.transactional(OLD), client.transactional(V2));
    long.write(&topic, "0");
    short.write(&topic, "1");
    short.end(ABORT);
    short.write(&topic, "3");
    short.end(COMMIT);
    long.end(ABORT);
    long.write(&topic, "6");
    long.end(ABORT);
    let (long, short) = (long.me.producer_id, short.me.producer_id);
    for version in [4, 11, 12, 18] {
        let from = |offset| sorted(aborted(&fetched(client.call(version, &committed(fetch(&topic, &[(0, offset)]))))));
        assert_eq!(from(0), sorted([(long, 0), (short, 1), (long, 6)]));
        assert_eq!((from(3), from(6), from(8)), (vec![(long, 0), (long, 6)], vec![(long, 6)], vec![]));
    }
    assert_eq!(client.fetch(&topic, 0, 0).aborted_transactions, None);
    assert_eq!(client.read_committed(&topic), ["3"]);
    let one_batch = fetched(client.ask(&committed(fetch(&topic, &[(0, 0)])).with_max_bytes(1)));
    assert!(aborted(&one_batch).contains(&(long, 0)));
}

#[test]
fn deleting_records_neither_reveals_an_aborted_write_nor_ends_an_open_one() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic(1), client.transactional(V2));
    ["0", "1", "2"].iter().for_each(|value| producer.write(&topic, value));
    assert_eq!(client.trim(&topic, 1), (NONE, 1));
    until(1, || client.fetch_committed(&topic, 1).last_stable_offset);
    producer.end(ABORT);
    client.write(&topic, 0, &Batch::of(["4"]));
    assert_eq!(client.trim(&topic, 2), (NONE, 2));
    assert_eq!(client.read_committed(&topic), ["4"]);
}
