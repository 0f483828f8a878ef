//! `__consumer_offsets`: a real topic, with Kafka's placement and Kafka's records.

use bytes::Buf;

use crate::support::*;

const OFFSET_COMMIT: i16 = 1;
const GROUP_METADATA: i16 = 2;

#[test]
fn it_is_an_internal_compacted_topic_of_50_partitions() {
    let client = Client::start();
    client.group();
    let topic = client.metadata(OFFSETS_TOPIC);
    assert_eq!((topic.error_code, topic.is_internal, topic.partitions.len()), (NONE, true, 50));
    assert!(client.ask(&metadata(&[]).with_topics(None)).topics.contains(&topic));
    assert_eq!(client.config(TOPIC, OFFSETS_TOPIC, "cleanup.policy").value.as_deref(), Some("compact"));
}

#[test]
fn clients_cannot_write_trim_or_create_it() {
    let client = Client::start();
    client.group();
    let topic = Topic { name: OFFSETS_TOPIC.into(), id: client.metadata(OFFSETS_TOPIC).topic_id };
    let request = produce(&topic, [(0, Batch::new([Record::keyed("k", "v")]).encode())]);
    assert_eq!([12, 13].map(|v| produced(client.call(v, &request)).error_code), [INVALID_TOPIC_EXCEPTION; 2]);
    assert_eq!(client.trim(&topic, 0), (INVALID_TOPIC_EXCEPTION, -1));
    let created = only(client.ask(&create_topics([new_topic(OFFSETS_TOPIC, 50, &[])])).topics);
    assert_eq!(created.error_code, TOPIC_ALREADY_EXISTS);
}

#[test]
fn a_group_is_placed_by_javas_hash_of_its_id() {
    let client = Client::start();
    let topic = client.topic(1);
    // A positive hash, a negative one, the least integer, and a surrogate pair.
    for (id, partition) in [("a", 47), ("my-consumer-group", 13), ("polygenelubricants", 0), ("😀", 49)] {
        assert_eq!(offsets_partition(id), partition, "{id}");
        let group = client.group_named(id.to_owned());
        assert_eq!(group.commit(&topic, 1), NONE);
        assert_eq!(group.last_record(OFFSET_COMMIT).0.string(), topic.name);
    }
}

#[test]
fn a_commit_is_an_offset_record_and_a_deletion_its_tombstone() {
    let client = Client::start();
    let (topic, group) = (client.topic(3), client.group());
    let mut request = offset_commit(&group.id, &topic, &[(2, 42)]);
    let partition = &mut request.topics[0].partitions[0];
    (partition.committed_leader_epoch, partition.committed_metadata) = (7, Some(text("note")));
    let before = now_ms();
    assert_eq!(client.commit(&request), NONE);

    let (mut key, value) = group.last_record(OFFSET_COMMIT);
    let rest_of_key = key.bytes.clone();
    assert_eq!((key.string(), key.bytes.get_i32(), key.bytes.len()), (topic.name.clone(), 2, 0));
    let mut value = Fields::versioned(value.unwrap(), 4, true);
    assert_eq!((value.bytes.get_i64(), value.bytes.get_i32(), value.string()), (42, 7, "note".into()));
    assert!((before..=now_ms()).contains(&value.bytes.get_i64()));
    assert_eq!(value.end()[&0], &topic.id.as_bytes()[..]);

    assert_eq!(group.delete_offset(&topic, 2), NONE);
    let (key, value) = group.last_record(OFFSET_COMMIT);
    assert_eq!((key.bytes, value), (rest_of_key, None));
}

#[test]
fn a_commit_with_its_own_retention_is_stored_at_v1() {
    let client = Client::start();
    let group = client.group();
    let request = offset_commit(&group.id, &client.topic(1), &[(0, 42)]).with_retention_time_ms(HOUR_MS);
    assert_eq!(client.commit_at(4, &request), NONE);
    let mut value = Fields::versioned(group.last_record(OFFSET_COMMIT).1.unwrap(), 1, false);
    assert_eq!((value.bytes.get_i64(), value.string()), (42, String::new()));
    assert_eq!(value.bytes.get_i64() + HOUR_MS, value.bytes.get_i64());
    value.end();
}

#[test]
fn a_group_is_recorded_when_stable_and_when_empty_and_deleted_by_tombstones() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let before = now_ms();
    // Reads up to the members: the protocol type, generation, protocol and leader.
    let read_head = || {
        let mut value = Fields::versioned(group.last_record(GROUP_METADATA).1.unwrap(), 3, false);
        let head = (value.string(), value.bytes.get_i32(), value.nullable_string(), value.nullable_string());
        assert!((before..=now_ms()).contains(&value.bytes.get_i64()));
        (head, value)
    };
    let [member] = group.stable([group.instance("a").metadata("wishes").rebalance(200_000)]);
    let (head, mut value) = read_head();
    assert_eq!((head, value.count()), (("consumer".into(), 1, Some("range".into()), Some(member.id())), 1));
    assert_eq!([(); 4].map(|()| value.string()), [&member.id(), "a", "test", "/127.0.0.1"]);
    assert_eq!([value.bytes.get_i32(), value.bytes.get_i32()], [200_000, LONG_MS]);
    assert_eq!([value.blob(), value.blob()], ["wishes", &member.id()]);
    value.end();

    assert_eq!([member.commit(&topic, 1), member.leave()], [NONE; 2]);
    // Kafka answers the leave before it has written the record.
    until(("consumer".to_owned(), 2, None, None), || read_head().0);
    assert_eq!(read_head().1.count(), 0);

    assert_eq!(group.delete(), NONE);
    assert_eq!([GROUP_METADATA, OFFSET_COMMIT].map(|kind| group.last_record(kind).1), [None, None]);
}
