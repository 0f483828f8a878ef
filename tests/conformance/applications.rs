//! What well-known applications ask as they start, in their own order, and what they need of the answers.

use describe_configs_request::DescribeConfigsResource;
use describe_topic_partitions_request::TopicRequest;
use describe_topic_partitions_response::DescribeTopicPartitionsResponseTopic;

use crate::support::*;

/// The Java client's admin calls.
impl Client {
    fn list_topics(&self) -> Vec<String> {
        let topics = self.ask(&metadata(&[]).with_topics(None)).topics;
        topics.into_iter().map(|topic| topic.name.unwrap().to_string()).collect()
    }

    fn describe_topic(&self, name: &str) -> DescribeTopicPartitionsResponseTopic {
        let topics = vec![TopicRequest::default().with_name(text(name))];
        let topic = only(self.ask(&DescribeTopicPartitionsRequest::default().with_topics(topics)).topics);
        assert_eq!(topic.error_code, NONE, "{name}");
        topic
    }

    /// They ask for all of a resource's configs, and pick from them.
    fn pick_configs<const N: usize>(&self, kind: i8, name: &str, keys: [&str; N]) -> [String; N] {
        let resource = DescribeConfigsResource::default().with_resource_type(kind).with_resource_name(text(name));
        let request = DescribeConfigsRequest::default().with_resources(vec![resource.with_configuration_keys(None)]);
        let result = only(self.ask(&request.with_include_synonyms(true)).results);
        assert_eq!(result.error_code, NONE);
        let value = |key| result.configs.iter().find(|config| config.name.as_str() == key)?.value.clone();
        keys.map(|key| value(key).unwrap_or_else(|| panic!("{name} has no {key}")).to_string())
    }

    /// A topic of one partition, which a rival instance is too late to create. Also gives a socket to its leader.
    fn create_store(&self, replicas: i16, configs: &[(&str, &str)]) -> (Topic, Client) {
        let name = unique("store");
        assert!(!self.list_topics().contains(&name));
        let request = create_topics([new_topic(&name, 1, configs).with_replication_factor(replicas)]);
        let (created, rival) = (only(self.ask(&request).topics), only(self.ask(&request).topics));
        assert_eq!((created.error_code, rival.error_code), (NONE, TOPIC_ALREADY_EXISTS));
        until(true, || self.list_topics().contains(&name));
        assert_eq!(self.describe_topic(&name).partitions.len(), 1);
        let topic = Topic { name, id: created.topic_id };
        let leader = self.on_leader(&topic, 0);
        (topic, leader)
    }
}

/// From `ReactiveAdminClient`, `StatisticsService` and `ScrapedClusterState`. An error in most of these shows the whole
/// cluster as offline.
#[test]
fn kafka_ui_reads_the_whole_cluster() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    client.write(&topic, 0, &Batch::of(["a", "b"]));
    let [member] = group.stable([group.member().subscribed(&topic)]);
    assert_eq!(member.commit(&topic, 1), NONE);

    let cluster = client.ask(&DescribeClusterRequest::default().with_include_cluster_authorized_operations(true));
    assert!(cluster.error_code == NONE && !cluster.cluster_id.is_empty() && cluster.cluster_authorized_operations > 0);
    let (controller, id) = (client.on(cluster.controller_id), cluster.controller_id.0.to_string());
    assert_eq!(controller.pick_configs(BROKER, &id, ["delete.topic.enable"]), ["true"]);
    let features = client.call(4, &api_versions("apache-kafka-java")).finalized_features;
    assert!(features.iter().any(|feature| feature.name.as_str() == "metadata.version"));
    let any = DescribeAclsRequest::default().with_resource_type_filter(1).with_operation(1).with_permission_type(1);
    assert_eq!(client.ask(&any.with_pattern_type_filter(1)).error_code, SECURITY_DISABLED);
    let log = describe_quorum_request::TopicData::default().with_topic_name(text("__cluster_metadata"));
    let request = DescribeQuorumRequest::default().with_topics(vec![log.with_partitions(vec![Default::default()])]);
    let quorum = only(only(client.ask(&request).topics).partitions);
    assert!(quorum.error_code == NONE && quorum.current_voters.iter().any(|it| it.replica_id == quorum.leader_id));

    let mut groups = Vec::new();
    for broker in client.on_each() {
        let dirs = broker.ask(&DescribeLogDirsRequest::default().with_topics(None));
        assert_eq!((dirs.error_code, only(dirs.results).error_code), (NONE, NONE));
        until(NONE, || {
            let listed = broker.ask(&ListGroupsRequest::default());
            groups.extend(listed.groups.iter().map(|group| group.group_id.to_string()));
            listed.error_code
        });
    }
    assert!(groups.contains(&group.id));

    // Internal topics are asked about like any other.
    let (listed_topics, offsets) = (client.list_topics(), Topic::named("__consumer_offsets"));
    for (topic, policy) in [(&topic, "delete"), (&offsets, "compact")] {
        assert!(listed_topics.contains(&topic.name));
        assert_eq!(client.pick_configs(TOPIC, &topic.name, ["cleanup.policy"]), [policy]);
        for partition in client.describe_topic(&topic.name).partitions.iter().map(|it| it.partition_index) {
            let leader = client.on_leader(topic, partition);
            let [start, end] =
                [EARLIEST, LATEST].map(|at| listed(leader.ask(&list_offsets(topic, partition, at))).offset);
            assert!((0..=end).contains(&start), "{}-{partition}: {start} to {end}", topic.name);
        }
    }

    // The admin client tries the newer API first, and falls back on this error alone.
    let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![text(&group.id)]);
    assert_eq!(only(client.ask(&request).groups).error_code, GROUP_ID_NOT_FOUND);
    assert_eq!((group.state().as_str(), group.member_ids()), ("Stable", vec![member.id()]));
    let committed = only(only(only(client.ask(&offset_fetch_all(&group.id)).groups).topics).partitions);
    assert_eq!((committed.partition_index, committed.committed_offset), (0, 1));
}

fn api_versions(software: &str) -> ApiVersionsRequest {
    ApiVersionsRequest::default().with_client_software_name(text(software)).with_client_software_version(text("1"))
}

/// From `KafkaStore` and `SchemaRegistryCoordinator`.
#[test]
fn schema_registry_opens_its_store_and_elects_a_leader() {
    let client = Client::start();
    let replicas = client.ask(&DescribeClusterRequest::default()).brokers.len().min(3);
    let (topic, leader) = client.create_store(replicas as i16, &[("cleanup.policy", "compact")]);
    assert_eq!(client.describe_topic(&topic.name).partitions[0].replica_nodes.len(), replicas);
    assert_eq!(client.pick_configs(TOPIC, &topic.name, ["cleanup.policy"]), ["compact"]);

    // It finds the end of the store by writing a record with no value, and reading up to it.
    let noop = Record::tombstone(r#"{"keytype":"NOOP","magic":0}"#);
    assert_eq!(leader.write(&topic, 0, &Batch::new([noop.clone()])), 0);
    assert_eq!(records(&leader.fetch(&topic, 0, 0)), [noop]);

    // The election is a group whose metadata and assignments are JSON.
    let group = client.group();
    let identity = |host| Bytes::from(format!(r#"{{"host":"{host}","port":8081,"master_eligibility":true}}"#));
    let instance = |host| group.member().protocol_type("sr").offering(&["v0"]).metadata(identity(host));
    let [first, mut second] = group.stable([instance("a"), instance("b")]);
    let described = group.describe();
    assert_eq!((described.protocol_type.as_str(), described.protocol_data.as_str()), ("sr", "v0"));
    assert_eq!(sorted(described.members.into_iter().map(|it| it.member_metadata)), ["a", "b"].map(identity));
    assert_eq!((first.leave(), second.heartbeat()), (NONE, REBALANCE_IN_PROGRESS));
    let joined = second.join();
    assert_eq!((joined.leader.to_string(), only(joined.members).metadata), (second.id(), identity("b")));
}

/// From `KafkaSchemaHistory`. What it asks through Kafka Connect is in `tests/clients`.
#[test]
fn debezium_creates_checks_and_recovers_its_schema_history() {
    let client = Client::start();
    let [replicas] = client.pick_configs(BROKER, &client.node_id().0.to_string(), ["default.replication.factor"]);
    assert!(replicas.parse::<i16>().unwrap() >= 1);
    let forever = i64::MAX.to_string();
    let configs = [("cleanup.policy", "delete"), ("retention.ms", &forever), ("retention.bytes", "-1")];
    let (topic, leader) = client.create_store(-1, &configs);
    assert_eq!(client.pick_configs(TOPIC, &topic.name, configs.map(|(key, _)| key)), configs.map(|(_, value)| value));

    // To Debezium, a history exists once its topic holds a record.
    assert_eq!(leader.bounds(&topic), (0, 0));
    leader.write(&topic, 0, &Batch::of(["CREATE TABLE a"]));
    assert_eq!(leader.bounds(&topic), (0, 1));

    // It recovers in a group that never commits, and so always starts from the beginning.
    let group = client.group();
    let [member] = group.stable([group.member().subscribed(&topic)]);
    assert_eq!(group.offset(&topic), -1);
    assert_eq!(values(&leader.fetch(&topic, 0, 0)), ["CREATE TABLE a"]);
    assert_eq!(member.leave(), NONE);
}
