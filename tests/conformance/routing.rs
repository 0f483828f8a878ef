//! Which broker may be asked what. On a single node, the right one is the only one.

use crate::support::*;

/// Each broker, once it knows of every topic so far, with NONE for the client's own and `error` for the others.
fn each_broker(client: &Client, error: i16) -> impl Iterator<Item = (Client, i16)> {
    client.on_each().into_iter().map(move |other| {
        other.catch_up();
        let expected = if other.node_id() == client.node_id() { NONE } else { error };
        (other, expected)
    })
}

#[test]
fn only_the_leader_serves_a_partition() {
    let client = Client::start();
    let topic = client.topic(1);
    for (asked, error) in each_broker(&client, NOT_LEADER_OR_FOLLOWER) {
        assert_eq!(asked.offer(&topic, Batch::of(["a"]).encode()).error_code, error);
        assert_eq!(listed(asked.ask(&list_offsets(&topic, 0, LATEST))).error_code, error);
        assert_eq!(asked.trim(&topic, 0).0, error);
        // From v11, Kafka's followers serve consumers too.
        assert_eq!(fetched(asked.call(10, &patient(fetch(&topic, &[(0, 0)])))).error_code, error);
    }
    assert_eq!(client.bounds(&topic), (0, 1));
}

#[test]
fn a_refused_producer_is_told_the_leader_and_its_address() {
    let client = Client::start();
    let topic = client.topic(1);
    let epoch = client.metadata(&topic.name).partitions[0].leader_epoch;
    for (asked, error) in each_broker(&client, NOT_LEADER_OR_FOLLOWER) {
        let reply = asked.ask(&produce(&topic, [(0, Batch::of(["a"]).encode())]));
        let told: Vec<_> = reply.node_endpoints.iter().map(|node| routes::address(&node.host, node.port)).collect();
        let leader = produced(reply).current_leader;
        let expected = match error {
            NONE => (BrokerId(-1), -1, vec![]),
            _ => (client.node_id(), epoch, vec![client.address().to_owned()]),
        };
        assert_eq!((leader.leader_id, leader.leader_epoch, told), expected);
    }
}

/// Kafka's followers serve consumers, so this one is refused for its old epoch, where there is such a one.
#[test]
fn a_refused_fetch_is_told_the_leader_and_its_address() {
    let client = Client::start();
    let topic = client.topic(2);
    let epoch = client.metadata(&topic.name).partitions[0].leader_epoch;
    let mut request = fetch(&topic, &[(0, 0), (1, 0)]);
    request.topics[0].partitions.iter_mut().for_each(|partition| partition.current_leader_epoch = (epoch - 1).max(0));
    let reply = client.ask(&request);
    let told: Vec<_> = reply.node_endpoints.iter().map(|node| routes::address(&node.host, node.port)).collect();
    assert_eq!(told, Vec::from_iter((epoch > 0).then(|| client.address())));
    for partition in only(reply.responses).partitions {
        let expected =
            if epoch > 0 { (FENCED_LEADER_EPOCH, client.node_id(), epoch) } else { (NONE, BrokerId(-1), -1) };
        let leader = partition.current_leader;
        assert_eq!((partition.error_code, leader.leader_id, leader.leader_epoch), expected);
    }
}

#[test]
fn a_request_for_partitions_of_several_leaders_is_served_in_part() {
    let client = Client::start();
    let brokers = client.on_each();
    let replicas: Vec<_> = brokers.iter().map(Client::replicas).collect();
    let assignments: Vec<_> = (0..).zip(replicas.iter().map(Vec::as_slice)).collect();
    let created = only(client.ask(&create_topics([assign(new_topic(&unique("topic"), 1, &[]), &assignments)])).topics);
    let topic = Topic { name: created.name.to_string(), id: created.topic_id };
    let request = produce(&topic, assignments.iter().map(|&(index, _)| (index, Batch::of(["a"]).encode())));
    for (own, broker) in (0..).zip(&brokers) {
        until(NONE, || broker.fetch(&topic, own, 0).error_code);
        let results = only(broker.ask(&request).responses).partition_responses;
        let expected = |index| if index == own { (index, NONE, 0) } else { (index, NOT_LEADER_OR_FOLLOWER, -1) };
        assert_eq!(
            sorted(results.iter().map(|result| (result.index, result.error_code, result.base_offset))),
            (0..brokers.len() as i32).map(expected).collect::<Vec<_>>()
        );
    }
}

#[test]
fn only_the_coordinator_serves_a_group() {
    let client = Client::start();
    let topic = client.topic(1);
    for (asked, error) in each_broker(&client, NOT_COORDINATOR) {
        let real = client.group();
        let [mut member] = real.stable([real.member()]);
        member.client = asked.another();
        let group = Group { client: asked, ..real };
        let fetch_error = only(group.client.ask(&offset_fetch_all(&group.id)).groups).error_code;
        assert_eq!([member.heartbeat(), member.sync().error_code, member.commit(&topic, 1), fetch_error], [error; 4]);
        assert_eq!([group.describe().error_code, member.try_join().error_code, member.leave()], [error; 3]);
        assert_eq!(group.listing(&ListGroupsRequest::default()).is_some(), error == NONE);
        assert_eq!(group.delete(), error);
        assert_eq!(group.delete_offset(&topic, 0), if error == NONE { GROUP_ID_NOT_FOUND } else { error });

        let join = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(text(client.group().id))
            .with_member_id(text(unique("member")))
            .with_rebalance_timeout_ms(LONG_MS)
            .with_subscribed_topic_names(Some(vec![]))
            .with_topic_partitions(Some(vec![]));
        assert_eq!(group.client.ask(&join).error_code, error);
        let describe = ConsumerGroupDescribeRequest::default().with_group_ids(vec![join.group_id]);
        assert_eq!(only(group.client.ask(&describe).groups).error_code, error);
    }
}

#[test]
fn every_broker_takes_changes_and_every_broker_shows_them() {
    let brokers = Client::start().on_each();
    for client in &brokers {
        let topic = client.topic(1);
        client.grow(&topic, 2);
        assert_eq!(client.change(TOPIC, &topic.name, &[(SET, "flush.ms", "5")]), NONE);
        let unasked = unique("topic");
        client.ask(&metadata(&[&unasked]).with_allow_auto_topic_creation(true));
        for other in &brokers {
            until(["flush.ms=5"], || other.overrides(&topic.name));
            assert_eq!(other.metadata(&topic.name), client.metadata(&topic.name));
            until(1, || other.metadata(&unasked).partitions.len());
        }
        client.delete(&topic);
        for other in &brokers {
            until(UNKNOWN_TOPIC_OR_PARTITION, || other.metadata(&topic.name).error_code);
        }
    }
}

#[test]
fn of_brokers_that_race_to_create_a_topic_one_wins() {
    let (brokers, request) = (Client::start().on_each(), create_topics([new_topic(&unique("topic"), 1, &[])]));
    brokers.iter().for_each(|broker| broker.send(7, &request));
    let errors = sorted(brokers.iter().map(|broker| only(broker.receive::<CreateTopicsRequest>().topics).error_code));
    assert_eq!(errors, [vec![NONE], vec![TOPIC_ALREADY_EXISTS; brokers.len() - 1]].concat());
}

#[test]
fn no_two_brokers_give_out_the_same_producer_id() {
    let brokers = Client::start().on_each();
    // More than a block of ids from each.
    let mut ids = sorted((0..1_100).flat_map(|_| brokers.iter().map(Client::producer_id)));
    ids.dedup();
    assert_eq!(ids.len(), 1_100 * brokers.len());
}
