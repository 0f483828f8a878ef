//! Static members, which leave for a restart and keep their partitions.

use crate::support::*;

#[test]
fn a_restart_keeps_the_assignment_and_the_epoch() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let [old, mut other] = group.settled([group.consumer(&[&topic]).instance("a"), group.consumer(&[&topic])]);
    assert_eq!(client.ask(&old.beat().with_member_epoch(LEAVE_FOR_NOW)).member_epoch, LEAVE_FOR_NOW);
    let away = group.inspect().members.into_iter().find(|member| member.instance_id.is_some()).unwrap();
    assert_eq!((away.member_epoch, away.assignment.topic_partitions.len()), (LEAVE_FOR_NOW, 1));
    assert_eq!((other.heartbeat(), other.held.len()), (NONE, 1));
    assert_eq!(old.error_at(old.epoch), FENCED_MEMBER_EPOCH);

    let mut new = group.consumer(&[&topic]).instance("a");
    assert_eq!((new.join().member_epoch, &new.held), (old.epoch, &old.held));
    assert_eq!((group.inspect().group_epoch, group.consumer_ids()), (old.epoch, sorted([new.id(), other.id()])));
    assert_eq!([old.epoch, LEAVE, LEAVE_FOR_NOW].map(|epoch| old.error_at(epoch)), [FENCED_INSTANCE_ID; 3]);
    assert_eq!([old.commit(&topic, 0, old.epoch), new.commit(&topic, 0, new.epoch)], [UNKNOWN_MEMBER_ID, NONE]);
}

#[test]
fn an_instance_id_in_use_cannot_be_taken() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let [mut owner] = group.settled([group.consumer(&[&topic]).instance("a")]);
    assert_eq!(group.consumer(&[&topic]).instance("a").join().error_code, UNRELEASED_INSTANCE_ID);
    assert_eq!(owner.send(owner.beat().with_instance_id(Some(text("b")))).error_code, UNKNOWN_MEMBER_ID);
    assert_eq!((owner.heartbeat(), group.consumer_ids()), (NONE, vec![owner.id()]));
}

#[test]
fn a_restart_with_other_topics_is_assigned_those() {
    let client = Client::start();
    let (x, y, group) = (client.topic(1), client.topic(1), client.group());
    let [old] = group.settled([group.consumer(&[&x]).instance("a")]);
    assert_eq!(old.error_at(LEAVE_FOR_NOW), NONE);
    let [new] = group.settled([group.consumer(&[&y]).instance("a")]);
    assert_eq!(new.held, partitions(&y, [0]));
}

#[test]
fn leaving_for_now_gives_up_what_was_being_revoked() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let ([mut away], mut waiter) =
        (group.settled([group.consumer(&[&topic]).instance("a")]), group.consumer(&[&topic]));
    waiter.join();
    away.await_count(1);
    assert_eq!(away.error_at(LEAVE_FOR_NOW), NONE);
    waiter.await_holding(&(&away.held - &away.assigned));
}

#[test]
fn an_instance_is_removed_by_leaving_for_good_by_an_operator_or_by_its_session() {
    let client = Client::start();
    let topic = client.topic(2);
    let removals: [fn(&Group, &Consumer) -> i16; 3] = [
        |_, member| member.error_at(LEAVE),
        |group, _| group.instance("a").leave(),
        |group, member| {
            group.shorten_sessions();
            [member.epoch, LEAVE_FOR_NOW].map(|epoch| member.error_at(epoch))[1]
        },
    ];
    for remove in removals {
        let group = client.group();
        let [gone, mut other] = group.settled([group.consumer(&[&topic]).instance("a"), group.consumer(&[&topic])]);
        assert_eq!(remove(&group, &gone), NONE);
        other.await_holding(&partitions(&topic, 0..2));
        assert_eq!(gone.error_at(gone.epoch), UNKNOWN_MEMBER_ID);
    }
}
