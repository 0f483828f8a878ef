//! Subscriptions by name and by regex, and the topics that change under them.

use crate::support::*;

#[test]
fn creating_growing_and_deleting_a_subscribed_topic_reach_the_member() {
    let client = Client::start();
    let (group, name) = (client.group(), unique("topic"));
    let [mut member] = group.settled([group.consumer(&[&Topic::named(&name)])]);
    assert_eq!(client.metadata(&name).error_code, UNKNOWN_TOPIC_OR_PARTITION);
    let mut expect = |held: Partitions| {
        let before = member.epoch;
        member.await_holding(&held);
        assert!(member.epoch > before);
    };
    let topic = client.create(&name, 1, &[]);
    expect(partitions(&topic, 0..1));
    client.grow(&topic, 3);
    expect(partitions(&topic, 0..3));
    client.delete(&topic);
    expect(Partitions::new());
}

#[test]
fn a_topic_recreated_between_heartbeats_is_assigned_under_its_new_id() {
    let client = Client::start();
    let (old, group) = (client.topic(1), client.group());
    let [mut member] = group.settled([group.consumer(&[&old])]);
    client.delete(&old);
    member.await_holding(&partitions(&client.create(&old.name, 1, &[]), [0]));
}

#[test]
fn only_a_real_change_of_names_raises_the_epoch() {
    let client = Client::start();
    let (a, b, group) = (client.topic(1), client.topic(1), client.group());
    let [mut member] = group.settled([group.consumer(&[&a, &b])]);
    let epoch = member.epoch;
    client.topic(1);
    member.send(member.beat().with_subscribed_topic_names(names(&[&b, &a, &b])));
    assert_eq!((member.epoch, group.inspect().group_epoch), (epoch, epoch));
    for (topics, held) in [(names(&[&b]), partitions(&b, [0])), (names(&[]), Partitions::new())] {
        member.send(member.beat().with_subscribed_topic_names(topics));
        member.await_holding(&held);
    }
    assert!(member.epoch > epoch);
}

#[test]
fn a_regex_matches_whole_names_adds_to_the_names_and_is_cleared_by_the_empty_string() {
    let client = Client::start();
    let (stem, named, group) = (unique("topic"), client.topic(1), client.group());
    let [a, b, ..] = [format!("{stem}-a"), format!("{stem}-b"), format!("{stem}-ax"), format!("x{stem}-b")]
        .map(|name| client.create(&name, 1, &[]));
    client.catch_up();
    let regex = format!("{stem}-a|{stem}-[b]");
    let [mut member] = group.settled([group.consumer(&[&named]).regex(&regex)]);
    member.await_holding(&[(a.id, 0), (b.id, 0), (named.id, 0)].into());
    let described = only(group.inspect().members);
    assert_eq!(Some(described.subscribed_topic_names), names(&[&named]));
    assert_eq!(described.subscribed_topic_regex, Some(text(regex)));
    member.send(member.beat().with_subscribed_topic_regex(Some(text(""))));
    member.await_holding(&partitions(&named, [0]));
}

/// Kafka matches a group's regexes at most once in ten seconds.
#[test]
fn a_new_topic_that_matches_a_regex_is_assigned() {
    let client = Client::start();
    let (first, group) = (client.topic(1), client.group());
    let mut member = group.consumer(&[]).regex(&format!("{}.*", first.name));
    member.request.subscribed_topic_names = None;
    member.join();
    member.await_holding(&partitions(&first, [0]));
    let second = client.create(&format!("{}-2", first.name), 1, &[]);
    member.await_holding(&[(first.id, 0), (second.id, 0)].into());
}

/// Long names and a large regex make this more work than a coordinator does within a request.
#[test]
fn a_costly_regex_finds_old_and_new_topics() {
    let client = Client::start();
    let (stem, group) = (unique("topic") + &"-".repeat(130), client.group());
    let first = client.create(&format!("{stem}1"), 1, &[]);
    client.catch_up();
    let mut member =
        group.consumer(&[]).regex(&format!("{stem}(x.{{12}}|y.{{12}}|z.{{12}}|w.{{12}}|v.{{12}}|[12]?){{80}}"));
    member.join();
    member.await_holding(&partitions(&first, [0]));
    let second = client.create(&format!("{stem}2"), 1, &[]);
    member.await_holding(&[(first.id, 0), (second.id, 0)].into());
}

#[test]
fn a_bad_regex_disturbs_nobody() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    let [mut member] = group.settled([group.consumer(&[&topic])]);
    let before = group.inspect();
    for bad in ["(", "[a", "*", "a)|(b", "(?=a)b", "(?<!a)b", r"(a)\1", "a{999999999}"] {
        assert_eq!(group.consumer(&[]).regex(bad).join().error_code, INVALID_REGULAR_EXPRESSION, "{bad}");
        let change = member.beat().with_subscribed_topic_regex(Some(text(bad))).with_subscribed_topic_names(names(&[]));
        assert_eq!(member.send(change).error_code, INVALID_REGULAR_EXPRESSION, "{bad}");
    }
    assert_eq!((member.heartbeat(), group.inspect()), (NONE, before));
}
