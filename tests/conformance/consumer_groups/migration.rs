//! One group id under both protocols: upgrades, mixed groups and rollbacks.

use bytes::Buf;
use kafka_protocol::protocol::Decodable;

use crate::support::*;

fn assignment(topic: &Topic, indexes: &[i32]) -> ConsumerProtocolAssignment {
    let topic = consumer_protocol_assignment::TopicPartition::default().with_topic(text(&topic.name));
    ConsumerProtocolAssignment::default().with_assigned_partitions(vec![topic.with_partitions(indexes.to_vec())])
}

fn indexes(mut assignment: Bytes) -> Vec<i32> {
    let version = assignment.get_i16();
    let topics = ConsumerProtocolAssignment::decode(&mut assignment, version).unwrap().assigned_partitions;
    sorted(topics.into_iter().flat_map(|topic| topic.partitions))
}

/// Makes `member` the only one of a classic group, with `assignment`.
fn leading(group: &Group, member: Member, assignment: &ConsumerProtocolAssignment) -> Member {
    let [member] = group.completing([member]);
    assert_eq!(member.sync_with(&[(member.id(), embedded(assignment))]).error_code, NONE);
    member
}

/// Rejoins a consumer group while still owning `owned`, and returns the broker's assignment.
fn rejoin(member: &mut Member, topic: &Topic, owned: &[i32]) -> Vec<i32> {
    let owned = consumer_protocol_subscription::TopicPartition::default().with_partitions(owned.to_vec());
    let mut wishes = ConsumerProtocolSubscription::default().with_topics(vec![text(&topic.name)]);
    wishes.owned_partitions.extend((!owned.partitions.is_empty()).then(|| owned.with_topic(text(&topic.name))));
    member.request.protocols[0].metadata = embedded(&wishes);
    let reply = member.join();
    assert_eq!((reply.error_code, reply.leader.as_str(), reply.members), (NONE, "", vec![]));
    assert_eq!(reply.protocol_name.as_deref(), Some("range"));
    let reply = member.sync();
    assert_eq!(reply.error_code, NONE);
    indexes(reply.assignment)
}

/// A classic member that owns both partitions of a topic, and the newcomer that has just upgraded its group.
fn upgraded(group: &Group, classic: Member) -> (Topic, Member, Consumer) {
    let topic = group.client.topic(2);
    let classic = leading(group, classic.subscribed(&topic), &assignment(&topic, &[0, 1]));
    let mut consumer = group.consumer(&[&topic]);
    assert_eq!(consumer.join().error_code, NONE);
    until((NONE, REBALANCE_IN_PROGRESS), || (consumer.heartbeat(), classic.heartbeat()));
    until(true, || consumer.heartbeat() == NONE && group.inspect().group_state.as_str() == "Reconciling");
    (topic, classic, consumer)
}

#[test]
fn an_empty_group_changes_type_either_way_and_keeps_its_offsets() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let listing = || (group.listing(&ListGroupsRequest::default()).unwrap(), group.offset(&topic));
    assert_eq!(group.commit(&topic, 7), NONE);
    let [consumer] = group.settled([group.consumer(&[&topic])]);
    assert_eq!(listing(), ("Stable/consumer/consumer".into(), 7));
    assert_eq!(consumer.error_at(LEAVE), NONE);
    let [classic] = group.stable([group.member().protocol_type("connect")]);
    assert_eq!(listing(), ("Stable/classic/connect".into(), 7));
    assert_eq!([classic.leave(), group.consumer(&[]).join().error_code], [NONE; 2]);
}

#[test]
fn an_eager_classic_member_gives_up_a_partition_by_rejoining() {
    let group = Client::start().group();
    let (topic, mut classic, mut consumer) = upgraded(&group, group.member());
    let types = group.inspect().members.into_iter().map(|member| (member.member_type, member.member_id.to_string()));
    assert_eq!(sorted(types), [(0, classic.id()), (1, consumer.id())]);
    assert_eq!((consumer.held.len(), classic.commit(&topic, 1)), (0, NONE));
    let kept = only(rejoin(&mut classic, &topic, &[]));
    consumer.await_holding(&partitions(&topic, [1 - kept]));
    assert_eq!((classic.heartbeat(), classic.generation), (NONE, consumer.epoch));
}

#[test]
fn a_cooperative_classic_member_gives_up_a_partition_in_two_rounds() {
    let group = Client::start().group();
    let (topic, mut classic, mut consumer) = upgraded(&group, group.member());
    let kept = only(rejoin(&mut classic, &topic, &[0, 1]));
    assert_eq!((classic.generation, consumer.heartbeat(), consumer.held.len()), (1, NONE, 0));
    assert_eq!(rejoin(&mut classic, &topic, &[kept]), [kept]);
    consumer.await_holding(&partitions(&topic, [1 - kept]));
}

#[test]
fn a_classic_member_sees_only_classic_errors() {
    let group = Client::start().group();
    let (topic, mut classic, consumer) = upgraded(&group, group.member());
    rejoin(&mut classic, &topic, &[]);
    let ahead = group.member().claiming(&classic.id(), classic.generation + 1);
    assert_eq!([ahead.heartbeat(), ahead.sync().error_code, ahead.commit(&topic, 1)], [ILLEGAL_GENERATION; 3]);
    assert_eq!(group.client.commit_at(2, &classic.commit_request(&topic, 1)), NONE);
    for id in ["stranger", &consumer.id()] {
        let other = group.member().claiming(id, consumer.epoch);
        assert_eq!([other.heartbeat(), other.sync().error_code], [UNKNOWN_MEMBER_ID; 2], "{id}");
    }
    for misfit in [group.member().protocol_type("connect"), group.member().offering(&["other"])] {
        assert_eq!(misfit.version(3).try_join().error_code, INCONSISTENT_GROUP_PROTOCOL);
    }
}

#[test]
fn a_classic_member_joins_a_consumer_group_and_is_called_back_for_its_share() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let ([mut consumer], mut classic) = (group.settled([group.consumer(&[&topic])]), group.member());
    assert!(rejoin(&mut classic, &topic, &[]).is_empty());
    consumer.await_count(1);
    consumer.comply();
    assert_eq!(classic.heartbeat(), REBALANCE_IN_PROGRESS);
    assert_eq!(rejoin(&mut classic, &topic, &[]), [1 - consumer.held.first().unwrap().1]);
    assert_eq!(classic.leave(), NONE);
    consumer.await_holding(&partitions(&topic, 0..2));
}

#[test]
fn a_classic_member_that_does_not_rejoin_goes_at_its_rebalance_timeout() {
    let group = Client::start().group();
    let (topic, classic, mut consumer) = upgraded(&group, group.member().rebalance(SHORT_MS));
    until(UNKNOWN_MEMBER_ID, || classic.heartbeat());
    consumer.await_holding(&partitions(&topic, 0..2));
}

#[test]
fn a_classic_member_keeps_its_own_session_timeout() {
    let group = Client::start().group();
    let (topic, classic, mut consumer) = upgraded(&group, group.member().session(SHORT_MS));
    consumer.await_holding(&partitions(&topic, 0..2));
    assert_eq!(classic.heartbeat(), UNKNOWN_MEMBER_ID);
}

#[test]
fn the_group_turns_classic_again_when_its_last_new_member_leaves() {
    let group = Client::start().group();
    let (topic, mut classic, consumer) = upgraded(&group, group.member());
    let kept = rejoin(&mut classic, &topic, &[]);
    assert_eq!([classic.commit(&topic, 7), consumer.error_at(LEAVE)], [NONE; 2]);
    assert_eq!((group.inspect().error_code, group.state().as_str()), (GROUP_ID_NOT_FOUND, "PreparingRebalance"));
    assert_eq!(indexes(only(group.describe().members).member_assignment), kept);
    assert_eq!(classic.heartbeat(), REBALANCE_IN_PROGRESS);
    let (before, reply) = (classic.generation, classic.join());
    assert_eq!((roster(&reply), reply.leader, group.offset(&topic)), (ids([&classic]), text(classic.id()), 7));
    assert!(classic.generation > before);
}

#[test]
fn an_upgrade_answers_the_joins_that_were_waiting() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let _leader = leading(&group, group.member().subscribed(&topic), &assignment(&topic, &[0, 1]));
    let mut waiting = group.disturb(group.member().subscribed(&topic));
    assert_eq!(group.consumer(&[&topic]).join().error_code, NONE);
    assert_eq!([waiting.joined().error_code, waiting.join().error_code], [REBALANCE_IN_PROGRESS, NONE]);
}

#[test]
fn a_group_that_the_broker_cannot_read_is_not_upgraded() {
    let client = Client::start();
    let topic = client.topic(1);
    let plain = assignment(&topic, &[0]);
    for (protocol_type, metadata, assignment) in [
        ("connect", subscription(&[&topic.name]), plain.clone()),
        ("consumer", "?".into(), plain.clone()),
        // A custom assignor's data would be lost.
        ("consumer", subscription(&[&topic.name]), plain.with_user_data(Some("custom".into()))),
    ] {
        let group = client.group();
        let classic = leading(&group, group.member().protocol_type(protocol_type).metadata(metadata), &assignment);
        assert_eq!(group.consumer(&[&topic]).join().error_code, GROUP_ID_NOT_FOUND, "{:?}", classic.request);
        assert_eq!((classic.heartbeat(), group.state().as_str()), (NONE, "Stable"));
    }
}

#[test]
fn a_static_member_changes_protocol_at_a_restart_and_keeps_its_partitions() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let old = leading(&group, group.instance("a").subscribed(&topic), &assignment(&topic, &[0, 1]));
    let mut new = group.consumer(&[&topic]).instance("a");
    assert_eq!((new.join().error_code, &new.held), (NONE, &partitions(&topic, 0..2)));
    assert_eq!((old.heartbeat(), group.consumer_ids()), (FENCED_INSTANCE_ID, vec![new.id()]));

    assert_eq!(new.error_at(LEAVE_FOR_NOW), NONE);
    let mut back = group.instance("a").subscribed(&topic);
    assert_eq!(back.join().error_code, NONE);
    assert_eq!(indexes(back.sync().assignment), [0, 1]);
    assert_eq!((group.state().as_str(), group.member_ids()), ("Stable", ids([&back])));
}
