//! Where Kohort means to differ from Apache Kafka. These do nothing when `KOHORT_TEST_BOOTSTRAP` names a broker.

use crate::support::*;

fn kohort() -> Option<Client> {
    std::env::var_os("KOHORT_TEST_BOOTSTRAP").is_none().then(Client::start)
}

/// Kafka first creates `__consumer_offsets`, then loads it.
#[test]
fn the_coordinator_is_ready_at_the_first_request() {
    let Some(client) = kohort() else { return };
    let found = only(client.ask(&find_coordinators(&["a"])).coordinators);
    assert_eq!(found.error_code, NONE);
    assert_eq!(only(client.on(found.node_id).ask(&offset_fetch_all("a")).groups).error_code, NONE);
    assert_eq!(client.ask(&init_producer_id()).error_code, NONE);
}

/// Kafka keeps the old assignment, which leaves the new topic unread.
#[test]
fn a_static_member_that_restarts_with_other_topics_rebalances() {
    let Some(client) = kohort() else { return };
    let group = client.group();
    let [mut leader, _old] = group.stable([group.member(), group.instance("a").metadata(subscription(&["x"]))]);
    let mut new = group.disturb(group.instance("a").metadata(subscription(&["x", "y"])));
    assert_eq!([leader.join().generation_id, new.joined().generation_id], [3, 3]);
}

/// Kafka allows both, and either loses groups their offsets.
#[test]
fn the_offsets_topic_cannot_be_deleted_or_grown() {
    let Some(client) = kohort() else { return };
    let (topic, group) = (client.topic(1), client.group());
    assert_eq!(group.commit(&topic, 5), NONE);
    assert_ne!(only(client.call(5, &delete_topics(&[OFFSETS_TOPIC])).responses).error_code, NONE);
    assert_ne!(only(client.ask(&create_partitions(OFFSETS_TOPIC, 51)).results).error_code, NONE);
    assert_eq!((client.metadata(OFFSETS_TOPIC).partitions.len(), group.offset(&topic)), (50, 5));
}

/// Kafka never answers.
#[test]
fn null_records_are_invalid() {
    let Some(client) = kohort() else { return };
    let mut request = produce(&client.topic(1), [(0, Bytes::new())]);
    request.topic_data[0].partition_data[0].records = None;
    assert_eq!(produced(client.ask(&request)).error_code, INVALID_RECORD);
}

/// Kafka stores an uncompressed one, and its consumers then skip or repeat offsets.
#[test]
fn the_records_of_a_batch_must_be_numbered_in_order() {
    let Some(client) = kohort() else { return };
    let topic = client.topic(1);
    for codec in Codec::ALL {
        let mut batch = Batch::of(["a", "b", "c"]).compressed(codec);
        batch.records[1].offset = 5;
        assert_eq!(client.offer(&topic, batch.encode()).error_code, INVALID_RECORD, "{codec:?}");
    }
}

/// Kafka takes a snappy block at its word.
#[test]
fn a_few_bytes_that_claim_to_hold_gigabytes_are_refused() {
    let Some(client) = kohort() else { return };
    let batch = Batch::of(["a"]).compressed(Codec::RawSnappy).encode_around(&[0xff, 0xff, 0xff, 0xff, 0x0f, 0]);
    let error = client.offer(&client.topic(1), batch).error_code;
    assert!([CORRUPT_MESSAGE, INVALID_RECORD, MESSAGE_TOO_LARGE].contains(&error), "{error}");
}

/// Kafka compiles it, to a million instructions.
#[test]
fn a_huge_regex_is_refused() {
    let Some(client) = kohort() else { return };
    assert_eq!(client.group().consumer(&[]).regex("(a{1000}){1000}").join().error_code, INVALID_REGULAR_EXPRESSION);
}

/// Kafka asks every member for a heartbeat each five seconds.
#[test]
fn a_small_consumer_group_heartbeats_often() {
    let Some(client) = kohort() else { return };
    assert!((1..5000).contains(&client.group().consumer(&[]).join().heartbeat_interval_ms));
}

/// Kafka takes names of up to 32,767 bytes.
#[test]
fn a_fetch_of_a_name_far_longer_than_any_topics_closes_the_connection() {
    let Some(client) = kohort() else { return };
    let mut request = fetch(&client.topic(1), &[(0, 0)]);
    request.topics[0].topic.0 = "x".repeat(1024).into();
    assert_eq!(fetched(client.call(12, &request)).error_code, UNKNOWN_TOPIC_OR_PARTITION);
    request.topics[0].topic.0 = "x".repeat(1025).into();
    client.send_unanswered(12, &request);
    assert_eq!(client.receive_frame(), None);
}

/// Kafka limits each batch, but not their sum.
#[test]
fn a_small_produce_cannot_grow_without_bound_in_its_topics_codec() {
    let Some(client) = kohort() else { return };
    let topic = client.topic_with(&[("compression.type", "uncompressed"), ("max.message.bytes", "50000000")]);
    let batch = Batch::of([vec![0; 45 << 20]]).compressed(Codec::Zstd).encode();
    let rows = only(client.ask(&produce(&topic, vec![(0, batch); 4])).responses).partition_responses;
    assert_eq!(rows.iter().map(|row| row.error_code).collect::<Vec<_>>(), [NONE, NONE, NONE, MESSAGE_TOO_LARGE]);
}
