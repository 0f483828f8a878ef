//! Each wait holds just when it should, and its timeout says why it did not.

use std::time::Duration;

use kohort::{Filter, Until};

use super::{assert_fails, start};
use crate::support::*;

fn check(client: &Client, until: Until) -> Result<(), kohort::Error> {
    client.kohort().wait(until.timeout(Duration::ZERO))
}

#[test]
fn a_timeout_names_the_member_that_a_rebalance_waits_for() {
    let client = start();
    let group = client.group();
    check(&client, Until::stable(&group.id, 0)).unwrap();
    let [a, mut b] = group.stable([group.member(), group.member()]);
    check(&client, Until::stable(&group.id, 2)).unwrap();
    assert_fails(check(&client, Until::stable(&group.id, 3)), &["stable with 3 members", "Stable with 2", &b.id()]);

    let mut a = group.disturb(a);
    let waits_for = format!("waits for {:?}", b.id());
    assert_fails(check(&client, Until::stable(&group.id, 2)), &["PreparingRebalance", &waits_for]);
    let mut finish = Some(|| {
        assert_eq!([b.join(), a.joined()].map(|reply| reply.error_code), [NONE; 2]);
        assert_eq!(a.sync().error_code, NONE);
    });
    let poll = || finish.take().into_iter().for_each(|mut finish| finish());
    client.kohort().wait_polling(Until::stable(&group.id, 2), poll).unwrap();
}

#[test]
fn a_timeout_names_the_consumer_that_holds_on_to_a_partition() {
    let client = start();
    let (topic, group) = (client.topic(2), client.group());
    let ([mut a], mut b) = (group.settled([group.consumer(&[&topic])]), group.consumer(&[&topic]));
    assert_eq!(b.join().error_code, NONE);
    a.await_count(1);
    assert_fails(check(&client, Until::stable(&group.id, 2)), &["Reconciling", &format!("waits for {:?}", a.id())]);
    group.settle([&mut a, &mut b]);
    check(&client, Until::stable(&group.id, 2)).unwrap();
}

#[test]
fn a_group_has_caught_up_once_every_partition_with_records_is_committed_to_its_end() {
    let client = start();
    let (topic, group) = (client.topic(3), client.group());
    let committed = |offset| check(&client, Until::committed(&group.id, &topic.name, 0, offset));
    let caught_up = || check(&client, Until::caught_up(&group.id));
    assert_fails(caught_up(), &["to catch up", &group.id]);
    (0..2).for_each(|partition| _ = client.write(&topic, partition, &Batch::of(["a", "b"])));
    let [member] = group.stable([group.member().subscribed(&topic)]);
    assert_fails(committed(1), &["committed nothing"]);

    assert_eq!(member.commit(&topic, 1), NONE);
    committed(1).unwrap();
    assert_fails(committed(2), &["commit offset 2", "has committed 1"]);
    assert_fails(caught_up(), &["-0 has a lag of 1", "-1 has records and no commit"]);
    assert_eq!([member.commit(&topic, 2), member.leave()], [NONE; 2]);
    assert_fails(caught_up(), &["-1 has records and no commit", "no members"]);
    assert_eq!(group.client.commit(&offset_commit(&group.id, &topic, &[(1, 2)])), NONE);
    caught_up().unwrap();
}

#[test]
fn a_wait_for_nothing_is_refused_and_one_for_requests_counts_them() {
    let client = start();
    assert_fails(check(&client, Until::default()), &["needs a group"]);
    assert_fails(check(&client, serde_json::from_str(r#"{"group": "g"}"#).unwrap()), &["needs members"]);
    client.ask(&ListGroupsRequest::default());
    assert_fails(check(&client, Until::seen(Filter::all().api("ListGroups"), 2)), &["2 matching requests", "1 came"]);
}
