//! OffsetCommit and OffsetFetch: what is stored, and who may store it.

use offset_fetch_request::OffsetFetchRequestTopic;

use crate::support::*;

/// A partition, its offset, leader epoch and metadata.
type Row = (i32, i64, i32, String);

/// Fetches at any version, given a request in the form of v8 and later.
fn rows(client: &Client, version: i16, request: OffsetFetchRequest) -> Vec<Row> {
    // The two forms have the same fields in different types.
    macro_rules! rows {
        ($reply:expr) => {{
            let reply = $reply;
            assert_eq!(reply.error_code, NONE);
            sorted(reply.topics.into_iter().flat_map(|topic| topic.partitions).map(|row| {
                assert_eq!(row.error_code, NONE);
                (
                    row.partition_index,
                    row.committed_offset,
                    row.committed_leader_epoch,
                    row.metadata.unwrap().to_string(),
                )
            }))
        }};
    }
    if version >= 8 {
        return rows!(only(client.call(version, &request).groups));
    }
    let group = only(request.groups);
    let topics = group.topics.map(|topics| {
        let old_form = OffsetFetchRequestTopic::default;
        topics
            .into_iter()
            .map(|new| old_form().with_name(new.name).with_partition_indexes(new.partition_indexes))
            .collect()
    });
    rows!(client.call(version, &OffsetFetchRequest::default().with_group_id(group.group_id).with_topics(topics)))
}

fn absent(partition: i32) -> Row {
    (partition, -1, -1, String::new())
}

fn noted(group: &Group, topic: &Topic, offset: i64, metadata: Option<&str>) -> OffsetCommitRequest {
    let mut request = offset_commit(&group.id, topic, &[(0, offset)]);
    request.topics[0].partitions[0].committed_metadata = metadata.map(text);
    request
}

#[test]
fn what_any_version_commits_every_version_fetches() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    for committed_at in versions::<OffsetCommitRequest>() {
        let mut request = noted(&group, &topic, committed_at.into(), Some("né"));
        request.topics[0].partitions[0].committed_leader_epoch = 7;
        assert_eq!(client.commit_at(committed_at, &request), NONE);
        for version in versions::<OffsetFetchRequest>() {
            let epoch = if committed_at >= 6 && version >= 5 { 7 } else { -1 };
            let expected = [(0, committed_at.into(), epoch, "né".into()), absent(1)];
            assert_eq!(rows(&client, version, offset_fetch(&group.id, &topic, &[0, 1])), expected, "v{version}");
        }
    }
}

#[test]
fn no_offset_is_no_error_even_for_an_unknown_group_or_topic() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    for version in versions::<OffsetFetchRequest>() {
        assert_eq!(rows(&client, version, offset_fetch(&group.id, &topic, &[0, 9])), [absent(0), absent(9)]);
    }
    assert_eq!(rows(&client, 9, offset_fetch(&group.id, &Topic::named(unique("topic")), &[0])), [absent(0)]);
    assert_eq!(group.state(), "Dead");
}

#[test]
fn null_topics_means_all_and_an_empty_list_none() {
    let client = Client::start();
    let (a, b, group) = (client.topic(3), client.topic(3), client.group());
    let mut request = offset_commit(&group.id, &a, &[(0, 10), (2, 12)]);
    request.topics.extend(offset_commit(&group.id, &b, &[(1, 21)]).topics);
    assert_eq!(commit_errors(&client.ask(&request)), [NONE; 3]);
    for version in 2..=10 {
        let mut request = offset_fetch_all(&group.id);
        let all = rows(&client, version, request.clone());
        assert_eq!(all.iter().map(|row| row.1).collect::<Vec<_>>(), [10, 21, 12]);
        request.groups[0].topics = Some(vec![]);
        assert_eq!(rows(&client, version, request), []);
    }
    let topics = |version| only(client.call(version, &offset_fetch_all(&group.id)).groups).topics;
    assert_eq!(sorted(topics(9).iter().map(|topic| topic.name.to_string())), sorted([a.name, b.name]));
    assert_eq!(sorted(topics(10).iter().map(|topic| topic.topic_id)), sorted([a.id, b.id]));
}

#[test]
fn one_request_fetches_several_groups() {
    let client = Client::start();
    let (topic, groups) = (client.topic(1), [client.group(), client.group(), client.group()]);
    assert_eq!([groups[0].commit(&topic, 5), groups[2].commit(&topic, 7)], [NONE; 2]);
    let asked = groups.iter().flat_map(|group| offset_fetch(&group.id, &topic, &[0]).groups).collect();
    let reply = client.ask(&OffsetFetchRequest::default().with_groups(asked).with_require_stable(true));
    let found =
        reply.groups.iter().map(|group| (group.group_id.as_str(), group.topics[0].partitions[0].committed_offset));
    assert_eq!(sorted(found), sorted(groups.iter().map(|group| group.id.as_str()).zip([5, -1, 7])));
}

#[test]
fn any_offset_is_stored_and_the_last_one_wins() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    for offset in [i64::MAX, 3, -5, 0] {
        assert_eq!((group.commit(&topic, offset), group.offset(&topic)), (NONE, offset));
    }
    assert_eq!(commit_errors(&client.ask(&offset_commit(&group.id, &topic, &[(0, 9), (0, 8)]))), [NONE; 2]);
    assert_eq!(group.offset(&topic), 8);
}

#[test]
fn metadata_may_be_null_and_up_to_4096_long() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let longest = "m".repeat(4096);
    for (sent, error, stored) in [
        (Some(longest.as_str()), NONE, longest.as_str()),
        (Some(&"m".repeat(4097)), OFFSET_METADATA_TOO_LARGE, &longest),
        (None, NONE, ""),
    ] {
        assert_eq!(client.commit(&noted(&group, &topic, 1, sent)), error);
        assert_eq!(group.committed(&topic, 0).metadata.as_deref(), Some(stored));
    }
}

#[test]
fn an_unknown_partition_is_refused_and_the_others_are_stored() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let reply = client.ask(&offset_commit(&group.id, &topic, &[(1, 5), (0, 5), (-1, 5)]));
    let results = sorted(only(reply.topics).partitions.iter().map(|row| (row.partition_index, row.error_code)));
    assert_eq!(results, [(-1, UNKNOWN_TOPIC_OR_PARTITION), (0, NONE), (1, UNKNOWN_TOPIC_OR_PARTITION)]);

    let unknown = Topic { name: unique("topic"), id: Uuid::new_v4() };
    let request = offset_commit(&group.id, &unknown, &[(0, 5)]);
    assert_eq!([9, 10].map(|v| client.commit_at(v, &request)), [UNKNOWN_TOPIC_OR_PARTITION, UNKNOWN_TOPIC_ID]);
    let row = &client.ask(&offset_fetch(&group.id, &unknown, &[0])).groups[0].topics[0].partitions[0];
    assert_eq!((row.error_code, row.committed_offset), (UNKNOWN_TOPIC_ID, -1));
    assert_eq!(rows(&client, 9, offset_fetch_all(&group.id)), [(0, 5, -1, String::new())]);

    client.grow(&topic, 2);
    assert_eq!(client.commit(&offset_commit(&group.id, &topic, &[(1, 5)])), NONE);
}

#[test]
fn a_member_may_commit_except_while_the_group_completes_a_rebalance() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let [mut member] = group.stable([group.member()]);
    assert_eq!(member.commit(&topic, 1), NONE);
    let _newcomer = group.disturb(group.member());
    assert_eq!(member.commit(&topic, 2), NONE);
    member.join();
    assert_eq!((member.commit(&topic, 3), group.offset(&topic)), (REBALANCE_IN_PROGRESS, 2));
    member.sync();
    assert_eq!((member.commit(&topic, 4), group.offset(&topic)), (NONE, 4));
}

#[test]
fn a_live_group_takes_commits_only_from_its_current_members() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let [member] = group.stable([group.member()]);
    for (member_id, generation, error) in [
        ("", -1, UNKNOWN_MEMBER_ID),
        ("", 1, UNKNOWN_MEMBER_ID),
        ("stranger", 1, UNKNOWN_MEMBER_ID),
        ("stranger", 7, UNKNOWN_MEMBER_ID),
        (&member.id(), 0, ILLEGAL_GENERATION),
        (&member.id(), 2, ILLEGAL_GENERATION),
        (&member.id(), -1, ILLEGAL_GENERATION),
    ] {
        let request = group.member().claiming(member_id, generation).commit_request(&topic, 5);
        assert_eq!([2, 10].map(|version| client.commit_at(version, &request)), [error; 2], "{member_id} {generation}");
    }
    assert_eq!(group.offset(&topic), -1);
}

#[test]
fn an_unknown_or_empty_group_takes_generation_minus_1_from_anyone() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let real = group.member().claiming("stranger", 1).commit_request(&topic, 5);
    assert_eq!([8, 9].map(|version| client.commit_at(version, &real)), [ILLEGAL_GENERATION, GROUP_ID_NOT_FOUND]);
    assert_eq!(group.state(), "Dead");
    assert_eq!(group.instance("a").claiming("stranger", -1).commit(&topic, 6), NONE);

    let [member] = group.stable([group.member()]);
    assert_eq!((member.leave(), member.commit(&topic, 7), group.offset(&topic)), (NONE, UNKNOWN_MEMBER_ID, 6));
    assert_eq!((group.commit(&topic, 8), group.offset(&topic)), (NONE, 8));
}

#[test]
fn any_text_is_a_group_id_for_offsets() {
    let client = Client::start();
    let topic = client.topic(1);
    for id in [String::new(), unique("../ \n\0é😀"), unique(&"g".repeat(30_000))] {
        let group = client.group_named(id);
        assert_eq!((group.commit(&topic, 5), group.offset(&topic), group.delete()), (NONE, 5, NONE));
    }
}

#[test]
fn deleting_a_topic_deletes_its_offsets() {
    let client = Client::start();
    let (doomed, kept, group) = (client.topic(1), client.topic(1), client.group());
    assert_eq!([group.commit(&doomed, 1), group.commit(&kept, 2)], [NONE; 2]);
    client.delete(&doomed);
    until([(0, 2, -1, String::new())], || rows(&client, 9, offset_fetch_all(&group.id)));
    assert_eq!(group.offset(&doomed), -1);
}
