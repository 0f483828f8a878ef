//! Each finding about assignments and offsets, and groups that must have none.

use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::consumer_protocol_assignment::TopicPartition;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, JoinGroupRequest, SyncGroupRequest,
};
use kafka_protocol::protocol::{Encodable, StrBytes};
use kohort_client::{Connection, text};
use kohort_tests::eventually;
use kohort_views::FindingKind::*;
use kohort_views::{Group, Health, Protocol, TopicPartitions};
use rdkafka::admin::AdminOptions;
use rdkafka::producer::FutureRecord;

use super::{Served, offset_list};
use crate::fixture::{partitions, records};
use crate::member::Plan;

fn listed(topic: &str, partitions: &[i32]) -> [TopicPartitions; 1] {
    [TopicPartitions { topic: topic.to_owned(), partitions: partitions.to_vec() }]
}

#[tokio::test]
async fn a_partition_that_the_leader_has_not_heard_of_is_unowned() {
    let served = Served::start(&[]);
    let topic = served.topic(2).await;
    served.produce(&records(&partitions(&topic, 0..2), 0..1)).await;
    let _member = served.member("a", &[&topic]).start();
    // By then it has no more reason to ask for metadata.
    served.expect_committed(&partitions(&topic, 0..2), 1).await;
    served.grow_topic(&topic, 3).await;

    let [finding] = served.await_findings(1, [UnownedPartitions]).await;
    assert_eq!(finding.summary, format!("The group covers 2 of 3 partitions: nobody owns {topic}-2."));
    assert_eq!(finding.partitions, listed(&topic, &[2]));
    assert!(finding.advice.contains("metadata.max.age.ms"));
    let group = served.await_view("the group", |_| true).await;
    assert_eq!((group.coverage, group.health), (Some(2.0 / 3.0), Health::Critical));
}

/// A leader with an assignor of its own, which rdkafka cannot have.
struct Leader {
    connection: Connection,
    join: JoinGroupRequest,
}

fn versioned(message: &impl Encodable) -> Bytes {
    let mut bytes = Vec::new();
    bytes.put_i16(0);
    message.encode(&mut bytes, 0).unwrap();
    bytes.into()
}

impl Leader {
    async fn new(served: &Served, topic: &str) -> Self {
        let subscription = versioned(&ConsumerProtocolSubscription::default().with_topics(vec![text(topic)]));
        let join = JoinGroupRequest::default()
            .with_group_id(text(&served.group))
            .with_session_timeout_ms(300_000)
            .with_rebalance_timeout_ms(300_000)
            .with_protocol_type("consumer".into())
            .with_protocols(vec![
                JoinGroupRequestProtocol::default().with_name("range".into()).with_metadata(subscription),
            ]);
        Self { connection: served.process.connect().await, join }
    }

    /// Gives every member the same.
    async fn deal(&mut self, assignment: &Bytes) {
        let joined = self.connection.call(3, &self.join).await.unwrap();
        self.join.member_id = joined.member_id.clone();
        let share =
            |id: StrBytes| SyncGroupRequestAssignment::default().with_member_id(id).with_assignment(assignment.clone());
        let sync = SyncGroupRequest::default()
            .with_group_id(self.join.group_id.clone())
            .with_member_id(joined.member_id)
            .with_generation_id(joined.generation_id)
            .with_assignments(joined.members.into_iter().map(|member| share(member.member_id)).collect());
        assert_eq!(self.connection.call(2, &sync).await.unwrap().error_code, 0);
    }
}

#[tokio::test]
async fn a_partition_that_an_assignor_gives_to_everyone_is_owned_twice() {
    let served = Served::start(&[]);
    let topic = served.topic(1).await;
    let all = TopicPartition::default().with_topic(text(&topic)).with_partitions(vec![0]);
    let all = versioned(&ConsumerProtocolAssignment::default().with_assigned_partitions(vec![all]));
    let mut leader = Leader::new(&served, &topic).await;
    leader.deal(&all).await;
    let follower = served.member("follower", &[&topic]).start();
    served.await_view("the follower", |group| group.members.len() == 2).await;
    leader.deal(&all).await;

    let [finding] = served.await_findings(2, [PartitionOwnedTwice]).await;
    assert_eq!((finding.members.len(), finding.partitions), (2, listed(&topic, &[0]).into()));
    assert!(finding.evidence[0].contains("follower at 127.0.0.1"), "{:?}", finding.evidence);
    eventually("the follower's partition", async || (follower.seen().owned.len() == 1).then_some(())).await;
}

#[tokio::test]
async fn an_assignment_that_cannot_be_decoded_is_opaque() {
    let served = Served::start(&[]);
    let topic = served.topic(2).await;
    Leader::new(&served, &topic).await.deal(&Bytes::from_static(b"\0\0\x7f\xff\xff\xff")).await;
    let group = served.await_view("the assignment", |group| group.state == "Stable").await;
    assert_eq!((&group.members[0].assignment, group.coverage, group.findings), (&None, None, vec![]));
}

#[tokio::test]
async fn range_over_two_topics_is_uneven_and_the_advised_assignor_is_not() {
    type Speak = fn(Plan, bool) -> Plan;
    let classic: Speak =
        |plan, is_even| plan.set("partition.assignment.strategy", if is_even { "cooperative-sticky" } else { "range" });
    let kip_848: Speak = |plan, is_even| plan.server_side(if is_even { "uniform" } else { "range" });
    for (speak, advised) in [(classic, "=cooperative-sticky"), (kip_848, "=uniform")] {
        // The sweep would delete the empty group, which has no offsets, perhaps before it was seen.
        let served = Served::start(&["--override", "offsets.retention.check.interval.ms=600000"]);
        let topics = [served.topic(3).await, served.topic(3).await];
        let start =
            |is_even| ["a", "b"].map(|name| speak(served.member(name, &[&topics[0], &topics[1]]), is_even).start());
        let members = start(false);
        let [finding] = served.await_findings(2, [UnevenAssignment]).await;
        assert_eq!(finding.summary, "The assignment is uneven: members own from 2 to 4 partitions.");
        assert!(finding.evidence[2].ends_with("each member 3.") && finding.advice.contains(advised), "{finding:?}");

        drop(members);
        served.await_view("an empty group", |group| group.members.is_empty()).await;
        let _members = start(true);
        served.await_findings(2, []).await;
    }
}

#[tokio::test]
async fn members_beyond_the_partitions_are_idle() {
    let served = Served::start(&[]);
    let topic = served.topic(1).await;
    let _members = ["a", "b"].map(|name| served.member(name, &[&topic]).start());
    let [finding] = served.await_findings(2, [IdleMembers]).await;
    assert_eq!(finding.evidence, ["Idle: b at 127.0.0.1.", "The subscribed topics have 1 partition."]);
}

#[tokio::test]
async fn a_misspelt_topic_is_named() {
    let served = Served::start(&["--override", "auto.create.topics.enable=false"]);
    let _member = served.member("a", &["odrers"]).server_side("uniform").start();
    let [finding] = served.await_findings(1, [MissingTopic]).await;
    assert_eq!(finding.summary, "No such topic exists: odrers.");
}

#[tokio::test]
async fn two_applications_under_one_group_id_have_different_subscriptions() {
    let served = Served::start(&[]);
    let topics = [served.topic(1).await, served.topic(1).await];
    let _members = [("a", &topics[0]), ("b", &topics[1])].map(|(name, topic)| served.member(name, &[topic]).start());
    let [finding] = served.await_findings(2, [SubscriptionsDiffer]).await;
    assert!(finding.evidence.contains(&format!("Subscribed to {}: b at 127.0.0.1.", topics[1])), "{finding:?}");
}

/// Writes to every partition, again and again, until `is_done` says so of the group.
async fn under_load(served: &Served, topic: &str, count: i32, mut is_done: impl FnMut(&Group) -> bool) -> Group {
    let producer = served.producer(&[("linger.ms", "20")]);
    eventually("the group under load", async || {
        let send =
            |index| producer.send_result(FutureRecord::to(topic).partition(index).key("k").payload("v")).unwrap();
        for delivery in (0..count).map(send).collect::<Vec<_>>() {
            delivery.await.unwrap().unwrap();
        }
        served.json(&format!("groups/{}", served.group)).filter(&mut is_done)
    })
    .await
}

#[tokio::test]
async fn a_partition_that_its_owner_leaves_behind_is_stalled() {
    let served = Served::start(&[]);
    let topic = served.topic(3).await;
    // One sticks at a record, and one never has a commit.
    let _member = served.member("a", &[&topic]).stuck_at(1, 2).stuck_at(2, 0).start();
    let has_both = |group: &Group| group.findings.first().is_some_and(|it| it.partitions == listed(&topic, &[1, 2]));
    let group = under_load(&served, &topic, 3, has_both).await;

    let [finding] = &group.findings[..] else { panic!("{:?}", group.findings) };
    assert_eq!(
        (finding.kind, &finding.members),
        (StalledPartition, &vec![group.members[0].identity.member_id.clone()])
    );
    assert!(finding.evidence[0].starts_with(&format!("{topic}-1 is still at offset 2,")), "{finding:?}");
    assert!(finding.evidence[1].starts_with(&format!("{topic}-2 has never been committed,")), "{finding:?}");
    assert!(group.lag_seconds >= Some(9.0) && group.lag_samples.len() > 1, "{group:?}");
}

async fn a_busy_group_has_no_findings(speak: fn(Plan) -> Plan) {
    /// Longer than it takes a partition to count as stalled.
    const WATCHED: Duration = Duration::from_secs(12);
    let served = Served::start(&[]);
    // The last partition gets no records.
    let topic = served.topic(7).await;
    let start = |name| speak(served.member(name, &[&topic]).set("auto.commit.interval.ms", "1000")).start();
    let watch = async |members: usize, at_least: Duration| {
        let started = Instant::now();
        under_load(&served, &topic, 6, |group| {
            assert_eq!((&group.findings, group.health), (&vec![], Health::Healthy));
            group.members.len() == members && !group.is_rebalancing && started.elapsed() >= at_least
        })
        .await
    };
    let _first = start("a");
    watch(1, Duration::ZERO).await;
    let [_second, third] = ["b", "c"].map(start);
    watch(3, Duration::ZERO).await;
    third.leave();
    assert_eq!(watch(2, WATCHED).await.coverage, Some(1.0));
}

#[tokio::test]
async fn busy_groups_have_no_findings_through_joins_and_leaves() {
    tokio::join!(
        a_busy_group_has_no_findings(|plan| plan),
        a_busy_group_has_no_findings(|plan| plan.set("partition.assignment.strategy", "cooperative-sticky")),
        a_busy_group_has_no_findings(|plan| plan.server_side("uniform")),
    );
}

#[tokio::test]
async fn the_offsets_of_a_group_that_has_stopped_are_about_to_expire() {
    let settings = ["offsets.retention.minutes=5", "offsets.retention.check.interval.ms=600000"];
    let served = Served::start(&["--override", settings[0], "--override", settings[1]]);
    let topic = served.topic(1).await;
    served.produce(&records(&partitions(&topic, [0]), 0..1)).await;
    let member = served.member("a", &[&topic]).start();
    served.expect_committed(&partitions(&topic, [0]), 1).await;
    served.await_findings(1, []).await;

    member.leave();
    let [finding] = served.await_findings(0, [OffsetsExpiring]).await;
    assert_eq!(finding.partitions, listed(&topic, &[0]));
}

#[tokio::test]
async fn records_where_a_group_has_never_committed_are_counted_beside_its_lag() {
    let served = Served::start(&[]);
    let topic = served.topic(2).await;
    served.produce(&records(&partitions(&topic, 0..2), 0..3)).await;
    let member = served.member("a", &[&topic]).stuck_at(1, 0).start();
    served.await_view("the commit", |group| (group.lag, group.uncommitted_records) == (Some(0), 3)).await;
    member.leave();
    let group = served.await_view("the leave", |group| group.members.is_empty()).await;
    assert_eq!((group.partitions.len(), group.lag, group.uncommitted_records), (1, Some(0), 3));
}

#[tokio::test]
async fn a_self_assigned_group_is_healthy_until_its_records_are_deleted() {
    let served = Served::start(&["--override", "offsets.retention.minutes=10"]);
    let topic = served.topic(2).await;
    let (producer, now_ms) = (served.producer(&[("linger.ms", "200")]), kohort_tests::records::now_ms());
    let send =
        |age_s: i64| FutureRecord::to(&topic).partition(0).key("k").payload("v").timestamp(now_ms - age_s * 1000);
    for delivery in [3000, 2000, 1000, 0].map(|age_s| producer.send_result(send(age_s)).unwrap()) {
        delivery.await.unwrap().unwrap();
    }
    served.commit(&topic, &[(0, 1)]);
    let group = served.await_view("the commit", |_| true).await;
    assert_eq!(
        (group.protocol, group.lag, group.coverage, group.findings),
        (Protocol::SelfAssigned, Some(3), None, vec![])
    );
    assert!((2000.0..2500.0).contains(&group.lag_seconds.unwrap()), "the age of the record at offset 1");

    served.admin.delete_records(&offset_list(&topic, &[(0, 3)]), &AdminOptions::new()).await.unwrap();
    let [finding] = served.await_findings(0, [OffsetsBehindLogStart]).await;
    assert_eq!(finding.evidence, [format!("{topic}-0 is committed at 1, and its log starts at 3.")]);
    served.commit(&topic, &[(0, 4)]);
    let group = served.await_view("the commit", |_| true).await;
    assert_eq!((group.lag, group.lag_seconds, group.findings), (Some(0), Some(0.0), vec![]));
}
