//! Causes and findings, as librdkafka provokes them. It gives no reasons.

use std::time::Duration;

use kohort_tests::history::{Past, client, serve};
use kohort_tests::process::BrokerProcess;
use kohort_tests::{TestBroker, eventually, unique};
use kohort_views::FindingKind::{DuplicateInstanceId, RebalanceStorm, SlowMember};
use kohort_views::{Cause, EventKind, Rebalance};
use rdkafka::admin::AdminOptions;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::fixture::{Fixture, await_eq, partitions, records};
use crate::member::{Member, Plan};

const BINARY: &str = env!("CARGO_BIN_EXE_kohort-under-test");
const TIMEOUT_MS: i32 = 4_000;
const SHORT_SESSION: [&str; 2] = ["group.consumer.session.timeout.ms=4000", "group.consumer.heartbeat.interval.ms=500"];

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Eager,
    Cooperative,
    Consumer,
}

struct Case {
    kafka: Fixture,
    topic: String,
    mode: Mode,
    /// Last, so that it outlives the clients.
    broker: BrokerProcess,
}

impl Case {
    async fn start(mode: Mode, settings: &[&str]) -> Self {
        Self::of(mode, serve(BINARY, "--ephemeral", settings)).await
    }

    async fn of(mode: Mode, broker: BrokerProcess) -> Self {
        let kafka = Fixture::of(TestBroker::at(broker.bootstrap()));
        Self { topic: kafka.topic(4).await, kafka, mode, broker }
    }

    fn past(&self) -> Past<'_> {
        Past { broker: &self.broker, group: &self.kafka.group }
    }

    fn plan(&self, name: &str) -> Plan {
        let plan = self.kafka.member(name, &[&self.topic]).set("topic.metadata.refresh.interval.ms", "200");
        match self.mode {
            Mode::Eager => plan,
            Mode::Cooperative => plan.set("partition.assignment.strategy", "cooperative-sticky"),
            Mode::Consumer => plan.server_side("uniform"),
        }
    }

    /// Its poll interval is short, and so is its session if it has one of its own.
    fn hasty(&self, name: &str) -> Plan {
        let plan = self.plan(name).set("max.poll.interval.ms", &TIMEOUT_MS.to_string());
        if self.mode == Mode::Consumer { plan } else { plan.set("session.timeout.ms", &TIMEOUT_MS.to_string()) }
    }

    /// Waits until the group has settled with the new member, which makes `size`.
    async fn join(&self, plan: Plan, size: usize) -> Member {
        let member = plan.start();
        eventually("partitions", async || (!member.seen().owned.is_empty()).then_some(())).await;
        self.past().settled(size).await;
        member
    }
}

/// Makes a test of each function in each of the modes named.
macro_rules! in_modes {
    ($($test:ident: $($name:ident = $mode:ident),+;)+) => {$(
        mod $test {$(
            #[tokio::test]
            async fn $name() {
                super::$test(super::Mode::$mode).await;
            }
        )+}
    )+};
}

in_modes! {
    each_change_is_one_rebalance_with_its_cause: eager = Eager, cooperative = Cooperative, consumer = Consumer;
    a_pattern_matches_a_new_topic: eager = Eager, consumer = Consumer;
    a_killed_member_times_out: eager = Eager, consumer = Consumer;
    a_member_that_stops_polling_is_slow: eager = Eager, consumer = Consumer;
    a_static_member_that_stops_polling_is_slow: eager = Eager, consumer = Consumer;
    a_member_that_never_polls_again_is_slow: eager = Eager, consumer = Consumer;
    a_flapping_member_drives_a_storm_and_a_rolling_restart_does_not: eager = Eager, consumer = Consumer;
    a_second_process_is_a_duplicate_and_a_restart_is_not: eager = Eager, consumer = Consumer;
}

async fn each_change_is_one_rebalance_with_its_cause(mode: Mode) {
    let case = Case::start(mode, &[]).await;
    let (past, other_topic) = (case.past(), case.kafka.topic(1).await);
    let a = case.join(case.plan("a"), 1).await;
    let b = case.join(case.plan("b"), 2).await;
    let joined = past.rebalance(Cause::MemberJoined).await;
    let [moved] = &joined.moves[..] else { panic!("{joined:#?}") };
    assert_eq!((client(&joined), joined.moved, &*joined.member.as_ref().unwrap().host), ("b", 2, "127.0.0.1"));
    assert_eq!(partitions(&moved.topic, moved.partitions.clone()), b.seen().owned);
    assert!(mode != Mode::Cooperative || joined.rounds >= 2, "{joined:#?}");

    b.leave();
    let left = past.rebalance(Cause::MemberLeft).await;
    assert_eq!((client(&left), left.moved, left.members), ("b", 2, 1));
    a.subscribe(&[&case.topic, &other_topic]);
    let changed = past.rebalance(Cause::SubscriptionChanged).await;
    assert_eq!((client(&changed), changed.is_inferred), ("a", false));

    // librdkafka may join once more whenever metadata arrives: with nothing changed, or at the end for its new topic.
    let is_idle = |it: &Rebalance| it.cause != Cause::SubscriptionChanged && it.moved + it.joined_count == 0;
    let all = past.settled(1).await;
    let causes: Vec<_> = all.iter().filter(|it| !is_idle(it)).take(4).map(|it| it.cause.name()).collect();
    assert_eq!(causes, ["member-joined", "member-joined", "member-left", "subscription-changed"]);

    await_eq("its share", 5, async || a.seen().owned.len()).await;
    case.kafka.grow_topic(&case.topic, 6).await;
    let detail = format!("Topic {} now has 6 partitions.", case.topic);
    let grown = past.event(&detail, |kind| match kind {
        EventKind::Rebalance(it) if it.detail.as_ref() == Some(&detail) => Some((it.cause, it.is_inferred)),
        _ => None,
    });
    assert_eq!(grown.await, (Cause::PartitionsChanged, mode != Mode::Consumer));
}

async fn a_pattern_matches_a_new_topic(mode: Mode) {
    let mut case = Case::start(mode, &[]).await;
    let prefix = unique("topic");
    case.kafka.create_topic(&format!("{prefix}-old"), 2).await;
    case.topic = format!("^{prefix}-.*");
    let _a = case.join(case.plan("a"), 1).await;
    case.kafka.create_topic(&format!("{prefix}-new"), 3).await;
    let matched = case.past().rebalance(Cause::PartitionsChanged).await;
    assert_eq!((matched.is_inferred, matched.moved), (mode != Mode::Consumer, 3));
    assert_eq!(matched.detail.unwrap(), format!("Topic {prefix}-new now has 3 partitions."));
}

async fn a_killed_member_times_out(mode: Mode) {
    let case = Case::start(mode, &SHORT_SESSION).await;
    let doomed = case.hasty("doomed").start_process();
    await_eq("its share", 4, async || doomed.seen().owned.len()).await;
    doomed.kill();
    assert_eq!(case.past().eviction(Cause::SessionTimeout).await, ("doomed".to_owned(), false, Some(TIMEOUT_MS)));
    assert_eq!(client(&case.past().rebalance(Cause::SessionTimeout).await), "doomed");
}

/// Has the member miss its poll interval, which librdkafka checks twice a second, and then go on.
async fn lapse(case: &Case, slow: &Member) {
    eventually("a lapse to be seen", async || {
        slow.stall(true);
        tokio::time::sleep(Duration::from_millis(TIMEOUT_MS as u64 + 1_000)).await;
        slow.stall(false);
        tokio::time::sleep(Duration::from_secs(1)).await;
        case.past().finding(SlowMember)
    })
    .await;
    expect_slow(case).await;
}

async fn expect_slow(case: &Case) {
    assert_eq!(case.past().eviction(Cause::PollTimeout).await, ("slow".to_owned(), true, Some(TIMEOUT_MS)));
    let finding = case.past().finding(SlowMember).unwrap();
    assert!(finding.summary.starts_with("slow at 127.0.0.1 took longer"), "{finding:#?}");
}

async fn a_member_that_stops_polling_is_slow(mode: Mode) {
    let case = Case::start(mode, &[]).await;
    lapse(&case, &case.join(case.hasty("slow"), 1).await).await;
    assert!(case.past().rebalance(Cause::PollTimeout).await.is_inferred);
}

async fn a_static_member_that_stops_polling_is_slow(mode: Mode) {
    let case = Case::start(mode, &[]).await;
    lapse(&case, &case.join(case.hasty("slow").set("group.instance.id", "slow"), 1).await).await;
    assert_eq!(case.past().finding(DuplicateInstanceId), None);
}

async fn a_member_that_never_polls_again_is_slow(mode: Mode) {
    let case = Case::start(mode, &SHORT_SESSION).await;
    let slow = case.join(case.hasty("slow"), 1).await;
    slow.stall(true);
    expect_slow(&case).await;
}

#[tokio::test]
async fn a_member_that_does_not_give_up_partitions_holds_the_rebalance_up() {
    let case = Case::start(Mode::Consumer, &[]).await;
    let slow = case.join(case.hasty("slow"), 1).await;
    slow.stall(true);
    let _other = case.plan("other").start();
    assert_eq!(case.past().eviction(Cause::RebalanceTimeout).await, ("slow".to_owned(), false, Some(TIMEOUT_MS)));
    let phases = case.past().settled(1).await.pop().unwrap().phases;
    assert_eq!(phases[1].held_up_by.as_ref().unwrap().client_id, "slow");
    assert!(phases[1].duration_ms >= TIMEOUT_MS as u64 && case.past().finding(SlowMember).is_some());
}

async fn a_flapping_member_drives_a_storm_and_a_rolling_restart_does_not(mode: Mode) {
    let case = Case::start(mode, &[]).await;
    let mut members = Vec::new();
    for size in 1..=3 {
        members.push(case.join(case.plan("steady"), size).await);
    }
    for _ in 0..3 {
        members.remove(0).leave();
        members.push(case.join(case.plan("steady"), 3).await);
        assert_eq!(case.past().finding(RebalanceStorm), None);
    }
    for _ in 0..3 {
        case.join(case.plan("flapper"), 4).await.leave();
        case.past().settled(3).await;
    }
    let storm = case.past().finding(RebalanceStorm).unwrap();
    assert_eq!(storm.summary, "The group keeps rebalancing, driven by flapper at 127.0.0.1 (member-left).");
}

async fn a_second_process_is_a_duplicate_and_a_restart_is_not(mode: Mode) {
    let case = Case::start(mode, &[]).await;
    let plan = |name| case.plan(name).set("group.instance.id", "pod-0");
    case.join(plan("first"), 1).await.leave();
    let second = case.join(plan("second"), 1).await;
    case.past().event("the restart", |kind| matches!(kind, EventKind::MemberReplaced { .. }).then_some(())).await;
    assert_eq!((case.past().finding(DuplicateInstanceId), case.past().settled(1).await.len()), (None, 1));

    let third = plan("third").start();
    let loser = if mode == Mode::Consumer { &third } else { &second };
    eventually("the loser's error", async || loser.seen().fatal_error).await;
    let finding = case.past().finding(DuplicateInstanceId).unwrap();
    assert!(finding.summary.contains("pod-0") && ["second", "third"].iter().all(|it| finding.evidence[0].contains(it)));
}

#[tokio::test]
async fn a_group_changes_its_assignor_and_its_protocol() {
    let mut case = Case::start(Mode::Eager, &[]).await;
    let fixed = |case: &Case, assignor| {
        case.plan("a").set("group.instance.id", "a").set("partition.assignment.strategy", assignor)
    };
    case.join(fixed(&case, "range,roundrobin"), 1).await.leave();
    let _a = case.join(fixed(&case, "roundrobin,range"), 1).await;
    assert_eq!(client(&case.past().rebalance(Cause::AssignorChanged).await), "a");
    case.mode = Mode::Consumer;
    case.join(case.plan("b"), 2).await.leave();
    let further = case.past().settled(1).await.pop().unwrap().further_causes;
    assert!(further.iter().any(|call| call.cause == Cause::Downgraded), "{further:#?}");
}

#[tokio::test]
async fn what_happens_to_offsets_is_recorded_and_survives_a_crash() {
    let dir = tempfile::tempdir().unwrap();
    let start = || serve(BINARY, &format!("--data-dir={}", dir.path().display()), &[]);
    let case = Case::of(Mode::Eager, start()).await;
    let (kafka, past, first) = (&case.kafka, case.past(), partitions(&case.topic, [0]));
    kafka.produce(&records(&first, 0..5)).await;
    let a = case.join(case.plan("a"), 1).await;
    kafka.expect_committed(&first, 5).await;
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&case.topic, 0, Offset::Offset(2)).unwrap();
    kafka.observer.commit(&list, CommitMode::Sync).unwrap_err();
    a.leave();
    past.settled(0).await;
    kafka.observer.commit(&list, CommitMode::Sync).unwrap();
    assert!(kafka.admin.delete_groups(&[&kafka.group], &AdminOptions::new()).await.unwrap()[0].is_ok());

    let events = past.events();
    let [_, refused, _, reset, deleted] = &events[..] else { panic!("{events:#?}") };
    assert!(matches!(&refused.kind, EventKind::CommitRefused { error, .. } if error == "UNKNOWN_MEMBER_ID"));
    assert!(
        matches!(&reset.kind, EventKind::OffsetsReset { offsets, .. } if (offsets[0].from, offsets[0].to) == (Some(5), 2))
    );
    assert!(matches!(&deleted.kind, EventKind::GroupDeleted { by: Some(by) } if by.client_id == "rdkafka"));
    drop(case.broker);
    assert_eq!(Past { broker: &start(), group: &kafka.group }.events(), events);
}

#[tokio::test]
async fn a_closed_connection_evicts_if_the_broker_is_told_to() {
    let case = Case::start(Mode::Consumer, &["kohort.group.evict.on.disconnect=true"]).await;
    let doomed = case.plan("doomed").start_process();
    await_eq("its share", 4, async || doomed.seen().owned.len()).await;
    doomed.kill();
    assert_eq!(case.past().eviction(Cause::ConnectionClosed).await, ("doomed".to_owned(), false, None));
}
