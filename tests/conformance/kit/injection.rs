//! Rules that make requests go wrong, and the requests that were seen.

use std::time::{Duration, Instant};

use kohort::{Filter, Rule, Until};

use super::{assert_fails, start};
use crate::support::*;

#[test]
fn an_error_is_given_to_just_the_next_requests_that_match_and_they_change_nothing() {
    let client = start();
    let (topic, other_topic, group, other) = (client.topic(1), client.topic(1), client.group(), client.group());
    let rule = Rule::error("NOT_COORDINATOR").api("OffsetCommit").group(&group.id).topic(&topic.name);
    client.kohort().inject(rule.clone().client_id("another")).unwrap();
    client.kohort().inject(rule.times(2)).unwrap();
    assert_eq!([other.commit(&topic, 1), group.commit(&other_topic, 1)], [NONE; 2]);
    // By the topic's id, and by its name.
    for version in [10, 2] {
        assert_eq!(group.client.commit_at(version, &offset_commit(&group.id, &topic, &[(0, 1)])), NOT_COORDINATOR);
    }
    assert_eq!(group.offset(&topic), -1);
    assert_eq!(group.commit(&topic, 2), NONE);

    let seen =
        client.kohort().requests(Filter::all().api("offset-commit").group(&group.id).topic(&topic.name)).unwrap();
    let seen: Vec<_> = seen.iter().map(|seen| (seen.api.as_str(), seen.version, seen.injected.as_deref())).collect();
    let refused = Some("NOT_COORDINATOR");
    assert_eq!(seen, [("OffsetCommit", 10, refused), ("OffsetCommit", 2, refused), ("OffsetCommit", 10, None)]);
    client.kohort().wait(Until::seen(Filter::all().injected(), 2)).unwrap();
}

#[test]
fn an_error_for_a_topic_spares_the_other_topics_of_a_produce_or_metadata_request() {
    let client = start();
    let (spoiled, spared) = (client.topic(1), client.topic(1));
    client.kohort().inject(Rule::error("NOT_LEADER_OR_FOLLOWER").topic(&spoiled.name).times(2)).unwrap();
    let mut request = produce(&spoiled, [(0, Batch::of(["a"]).encode())]);
    request.topic_data.extend(produce(&spared, [(0, Batch::of(["b"]).encode())]).topic_data);
    let errors: Vec<_> =
        client.ask(&request).responses.iter().map(|row| row.partition_responses[0].error_code).collect();
    assert_eq!(errors, [NOT_LEADER_OR_FOLLOWER, NONE]);
    let reply = client.ask(&metadata(&[&spoiled.name, &spared.name]));
    assert_eq!(reply.topics.iter().map(|row| row.error_code).collect::<Vec<_>>(), [NOT_LEADER_OR_FOLLOWER, NONE]);
    assert!(!reply.brokers.is_empty());
    assert_eq!([client.bounds(&spoiled), client.bounds(&spared)], [(0, 0), (0, 1)]);
}

#[test]
fn a_producers_refused_first_batch_is_not_overtaken() {
    let client = start();
    let (topic, id) = (client.topic(1), client.producer_id());
    let offer = |sequence| client.offer(&topic, Batch::of(["v"]).sequenced(id, 0, sequence).encode()).error_code;
    client.kohort().inject(Rule::error("NotLeaderOrFollower").api("Produce")).unwrap();
    assert_eq!([0, 1, 0, 1].map(offer), [NOT_LEADER_OR_FOLLOWER, OUT_OF_ORDER_SEQUENCE_NUMBER, NONE, NONE]);
}

#[test]
fn a_fetch_in_a_session_is_matched_by_the_sessions_topics() {
    let client = start();
    let topic = client.topic(1);
    let id = client.ask(&fetch(&topic, &[(0, 0)]).with_session_epoch(0)).session_id;
    let next = |epoch| client.ask(&FetchRequest::default().with_session_id(id).with_session_epoch(epoch));
    assert!(next(1).responses.is_empty());
    client.kohort().inject(Rule::error("OFFSET_OUT_OF_RANGE").api("Fetch").topic(&topic.name)).unwrap();
    assert_eq!(fetched(next(2)).error_code, OFFSET_OUT_OF_RANGE);
    client.write(&topic, 0, &Batch::of(["a"]));
    assert_eq!(values(&fetched(next(3))), ["a"]);
    client.kohort().inject(Rule::error("70").api("Fetch")).unwrap();
    assert_eq!(next(4).error_code, FETCH_SESSION_ID_NOT_FOUND);
}

#[test]
fn an_error_that_has_no_partition_comes_at_the_top() {
    let client = start();
    let group = client.group();
    let [member] = group.stable([group.member()]);
    client.kohort().inject(Rule::error("COORDINATOR_LOAD_IN_PROGRESS").api("Heartbeat")).unwrap();
    assert_eq!([member.heartbeat(), member.heartbeat()], [COORDINATOR_LOAD_IN_PROGRESS, NONE]);
    client.kohort().inject(Rule::error("REBOOTSTRAP_REQUIRED").api("Metadata")).unwrap();
    assert_eq!(client.ask(&metadata(&[])).error_code, REBOOTSTRAP_REQUIRED);
}

#[test]
fn a_dropped_connection_loses_the_write_and_a_lost_reply_does_not() {
    let client = start();
    let topic = client.topic(1);
    for (rule, end) in [(Rule::drop_connection(), 0), (Rule::lose_reply(), 1)] {
        client.kohort().inject(rule.api("Produce")).unwrap();
        let victim = client.another();
        victim.send(12, &produce(&topic, [(0, Batch::of(["a"]).encode())]));
        assert_eq!(victim.receive_frame(), None);
        assert_eq!(client.bounds(&topic), (0, end));
    }
}

#[test]
fn a_delay_holds_back_its_own_connection_in_order_and_no_other() {
    let client = start();
    let topic = client.topic(1);
    let write = |value| produce(&topic, [(0, Batch::of([value]).encode())]);
    let (delay, started) = (Duration::from_millis(200), Instant::now());
    client.kohort().inject(Rule::delay(delay).api("Produce")).unwrap();
    ["a", "b"].into_iter().for_each(|value| client.send(12, &write(value)));
    assert_eq!([(); 2].map(|()| produced(client.receive::<ProduceRequest>()).base_offset), [0, 1]);
    assert!(started.elapsed() >= delay);

    // The broker stops at the test's end without waiting this one out.
    client.kohort().inject(Rule::delay(Duration::from_secs(3600)).api("Produce")).unwrap();
    let held = client.another();
    held.send(12, &write("c"));
    client.kohort().wait(Until::seen(Filter::all().injected(), 2)).unwrap();
    assert_eq!(client.write(&topic, 0, &Batch::of(["d"])), 2);
}

#[test]
fn cleared_rules_do_nothing() {
    let client = start();
    client.kohort().inject(Rule::drop_connection().times(u32::MAX)).unwrap();
    client.kohort().clear_rules().unwrap();
    client.topic(1);
    assert_eq!(client.kohort().requests(Filter::all().injected()).unwrap(), []);
}

#[test]
fn a_rule_that_could_not_work_is_refused_with_what_would() {
    let broker = kohort::Broker::start().unwrap();
    let error = || Rule::error("NOT_COORDINATOR");
    assert_fails(broker.inject(error().api("Commit")), &["\"Commit\"", "OffsetCommit", "Produce"]);
    assert_fails(broker.inject(Rule::error("OOPS")), &["\"OOPS\"", "UNKNOWN_SERVER_ERROR", "STALE_MEMBER_EPOCH"]);
    assert_fails(broker.inject(Rule::error("0")), &["\"0\" is no error"]);
    assert_fails(broker.inject(error().api("Produce").group("g")), &["Produce", "by group", "JoinGroup"]);
    assert_fails(broker.inject(error().times(0)), &["at least 1"]);
    assert_fails(broker.inject(Rule::default()), &["error, delay_ms"]);
    let both = serde_json::from_str(r#"{"error": "NOT_COORDINATOR", "lose_reply": true}"#).unwrap();
    assert_fails(broker.inject(both), &["only one"]);
    assert_fails(broker.inject(Rule::delay(Duration::MAX)), &["at most"]);
    assert_fails(broker.requests(Filter::all().api("Commit")), &["OffsetCommit"]);
    (0..1000).for_each(|_| broker.inject(error()).unwrap());
    assert_fails(broker.inject(error()), &["1000 rules"]);
}
