//! The broker's assignors, as far as every correct one must agree.

use crate::support::*;

fn shares<'a>(members: impl IntoIterator<Item = &'a Consumer>) -> Vec<usize> {
    sorted(members.into_iter().map(|member| member.held.len()))
}

#[test]
fn uniform_is_the_default_is_even_across_topics_and_moves_only_what_it_must() {
    let client = Client::start();
    let (x, y, group) = (client.topic(5), client.topic(7), client.group());
    let [mut a, mut b, mut c] = group.settled([(); 3].map(|()| group.consumer(&[&x, &y])));
    assert_eq!((shares([&a, &b, &c]), group.inspect().assignor_name.as_str()), (vec![4; 3], "uniform"));

    let (before, mut d) = (a.held.clone(), group.consumer(&[&x, &y]));
    d.join();
    group.settle([&mut a, &mut b, &mut c, &mut d]);
    assert_eq!((shares([&a, &b, &c, &d]), a.held.is_subset(&before)), (vec![3; 4], true));

    let before = a.held.clone();
    assert_eq!(b.error_at(LEAVE), NONE);
    group.settle([&mut a, &mut c, &mut d]);
    assert_eq!((shares([&a, &c, &d]), a.held.is_superset(&before)), (vec![4; 3], true));
}

#[test]
fn uniform_evens_out_unequal_subscriptions_and_leaves_extra_members_idle() {
    let client = Client::start();
    let (x, y, group) = (client.topic(2), client.topic(2), client.group());
    let [both, one, none] = group.settled([group.consumer(&[&x, &y]), group.consumer(&[&x]), group.consumer(&[])]);
    assert_eq!([both.held, one.held, none.held], [partitions(&y, 0..2), partitions(&x, 0..2), Partitions::new()]);
    let group = client.group();
    assert_eq!(shares(&group.settled([(); 3].map(|()| group.consumer(&[&x])))), [0, 1, 1]);
}

#[test]
fn range_gives_each_member_the_same_run_of_every_topic() {
    let client = Client::start();
    let (x, y, group) = (client.topic(10), client.topic(10), client.group());
    let members = group.settled([(); 3].map(|()| group.consumer(&[&x, &y]).assignor("range")));
    let expected = [0..4, 4..7, 7..10].map(|run| &partitions(&x, run.clone()) | &partitions(&y, run));
    assert_eq!(sorted(members.map(|member| member.held)), expected);
}

#[test]
fn the_assignor_that_most_members_name_wins() {
    let group = Client::start().group();
    let [_silent, _also_silent, _range] =
        group.settled([group.consumer(&[]), group.consumer(&[]), group.consumer(&[]).assignor("range")]);
    assert_eq!(group.inspect().assignor_name.as_str(), "range");
    for _ in 0..2 {
        group.consumer(&[]).assignor("uniform").join();
    }
    assert_eq!(group.inspect().assignor_name.as_str(), "uniform");
}

#[test]
fn an_assignor_that_is_not_configured_disturbs_nobody() {
    let client = Client::start();
    let (topic, group) = (client.topic(2), client.group());
    let [mut member] = group.settled([group.consumer(&[&topic])]);
    let before = group.inspect();
    for name in ["", "Range", "roundrobin"] {
        assert_eq!(group.consumer(&[&topic]).assignor(name).join().error_code, UNSUPPORTED_ASSIGNOR, "{name}");
        assert_eq!(member.send(member.beat().with_server_assignor(Some(text(name)))).error_code, UNSUPPORTED_ASSIGNOR);
    }
    assert_eq!(group.inspect(), before);
}
