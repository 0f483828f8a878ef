use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use kohort::{Filter, Rule};
use kohort_tests::{PATIENCE, TestBroker, wait_for};
use kohort_views::{Group, Record};
use rdkafka::producer::{FutureRecord, Producer};

use super::{Running, sorted};
use crate::fixture::{Fixture, await_records, partitions, records};

const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];

fn parse(lines: &str) -> Vec<Record> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn numbers(range: std::ops::Range<usize>) -> String {
    range.map(|number| format!("{number:06}\n")).collect()
}

#[tokio::test]
async fn keys_go_where_the_java_partitioner_puts_them() {
    let kafka = Fixture::start();
    let (ours, theirs) = (kafka.topic(7).await, kafka.topic(7).await);
    let keys: Vec<_> = (0..60).map(|number| format!("{}{number}", "é€x".repeat(number % 5))).collect();
    let producer = kafka.producer(&[("partitioner", "murmur2")]);
    let sent: Vec<_> =
        keys.iter().map(|key| producer.send_result(FutureRecord::to(&theirs).key(key).payload("")).unwrap()).collect();
    let mut expected = BTreeMap::new();
    for (key, delivery) in keys.iter().zip(sent) {
        expected.insert(key.clone(), delivery.await.unwrap().unwrap().partition);
    }
    kafka.feed(&format!("produce {ours} -K :"), keys.join(":v\n") + ":v").ok();
    let placed = parse(&kafka.run(&format!("consume {ours} --until-end --json")).ok());
    assert_eq!(BTreeMap::from_iter(placed.into_iter().map(|it| (it.key.unwrap().text, it.partition))), expected);
}

#[tokio::test]
async fn every_codec_is_written_and_read() {
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    let expected = records(&partitions(&topic, [0]), 0..200);
    for (codec, share) in CODECS.into_iter().zip(expected.chunks(40)) {
        kafka.produce_with(&[("compression.type", codec), ("linger.ms", "50")], &share[..20]).await;
        let lines: String = share[20..].iter().map(|record| format!("{}\t{}\n", record.key, record.value)).collect();
        kafka.feed(&format!("produce {topic} --compression {codec} -K \\t"), lines).ok();
    }
    assert_eq!(await_records(&kafka.member("witness", &[&topic]).start(), 200).await, expected);
    let lines: String = expected.iter().map(|record| format!("{}={}\n", record.key, record.value)).collect();
    assert_eq!(kafka.run(&format!("consume {topic} --until-end -K =")).ok(), lines);
    assert_eq!(kafka.run(&format!("consume {topic} --offset 25 -n 1")).ok(), "value 25 of partition 0\n");
    assert_eq!(kafka.run(&format!("consume {topic} --offset -1 --until-end")).ok(), "value 199 of partition 0\n");
}

#[tokio::test]
async fn lines_are_read_as_people_save_them_and_shown_as_text() {
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    let input = b"\xef\xbb\xbfa:1\r\nb:NULL\r\nc:\x1b[2J\xff\nno key\nd:4\n";
    let produce = format!("produce {topic} -K : --null NULL -H from=test");
    kafka.feed(&produce, input).fails_with("stopped at line 4, having written 3 records");
    assert_eq!(kafka.run(&format!("consume {topic} -e -K :")).ok(), "a:1\nb:null\nc:\\u001b[2J\\xff\n");
    assert!(kafka.run(&format!("consume {topic} -e --raw")).ok().contains("\x1b[2J"));
    let shown = parse(&kafka.run(&format!("consume {topic} -e --json")).ok());
    assert_eq!((&shown[1].value, &*shown[1].headers[0].key), (&None, "from"));
    kafka.feed(&format!("produce {topic} --partition 1"), "x\n").fails_with("partitions 0 to 0");
    kafka.run(&format!("consume {topic}-not")).fails_with("there is no topic");
}

#[test]
fn batches_shrink_to_what_the_topic_takes() {
    let (kafka, topic) = (Fixture::start(), kohort_tests::unique("topic"));
    kafka.run(&format!("topic create {topic} --config max.message.bytes=20000")).ok();
    kafka.feed(&format!("produce {topic}"), numbers(0..30_000)).ok();
    assert!(kafka.run(&format!("consume {topic} -e")).ok() == numbers(0..30_000));
    kafka.feed(&format!("produce {topic}"), "x".repeat(30_000)).fails_with("max.message.bytes");
}

#[tokio::test]
async fn a_group_goes_on_from_the_last_record_that_was_printed() {
    for protocol in ["classic", "consumer"] {
        let kafka = Fixture::start();
        let topic = kafka.topic(1).await;
        kafka.feed(&format!("produce {topic}"), numbers(0..10)).ok();
        let consume = format!("consume {topic} --group {} --group-protocol {protocol} --from-beginning", kafka.group);

        let unread = Running::start_with(&mut kafka.command(&consume), b"", Some(closed_pipe()));
        assert_eq!(unread.wait().ok(), "");
        assert_eq!(kafka.run(&format!("{consume} -n 3")).ok(), numbers(0..3));
        assert_eq!(kafka.run(&format!("{consume} --until-end")).ok(), numbers(3..10));
        assert_eq!(kafka.run(&format!("{consume} --until-end")).ok(), "");
        kafka.expect_committed(&partitions(&topic, [0]), 10).await;
    }
}

#[tokio::test]
async fn lost_replies_and_moved_leaders_neither_repeat_nor_lose_a_record() {
    let kafka = Fixture::of(TestBroker::with(&[]));
    let (topic, broker) = (kafka.topic(1).await, kafka.broker.kohort());
    broker.inject(Rule::lose_reply().api("Produce").times(2)).unwrap();
    broker.inject(Rule::error("NOT_LEADER_OR_FOLLOWER").api("Produce")).unwrap();
    kafka.feed(&format!("produce {topic}"), numbers(0..40_000)).ok();
    assert!(broker.requests(Filter::all().api("Produce")).unwrap().len() >= 5);
    for api in ["Fetch", "JoinGroup", "SyncGroup", "OffsetCommit"] {
        broker.inject(Rule::drop_connection().api(api)).unwrap();
    }
    broker.inject(Rule::error("NOT_COORDINATOR").api("OffsetFetch")).unwrap();
    assert!(kafka.run(&format!("consume {topic} --until-end --group {}", kafka.group)).ok() == numbers(0..40_000));
    kafka.expect_committed(&partitions(&topic, [0]), 40_000).await;
}

/// A pipe's other end could live on for a moment in a process that another test is starting.
fn closed_pipe() -> Stdio {
    let (socket, _) = UnixStream::pair().unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    OwnedFd::from(socket).into()
}

#[tokio::test]
async fn it_shares_a_group_with_librdkafka_and_leaves_when_interrupted() {
    for protocol in ["classic", "consumer"] {
        let kafka = Fixture::start();
        let topic = kafka.topic(2).await;
        let group = &kafka.group;
        let describe = || kafka.run(&format!("group describe {group} --json"));
        let await_shares = |shares: &[usize]| {
            wait_for("the shares", || {
                let view: Group = serde_json::from_str(&describe().out).ok()?;
                let count = |member: &kohort_views::Member| {
                    member.assignment.iter().flatten().map(|share| share.partitions.len()).sum::<usize>()
                };
                (view.state == "Stable" && view.members.iter().map(count).eq(shares.iter().copied())).then_some(())
            })
        };
        // It is first, so under the classic protocol it leads.
        let ours = kafka.spawn(&format!("consume {topic} -g {group} --group-protocol {protocol} --from-beginning"));
        await_shares(&[2]);
        let plan = kafka.member("other", &[&topic]);
        let other = if protocol == "classic" { plan } else { plan.server_side("uniform") }.start();
        await_shares(&[1, 1]);
        kafka.produce(&records(&partitions(&topic, 0..2), 0..2)).await;
        let theirs = await_records(&other, 2).await[0].partition.1;
        ours.await_output("value 1");
        let expected = [0, 1].map(|offset| format!("value {offset} of partition {}", 1 - theirs));
        assert_eq!(sorted(&ours.interrupt().ok()), expected);
        assert_eq!(describe().json::<Group>().members.len(), 1);
        kafka.expect_committed(&partitions(&topic, 0..2), 2).await;
    }
}

#[tokio::test]
async fn only_committed_records_are_shown_and_never_markers() {
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    let producer = kafka.producer(&[("transactional.id", &kohort_tests::unique("writer"))]);
    producer.init_transactions(PATIENCE).unwrap();
    for value in ["kept", "aborted", "kept again", "open"] {
        producer.begin_transaction().unwrap();
        producer.send(FutureRecord::to(&topic).key("").payload(value), PATIENCE).await.unwrap();
        match value {
            "aborted" => producer.abort_transaction(PATIENCE).unwrap(),
            "open" => {}
            _ => producer.commit_transaction(PATIENCE).unwrap(),
        }
    }
    assert_eq!(kafka.run(&format!("consume {topic} -e")).ok(), "kept\nkept again\n");
    assert_eq!(kafka.run(&format!("consume {topic} -e --read-uncommitted")).ok(), "kept\naborted\nkept again\nopen\n");

    producer.commit_transaction(PATIENCE).unwrap();
    kafka.run(&format!("group reset {} --topic {topic} --to-offset 7 --execute", kafka.group)).ok();
    wait_for("no lag before the last marker", || {
        let view: Group = kafka.run(&format!("group describe {} --json", kafka.group)).json();
        ((view.partitions[0].end_offset, view.lag) == (Some(8), Some(0))).then_some(())
    });
}
