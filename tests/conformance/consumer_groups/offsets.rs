//! Commits and offset fetches, checked by member epoch.

use crate::support::*;

#[test]
fn the_current_epoch_may_commit_any_partition_from_v9() {
    let client = Client::start();
    let (topic, other, group) = (client.topic(1), client.topic(1), client.group());
    let [member] = group.settled([group.consumer(&[&topic])]);
    let request = member.commit_request(&topic, 0, member.epoch);
    assert_eq!([8, 9, 10].map(|version| client.commit_at(version, &request)), [UNSUPPORTED_VERSION, NONE, NONE]);
    assert_eq!((member.commit(&other, 0, member.epoch), group.offset(&other)), (NONE, 5));
    assert_eq!(member.commit(&topic, 0, member.epoch + 1), STALE_MEMBER_EPOCH);
    assert_eq!(group.consumer(&[]).commit(&topic, 0, member.epoch), UNKNOWN_MEMBER_ID);
}

#[test]
fn an_older_epoch_may_commit_only_what_the_member_has_held_since() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let ([mut member], mut other) = (group.settled([group.consumer(&[&topic])]), group.consumer(&[&topic]));
    let first = member.epoch;
    other.join();
    member.await_count(1);
    let kept = member.assigned.first().unwrap().1;
    let moved = 1 - kept;
    assert_eq!(member.commit(&topic, moved, first), NONE, "consumers commit on revocation");

    group.settle([&mut member, &mut other]);
    assert_eq!([kept, moved].map(|partition| member.commit(&topic, partition, first)), [NONE, STALE_MEMBER_EPOCH]);
    // One stale partition refuses the whole request.
    let both = offset_commit(&group.id, &topic, &[(kept, 9), (moved, 9)]).topics;
    let reply = client.ask(&member.commit_request(&topic, 0, first).with_topics(both));
    assert_eq!(
        (commit_errors(&reply), group.committed(&topic, kept).committed_offset),
        (vec![STALE_MEMBER_EPOCH; 2], 5)
    );

    assert_eq!(other.error_at(LEAVE), NONE);
    member.await_holding(&partitions(&topic, 0..2));
    assert_eq!([kept, moved].map(|partition| member.commit(&topic, partition, first)), [NONE, STALE_MEMBER_EPOCH]);
}

#[test]
fn outsiders_commit_only_while_the_group_is_empty() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let [member] = group.settled([group.consumer(&[&topic])]);
    assert_eq!([group.commit(&topic, 1), member.commit(&topic, 0, member.epoch)], [UNKNOWN_MEMBER_ID, NONE]);
    assert_eq!([member.error_at(LEAVE), group.commit(&topic, 2)], [NONE; 2]);
    assert_eq!((member.commit(&topic, 0, member.epoch), group.offset(&topic)), (UNKNOWN_MEMBER_ID, 2));
}

#[test]
fn a_member_fetches_offsets_at_its_exact_epoch_and_an_outsider_at_none() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let [member] = group.settled([group.consumer(&[&topic])]);
    let (id, epoch) = (member.id(), member.epoch);
    for (member_id, epoch, error) in [
        (Some(id.as_str()), epoch, NONE),
        (None, -1, NONE),
        (Some(&id), epoch - 1, STALE_MEMBER_EPOCH),
        (Some(&id), epoch + 1, STALE_MEMBER_EPOCH),
        (Some("stranger"), epoch, UNKNOWN_MEMBER_ID),
    ] {
        let mut request = offset_fetch(&group.id, &topic, &[0]);
        (request.groups[0].member_id, request.groups[0].member_epoch) = (member_id.map(text), epoch);
        let reply = only(client.ask(&request).groups);
        assert_eq!((reply.error_code, reply.topics.len()), (error, (error == NONE).into()), "{member_id:?} {epoch}");
    }
}

#[test]
fn offsets_of_subscribed_topics_cannot_be_deleted() {
    let client = Client::start();
    let (matched, named, other, group) = (client.topic(1), client.topic(1), client.topic(1), client.group());
    let [mut member] = group.settled([group.consumer(&[&named]).regex(&matched.name)]);
    member.await_count(2);
    let errors = [&named, &matched, &other].map(|topic| group.delete_offset(topic, 0));
    assert_eq!(errors, [GROUP_SUBSCRIBED_TO_TOPIC, GROUP_SUBSCRIBED_TO_TOPIC, NONE]);
}

#[test]
fn a_live_group_loses_only_offsets_of_topics_it_does_not_subscribe_to() {
    let client = Client::start();
    let (subscribed, other, group) = (client.topic(1), client.topic(1), client.group());
    for topic in [&subscribed, &other] {
        let request = offset_commit(&group.id, topic, &[(0, 5)]).with_retention_time_ms(SHORT_MS.into());
        assert_eq!(client.commit_at(4, &request), NONE);
    }
    let [member] = group.settled([group.consumer(&[&subscribed])]);
    until(-1, || group.offset(&other));
    assert_eq!((group.offset(&subscribed), member.error_at(LEAVE)), (5, NONE));
    until(GROUP_ID_NOT_FOUND, || group.inspect().error_code);
}
