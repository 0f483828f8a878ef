//! Describing, listing and deleting.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ListGroupsRequest;
use kohort_groups::partition_for;

use super::prelude::*;

#[test]
fn an_unknown_or_kip_848_group_is_dead_and_from_version_6_an_error() {
    let mut rig = Rig::new();
    for _ in 0..2 {
        for version in 0..=6 {
            let described = encodes(rig.coordinator.describe_group(version, &text(GROUP)).response, version);
            assert_eq!(
                (described.group_state.as_str(), error(described.error_code)),
                ("Dead", (version == 6).then_some(GroupIdNotFound))
            );
        }
        rig.beat(enter("m", &["a"])).unwrap();
    }
}

#[test]
fn consumer_group_describe_knows_no_classic_group() {
    let mut rig = Rig::new();
    assert_eq!(error(rig.describe_consumer().error_code), Some(GroupIdNotFound));
    rig.single();
    assert_eq!(error(rig.describe_consumer().error_code), Some(GroupIdNotFound));
}

#[test]
fn a_rebalancing_group_shows_old_assignments_but_no_protocol() {
    let mut rig = Rig::new();
    rig.single();
    let stable = rig.describe();
    let member = &stable.members[0];
    assert_eq!(
        [&stable.protocol_data, &member.client_id, &member.client_host].map(|text| text.as_str()),
        ["range", "client", "/host"]
    );
    assert_eq!(member.member_metadata, join("").protocols[0].metadata);
    rig.send_join(3, join(""));
    let rebalancing = rig.describe();
    assert!(rebalancing.protocol_data.is_empty() && rebalancing.members[0].member_metadata.is_empty());
    assert_eq!(read_assignment(&rebalancing.members[0].member_assignment), a(0..4));
}

#[test]
fn listing_filters_by_state_and_type_in_any_case() {
    let mut rig = Rig::new();
    rig.single();
    rig.commit_each(9, commit("", -1, &a([0]), 5).with_group_id(text("offsets")));
    rig.beat(enter("m", &["a"]).with_group_id(text("new"))).unwrap();
    let list = |states: &[&str], types: &[&str]| {
        let [states, types] = [states, types].map(|names| names.iter().map(|name| text(name)).collect());
        let listed = rig
            .coordinator
            .list_groups(&ListGroupsRequest::default().with_states_filter(states).with_types_filter(types));
        listed
            .response
            .iter()
            .map(|g| format!("{} {} {} {}", g.group_id.0, g.group_state, g.group_type, g.protocol_type))
            .collect::<Vec<_>>()
    };
    assert_eq!(list(&[], &[]), ["g Stable classic consumer", "offsets Empty classic ", "new Stable consumer consumer"]);
    assert_eq!(list(&[" sTABLE"], &["Consumer", "share"]), ["new Stable consumer consumer"]);
    assert!(list(&["nonsense"], &[]).is_empty());
}

#[test]
fn a_deleted_group_loses_its_offsets_and_starts_again() {
    let mut rig = Rig::new();
    assert_eq!(rig.delete_group(), Some(GroupIdNotFound));
    let id = rig.single();
    rig.commit(&id, 1, &a([0]));
    assert_eq!(rig.delete_group(), Some(NonEmptyGroup));
    rig.leave(3, leave(&id, None));
    assert_eq!((rig.delete_group(), rig.committed(), rig.coordinator.next_alarm()), (None, a([]), None));
    assert_eq!(rig.join(3, join("")).generation_id, 1);
}

fn delete(rig: &mut Rig, partitions: &Partitions) -> Result<Vec<Option<ResponseError>>, ResponseError> {
    let response = rig
        .step(0, |coordinator, step, caller| coordinator.delete_offsets(step, caller, &delete_offsets(partitions)))
        .response;
    let each = response.topics.iter().flat_map(|topic| &topic.partitions).map(|partition| error(partition.error_code));
    error(response.error_code).map_or_else(|| Ok(each.collect()), Err)
}

#[test]
fn offsets_can_be_deleted_for_topics_that_nobody_reads() {
    let mut rig = Rig::new();
    assert_eq!(delete(&mut rig, &a([0])), Err(GroupIdNotFound));
    let id = rig.single();
    rig.commit(&id, 1, &(&a([0]) | &partitions("b", [0])));
    let outcomes = delete(&mut rig, &(&a([0]) | &partitions("b", 0..3)));
    assert_eq!(outcomes, Ok(vec![Some(GroupSubscribedToTopic), None, None, Some(UnknownTopicOrPartition)]));
    rig.restart();
    assert_eq!(rig.committed(), a([0]));
}

#[test]
fn offsets_stay_while_subscriptions_cannot_be_read() {
    let mut rig = Rig::new();
    rig.join(3, join("").with_protocols(offer(&["range"], Bytes::from_static(b"\0\0\x7f\xff\xff\xff"))));
    assert_eq!(delete(&mut rig, &partitions("b", [0])), Ok(vec![Some(GroupSubscribedToTopic)]));
    let mut rig = Rig::new();
    rig.join(3, join("").with_protocol_type(text("connect")));
    assert_eq!(delete(&mut rig, &a([0])), Err(NonEmptyGroup));
}

#[test]
fn groups_are_placed_by_javas_hash() {
    // The hashes are 99162322, the minimum integer, 1772899 (two UTF-16 units) and -1006804125.
    assert_eq!(["hello", "polygenelubricants", "😀", "others"].map(|id| partition_for(id, 50)), [22, 0, 49, 25]);
}
