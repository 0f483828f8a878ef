//! Where partitions and groups go: replication factors, assignments and the spread over nodes.

use crate::fixture::*;

#[test]
fn a_small_factor_is_raised_and_one_above_the_broker_count_is_refused() {
    for (brokers, replicas) in [(2, 2), (4, 3)] {
        let cluster = started(&vec![Both; brokers]);
        let client = client(&cluster, 2);
        let create = |factor| {
            only(
                client
                    .ask(&create_topics([new_topic(&unique("topic"), 2, &[]).with_replication_factor(factor)]))
                    .topics,
            )
        };
        for factor in [-1].into_iter().chain(1..=brokers as i16) {
            let created = create(factor);
            assert_eq!((created.error_code, created.replication_factor), (NONE, replicas), "{factor}");
            for partition in client.metadata(&created.name).partitions {
                assert_eq!(partition.replica_nodes.len(), replicas as usize);
                assert_eq!(sorted(partition.isr_nodes), sorted(partition.replica_nodes));
            }
        }
        assert_eq!(create(brokers as i16 + 1).error_code, INVALID_REPLICATION_FACTOR);
        assert_eq!(client.metadata(OFFSETS_TOPIC).partitions[0].replica_nodes.len(), replicas as usize);
    }
}

#[test]
fn an_assignment_chooses_the_leader_and_the_shard_gives_the_followers() {
    let cluster = started(&[Both; 4]);
    let client = client(&cluster, 1);
    let [a, b, c, d] = [1, 2, 3, 4].map(BrokerId);
    let create = |replicas| only(client.ask(&create_topics([assign(new_topic("t", 1, &[]), replicas)])).topics);
    assert_eq!(create(&[(0, &[a, b][..]), (1, &[a][..])]).error_code, INVALID_REPLICA_ASSIGNMENT);
    let created = only(client.ask(&create_topics([assign(new_topic("t", 1, &[]), &[(0, &[d]), (1, &[b])])])).topics);
    assert_eq!((created.error_code, created.replication_factor), (NONE, 3));
    let grown = client.ask(&create_assigned_partitions("t", 4, &[&[c, b, a], &[d, b, c]]));
    assert_eq!(only(grown.results).error_code, NONE);

    let partitions = client.metadata("t").partitions;
    assert_eq!(partitions.iter().map(|partition| partition.leader_id).collect::<Vec<_>>(), [d, b, c, d]);
    assert!(partitions.iter().all(|partition| partition.replica_nodes.len() == 3));
}

#[test]
fn leaders_replicas_and_coordinators_spread_evenly() {
    for brokers in [3, 4, 5] {
        let cluster = started(&vec![Both; brokers]);
        let (client, nodes) = (client(&cluster, 3), cluster.ids());
        let partitions = client.metadata(&placed_topic(&client, PARTITIONS, &[]).name).partitions;
        assert_even(&counts(&nodes, partitions.iter().map(|partition| partition.leader_id)), 1);
        assert_even(&counts(&nodes, partitions.iter().flat_map(|partition| partition.replica_nodes.clone())), 2);

        let small =
            (0..PARTITIONS).map(|_| client.metadata(&placed_topic(&client, 1, &[]).name).partitions[0].leader_id);
        assert_even(&counts(&nodes, small), 1);
        // Five brokers do not divide the shards, so a topic that takes the last and the first can meet one twice.
        let slack = if (PARTITIONS as usize).is_multiple_of(brokers) { 1 } else { 2 };
        for _ in 0..PARTITIONS {
            let partitions = client.metadata(&placed_topic(&client, 3, &[]).name).partitions;
            assert_even(&counts(&nodes, partitions.iter().map(|partition| partition.leader_id)), slack);
        }

        // A shard has four or five of the 50 partitions, and a broker may lead one shard more than another.
        let coordinators = client.metadata(OFFSETS_TOPIC).partitions;
        assert_even(&counts(&nodes, coordinators.iter().map(|partition| partition.leader_id)), 5);
        for group in ["a", "b", "c", "d"] {
            assert_eq!(client.coordinator(group), coordinators[offsets_partition(group) as usize].leader_id);
        }
        Data::write(&client).check_and_extend(&client.on(BrokerId(brokers as i32)));
    }
}

#[test]
fn only_replicas_hold_a_partition() {
    let cluster = started(&[Both; 5]);
    let client = client(&cluster, 1);
    let (topic, batch) = (client.topic(1), Batch::of(["a"]));
    client.write(&topic, 0, &batch);
    let replicas = client.metadata(&topic.name).partitions.remove(0).replica_nodes;
    for broker in client.on_each() {
        let expected = replicas.contains(&broker.node_id()).then_some(batch.encode().len() as i64);
        until(expected, || {
            let topics = only(broker.ask(&DescribeLogDirsRequest::default().with_topics(None)).results).topics;
            let own = topics.into_iter().find(|found| found.name.as_str() == topic.name);
            own.and_then(|own| Some(own.partitions.first()?.partition_size))
        });
    }
}

#[test]
fn a_change_is_known_to_every_broker_when_it_is_acknowledged() {
    let cluster = started(&[Both, Both, Both, Broker]);
    let brokers = client(&cluster, 1).on_each();
    for client in &brokers {
        let name = placed_topic(client, 1, &[]).name;
        assert!(brokers.iter().all(|other| other.metadata(&name).partitions.len() == 1));
        assert_eq!(client.change(TOPIC, &name, &[(SET, "flush.ms", "5")]), NONE);
        assert!(brokers.iter().all(|other| other.overrides(&name) == ["flush.ms=5"]));
        assert_eq!(only(client.call(5, &delete_topics(&[&name])).responses).error_code, NONE);
        assert!(brokers.iter().all(|other| other.metadata(&name).error_code == UNKNOWN_TOPIC_OR_PARTITION));
    }
}

#[test]
fn a_brokers_config_is_its_own_and_the_default_is_everyones() {
    let cluster = started(&[Both; 3]);
    let brokers = client(&cluster, 1).on_each();
    let key = "message.max.bytes";
    assert_eq!(brokers[0].change(BROKER, "", &[(SET, key, "2000")]), NONE);
    assert_eq!(brokers[1].change(BROKER, "2", &[(SET, key, "3000")]), NONE);
    let value = |broker: &Client| broker.config(BROKER, &broker.node_id().to_string(), key).value.unwrap().to_string();
    assert_eq!(brokers.iter().map(value).collect::<Vec<_>>(), ["2000", "3000", "2000"]);
    let offer = |broker: &Client| broker.offer(&broker.topic(1), Batch::of([[0; 2500]]).encode()).error_code;
    assert_eq!(brokers.iter().map(offer).collect::<Vec<_>>(), [MESSAGE_TOO_LARGE, NONE, MESSAGE_TOO_LARGE]);
}
