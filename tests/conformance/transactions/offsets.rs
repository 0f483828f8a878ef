//! Offsets that are committed in a transaction.

use crate::support::transactions::*;
use crate::support::*;

const UNSTABLE: (i16, i64) = (UNSTABLE_OFFSET_COMMIT, -1);

#[test]
fn a_staged_offset_is_unstable_until_its_marker() {
    let client = Client::start();
    for (protocol, is_commit, last) in [(OLD, COMMIT, 9), (OLD, ABORT, 1), (V2, COMMIT, 9), (V2, ABORT, 1)] {
        let (topic, group, mut producer) = (client.topic(2), client.group(), client.transactional(protocol));
        assert_eq!(commit_errors(&group.client.ask(&offset_commit(&group.id, &topic, &[(0, 1), (1, 2)]))), [NONE; 2]);
        producer.stage(&group, &topic, 8);
        producer.stage(&group, &topic, 9);
        assert_eq!(
            (group.stable_offset(&topic, 0), group.stable_offset(&topic, 1), group.offset(&topic)),
            (UNSTABLE, (NONE, 2), 1)
        );
        let all =
            only(only(group.client.call(9, &offset_fetch_all(&group.id).with_require_stable(true)).groups).topics);
        assert_eq!(
            sorted(all.partitions.iter().map(|row| (row.error_code, row.committed_offset))),
            [(NONE, 2), UNSTABLE]
        );
        producer.end(is_commit);
        assert_eq!(group.stable_offset(&topic, 0), (NONE, last));
    }
}

#[test]
fn of_two_commits_the_later_one_wins_whichever_ends_first() {
    let client = Client::start();
    let (topic, group, mut early, mut late) =
        (client.topic(1), client.group(), client.transactional(V2), client.transactional(V2));
    early.stage(&group, &topic, 1);
    assert_eq!(group.commit(&topic, 2), NONE);
    assert_eq!(group.stable_offset(&topic, 0), UNSTABLE);
    early.end(COMMIT);
    assert_eq!(group.stable_offset(&topic, 0), (NONE, 2));

    early.stage(&group, &topic, 3);
    late.stage(&group, &topic, 4);
    late.end(COMMIT);
    assert_eq!((group.stable_offset(&topic, 0), group.offset(&topic)), (UNSTABLE, 4));
    early.end(COMMIT);
    assert_eq!(group.stable_offset(&topic, 0), (NONE, 4));
}

#[test]
fn a_member_of_a_classic_group_is_checked_if_it_is_named() {
    let client = Client::start();
    let (topic, group, producer) = (client.topic(1), client.group(), client.transactional(V2));
    let request = producer.me.commit_offset(&group.id, &topic, 1);
    let claim = |member: &str, generation| {
        request.clone().with_member_id(text(member)).with_generation_id_or_member_epoch(generation)
    };
    assert_eq!(
        [5, 6].map(|version| producer.offer_offset(version, &group, &claim("m", 3))),
        [ILLEGAL_GENERATION, GROUP_ID_NOT_FOUND]
    );
    let [member] = group.completing([group.member()]);
    for (request, error) in [
        (claim(&member.id(), member.generation), NONE),
        (claim(&member.id(), member.generation + 1), ILLEGAL_GENERATION),
        (claim("stranger", member.generation), UNKNOWN_MEMBER_ID),
        (request.clone(), NONE),
    ] {
        assert_eq!(producer.offer_offset(5, &group, &request), error, "{request:?}");
    }
}

#[test]
fn a_member_of_a_consumer_group_must_name_its_epoch() {
    let client = Client::start();
    let (topic, group, producer) = (client.topic(1), client.group(), client.transactional(OLD));
    let [member] = group.settled([group.consumer(&[&topic])]);
    producer.stage(&group, &topic, 1);
    let request = producer.me.commit_offset(&group.id, &topic, 1).with_member_id(text(member.id()));
    let at = |version, epoch| {
        producer.offer_offset(version, &group, &request.clone().with_generation_id_or_member_epoch(epoch))
    };
    assert_eq!(
        [at(3, member.epoch), at(3, member.epoch + 1), at(6, member.epoch + 1)],
        [NONE, ILLEGAL_GENERATION, STALE_MEMBER_EPOCH]
    );
}

#[test]
fn an_unknown_topic_or_a_nameless_group_stages_nothing() {
    let client = Client::start();
    let (topic, group, producer) = (client.topic(1), client.group(), client.transactional(V2));
    let unknown = producer.me.commit_offset(&group.id, &Topic { name: unique("unknown"), id: Uuid::new_v4() }, 1);
    assert_eq!(
        [5, 6].map(|version| producer.offer_offset(version, &group, &unknown)),
        [UNKNOWN_TOPIC_OR_PARTITION, UNKNOWN_TOPIC_ID]
    );
    assert_eq!(producer.offer_offset(5, &group, &producer.me.commit_offset("", &topic, 1)), INVALID_GROUP_ID);
}

#[test]
fn deleting_an_offset_or_its_group_takes_the_staged_one_too() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic(1), client.transactional(V2));
    let groups = [client.lasting_group(), client.lasting_group()];
    groups.iter().for_each(|group| producer.stage(group, &topic, 1));
    assert_eq!([groups[0].delete_offset(&topic, 0), groups[1].delete()], [NONE; 2]);
    producer.end(COMMIT);
    assert_eq!(groups.map(|group| group.stable_offset(&topic, 0)), [(NONE, -1); 2]);
}

#[test]
fn the_sweep_spares_an_offset_with_a_staged_one_and_a_group_with_only_those() {
    let client = Client::start();
    let (topic, mut producer) = (client.topic(2), client.transactional(V2));
    let (group, only_staged) = (client.group(), client.group());
    producer.stage(&group, &topic, 9);
    producer.stage(&only_staged, &topic, 9);
    let fleeting = offset_commit(&group.id, &topic, &[(0, 1), (1, 1)]).with_retention_time_ms(1);
    assert_eq!(commit_errors(&group.client.call(4, &fleeting)), [NONE; 2]);
    until(-1, || group.committed(&topic, 1).committed_offset);
    assert_eq!(group.offset(&topic), 1);
    outlast_short_timeout(|| assert_eq!(only_staged.state(), "Empty"));
    producer.end(COMMIT);
    assert_eq!(only_staged.stable_offset(&topic, 0), (NONE, 9));
}
