//! Committing and fetching offsets.

use kafka_protocol::messages::offset_fetch_request::{OffsetFetchRequestTopic, OffsetFetchRequestTopics};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse};
use kohort_groups::{Refuse, offset_fetch_groups, offset_fetch_response};
use uuid::Uuid;

use super::prelude::*;

/// Asks for partitions 0 and 1 of these topics.
fn request(rig: &Rig, version: i16, topics: Option<&[&str]>) -> OffsetFetchRequest {
    let each = || topics.map(|topics| topics.iter());
    if version < 8 {
        let topic =
            |name: &&str| OffsetFetchRequestTopic::default().with_name(text(name)).with_partition_indexes(vec![0, 1]);
        return OffsetFetchRequest::default()
            .with_group_id(text(GROUP))
            .with_topics(each().map(|names| names.map(topic).collect()));
    }
    let topic = |name: &&str| {
        let id = rig.world.topics.get(*name).map_or(Uuid::max(), |topic| topic.id);
        OffsetFetchRequestTopics::default().with_name(text(name)).with_topic_id(id).with_partition_indexes(vec![0, 1])
    };
    OffsetFetchRequest::default()
        .with_groups(vec![fetch_all().with_topics(each().map(|names| names.map(topic).collect()))])
}

/// Each partition's offset, leader epoch, metadata and error code.
fn rows(response: OffsetFetchResponse) -> Vec<(i64, i32, String, i16)> {
    let old = response.topics.into_iter().flat_map(|topic| topic.partitions);
    let old =
        old.map(|p| (p.committed_offset, p.committed_leader_epoch, p.metadata.unwrap().to_string(), p.error_code));
    let new = response.groups.into_iter().flat_map(|group| group.topics).flat_map(|topic| topic.partitions);
    old.chain(
        new.map(|p| (p.committed_offset, p.committed_leader_epoch, p.metadata.unwrap().to_string(), p.error_code)),
    )
    .collect()
}

fn fetch(rig: &Rig, version: i16, topics: Option<&[&str]>) -> Vec<(i64, i32, String, i16)> {
    let groups = offset_fetch_groups(request(rig, version, topics), version);
    let groups = groups.iter().map(|group| rig.coordinator.fetch_offsets(&rig.world, version, group).response);
    rows(encodes(offset_fetch_response(groups.collect(), version), version))
}

#[test]
fn a_fetch_lists_every_partition_asked_for_at_every_version() {
    let absent = |error_code| (-1, -1, String::new(), error_code);
    for version in 1..=10 {
        let mut rig = Rig::new();
        assert_eq!(fetch(&rig, version, Some(&["a"])), [absent(0), absent(0)]);
        let mut request = commit("", -1, &(&a([0]) | &partitions("b", [1])), 5);
        request.topics[0].partitions[0].committed_metadata = Some(text("note"));
        request.topics[0].partitions[0].committed_leader_epoch = 3;
        request.topics[1].partitions[0].committed_metadata = None;
        request.topics.iter_mut().for_each(|topic| topic.topic_id = rig.world.topics[topic.name.as_str()].id);
        assert_eq!(rig.commit_each(version.max(2), request), [None, None]);

        let (noted, plain) = ((5, 3, "note".to_owned(), 0), (5, -1, String::new(), 0));
        let unknown = absent(if version < 10 { 0 } else { UnknownTopicId.code() });
        assert_eq!(fetch(&rig, version, Some(&["a", "nope"])), [noted.clone(), absent(0), unknown.clone(), unknown]);
        assert_eq!(fetch(&rig, version, None), [noted, plain]);
        assert_eq!(fetch(&rig, version, Some(&[])), []);
    }
}

#[test]
fn only_version_1_carries_a_refusal_in_each_partition() {
    for version in 1..=10 {
        let groups = offset_fetch_groups(request(&Rig::new(), version, Some(&["a"])), version);
        let response =
            encodes(offset_fetch_response(vec![groups[0].refuse(version, NotCoordinator)], version), version);
        let whole = error(response.groups.first().map_or(response.error_code, |group| group.error_code));
        let each: Vec<_> = rows(response).into_iter().map(|row| error(row.3)).collect();
        assert_eq!(
            (whole, each),
            if version == 1 { (None, vec![Some(NotCoordinator); 2]) } else { (Some(NotCoordinator), vec![]) }
        );
    }
    assert_eq!(heartbeat("m", 1).refuse(4, CoordinatorLoadInProgress).error_code, 0);
}

#[test]
fn a_bad_partition_does_not_stop_the_others() {
    let mut rig = Rig::new();
    let mut request = commit("", -1, &(&a([-1, 0, 1, 2, 4]) | &partitions("nope", [0])), 5);
    request.topics[0].partitions[2].committed_metadata = Some("x".repeat(4097).into());
    request.topics[0].partitions[3].committed_metadata = Some("é".repeat(4096).into());
    let unknown = Some(UnknownTopicOrPartition);
    assert_eq!(rig.commit_each(8, request), [unknown, None, Some(OffsetMetadataTooLarge), None, unknown, unknown]);
    assert_eq!(rig.committed(), a([0, 2]));
    assert_eq!(rig.commit_each(10, commit("", -1, &a([0]), 5)), [Some(UnknownTopicId)]);
    assert_eq!(rig.commit_each(8, commit("stranger", 3, &a([0, 4]), 5)), [Some(UnknownMemberId), unknown]);
}

#[test]
fn who_may_commit_to_a_classic_group() {
    let mut rig = Rig::new();
    assert_eq!(rig.commit_each(8, commit("m", 1, &a([0]), 5)), [Some(IllegalGeneration)]);
    assert_eq!(rig.commit("m", 1, &a([0])), Some(GroupIdNotFound));
    assert_eq!(rig.commit("anyone", -1, &a([0])), None);

    let (leader, follower) = rig.pair_syncing(DYNAMIC);
    assert_eq!(rig.commit(&follower, 2, &a([0])), Some(RebalanceInProgress));
    rig.sync(sync(&leader, 2, &[])).unwrap();
    assert_eq!(rig.commit("", -1, &a([0])), Some(UnknownMemberId));
    assert_eq!(rig.commit("stranger", 1, &a([0])), Some(UnknownMemberId));
    assert_eq!(rig.commit(&follower, 1, &a([0])), Some(IllegalGeneration));
    rig.send_join(5, join(&leader));
    assert_eq!(rig.commit(&follower, 2, &a([0])), None);
}

#[test]
fn a_commit_renews_a_classic_session() {
    let mut rig = Rig::new();
    let id = rig.single();
    rig.pass_while(3 * SESSION_MS, |rig| assert_eq!(rig.commit(&id, 1, &a([0])), None));
}

#[test]
fn reads_wait_for_their_own_groups_writes_and_heartbeats_for_membership_alone() {
    let mut rig = Rig::new();
    let id = rig.single();
    let mut write = |request| {
        rig.step(9, |coordinator, step, caller| coordinator.commit_offsets(step, caller, &request)).after_write
    };
    assert_eq!(write(commit(&id, 1, &a([0]), 5)), 2);
    assert_eq!(write(commit("", -1, &a([0]), 5).with_group_id(text("other"))), 3);
    assert_eq!(rig.coordinator.fetch_offsets(&rig.world, 9, &fetch_all()).after_write, 2);
    assert_eq!(
        rig.step(4, |coordinator, step, caller| coordinator.heartbeat(step, caller, &heartbeat(&id, 1))).after_write,
        1
    );

    rig.leave(3, leave(&id, None));
    rig.delete_group();
    assert_eq!(rig.coordinator.fetch_offsets(&rig.world, 9, &fetch_all()).after_write, 5);
}

#[test]
fn offsets_go_with_their_topic() {
    let mut rig = Rig::new();
    rig.commit("", -1, &(&a(0..2) | &partitions("b", [0])));
    rig.world.topics.remove("b");
    rig.topic_changed("b");
    assert_eq!(rig.log.last().unwrap().1, None);

    // Even if the news never comes.
    rig.world.create_topic("a", 4);
    assert_eq!((rig.committed(), fetch(&rig, 9, Some(&["a"]))[0].0), (a([]), -1));
    rig.commit("", -1, &a([1]));
    rig.restart();
    assert_eq!((rig.committed(), rig.log.len()), (a([1]), 1));
}

#[test]
fn sparse_partitions_of_a_wide_topic_are_kept_in_any_order() {
    let mut rig = Rig::new();
    rig.world.create_topic("a", 100_000);
    let mut random = fastrand::Rng::with_seed(1);
    let indices: Vec<_> = (0..2_000).map(|n| random.i32(0..if n % 2 == 0 { 600 } else { 100_000 })).collect();
    indices.iter().for_each(|&index| _ = rig.commit_each(9, commit("", -1, &a([index]), index.into())));
    rig.restart();
    assert_eq!(
        rig.offsets(),
        a(indices).into_iter().map(|partition| (partition.clone(), partition.1.into())).collect()
    );
}

#[test]
fn a_deleted_topic_finds_its_groups_however_they_came_by_it() {
    let mut rig = Rig::new();
    let commit_b = |rig: &mut Rig, groups: std::ops::Range<i32>| {
        for group in groups {
            rig.commit_each(9, commit("", -1, &partitions("b", [0]), 5).with_group_id(text(&group.to_string())));
        }
    };
    let erases = |rig: &mut Rig| {
        let before = rig.log.len();
        rig.topic_changed("b");
        rig.log[before..].iter().filter(|record| record.1.is_none()).count()
    };
    // From the log, and then enough that the lists are made anew.
    commit_b(&mut rig, 0..10);
    rig.restart();
    commit_b(&mut rig, 10..1_100);
    // One commits to the topic's successor before the news comes.
    rig.world.create_topic("b", 1);
    commit_b(&mut rig, 0..1);
    assert_eq!(erases(&mut rig), 1_099);
    rig.world.topics.remove("b");
    assert_eq!(erases(&mut rig), 1);
}
