//! Records, byte for byte. The layouts are those that Kafka 4.4 wrote for the same requests.

use kohort_groups::{Loader, Record};

use super::prelude::*;

/// The rig's wall clock, the id of its topic `a`, its group's id, and its client's id and host as compact strings.
const NOW: &str = "000000e8d4a51000";
const A: &str = "00000000000000000000000000000001";
const G: &str = "000167";
const CLIENT: &str = "07636c69656e74 062f686f7374";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[track_caller]
fn assert_last(rig: &Rig, key: &str, value: &str) {
    let (_, found) = rig.log.iter().rfind(|(found, _)| hex(found) == key.replace(' ', "")).expect("no such key");
    assert_eq!(hex(found.as_ref().unwrap()), value.replace(' ', ""));
}

#[test]
fn offsets() {
    let mut rig = Rig::new();
    rig.commit("", -1, &a([2]));
    let key = format!("0001 {G} 000161 00000002");
    assert_last(&rig, &key, &format!("0004 0000000000000007 ffffffff 01 {NOW} 010010 {A}"));
    rig.commit_each(2, commit("", -1, &a([2]), 7).with_retention_time_ms(1));
    assert_last(&rig, &key, &format!("0001 0000000000000007 0000 {NOW} 000000e8d4a51001"));
}

#[test]
fn classic_groups() {
    let mut rig = Rig::new();
    let id = format!("002b{}", hex(rig.single().as_bytes()));
    let bytes = |bytes: &[u8]| format!("{:08x}{}", bytes.len(), hex(bytes));
    let (metadata, assignment) = (bytes(&join("").protocols[0].metadata), bytes(&embed(&assignment(&a(0..4)))));
    let member = format!("{id} ffff 0006636c69656e74 00052f686f7374 00007530 00002710 {metadata} {assignment}");
    let value = format!("0003 0008636f6e73756d6572 00000001 000572616e6765 {id} {NOW} 00000001 {member}");
    assert_last(&rig, &format!("0002 {G}"), &value);
}

#[test]
fn consumer_groups() {
    let mut rig = Rig::new();
    rig.world.topics.get_mut("a").unwrap().partitions = 1;
    rig.beat(enter("m", &[]).with_subscribed_topic_regex(Some(text("a")))).unwrap();
    assert_last(&rig, &format!("0005 {G} 00016d"), &format!("0000 00 00 {CLIENT} 01 0261 00007530 00 01000100"));
    assert_last(&rig, &format!("0010 {G} 000161"), &format!("0000 02 0261 0000000000000000 {NOW} 00"));
    // The hash is our own. If it changed, every group would rebalance after an upgrade.
    assert_last(&rig, &format!("0003 {G}"), "0000 00000002 010008 53068436cf225838");
    assert_last(&rig, &format!("0006 {G}"), &format!("0000 00000002 010008 {NOW}"));
    assert_last(&rig, &format!("0007 {G} 00016d"), &format!("0000 02 {A} 0200000000 00 00"));
    assert_last(
        &rig,
        &format!("0008 {G} 00016d"),
        &format!("0000 00000002 00000000 00 02 {A} 0200000000 0100050200000002 01 00"),
    );

    let request = join_with("c", &[], &a([]));
    let metadata = hex(&request.protocols[0].metadata);
    rig.join(5, request);
    let classic = format!("010023 01 00002710 02 0672616e6765 15{metadata} 00 00");
    assert_last(&rig, &format!("0005 {G} 000163"), &format!("0000 00 00 {CLIENT} 01 01 00007530 00 {classic}"));
}

#[test]
fn a_record_cut_short_or_of_an_unknown_kind_or_version_is_an_error() {
    let mut rig = Rig::new();
    rig.commit("", -1, &a([0]));
    rig.single();
    rig.beat(enter("m", &["a"])).unwrap();
    let load = |key: &[u8], value: &[u8]| {
        let mut loader = Loader::<()>::new(rig.config.clone(), 0);
        loader.replay(Record { key, value: Some(value) })?;
        loader.loaded(&mut rig.world.step(&mut Default::default())).map(drop)
    };
    // A member's other records are read only beside its profile.
    for (key, value) in
        rig.log.iter().filter(|(key, _)| key[1] < 7).filter_map(|(key, value)| Some((key, value.as_ref()?)))
    {
        assert!(load(key, value).is_ok());
        assert!((0..key.len()).all(|end| load(&key[..end], value).is_err()));
        assert!((0..value.len()).all(|end| load(key, &value[..end]).is_err()));
        assert!(load(key, &[&[0, 5], &value[2..]].concat()).is_err());
    }
    assert!(load(b"\0\x63", b"anything").is_err());
}

#[test]
fn a_stored_leader_that_is_no_member_is_replaced_and_a_repeated_member_is_an_error() {
    let rig = Rig::new();
    let load = |members: &[&str]| {
        let mut value = Vec::new();
        let mut out = kohort_machine::codec::Writer::new(&mut value, false);
        out.i16(0).string("consumer").i32(1).string("range").string("absent");
        out.array(members.iter(), |out, id| _ = out.string(id).string("c").string("h").i32(9_000).i32(0).i32(0));
        let mut loader = Loader::<()>::new(rig.config.clone(), 0);
        loader.replay(Record { key: b"\0\x02\0\x01g", value: Some(&value) })?;
        loader.loaded(&mut rig.world.step(&mut Default::default()))
    };
    assert_eq!(&*load(&["m"]).unwrap().describe_group(5, &text(GROUP)).response.group_state, "PreparingRebalance");
    assert!(load(&["m", "m"]).is_err());
}
