//! Groups under ACLs, and the topics inside them.

use crate::support::Op::*;
use crate::support::*;

const DENIED: i16 = TOPIC_AUTHORIZATION_FAILED;

#[test]
fn groups_are_listed_to_those_who_may_describe_them_or_the_cluster() {
    let user = Client::admin().user();
    let (own, other) = (user.admin.lasting_group(), user.admin.lasting_group());
    let listed = || {
        let groups = user.ask(&ListGroupsRequest::default()).groups;
        [&own, &other].map(|group| groups.iter().any(|listed| listed.group_id.as_str() == group.id))
    };
    user.set([allow(Delete, On::Group(&own.id))]);
    assert_eq!(listed(), [true, false]);
    user.add([allow(Describe, On::Cluster)]);
    assert_eq!(listed(), [true, true]);
    assert_eq!(error_codes(&user.ask(&delete_groups(&[&other.id, &own.id]))), [NONE, GROUP_AUTHORIZATION_FAILED]);
    assert_eq!(listed(), [false, true]);
}

#[test]
fn offsets_are_kept_and_shown_for_allowed_topics_only() {
    let user = Client::admin().user();
    let (group, own, other) = (user.admin.group(), user.admin.topic(1), user.admin.topic(1));
    user.set([allow(All, On::Group(&group.id)), allow(Read, On::Topic(&own.name))]);
    assert_eq!(user.commit(&offset_commit(&group.id, &other, &[(0, 1)])), DENIED);
    assert_eq!(group.listing(&ListGroupsRequest::default()), None);
    assert_eq!(group.commit(&other, 7), NONE);
    for version in [9, 10] {
        let [mut commit, more] = [&own, &other].map(|topic| offset_commit(&group.id, topic, &[(0, version.into())]));
        commit.topics.extend(more.topics);
        assert_eq!(sorted(commit_errors(&user.call(version, &commit))), [NONE, DENIED]);
        assert_eq!([group.offset(&own), group.offset(&other)], [i64::from(version), 7]);
        let all = only(user.call(version, &offset_fetch_all(&group.id)).groups);
        assert_eq!(only(only(all.topics).partitions).committed_offset, i64::from(version));
        let named = only(only(user.call(version, &offset_fetch(&group.id, &other, &[0])).groups).topics);
        assert_eq!((named.partitions[0].error_code, named.partitions[0].committed_offset), (DENIED, -1));
    }
    let [mut delete, more] = [&own, &other].map(|topic| offset_delete(&group.id, topic, &[0]));
    delete.topics.extend(more.topics);
    assert_eq!(sorted(error_codes(&user.ask(&delete).topics)), [NONE, DENIED]);
    assert_eq!([group.offset(&own), group.offset(&other)], [-1, 7]);
}

#[test]
fn a_topic_that_may_not_be_described_is_neither_subscribed_to_nor_shown() {
    let user = Client::admin().user();
    let (group, own, other) = (user.admin.group(), user.admin.topic(1), user.admin.topic(1));
    user.set([allow(Read, On::Group(&group.id)), allow(Describe, On::Topic(&own.name))]);
    assert_eq!(user.consumer(&group, &[&own, &other]).join().error_code, DENIED);
    assert_eq!(group.inspect().error_code, GROUP_ID_NOT_FOUND);

    let described = || only(user.ask(&describe_consumer_groups(&[&group.id])).groups);
    let [mut first] = group.settled([user.consumer(&group, &[&own])]);
    assert_eq!(described().members.len(), 1);
    let mut second = group.consumer(&[&other]);
    second.join();
    group.settle([&mut first, &mut second]);
    assert_eq!((described().error_code, described().members), (DENIED, Vec::new()));
}

/// Two topics of two partitions, and a regex for both.
fn pair(admin: &Client) -> (Topic, Topic, String) {
    let stem = unique("topic");
    (admin.create(&format!("{stem}-own"), 2, &[]), admin.create(&format!("{stem}-other"), 2, &[]), format!("{stem}.*"))
}

#[test]
fn a_regex_matches_only_what_its_member_may_describe() {
    let user = Client::admin().user();
    let (group, (own, _other, regex)) = (user.admin.group(), pair(&user.admin));
    user.set([allow(Read, On::Group(&group.id)), allow(Describe, On::Topic(&own.name))]);
    let [mut member] = group.settled([user.consumer(&group, &[]).regex(&regex)]);
    member.await_holding(&partitions(&own, 0..2));
}

/// Kafka matches a group's regexes as one of its members, and looks at the ACLs again every ten minutes.
#[test]
fn members_that_share_a_regex_each_get_their_own_and_follow_the_acls_at_once() {
    let user = Client::own_admin(&[]).user();
    let (group, (own, other, regex)) = (user.admin.group(), pair(&user.admin));
    user.set([allow(Read, On::Group(&group.id)), allow(Describe, On::Topic(&own.name))]);
    let [mut wide, mut narrow] =
        group.settled([group.consumer(&[]), user.consumer(&group, &[])].map(|it| it.regex(&regex)));
    assert_eq!((&wide.assigned, &narrow.assigned), (&partitions(&other, 0..2), &partitions(&own, 0..2)));

    let epoch = group.inspect().group_epoch;
    user.add([allow(Describe, On::Topic("unrelated"))]);
    assert_eq!(group.inspect().group_epoch, epoch);
    user.add([deny(All, On::Topic(&own.name)), allow(Describe, On::Topic(&other.name))]);
    until(true, || group.inspect().group_epoch > epoch);
    group.settle([&mut wide, &mut narrow]);
    assert_eq!((&wide.assigned, &narrow.assigned), (&partitions(&own, 0..2), &partitions(&other, 0..2)));
}
