//! What is produced is what is consumed.

use std::collections::BTreeMap;
use std::time::Duration;

use kohort_tests::records::{Batch, Codec, now_ms};
use kohort_tests::requests::{Topic, batches, fetch};
use kohort_tests::{PATIENCE, eventually, routes, unique};
use rdkafka::consumer::Consumer;
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::FutureRecord;
use rdkafka::{Message, Offset, Timestamp, TopicPartitionList};

use crate::fixture::{Fixture, await_records, expect_records, partitions, records};

/// Partition 0 as the broker serves it. librdkafka drops a feature in silence if it doubts the broker's versions.
async fn stored_batches(kafka: &Fixture, topic: &str) -> Vec<Batch> {
    let mut leader = routes::to_leader(kafka.broker.bootstrap(), topic, 0).await;
    let reply = leader.call(12, &fetch(&Topic::named(topic), &[(0, 0)])).await.unwrap();
    batches(&reply.responses[0].partitions[0])
}

#[tokio::test]
async fn two_groups_each_receive_every_record() {
    let kafka = Fixture::start();
    let topic = kafka.topic(4).await;
    let share = |indexes| partitions(&topic, indexes);
    let [a, b] = ["a", "b"].map(|name| kafka.member(name, &[&topic]).start());
    let other = kafka.member("other", &[&topic]).set("group.id", &unique("group")).start();
    kafka.expect_assignments(&[(&a, share(0..2)), (&b, share(2..4))]).await;

    kafka.produce(&records(&share(0..4), 0..25)).await;
    expect_records(&a, &[records(&share(0..2), 0..25)]).await;
    expect_records(&b, &[records(&share(2..4), 0..25)]).await;
    expect_records(&other, &[records(&share(0..4), 0..25)]).await;
}

#[tokio::test]
async fn records_with_one_key_stay_in_order() {
    let kafka = Fixture::start();
    let topic = kafka.topic(4).await;
    // Small batches keep several requests in flight.
    let producer = kafka.producer(&[("batch.num.messages", "7")]);
    let mut sent = BTreeMap::<_, Vec<_>>::new();
    let mut deliveries = Vec::new();
    for number in 0..1000 {
        let (key, value) = (format!("key {}", number % 20), number.to_string());
        deliveries.push(producer.send_result(FutureRecord::to(&topic).key(&key).payload(&value)).unwrap());
        sent.entry(key).or_default().push(value);
    }
    for delivery in deliveries {
        delivery.await.unwrap().unwrap();
    }

    let member = kafka.member("a", &[&topic]).start();
    let mut received = BTreeMap::<_, Vec<_>>::new();
    for record in await_records(&member, 1000).await {
        received.entry(record.key).or_default().push(record.value);
    }
    assert_eq!(received, sent);
}

#[tokio::test]
async fn every_codec_is_kept_and_read_back() {
    let kafka = Fixture::start();
    let mut topics = Vec::new();
    let mut sent = Vec::new();
    for codec in [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd] {
        let topic = kafka.topic(1).await;
        let mut batch = records(&partitions(&topic, [0]), 0..20);
        // A batch that would not shrink is sent as it is.
        batch.iter_mut().for_each(|record| record.value = record.value.repeat(50));
        kafka.produce_with(&[("compression.type", &format!("{codec:?}").to_lowercase())], &batch).await;
        let mut codecs: Vec<_> = stored_batches(&kafka, &topic).await.iter().map(|batch| batch.codec.id()).collect();
        codecs.dedup();
        assert_eq!(codecs, [codec.id()]);
        topics.push(topic);
        sent.push(batch);
    }
    let member = kafka.member("a", &topics.iter().map(String::as_str).collect::<Vec<_>>()).start();
    expect_records(&member, &sent).await;
}

#[tokio::test]
async fn idempotent_producers_have_their_own_ids_and_unbroken_sequences() {
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    for offsets in [0..100, 100..200] {
        let settings = [("enable.idempotence", "true"), ("batch.num.messages", "3")];
        kafka.produce_with(&settings, &records(&partitions(&topic, [0]), offsets)).await;
    }

    let sequences = |batch: Batch| (0..batch.count).map(move |index| (batch.producer_id, batch.base_sequence + index));
    let stored: Vec<_> = stored_batches(&kafka, &topic).await.into_iter().flat_map(sequences).collect();
    let ids = [stored[0].0, stored[100].0];
    assert!(ids[0] >= 0 && ids[1] >= 0 && ids[0] != ids[1], "{ids:?}");
    assert_eq!(stored, ids.iter().flat_map(|&id| (0..100).map(move |sequence| (id, sequence))).collect::<Vec<_>>());
}

#[tokio::test]
async fn every_level_of_acks_delivers() {
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    let partition = partitions(&topic, [0]);
    kafka.produce(&records(&partition, 0..1)).await;
    let member = kafka.member("a", &[&topic]).start();
    for (acks, record) in ["0", "1", "all"].iter().zip(records(&partition, 1..4)) {
        let producer = kafka.producer(&[("enable.idempotence", "false"), ("acks", acks)]);
        producer.send(FutureRecord::to(&topic).key(&record.key).payload(&record.value), PATIENCE).await.unwrap();
        expect_records(&member, &[records(&partition, 0..record.offset + 1)]).await;
    }
}

#[tokio::test]
async fn a_record_is_found_by_time_with_its_headers_and_nulls() {
    // Recent, or retention could take the records.
    let time_ms = now_ms();
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    let producer = kafka.producer(&[]);
    let headers = [("twice", Some(&b"1"[..])), ("twice", Some(&b""[..])), ("null", None)];
    for timestamp in [time_ms - 1000, time_ms, time_ms + 1000] {
        let all = headers.iter().fold(OwnedHeaders::new(), |all, &(key, value)| all.insert(Header { key, value }));
        producer.send(FutureRecord::<(), ()>::to(&topic).timestamp(timestamp).headers(all), PATIENCE).await.unwrap();
    }

    let mut query = TopicPartitionList::new();
    query.add_partition_offset(&topic, 0, Offset::Offset(time_ms - 999)).unwrap();
    kafka.observer.assign(&kafka.observer.offsets_for_times(query, PATIENCE).unwrap()).unwrap();
    let poll = async || kafka.observer.poll(Duration::ZERO).map(|message| message.unwrap().detach());
    let message = eventually("a record", poll).await;
    assert_eq!((message.offset(), message.timestamp()), (1, Timestamp::CreateTime(time_ms)));
    assert_eq!((message.key(), message.payload()), (None, None));
    assert_eq!(message.headers().unwrap().iter().map(|it| (it.key, it.value)).collect::<Vec<_>>(), headers);
}
