//! What Kafka's `transactions` tool asks, and the records of `__transaction_state`.

use bytes::Buf;
use describe_producers_request::TopicRequest;
use write_txn_markers_request::{WritableTxnMarker, WritableTxnMarkerTopic};

use crate::support::transactions::*;
use crate::support::*;

fn producers(client: &Client, topic: &Topic, partition: i32) -> describe_producers_response::PartitionResponse {
    let topic = TopicRequest::default().with_name(text(&topic.name)).with_partition_indexes(vec![partition]);
    only(only(client.ask(&DescribeProducersRequest::default().with_topics(vec![topic])).topics).partitions)
}

#[test]
fn transactions_v2_is_a_finalized_feature() {
    let request =
        ApiVersionsRequest::default().with_client_software_name(text("a")).with_client_software_version(text("1"));
    let features = Client::start().call(4, &request).finalized_features;
    assert_eq!(features.iter().find(|feature| &feature.name == "transaction.version").unwrap().max_version_level, 2);
}

#[test]
fn a_transaction_and_its_producer_are_described() {
    let client = Client::start();
    let (topic, mut producer, before_ms) = (client.topic(1), client.transactional(V2), now_ms());
    let empty = producer.describe();
    assert_eq!(
        (empty.transaction_state.as_str(), empty.transaction_timeout_ms, empty.transaction_start_time_ms),
        ("Empty", LONG_MS, -1)
    );
    client.write(&topic, 0, &Batch::of(["plain"]));
    producer.write_batch(&topic, Batch::of(["a", "b"]));
    let ongoing = producer.describe();
    assert!(
        (before_ms..=now_ms()).contains(&ongoing.transaction_start_time_ms) && &ongoing.transaction_state == "Ongoing"
    );
    let included = only(ongoing.topics);
    assert_eq!((included.topic.as_str(), included.partitions), (topic.name.as_str(), vec![0]));
    let state = || {
        let found = only(producers(&client, &topic, 0).active_producers);
        (found.producer_epoch, found.last_sequence, found.current_txn_start_offset, found.coordinator_epoch >= 0)
    };
    assert_eq!(state(), (0, 1, 1, false));
    producer.end(COMMIT);
    assert_eq!((state(), producer.describe().topics), ((1, -1, -1, true), vec![]));

    assert_eq!(producers(&client, &topic, 7).error_code, UNKNOWN_TOPIC_OR_PARTITION);
    producer.me.id = unique("unknown");
    producer.coordinator = client.transaction_coordinator(&producer.me.id);
    assert_eq!(producer.describe().error_code, TRANSACTIONAL_ID_NOT_FOUND);
}

#[test]
fn transactions_are_listed_by_state_producer_age_and_pattern() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic(1), client.transactional(V2));
    producer.write(&topic, "a");
    let all = ListTransactionsRequest::default;
    let list =
        |request: ListTransactionsRequest| settled(|| producer.coordinator.ask(&request), |reply| reply.error_code);
    let finds =
        |request| list(request).transaction_states.iter().any(|row| row.transactional_id.as_str() == producer.me.id);
    let in_state = |state| all().with_state_filters(vec![text(state)]);
    let like = |pattern| all().with_transactional_id_pattern(Some(text(pattern)));
    let of = |producer_id: i64| all().with_producer_id_filters(vec![producer_id.into()]);
    until(true, || finds(all().with_duration_filter(0)));
    assert_eq!(
        [all(), in_state("Ongoing"), like("produc.*"), like(""), of(producer.me.producer_id)].map(finds),
        [true; 5]
    );
    assert_eq!(
        [in_state("Empty"), in_state("ongoing"), like("produc"), of(-5), all().with_duration_filter(HOUR_MS)]
            .map(finds),
        [false; 5]
    );
    assert_eq!(only(list(in_state("ongoing")).unknown_state_filters).as_str(), "ongoing");
    assert_eq!(list(like("(")).error_code, INVALID_REGULAR_EXPRESSION);
}

#[test]
fn an_operator_can_abort_a_transaction_on_one_partition() {
    let client = Client::start();
    let topic = client.topic(1);
    let mut producer = client.transactional_as(&client.transactional(OLD).me.id, OLD, LONG_MS);
    producer.write(&topic, "a");
    let abort = |epoch, coordinator_epoch| {
        let topics =
            vec![WritableTxnMarkerTopic::default().with_name(text(&topic.name)).with_partition_indexes(vec![0])];
        let marker = WritableTxnMarker::default().with_producer_id(producer.me.producer_id.into()).with_topics(topics);
        let marker = marker.with_producer_epoch(epoch).with_coordinator_epoch(coordinator_epoch);
        let reply = client.ask(&WriteTxnMarkersRequest::default().with_markers(vec![marker]));
        only(only(only(reply.markers).topics).partitions).error_code
    };
    assert_eq!([abort(0, 0), abort(1, 5), abort(1, 4)], [INVALID_PRODUCER_EPOCH, NONE, TRANSACTION_COORDINATOR_FENCED]);
    let reply = client.fetch_committed(&topic, 0);
    assert_eq!((reply.last_stable_offset, aborted(&reply)), (2, vec![(producer.me.producer_id, 0)]));
}

#[test]
fn each_state_is_a_record_in_kafkas_format() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic(1), client.transactional(V2));
    producer.write(&topic, "a");
    producer.end(COMMIT);
    let listed = client.metadata("__transaction_state");
    assert!(listed.is_internal);
    let (log, index) =
        (Topic { name: "__transaction_state".into(), id: listed.topic_id }, offsets_partition(&producer.me.id));
    let key = [&[0, 0, 0, producer.me.id.len() as u8], producer.me.id.as_bytes()].concat();
    let read = |record: Record| {
        let mut value = Fields::versioned(record.value.unwrap(), 1, true);
        assert_eq!(value.bytes.get_i64(), producer.me.producer_id);
        let (epoch, timeout_ms, state) = (value.bytes.get_i16(), value.bytes.get_i32(), value.bytes.get_i8());
        let topics = value.count();
        if topics == 1 {
            assert_eq!(
                (value.string(), value.count(), value.bytes.get_i32(), value.tags().len()),
                (topic.name.clone(), 1, 0, 0)
            );
        }
        let (updated_ms, started_ms) = (value.bytes.get_i64(), value.bytes.get_i64());
        assert!(timeout_ms == LONG_MS && updated_ms >= started_ms && (started_ms == -1) == (state == 0));
        (state, epoch, topics, value.end().get(&2).is_some_and(|version| version[..] == [0, 2]))
    };
    until([(0, 0, -1, false), (1, 0, 1, true), (2, 1, 1, true), (4, 1, 0, true)], || {
        let records = producer.coordinator.read(&log, index, 0).into_iter().flat_map(|batch| batch.records);
        records.filter(|record| record.key.as_deref() == Some(&key)).map(read).collect::<Vec<_>>()
    });
}
