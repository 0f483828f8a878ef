use kohort_tests::unique;
use kohort_views::{Topic, TopicList};

use super::assert_row;
use crate::fixture::Fixture;

#[test]
fn a_topic_is_created_described_listed_and_deleted() {
    let (kafka, name) = (Fixture::start(), unique("topic"));
    let create = format!("topic create {name} --partitions 2 --config retention.ms=7200000");
    assert_eq!(kafka.run(&create).ok(), format!("Created topic {name} with 2 partitions.\n"));
    kafka.run(&create).fails_with("--if-not-exists");
    kafka.run(&format!("{create} --if-not-exists")).ok();
    kafka.run(&format!("topic create {name}-2 --config no.such=1")).fails_with("INVALID_CONFIG");
    kafka.feed(&format!("produce {name} --partition 1"), "a\nb\nc\n").ok();

    let topic: Topic = kafka.run(&format!("topic describe {name} --json")).json();
    assert_eq!(topic.configs, [("retention.ms".to_owned(), "7200000".to_owned())].into());
    assert_eq!(Vec::from_iter(topic.partitions.iter().map(|partition| partition.end_offset)), [Some(0), Some(3)]);
    assert_row(&kafka.run(&format!("topic describe {name}")).ok(), "retention.ms 7200000");
    let list: TopicList = kafka.run(&format!("topics --search {} --json", name.to_uppercase())).json();
    assert_eq!((list.total, list.topics[0].records, list.topics[0].size_bytes > 0), (1, 3, true));
    assert_row(&kafka.run(&format!("topics --search {name}")).ok(), &format!("{name} 2 3 "));

    kafka.run(&format!("topic delete {name}")).ok();
    kafka.run(&format!("topic delete {name}")).fails_with("`kohort topics` lists");
    kafka.run(&format!("topic delete {name} --if-exists")).ok();
}

#[tokio::test]
async fn watching_shows_changes_and_ends_when_nobody_reads() {
    let kafka = Fixture::start();
    let topic = kafka.topic(1).await;
    let line = format!("topic describe {topic} --json --watch=0.05");
    let watcher = kafka.spawn(&line);
    watcher.await_output(r#""end_offset":0"#);
    kafka.feed(&format!("produce {topic}"), "a\n").ok();
    watcher.await_output(r#""end_offset":1"#);

    let mut unread = super::Running::start_with(&mut kafka.command(&line), b"", Some(std::process::Stdio::piped()));
    drop(unread.child.stdout.take());
    let ended = unread.wait();
    assert_eq!((ended.code, ended.err.as_str()), (Some(0), ""));
}
