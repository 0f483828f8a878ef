//! What clients and web UIs ask about the cluster as a whole.

use describe_log_dirs_request::DescribableLogDirTopic;
use describe_topic_partitions_request::TopicRequest;

use crate::support::*;

#[test]
fn describe_cluster_agrees_with_metadata_at_every_version() {
    let client = Client::start();
    let metadata = client.ask(&metadata(&[]));
    let expected = sorted(metadata.brokers.iter().map(|broker| (broker.node_id, &broker.host, broker.port, false)));
    for version in versions::<DescribeClusterRequest>() {
        let reply = client.call(version, &DescribeClusterRequest::default());
        assert_eq!((reply.error_code, Some(reply.cluster_id)), (NONE, metadata.cluster_id.clone()));
        // Kafka names any live broker as the controller, and another each time.
        assert!(ids_of(&metadata.brokers).contains(&reply.controller_id));
        let brokers =
            reply.brokers.iter().map(|broker| (broker.broker_id, &broker.host, broker.port, broker.is_fenced));
        assert_eq!(sorted(brokers), expected);
    }
}

#[test]
fn describe_cluster_serves_only_the_broker_endpoint() {
    let client = Client::start();
    for (kind, error) in [(0, UNSUPPORTED_ENDPOINT_TYPE), (2, MISMATCHED_ENDPOINT_TYPE), (3, UNSUPPORTED_ENDPOINT_TYPE)]
    {
        let reply = client.ask(&DescribeClusterRequest::default().with_endpoint_type(kind));
        assert_eq!((reply.error_code, reply.brokers), (error, vec![]));
    }
}

#[test]
fn every_version_finds_the_coordinator_through_every_broker() {
    let client = Client::start();
    let (group, nameless) = (client.group(), client.group_named(String::new()));
    let expected = |group: &Group| (NONE, group.client.node_id(), group.client.address().to_owned());
    for asked in client.on_each() {
        until(client.node_id(), || asked.coordinator(&group.id));
        for version in 0..=3 {
            let found = asked.call(version, &FindCoordinatorRequest::default().with_key(text(&group.id)));
            assert_eq!((found.error_code, found.node_id, routes::address(&found.host, found.port)), expected(&group));
        }
        for version in 4..=6 {
            let groups = [&group, &nameless, &group];
            let keys = groups.map(|group| group.id.as_str());
            let coordinators = asked.call(version, &find_coordinators(&keys)).coordinators;
            assert_eq!(coordinators.iter().map(|found| found.key.as_str()).collect::<Vec<_>>(), keys);
            for (found, group) in coordinators.iter().zip(groups) {
                assert_eq!(
                    (found.error_code, found.node_id, routes::address(&found.host, found.port)),
                    expected(group)
                );
            }
        }
    }
}

#[test]
fn an_unknown_kind_of_coordinator_is_invalid() {
    let found = only(Client::start().ask(&find_coordinators(&["a"]).with_key_type(9)).coordinators);
    assert_eq!((found.error_code, found.node_id.0, found.port), (INVALID_REQUEST, -1, -1));
}

#[test]
fn log_dirs_give_the_size_of_each_partition_asked_for() {
    let client = Client::start();
    let topic = client.topic(2);
    let batch = Batch::of(["a", "b"]);
    client.write(&topic, 1, &batch);
    let size = batch.encode().len() as i64;
    let sizes = |version, topics| {
        let reply = client.call(version, &DescribeLogDirsRequest::default().with_topics(topics));
        let dir = only(reply.results);
        assert_eq!((reply.error_code, dir.error_code, dir.log_dir.starts_with('/')), (NONE, NONE, true));
        assert!(version < 4 || (1..=dir.total_bytes).contains(&dir.usable_bytes));
        let own = dir.topics.iter().filter(|found| found.name.as_str() == topic.name).flat_map(|t| &t.partitions);
        sorted(own.map(|partition| (partition.partition_index, partition.partition_size)))
    };
    for version in versions::<DescribeLogDirsRequest>() {
        let some = DescribableLogDirTopic::default().with_topic(text(&topic.name)).with_partitions(vec![1, 7]);
        assert_eq!(sizes(version, Some(vec![some])), [(1, size)]);
        assert_eq!(sizes(version, Some(vec![])), []);
    }
    assert_eq!(sizes(5, None), [(0, 0), (1, size)]);
}

#[test]
fn acls_are_disabled() {
    let client = Client::start();
    let any = DescribeAclsRequest::default().with_resource_type_filter(1).with_operation(1).with_permission_type(1);
    for version in versions::<DescribeAclsRequest>() {
        let reply = client.call(version, &any);
        assert_eq!((reply.error_code, reply.resources), (SECURITY_DISABLED, vec![]));
    }
}

#[test]
fn every_operation_is_authorized_for_those_who_ask() {
    // One bit for each ACL operation that applies to the kind of resource.
    const ON_TOPIC: i32 = 0b1101_1111_1000;
    const ON_CLUSTER: i32 = 0b1_1111_1010_0000;
    const ON_GROUP: i32 = 0b1101_0100_1000;
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    group.commit(&topic, 1);
    for asked in [true, false] {
        let expected = |operations| if asked { operations } else { i32::MIN };
        let request = metadata(&[&topic.name])
            .with_include_topic_authorized_operations(asked)
            .with_include_cluster_authorized_operations(asked);
        let reply = client.call(10, &request);
        assert_eq!(reply.topics[0].topic_authorized_operations, expected(ON_TOPIC));
        assert_eq!(reply.cluster_authorized_operations, expected(ON_CLUSTER));
        let reply = client.ask(&DescribeClusterRequest::default().with_include_cluster_authorized_operations(asked));
        assert_eq!(reply.cluster_authorized_operations, expected(ON_CLUSTER));
        let reply = client.ask(&describe_groups(&[&group.id]).with_include_authorized_operations(asked));
        assert_eq!(reply.groups[0].authorized_operations, expected(ON_GROUP));
    }
    let topics = vec![TopicRequest::default().with_name(text(&topic.name))];
    let reply = client.ask(&DescribeTopicPartitionsRequest::default().with_topics(topics));
    assert_eq!(reply.topics[0].topic_authorized_operations, ON_TOPIC);
}
