//! Describing, listing, deleting and configuring consumer groups.

use consumer_group_describe_response::Assignment;

use crate::support::*;

fn shown(assignment: Assignment) -> Vec<(Uuid, String, Vec<i32>)> {
    let topics = assignment.topic_partitions.into_iter();
    topics.map(|topic| (topic.topic_id, topic.topic_name.to_string(), sorted(topic.partitions))).collect()
}

#[test]
fn the_protocol_is_advertised() {
    let request =
        ApiVersionsRequest::default().with_client_software_name(text("test")).with_client_software_version(text("1"));
    let reply = Client::start().ask(&request);
    for api in [ApiKey::ConsumerGroupHeartbeat, ApiKey::ConsumerGroupDescribe] {
        let found = reply.api_keys.iter().find(|found| found.api_key == api as i16).unwrap();
        assert_eq!((found.min_version, found.max_version), (0, 1));
    }
    let feature = reply.finalized_features.iter().find(|feature| &feature.name == "group.version").unwrap();
    assert_eq!(feature.max_version_level, 1);
}

#[test]
fn every_version_describes_a_stable_group() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let mut member = group.consumer(&[&topic]).instance("a");
    member.request.rack_id = Some(text("rack"));
    let [member] = group.settled([member]);
    for version in versions::<ConsumerGroupDescribeRequest>() {
        let request = describe_consumer_groups(&[&group.id]).with_include_authorized_operations(version == 1);
        let found = only(client.call(version, &request).groups);
        assert_eq!((found.error_code, found.group_state.as_str(), found.group_id), (NONE, "Stable", text(&group.id)));
        assert_eq!([found.group_epoch, found.assignment_epoch], [member.epoch; 2]);
        assert_eq!(found.authorized_operations, if version == 1 { 0b1101_0100_1000 } else { i32::MIN });
        let found = only(found.members);
        assert_eq!([&*found.member_id, &found.client_id, &found.client_host], [&member.id(), "test", "/127.0.0.1"]);
        assert_eq!([found.instance_id, found.rack_id], [Some(text("a")), Some(text("rack"))]);
        assert_eq!((found.member_epoch, found.member_type), (member.epoch, if version == 1 { 1 } else { -1 }));
        assert_eq!(Some(found.subscribed_topic_names), names(&[&topic]));
        let all = [(topic.id, topic.name.clone(), vec![0, 1])];
        assert_eq!([shown(found.assignment), shown(found.target_assignment)], [all.clone(), all]);
    }
}

#[test]
fn a_member_that_waits_for_a_partition_shows_it_only_in_its_target() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let ([mut owner], mut waiter) = (group.settled([group.consumer(&[&topic])]), group.consumer(&[&topic]));
    waiter.join();
    owner.await_count(1);
    let found = group.inspect();
    assert_eq!(found.group_state.as_str(), "Reconciling");
    let found = found.members.into_iter().find(|member| member.member_id.as_str() == waiter.id()).unwrap();
    assert_eq!((shown(found.assignment), only(shown(found.target_assignment)).2.len()), (vec![], 1));
}

#[test]
fn each_describe_request_knows_only_its_own_kind_of_group() {
    let client = Client::start();
    let (consumer, classic, unknown) = (client.group(), client.group(), client.group());
    let _members = (consumer.settled([consumer.consumer(&[])]), classic.stable([classic.member()]));
    let found = client.ask(&describe_consumer_groups(&[&consumer.id, &classic.id, &unknown.id, ""])).groups;
    let expected = [
        (&*consumer.id, NONE),
        (&classic.id, GROUP_ID_NOT_FOUND),
        (&unknown.id, GROUP_ID_NOT_FOUND),
        ("", INVALID_GROUP_ID),
    ];
    assert_eq!(sorted(found.iter().map(|group| (group.group_id.as_str(), group.error_code))), sorted(expected));
    for (version, error) in [(5, NONE), (6, GROUP_ID_NOT_FOUND)] {
        let found = only(client.call(version, &describe_groups(&[&consumer.id])).groups);
        assert_eq!((found.error_code, found.group_state.as_str(), found.members), (error, "Dead", vec![]));
    }
}

#[test]
fn a_group_is_listed_by_type_and_deleted_once_empty() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let [member] = group.settled([group.consumer(&[&topic])]);
    let of_type = |name| group.listing(&ListGroupsRequest::default().with_types_filter(vec![text(name)]));
    assert_eq!((of_type("Consumer").as_deref(), of_type("classic")), (Some("Stable/consumer/consumer"), None));
    assert_eq!([member.commit(&topic, 0, member.epoch), group.delete()], [NONE, NON_EMPTY_GROUP]);
    assert_eq!((member.error_at(LEAVE), of_type("consumer").as_deref()), (NONE, Some("Empty/consumer/consumer")));
    assert_eq!((group.delete(), of_type("consumer"), group.offset(&topic)), (NONE, None, -1));
    assert_eq!(member.error_at(member.epoch), GROUP_ID_NOT_FOUND);
}

#[test]
fn an_operator_removes_a_member_with_leave_group() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let [mut removed, mut other] = group.settled([(); 2].map(|()| group.consumer(&[&topic])));
    assert_eq!([group.member().claiming(&removed.id(), 0).leave(), removed.heartbeat()], [NONE, UNKNOWN_MEMBER_ID]);
    other.await_holding(&partitions(&topic, 0..2));
}

#[test]
fn a_groups_config_overrides_the_brokers_and_reaches_its_members() {
    let client = Client::start();
    let group = client.group();
    let session = || {
        let config = client.config(GROUP, &group.id, "consumer.session.timeout.ms");
        (config.value.unwrap().to_string(), config.config_source)
    };
    assert_eq!(session(), ("45000".into(), FROM_DEFAULT));
    let [mut member] = group.settled([group.consumer(&[])]);
    let changes = [(SET, "consumer.session.timeout.ms", "50000"), (SET, "consumer.heartbeat.interval.ms", "7000")];
    assert_eq!(client.change(GROUP, &group.id, &changes), NONE);
    until(("50000".to_owned(), FROM_GROUP), session);
    until(7000, || member.send(member.beat()).heartbeat_interval_ms);
    assert_ne!(client.group().consumer(&[]).join().heartbeat_interval_ms, 7000);
    assert_eq!(client.change(GROUP, &group.id, &changes.map(|(_, key, _)| (DELETE, key, ""))), NONE);
    until(("45000".to_owned(), FROM_DEFAULT), session);
}

#[test]
fn a_groups_config_must_lie_within_the_brokers_bounds() {
    let client = Client::start();
    let (session, interval) = ("consumer.session.timeout.ms", "consumer.heartbeat.interval.ms");
    for changes in [
        &[(SET, session, "99")][..],
        &[(SET, session, "60001")],
        &[(SET, interval, "49")],
        &[(SET, interval, "15001")],
        &[(SET, session, "1000"), (SET, interval, "1000")],
        &[(SET, session, "soon")],
        &[(SET, "no.such.key", "1")],
    ] {
        assert_eq!(client.change(GROUP, &unique("group"), changes), INVALID_CONFIG, "{changes:?}");
    }
    assert_eq!(client.change(GROUP, "", &[(SET, session, "50000")]), INVALID_REQUEST);
    assert_eq!(only(client.ask(&describe_configs(GROUP, "", &[])).results).error_code, INVALID_REQUEST);
}
