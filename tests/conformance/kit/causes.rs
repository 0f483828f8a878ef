//! Causing what would otherwise take time, and emptying the broker.

use kohort::views::{Cause, EventKind};
use kohort::{Broker, Filter, Rule};
use kohort_tests::TestBroker;

use super::{assert_fails, causes, start};
use crate::support::*;

#[test]
fn an_expired_classic_member_is_unknown_and_the_others_rebalance() {
    let group = start().group();
    let kohort = group.client.kohort();
    let [mut a, b, c] = group.stable([group.member(), group.member(), group.instance("c")]);
    assert_fails(kohort.expire_member(&group.id, "nobody"), &["no member \"nobody\"", &a.id()]);
    assert_fails(kohort.expire_member(&group.id, "test"), &["several members"]);
    assert_fails(kohort.expire_member("missing", "a"), &["no group \"missing\""]);
    kohort.expire_member(&group.id, &b.id()).unwrap();
    kohort.expire_member(&group.id, "c").unwrap();
    assert_eq!([&a, &b, &c].map(Member::heartbeat), [REBALANCE_IN_PROGRESS, UNKNOWN_MEMBER_ID, UNKNOWN_MEMBER_ID]);
    assert_eq!(roster(&a.join()), [a.id()]);
    let (evictions, rebalances) = causes(&group);
    assert_eq!((evictions, rebalances.last()), (vec![Cause::Forced; 2], Some(&Cause::Forced)));
}

#[test]
fn an_expired_consumers_partitions_go_to_the_others() {
    let client = start();
    let (topic, group) = (client.topic(2), client.group());
    let [mut a, mut b] = group.settled([group.consumer(&[&topic]), group.consumer(&[&topic])]);
    client.kohort().expire_member(&group.id, &b.id()).unwrap();
    assert_eq!(b.heartbeat(), UNKNOWN_MEMBER_ID);
    a.await_holding(&partitions(&topic, 0..2));
    assert_eq!(causes(&group).0, [Cause::Forced]);
}

#[test]
fn a_forced_rebalance_raises_the_generation_under_either_protocol() {
    let client = start();
    let (topic, classic, modern) = (client.topic(2), client.group(), client.group());
    let [mut member] = classic.stable([classic.member()]);
    client.kohort().rebalance(&classic.id).unwrap();
    assert_eq!((member.heartbeat(), member.join().generation_id), (REBALANCE_IN_PROGRESS, 2));

    let [mut consumer] = modern.settled([modern.consumer(&[&topic])]);
    let epoch = consumer.epoch;
    client.kohort().rebalance(&modern.id).unwrap();
    modern.settle([&mut consumer]);
    assert_eq!(consumer.epoch, epoch + 1);
    assert!([classic, modern].iter().all(|group| causes(group).1.last() == Some(&Cause::Forced)));
    assert_fails(client.kohort().rebalance(&client.lasting_group().id), &["no members"]);
}

#[test]
fn expired_offsets_are_gone_and_their_going_is_in_the_history() {
    let client = start();
    let (topic, group, other) = (client.topic(1), client.group(), client.group());
    let [member] = group.stable([group.member().subscribed(&topic)]);
    assert_eq!([member.commit(&topic, 5), other.commit(&topic, 5)], [NONE; 2]);
    client.kohort().expire_offsets(&group.id).unwrap();
    assert_eq!((group.offset(&topic), other.offset(&topic), member.heartbeat()), (-1, 5, NONE));
    let last = client.kohort().history(&group.id).unwrap().events.pop().unwrap();
    assert!(matches!(last.kind, EventKind::OffsetsExpired { count: 1, retention_ms: 0, .. }), "{last:?}");
    client.kohort().expire_offsets(&other.id).unwrap();
    assert_eq!(other.state(), "Dead");
}

#[test]
fn retention_and_compaction_have_run_when_the_call_returns() {
    let never = ["log.initial.task.delay.ms", "log.cleaner.backoff.ms"].map(|key| (key, "3600000"));
    let client = Client::of(TestBroker::with(&never));
    let brief = client.topic_with(&[("retention.ms", "60000")]);
    let (kept, compacted) = (client.topic(1), client.topic_with(&[("cleanup.policy", "compact")]));
    for topic in [&brief, &kept, &compacted] {
        client.write(topic, 0, &Batch::new(["a", "b", "a"].map(|key| Record::keyed(key, key).at(now_ms() - HOUR_MS))));
    }
    client.kohort().run_retention().unwrap();
    assert_eq!([&brief, &kept, &compacted].map(|topic| client.bounds(topic)), [(3, 3), (0, 3), (0, 3)]);

    let left =
        |topic| client.read(topic, 0, 0).iter().flat_map(|batch| &batch.records).map(Record::text).collect::<String>();
    client.kohort().run_compaction().unwrap();
    assert_eq!([&kept, &compacted].map(left), ["aba", "ba"]);
    client.write(&compacted, 0, &Batch::new([Record::keyed("b", "B")]));
    client.kohort().run_compaction().unwrap();
    assert_eq!(left(&compacted), "aB");
}

#[test]
fn a_reset_leaves_only_the_declared_topics_and_those_empty() {
    for nodes in [1, 3] {
        let client = Client::of(TestBroker::of(Broker::builder().nodes(nodes).topic("orders", 2)));
        let (kohort, orders) = (client.kohort(), Topic::named("orders"));
        let written = client.on_leader(&Topic { id: client.metadata("orders").topic_id, ..orders.clone() }, 0);
        assert_eq!(produced(written.call(12, &produce(&orders, [(0, Batch::of(["a"]).encode())]))).error_code, NONE);
        let (topic, classic, modern, producer_id) =
            (client.topic(1), client.group(), client.group(), client.producer_id());
        let [member] = classic.stable([classic.member()]);
        let [mut consumer] = modern.settled([modern.consumer(&[&topic])]);
        let committed = client.lasting_group();
        assert_eq!(client.change(GROUP, &modern.id, &[(SET, "consumer.session.timeout.ms", "50000")]), NONE);
        assert_eq!(client.change(BROKER, "", &[(SET, "message.max.bytes", "1")]), NONE);
        kohort.inject(Rule::drop_connection().times(100)).unwrap();

        kohort.reset().unwrap();
        assert_eq!(kohort.requests(Filter::all()).unwrap(), []);
        let all = client.ask(&metadata(&[]).with_topics(None)).topics.into_iter().filter(|topic| !topic.is_internal);
        assert_eq!(all.map(|topic| topic.name.unwrap().to_string()).collect::<Vec<_>>(), ["orders"]);
        assert!(kohort.topic("orders").unwrap().partitions.iter().map(|row| row.end_offset).eq([Some(0); 2]));
        assert_eq!((member.heartbeat(), consumer.heartbeat()), (UNKNOWN_MEMBER_ID, GROUP_ID_NOT_FOUND));
        assert_eq!(client.config(GROUP, &modern.id, "consumer.session.timeout.ms").value, Some(text("45000")));
        client.write(&client.topic(1), 0, &Batch::of(["more than a byte"]));
        assert_ne!(client.producer_id(), producer_id);

        kohort.restart().unwrap();
        for group in [classic, modern, committed] {
            assert!(kohort.group(&group.id).is_err());
            assert_eq!(kohort.history(&group.id).map_or(0, |history| history.events.len()), 0);
        }
    }
}
