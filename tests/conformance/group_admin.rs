//! DescribeGroups, ListGroups, DeleteGroups and OffsetDelete.

use crate::support::*;

fn filtered(states: &[&str], types: &[&str]) -> ListGroupsRequest {
    let texts = |names: &[&str]| names.iter().copied().map(text).collect();
    ListGroupsRequest::default().with_states_filter(texts(states)).with_types_filter(texts(types))
}

#[test]
fn every_version_describes_a_stable_group() {
    let client = Client::start();
    let group = client.group();
    let [member] = group.stable([group.instance("a").metadata("wishes")]);
    for version in versions::<DescribeGroupsRequest>() {
        let found = only(client.call(version, &describe_groups(&[&group.id])).groups);
        assert_eq!((found.error_code, found.group_id.as_str()), (NONE, group.id.as_str()));
        assert_eq!([&*found.group_state, &found.protocol_type, &found.protocol_data], ["Stable", "consumer", "range"]);
        let found = only(found.members);
        assert_eq!([&*found.member_id, &found.client_id, &found.client_host], [&member.id(), "test", "/127.0.0.1"]);
        assert_eq!(found.group_instance_id.as_deref(), (version >= 4).then_some("a"));
        assert_eq!((found.member_metadata, found.member_assignment), ("wishes".into(), member.id().into()));
    }
}

#[test]
fn an_unknown_group_is_dead_and_from_v6_not_found() {
    let client = Client::start();
    let group = client.group();
    for version in versions::<DescribeGroupsRequest>() {
        let found = only(client.call(version, &describe_groups(&[&group.id])).groups);
        assert_eq!(found.error_code, if version < 6 { NONE } else { GROUP_ID_NOT_FOUND });
        assert_eq!([&*found.group_state, &found.protocol_type, &found.protocol_data], ["Dead", "", ""]);
        assert_eq!((found.group_id, found.members), (text(&group.id), vec![]));
    }
}

#[test]
fn outside_stable_only_the_previous_assignments_show() {
    let group = Client::start().lasting_group();
    let [mut old] = group.stable([group.member()]);
    let previous = Bytes::from(old.id());
    let assert_shows = |state: &str, assignments: &[Bytes]| {
        let found = group.describe();
        assert_eq!([&*found.group_state, &found.protocol_type, &found.protocol_data], [state, "consumer", ""]);
        assert!(found.members.iter().all(|member| member.member_metadata.is_empty()));
        assert_eq!(sorted(found.members.into_iter().map(|member| member.member_assignment)), assignments);
    };
    let mut new = group.disturb(group.member());
    assert_shows("PreparingRebalance", &[Bytes::new(), previous.clone()]);
    assert_eq!([old.join().error_code, new.joined().error_code], [NONE; 2]);
    assert_shows("CompletingRebalance", &[Bytes::new(), previous]);
    assert_eq!([old.leave(), new.leave()], [NONE; 2]);
    assert_shows("Empty", &[]);
}

#[test]
fn every_version_lists_a_group() {
    let client = Client::start();
    let group = client.group();
    let [_member] = group.stable([group.member().protocol_type("connect")]);
    assert_eq!(group.listing(&filtered(&[], &[])).unwrap(), "Stable/classic/connect");
    for version in versions::<ListGroupsRequest>() {
        let mut groups = client.call(version, &filtered(&[], &[])).groups;
        groups.retain(|found| found.group_id.as_str() == group.id);
        let found = only(groups);
        assert_eq!(found.protocol_type.as_str(), "connect");
        assert_eq!(found.group_state.as_str(), if version >= 4 { "Stable" } else { "" });
    }
}

#[test]
fn list_filters_ignore_case_and_an_unknown_name_matches_nothing() {
    let client = Client::start();
    let group = client.group();
    assert_eq!(group.commit(&client.topic(1), 1), NONE);
    for (request, listed) in [
        (filtered(&["EMPTY"], &[]), true),
        (filtered(&["stable", "empty"], &["Classic"]), true),
        (filtered(&["Stable"], &[]), false),
        (filtered(&["unheard-of"], &[]), false),
        (filtered(&["Empty"], &["consumer"]), false),
        (filtered(&[], &["unheard-of"]), false),
    ] {
        assert_eq!(group.listing(&request).as_deref(), listed.then_some("Empty/classic/"), "{request:?}");
    }
}

#[test]
fn every_version_deletes_only_empty_groups() {
    let client = Client::start();
    let (topic, live, empty, unknown) = (client.topic(1), client.group(), client.group(), client.group());
    let [member] = live.stable([live.member()]);
    for version in versions::<DeleteGroupsRequest>() {
        assert_eq!(empty.commit(&topic, 1), NONE);
        let results = client.call(version, &delete_groups(&[&live.id, &empty.id, &unknown.id, &empty.id])).results;
        let expected = [(NONE, &*empty.id), (NON_EMPTY_GROUP, &live.id), (GROUP_ID_NOT_FOUND, &unknown.id)];
        assert_eq!(sorted(results.iter().map(|result| (result.error_code, result.group_id.as_str()))), expected);
    }
    assert_eq!(member.heartbeat(), NONE);
}

#[test]
fn a_deleted_group_loses_its_offsets_and_starts_again_at_generation_1() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let [member] = group.stable([group.member()]);
    assert_eq!([member.commit(&topic, 5), member.leave(), group.delete()], [NONE; 3]);
    assert_eq!((group.state().as_str(), group.listing(&filtered(&[], &[]))), ("Dead", None));
    assert_eq!((group.member().version(3).join().generation_id, group.offset(&topic)), (1, -1));
}

#[test]
fn offset_delete_answers_for_each_partition() {
    let client = Client::start();
    let (subscribed, other, group) = (client.topic(1), client.topic(2), client.group());
    assert_eq!(group.delete_offset(&other, 0), GROUP_ID_NOT_FOUND);
    let [member] = group.stable([group.member().subscribed(&subscribed)]);
    assert_eq!([member.commit(&subscribed, 5), member.commit(&other, 5)], [NONE; 2]);
    assert_eq!(group.delete_offset(&subscribed, 0), GROUP_SUBSCRIBED_TO_TOPIC);
    assert_eq!(group.delete_offset(&Topic::named(unique("topic")), 0), UNKNOWN_TOPIC_OR_PARTITION);
    let partitions = only(client.ask(&offset_delete(&group.id, &other, &[0, 1, 2])).topics).partitions;
    let results = sorted(partitions.iter().map(|row| (row.partition_index, row.error_code)));
    assert_eq!(results, [(0, NONE), (1, NONE), (2, UNKNOWN_TOPIC_OR_PARTITION)]);
    assert_eq!([group.offset(&subscribed), group.offset(&other)], [5, -1]);
    assert_eq!((member.leave(), group.delete_offset(&subscribed, 0), group.offset(&subscribed)), (NONE, NONE, -1));
    assert_eq!(client.ask(&offset_delete("", &other, &[0])).error_code, INVALID_GROUP_ID);
}

#[test]
fn offset_delete_reads_subscriptions_of_any_version_and_assumes_the_worst_of_others() {
    let client = Client::start();
    let topic = client.topic(1);
    let from_the_future = [&[0, 99], &subscription(&["other"])[2..], b"new fields"].concat();
    for (protocol_type, metadata, error) in [
        ("consumer", from_the_future.into(), NONE),
        ("consumer", Bytes::from("?"), GROUP_SUBSCRIBED_TO_TOPIC),
        ("consumer", Bytes::from_static(&[0, 0, 0x7f, 0xff, 0xff, 0xff]), GROUP_SUBSCRIBED_TO_TOPIC),
        ("connect", subscription(&[]), NON_EMPTY_GROUP),
    ] {
        let group = client.group();
        let [_member] = group.stable([group.member().protocol_type(protocol_type).metadata(metadata.clone())]);
        assert_eq!(group.delete_offset(&topic, 0), error, "{metadata:?}");
    }
}
