//! Metadata and DescribeTopicPartitions.

use describe_topic_partitions_request::{Cursor, TopicRequest};
use metadata_request::MetadataRequestTopic;

use crate::support::*;

fn creating(names: &[&str]) -> MetadataRequest {
    metadata(names).with_allow_auto_topic_creation(true)
}

fn by_id(id: Uuid) -> MetadataRequest {
    metadata(&[]).with_topics(Some(vec![MetadataRequestTopic::default().with_name(None).with_topic_id(id)]))
}

#[test]
fn every_version_describes_the_brokers_and_a_topic() {
    let client = Client::start();
    let (topic, replicas) = (client.topic(3), client.replicas());
    for version in versions::<MetadataRequest>() {
        let reply = client.call(version, &creating(&[&topic.name]));
        assert_eq!(sorted(reply.brokers.iter().map(address_of)), client.bootstrap());
        assert!(reply.brokers.iter().all(|broker| broker.rack.is_none()));
        let controllers = if version >= 1 { ids_of(&reply.brokers) } else { vec![BrokerId(-1)] };
        assert!(controllers.contains(&reply.controller_id));
        assert_eq!(reply.cluster_id.map(|id| id.len()), (version >= 2).then_some(22));
        let found = only(reply.topics);
        assert_eq!((found.error_code, found.name, found.is_internal), (NONE, Some(text(&topic.name)), false));
        assert_eq!(found.topic_id, if version >= 10 { topic.id } else { Uuid::nil() });
        assert_eq!(sorted(found.partitions.iter().map(|partition| partition.partition_index)), [0, 1, 2]);
        for partition in found.partitions {
            assert_eq!((partition.error_code, partition.leader_id), (NONE, replicas[0]));
            assert_eq!(partition.replica_nodes, replicas);
            assert_eq!(sorted(partition.isr_nodes), sorted(replicas.clone()));
            assert!(partition.offline_replicas.is_empty());
            assert_eq!(partition.leader_epoch >= 0, version >= 7);
        }
    }
}

#[test]
fn null_means_every_topic_and_so_does_an_empty_list_at_v0() {
    let client = Client::start();
    let name = Some(text(client.topic(1).name));
    assert!(client.call(0, &creating(&[])).topics.iter().any(|topic| topic.name == name));
    for version in 1..=13 {
        assert_eq!(client.call(version, &creating(&[])).topics, []);
        assert!(client.call(version, &creating(&[]).with_topics(None)).topics.iter().any(|topic| topic.name == name));
    }
}

#[test]
fn a_missing_topic_is_created_unless_the_request_forbids_it() {
    let client = Client::start();
    let spared = unique("topic");
    let missing = client.metadata(&spared);
    assert_eq!((missing.error_code, missing.topic_id), (UNKNOWN_TOPIC_OR_PARTITION, Uuid::nil()));
    for version in [0, 3, 4, 13] {
        let name = unique("topic");
        let first = only(client.call(version, &creating(&[&name])).topics).error_code;
        assert!([NONE, UNKNOWN_TOPIC_OR_PARTITION].contains(&first), "{first}");
        until(1, || client.metadata(&name).partitions.len());
    }
    assert_eq!(client.metadata(&spared), missing);
}

#[test]
fn an_illegal_name_is_invalid_whether_or_not_it_may_be_created() {
    let client = Client::start();
    for name in ["", ".", "..", "a b", "../a", "é", &"a".repeat(250)] {
        for request in [metadata(&[name]), creating(&[name])] {
            let topic = only(client.ask(&request).topics);
            assert_eq!((topic.error_code, topic.name), (INVALID_TOPIC_EXCEPTION, Some(text(name))));
        }
    }
}

#[test]
fn a_repeated_name_is_answered_once() {
    let client = Client::start();
    let (known, unknown) = (client.topic(1).name, unique("topic"));
    let topics = client.ask(&metadata(&[&known, &unknown, &known, &unknown])).topics;
    assert_eq!(sorted(topics.iter().map(|topic| topic.error_code)), [NONE, UNKNOWN_TOPIC_OR_PARTITION]);
}

#[test]
fn a_recreated_topic_has_a_new_id_and_the_old_one_is_unknown() {
    let client = Client::start();
    let old = client.topic(1);
    assert_eq!(only(client.call(12, &by_id(old.id)).topics), client.metadata(&old.name));
    client.delete(&old);
    let new = client.create(&old.name, 1, &[]);
    assert!(new.id != old.id && !new.id.is_nil());
    let gone = only(client.ask(&by_id(old.id)).topics);
    assert_eq!((gone.error_code, gone.name, gone.topic_id), (UNKNOWN_TOPIC_ID, None, old.id));
}

#[test]
fn asking_by_id_is_invalid_before_v12() {
    let client = Client::start();
    let topic = client.topic(1);
    for version in [10, 11] {
        assert_eq!(only(client.call(version, &by_id(topic.id)).topics).error_code, INVALID_REQUEST);
    }
}

fn describe_partitions(names: &[&str]) -> DescribeTopicPartitionsRequest {
    let topics = names.iter().map(|&name| TopicRequest::default().with_name(text(name)));
    DescribeTopicPartitionsRequest::default().with_topics(topics.collect())
}

fn cursor(name: &str, partition: i32) -> Option<Cursor> {
    Some(Cursor::default().with_topic_name(text(name)).with_partition_index(partition))
}

#[test]
fn partitions_are_described_in_pages_by_topic_name() {
    let client = Client::start();
    let (a, b) = (client.create(&unique("a"), 3, &[]).name, client.create(&unique("b"), 2, &[]).name);
    let pages = |limit| {
        let mut request = describe_partitions(&[&b, &a]).with_response_partition_limit(limit);
        let mut pages = Vec::new();
        loop {
            let reply = client.ask(&request);
            let partitions = reply.topics.iter().flat_map(|topic| {
                let initial = &topic.name.as_ref().unwrap()[..1];
                topic.partitions.iter().map(move |partition| format!("{initial}{}", partition.partition_index))
            });
            pages.push(partitions.collect::<String>());
            let Some(next) = reply.next_cursor else { return pages };
            request.cursor = cursor(&next.topic_name, next.partition_index);
        }
    };
    assert_eq!(pages(2), ["a0a1", "a2b0", "b1"]);
    assert_eq!(pages(3), ["a0a1a2", "b0b1"]);
    assert_eq!(pages(5), ["a0a1a2b0b1"]);
    assert_eq!(pages(0), ["a0", "a1", "a2", "b0", "b1"]);
}

#[test]
fn described_partitions_agree_with_metadata() {
    let client = Client::start();
    let (topic, replicas) = (client.topic(1), client.replicas());
    let found = only(client.ask(&describe_partitions(&[&topic.name])).topics);
    assert_eq!((found.error_code, found.topic_id, found.is_internal), (NONE, topic.id, false));
    let (partition, epoch) = (only(found.partitions), client.metadata(&topic.name).partitions[0].leader_epoch);
    assert_eq!((partition.error_code, partition.leader_id, partition.leader_epoch), (NONE, replicas[0], epoch));
    assert_eq!(partition.replica_nodes, replicas);
    assert_eq!(sorted(partition.isr_nodes), sorted(replicas));
    assert_eq!([partition.eligible_leader_replicas, partition.last_known_elr], [Some(vec![]), Some(vec![])]);
    // No names means every topic, from the cursor on.
    let all = client.ask(&describe_partitions(&[]).with_cursor(cursor(&topic.name, 0)));
    assert_eq!(all.topics[0].topic_id, topic.id);
}

#[test]
fn describing_partitions_refuses_bad_names_and_cursors() {
    let client = Client::start();
    let name = client.topic(1).name;
    for (request, error) in [
        (describe_partitions(&[&unique("topic")]), UNKNOWN_TOPIC_OR_PARTITION),
        (describe_partitions(&["a b"]), INVALID_TOPIC_EXCEPTION),
        (describe_partitions(&[&name]).with_cursor(cursor("other", 0)), INVALID_REQUEST),
        (describe_partitions(&[&name]).with_cursor(cursor(&name, -1)), INVALID_REQUEST),
        (describe_partitions(&[&name]).with_cursor(cursor(&name, 9)), NONE),
    ] {
        let topic = only(client.ask(&request).topics);
        assert_eq!((topic.error_code, topic.partitions.len()), (error, 0), "{request:?}");
    }
}
