//! CreateTopics, DeleteTopics and CreatePartitions.

use create_topics_request::CreatableTopic;
use delete_topics_request::DeleteTopicState;

use crate::support::*;

fn fresh() -> CreatableTopic {
    new_topic(&unique("topic"), 1, &[])
}

fn assigned(replicas: &[(i32, &[BrokerId])]) -> CreatableTopic {
    assign(fresh(), replicas)
}

fn target(name: Option<&str>, id: Uuid) -> DeleteTopicState {
    DeleteTopicState::default().with_name(name.map(text)).with_topic_id(id)
}

fn delete_targets(targets: &[DeleteTopicState]) -> DeleteTopicsRequest {
    delete_topics(&[]).with_topics(targets.to_vec())
}

#[test]
fn every_version_creates_a_topic() {
    let client = Client::start();
    let factor = client.replicas().len() as i16;
    for version in versions::<CreateTopicsRequest>() {
        let name = unique("topic");
        let request = create_topics([new_topic(&name, 2, &[("retention.ms", "5000")]).with_replication_factor(factor)]);
        let created = only(client.call(version, &request).topics);
        assert_eq!((created.error_code, created.name.as_str()), (NONE, name.as_str()));
        until(2, || client.metadata(&name).partitions.len());
        assert_eq!(client.overrides(&name), ["retention.ms=5000"]);
        assert_eq!(created.topic_id == client.metadata(&name).topic_id, version >= 7);
        if version >= 5 {
            assert_eq!((created.num_partitions, created.replication_factor), (2, factor));
            let configs = created.configs.unwrap();
            for (key, value, source) in
                [("retention.ms", "5000", FROM_TOPIC), ("cleanup.policy", "delete", FROM_DEFAULT)]
            {
                let config = configs.iter().find(|config| &config.name == key).unwrap();
                assert_eq!((config.value.as_deref(), config.config_source), (Some(value), source));
            }
        }
    }
}

#[test]
fn the_partition_count_may_come_from_the_default_or_an_assignment() {
    let client = Client::start();
    let nodes = client.replicas();
    for (topic, partitions) in [(fresh().with_num_partitions(-1), 1), (assigned(&[(1, &nodes), (0, &nodes)]), 2)] {
        let created = only(client.ask(&create_topics([topic])).topics);
        assert_eq!((created.error_code, created.num_partitions), (NONE, partitions));
        until(vec![created.replication_factor as usize; partitions as usize], || {
            let found = client.metadata(&created.name).partitions;
            found.iter().map(|partition| partition.replica_nodes.len()).collect::<Vec<_>>()
        });
    }
}

#[test]
fn the_longest_name_and_names_that_differ_in_case_hold_their_own_records() {
    let client = Client::start();
    let name = format!("{:x<249}", unique("Aa.0_"));
    let topics = [client.create(&name, 1, &[]), client.create(&name.replacen("Aa", "aA", 1), 1, &[])];
    for topic in &topics {
        assert_eq!(client.write(topic, 0, &Batch::of([&topic.name])), 0);
    }
    for topic in &topics {
        assert_eq!(values(&client.fetch(topic, 0, 0)), [topic.name.as_str()]);
    }
}

#[test]
fn a_bad_topic_is_refused_with_or_without_validate_only() {
    let client = Client::start();
    let taken = client.create(&unique("a.b"), 1, &[]).name;
    let node = client.node_id();
    let named = |name: &str| new_topic(name, 1, &[]);
    let configured = |configs| new_topic(&unique("topic"), 1, configs);
    let mut null_config = configured(&[("retention.ms", "")]);
    null_config.configs[0].value = None;
    let mut cases = vec![
        (named(&taken), TOPIC_ALREADY_EXISTS),
        (named(&taken.replace('.', "_")), INVALID_TOPIC_EXCEPTION),
        (named("__cluster_metadata"), INVALID_REQUEST),
        (fresh().with_num_partitions(0), INVALID_PARTITIONS),
        (fresh().with_num_partitions(-2), INVALID_PARTITIONS),
        (fresh().with_num_partitions(i32::MAX), POLICY_VIOLATION),
        (fresh().with_replication_factor(0), INVALID_REPLICATION_FACTOR),
        (fresh().with_replication_factor(-2), INVALID_REPLICATION_FACTOR),
        (fresh().with_replication_factor(client.brokers().len() as i16 + 1), INVALID_REPLICATION_FACTOR),
        (assigned(&[(0, &[node])]).with_num_partitions(1), INVALID_REQUEST),
        (assigned(&[(0, &[node])]).with_replication_factor(1), INVALID_REQUEST),
        (assigned(&[(1, &[node])]), INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[node]), (0, &[node])]), INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[])]), INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[node, node])]), INVALID_REPLICA_ASSIGNMENT),
        (assigned(&[(0, &[BrokerId(99)])]), INVALID_REPLICA_ASSIGNMENT),
        (configured(&[("no.such.key", "1")]), INVALID_CONFIG),
        (configured(&[("retention.ms", "soon")]), INVALID_CONFIG),
        (null_config, INVALID_CONFIG),
    ];
    cases
        .extend(["", ".", "..", "a b", "../a", "é", &"a".repeat(250)].map(|bad| (named(bad), INVALID_TOPIC_EXCEPTION)));
    for (topic, error) in &cases {
        for validate_only in [true, false] {
            let reply = only(client.ask(&create_topics([topic.clone()]).with_validate_only(validate_only)).topics);
            assert_eq!((reply.error_code, &reply.name), (*error, &topic.name), "{topic:?}");
            assert_eq!((reply.topic_id, reply.num_partitions, reply.replication_factor), (Uuid::nil(), -1, -1));
            assert!(reply.error_message.is_some_and(|message| !message.is_empty()));
        }
    }
    client.catch_up();
    for (topic, _) in &cases[1..] {
        assert_ne!(client.metadata(&topic.name).error_code, NONE, "{topic:?}");
    }
}

#[test]
fn a_name_given_twice_is_refused_once_and_the_rest_are_created() {
    let client = Client::start();
    let (twice, once) = (fresh(), fresh());
    let reply = client.ask(&create_topics([twice.clone(), once.clone(), twice.clone()]));
    let results = sorted(reply.topics.into_iter().map(|topic| (topic.error_code, topic.name)));
    assert_eq!(results, [(NONE, once.name.clone()), (INVALID_REQUEST, twice.name.clone())]);
    until(NONE, || client.metadata(&once.name).error_code);
    assert_eq!(client.metadata(&twice.name).error_code, UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn of_two_who_race_to_create_a_topic_one_wins() {
    let client = Client::start();
    let (racers, request) = ([client.another(), client], create_topics([fresh()]));
    racers.iter().for_each(|racer| racer.send(7, &request));
    let errors = racers.iter().map(|racer| only(racer.receive::<CreateTopicsRequest>().topics).error_code);
    assert_eq!(sorted(errors), [NONE, TOPIC_ALREADY_EXISTS]);
}

#[test]
fn validate_only_changes_nothing() {
    let client = Client::start();
    let (new, old) = (fresh().with_num_partitions(3), client.topic(1));
    let created = only(client.ask(&create_topics([new.clone()]).with_validate_only(true)).topics);
    assert_eq!((created.error_code, created.num_partitions), (NONE, 3));
    assert_eq!(only(client.ask(&create_partitions(&old.name, 2).with_validate_only(true)).results).error_code, NONE);
    client.catch_up();
    assert_eq!(client.metadata(&new.name).error_code, UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(client.metadata(&old.name).partitions.len(), 1);
}

#[test]
fn every_version_deletes_a_topic() {
    let client = Client::start();
    for (version, by_id) in versions::<DeleteTopicsRequest>().map(|version| (version, false)).chain([(6, true)]) {
        let topic = client.topic(1);
        let request = match (version, by_id) {
            (6, true) => delete_targets(&[target(None, topic.id)]),
            (6, false) => delete_targets(&[target(Some(&topic.name), Uuid::nil())]),
            _ => delete_topics(&[&topic.name]),
        };
        let deleted = only(client.call(version, &request).responses);
        assert_eq!((deleted.error_code, deleted.name), (NONE, Some(text(&topic.name))));
        assert_eq!(deleted.topic_id == topic.id, version == 6);
        until(UNKNOWN_TOPIC_OR_PARTITION, || client.metadata(&topic.name).error_code);
    }
}

#[test]
fn an_unknown_or_ambiguous_deletion_deletes_nothing() {
    let client = Client::start();
    let topic = client.topic(1);
    let (name, id) = (target(Some(&topic.name), Uuid::nil()), target(None, topic.id));
    for (targets, error) in [
        (vec![target(Some(&unique("topic")), Uuid::nil())], UNKNOWN_TOPIC_OR_PARTITION),
        (vec![target(Some("a b"), Uuid::nil())], UNKNOWN_TOPIC_OR_PARTITION),
        (vec![target(None, Uuid::new_v4())], UNKNOWN_TOPIC_ID),
        (vec![target(None, Uuid::nil())], INVALID_REQUEST),
        (vec![target(Some(&topic.name), topic.id)], INVALID_REQUEST),
        (vec![name.clone(), name.clone()], INVALID_REQUEST),
        (vec![id.clone(), id.clone()], INVALID_REQUEST),
        (vec![name, id], INVALID_REQUEST),
    ] {
        assert_eq!(only(client.ask(&delete_targets(&targets)).responses).error_code, error, "{targets:?}");
    }
    client.catch_up();
    assert_eq!(client.metadata(&topic.name).error_code, NONE);
}

#[test]
fn a_recreated_topic_keeps_no_records_configs_or_offsets() {
    let client = Client::start();
    let (old, group) = (client.topic_with(&[("retention.ms", "-1")]), client.group());
    client.write(&old, 0, &Batch::of(["old"]));
    assert_eq!(group.commit(&old, 1), NONE);
    client.delete(&old);
    let new = client.create(&old.name, 1, &[]);
    assert_eq!((client.bounds(&new), client.overrides(&new.name)), ((0, 0), vec![]));
    until(-1, || group.offset(&new));
    assert_eq!(client.offer(&old, Batch::of(["late"]).encode()).error_code, UNKNOWN_TOPIC_ID);
}

#[test]
fn every_version_adds_partitions_and_keeps_the_records() {
    let client = Client::start();
    let topic = client.topic(1);
    client.write(&topic, 0, &Batch::of(["kept"]));
    for (version, count) in versions::<CreatePartitionsRequest>().zip(2..) {
        let mut request = create_assigned_partitions(&topic.name, count, &[&client.replicas()]);
        request.topics[0].assignments.take_if(|_| version % 2 == 0);
        assert_eq!(only(client.call(version, &request).results).error_code, NONE);
        let leader = client.on_leader(&topic, count - 1);
        assert!(version % 2 == 0 || leader.node_id() == client.node_id());
        assert_eq!(leader.write(&topic, count - 1, &Batch::of(["new"])), 0);
    }
    assert_eq!(client.metadata(&topic.name).partitions.len(), 5);
    assert_eq!(values(&client.fetch(&topic, 0, 0)), ["kept"]);
}

#[test]
fn a_bad_request_for_partitions_adds_none() {
    let client = Client::start();
    let (name, replicas) = (client.topic(2).name, client.replicas());
    let with_a_stranger = [&[BrokerId(99)], &replicas[1..]].concat();
    let assigning = |count, replicas: &[&[BrokerId]]| create_assigned_partitions(&name, count, replicas);
    let mut twice = create_partitions(&name, 3);
    twice.topics.extend_from_within(..);
    for (request, error) in [
        (create_partitions(&name, 2), INVALID_PARTITIONS),
        (create_partitions(&name, 1), INVALID_PARTITIONS),
        (create_partitions(&name, -1), INVALID_PARTITIONS),
        (create_partitions(&name, i32::MAX), POLICY_VIOLATION),
        (create_partitions(&unique("topic"), 3), UNKNOWN_TOPIC_OR_PARTITION),
        (assigning(3, &[]), INVALID_REPLICA_ASSIGNMENT),
        (assigning(4, &[&replicas]), INVALID_REPLICA_ASSIGNMENT),
        (assigning(3, &[&with_a_stranger]), INVALID_REPLICA_ASSIGNMENT),
        (twice, INVALID_REQUEST),
    ] {
        assert_eq!(only(client.ask(&request).results).error_code, error, "{request:?}");
    }
    client.catch_up();
    assert_eq!(client.metadata(&name).partitions.len(), 2);
}
