//! A consumer group's records in `__consumer_offsets`.

use bytes::Buf;

use crate::support::*;

const CLASSIC_GROUP: i16 = 2;
const GROUP_EPOCH: i16 = 3;
const MEMBER: i16 = 5;
const TARGET_EPOCH: i16 = 6;
const MEMBER_TARGET: i16 = 7;
const MEMBER_ASSIGNMENT: i16 = 8;
const REGEX: i16 = 16;

/// The value of the newest record of a type, whose key must end in `name`.
#[track_caller]
fn value(group: &Group, record_type: i16, name: Option<&str>) -> Fields {
    let (mut key, value) = group.last_record(record_type);
    assert_eq!(key.bytes.has_remaining().then(|| key.string()).as_deref(), name);
    Fields::versioned(value.unwrap(), 0, true)
}

fn read_partitions(value: &mut Fields) -> Partitions {
    let mut partitions = Partitions::new();
    for _ in 0..value.count() {
        let id = Uuid::from_u128(value.bytes.get_u128());
        partitions.extend((0..value.count()).map(|_| (id, value.bytes.get_i32())));
        value.tags();
    }
    partitions
}

#[test]
fn a_member_and_its_assignment_are_recorded_and_then_deleted_by_tombstones() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.lasting_group());
    let [member] = group.settled([group.consumer(&[&topic]).instance("a").assignor("range")]);
    let id = member.id();
    for record_type in [GROUP_EPOCH, TARGET_EPOCH] {
        let mut epoch = value(&group, record_type, None);
        assert_eq!(epoch.bytes.get_i32(), member.epoch);
        epoch.end();
    }

    let mut metadata = value(&group, MEMBER, Some(&id));
    assert_eq!([metadata.nullable_string(), metadata.nullable_string()], [Some("a".into()), None]);
    assert_eq!([metadata.string(), metadata.string()], ["test", "/127.0.0.1"]);
    assert_eq!((metadata.count(), metadata.string()), (1, topic.name.clone()));
    assert_eq!(metadata.nullable_string().unwrap_or_default(), "");
    assert_eq!((metadata.bytes.get_i32(), metadata.string()), (LONG_MS, "range".into()));
    metadata.end();

    let mut target = value(&group, MEMBER_TARGET, Some(&id));
    assert_eq!(read_partitions(&mut target), member.held);
    target.end();

    assert_eq!(member.error_at(LEAVE), NONE);
    assert_eq!([MEMBER, MEMBER_TARGET, MEMBER_ASSIGNMENT].map(|kind| group.last_record(kind).1), [None, None, None]);
    assert_eq!(group.delete(), NONE);
    assert_eq!([GROUP_EPOCH, TARGET_EPOCH].map(|kind| group.last_record(kind).1), [None, None]);
}

#[test]
fn a_revocation_is_recorded_before_the_member_hears_of_it() {
    const STABLE: i8 = 0;
    const UNREVOKED_PARTITIONS: i8 = 1;
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let [mut member] = group.settled([group.consumer(&[&topic])]);
    let assert_recorded = |member: &Consumer, state| {
        let mut current = value(&group, MEMBER_ASSIGNMENT, Some(&member.id()));
        assert_eq!(current.bytes.get_i32(), member.epoch);
        assert!(current.bytes.get_i32() <= member.epoch, "the previous epoch");
        assert_eq!((current.bytes.get_i8(), &read_partitions(&mut current)), (state, &member.assigned));
        assert_eq!(read_partitions(&mut current), &member.held - &member.assigned);
        current.end();
    };
    assert_recorded(&member, STABLE);
    group.consumer(&[&topic]).join();
    member.await_count(1);
    assert_recorded(&member, UNREVOKED_PARTITIONS);
}

#[test]
fn a_regex_is_recorded_with_its_matches_while_a_member_uses_it() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let regex = format!("{}.*", topic.name);
    let [mut member] = group.settled([group.consumer(&[]).regex(&regex)]);
    member.await_count(1);
    let mut matches = value(&group, REGEX, Some(&regex));
    assert_eq!((matches.count(), matches.string()), (1, topic.name));
    let (_version, _timestamp_ms) = (matches.bytes.get_i64(), matches.bytes.get_i64());
    matches.end();
    assert_eq!((member.error_at(LEAVE), group.last_record(REGEX).1), (NONE, None));
}

#[test]
fn a_change_of_type_deletes_the_other_types_records() {
    let group = Client::start().lasting_group();
    let live = || [CLASSIC_GROUP, GROUP_EPOCH, TARGET_EPOCH].map(|kind| group.last_record(kind).1.is_some());
    let [classic] = group.stable([group.member()]);
    assert_eq!(classic.leave(), NONE);
    let [consumer] = group.settled([group.consumer(&[&group.client.topic(1)])]);
    assert_eq!((live(), consumer.error_at(LEAVE)), ([false, true, true], NONE));
    group.stable([group.member()]);
    assert_eq!(live(), [true, false, false]);
}
