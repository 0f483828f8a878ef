//! `/metrics`, as Prometheus and kafka_exporter's dashboards read it.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use super::Served;
use super::http::{HOSTILE, commit_as};
use crate::fixture::{await_eq, partitions, records};

/// Each series, which may come only once.
fn series(text: &str) -> BTreeMap<&str, f64> {
    let mut series = BTreeMap::new();
    for (name, value) in text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap()) {
        assert_eq!(series.insert(name, value.parse().unwrap()), None, "{name} comes twice");
    }
    series
}

#[tokio::test]
async fn the_figures_are_kafka_exporters() {
    let served = Served::start(&["--topic", "orders:3", "--topic", "unread:1"]);
    served.produce(&records(&partitions("orders", 0..2), 0..5)).await;
    let _member = served.member("a", &["orders", "unread"]).commit_up_to(2).start();
    served.expect_committed(&partitions("orders", 0..2), 2).await;
    commit_as(&served.broker, HOSTILE, "orders", &[(0, 5)]);

    let text = served.get("/metrics").1.replace(&served.group, "g");
    let (series, address) = (series(&text), served.broker.bootstrap());
    let hostile = r#"<b>a/b?c#d%2F\"'\\ \n"#.to_owned() + "\u{1b}[31m é";
    for (name, value) in [
        ("kafka_brokers", 1),
        (&format!(r#"kafka_broker_info{{address="{address}",id="1"}}"#), 1),
        (r#"kafka_topic_partitions{topic="orders"}"#, 3),
        (r#"kafka_topic_partition_current_offset{topic="orders",partition="1"}"#, 5),
        (r#"kafka_topic_partition_oldest_offset{topic="orders",partition="1"}"#, 0),
        (r#"kafka_topic_partition_leader{topic="orders",partition="1"}"#, 1),
        (r#"kafka_topic_partition_leader_is_preferred{topic="orders",partition="1"}"#, 1),
        (r#"kafka_topic_partition_replicas{topic="orders",partition="1"}"#, 1),
        (r#"kafka_topic_partition_in_sync_replica{topic="orders",partition="1"}"#, 1),
        (r#"kafka_topic_partition_under_replicated_partition{topic="orders",partition="1"}"#, 0),
        (r#"kafka_consumergroup_current_offset{consumergroup="g",topic="orders",partition="1"}"#, 2),
        (r#"kafka_consumergroup_current_offset{consumergroup="g",topic="orders",partition="2"}"#, -1),
        (r#"kafka_consumergroup_current_offset_sum{consumergroup="g",topic="orders"}"#, 3),
        (r#"kafka_consumergroup_lag{consumergroup="g",topic="orders",partition="1"}"#, 3),
        (r#"kafka_consumergroup_lag{consumergroup="g",topic="orders",partition="2"}"#, -1),
        (r#"kafka_consumergroup_lag_sum{consumergroup="g",topic="orders"}"#, 6),
        (r#"kafka_consumergroup_members{consumergroup="g"}"#, 1),
        (r#"kohort_group_coverage_ratio{consumergroup="g"}"#, 1),
        (r#"kohort_rebalances_total{node="1",cause="member-joined"}"#, 1),
        (r#"kohort_evictions_total{node="1",cause="session-timeout"}"#, 0),
        (&format!(r#"kafka_consumergroup_members{{consumergroup="{hostile}"}}"#), 0),
        (&format!(r#"kafka_consumergroup_lag_seconds{{consumergroup="{hostile}",topic="orders",partition="0"}}"#), 0),
    ] {
        assert_eq!(series.get(name), Some(&f64::from(value)), "{name}");
    }
    for name in [
        r#"kafka_consumergroup_lag_seconds{consumergroup="g",topic="orders",partition="1"}"#,
        r#"kohort_request_duration_seconds_count{node="1",api="OffsetCommit"}"#,
        r#"kohort_fsync_duration_seconds_bucket{node="1",le="+Inf"}"#,
        r#"kohort_disk_free_bytes{node="1"}"#,
    ] {
        assert!(series.get(name) > Some(&0.0), "{name}");
    }
    assert!(!text.contains(r#"consumergroup="g",topic="unread""#), "a topic with no commit is left out");
    promtool_accepts(&text);
}

/// `.ci/run` installs it. Elsewhere it is used if it is there.
fn promtool_accepts(text: &str) {
    let spawned =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut promtool = match spawned {
        Err(error) if error.kind() == ErrorKind::NotFound => return eprintln!("promtool is not installed"),
        spawned => spawned.unwrap(),
    };
    promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = promtool.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn one_process_gives_the_shares_of_all_its_nodes() {
    let served = Served::start(&["--nodes", "3", "--topic", "orders:12"]);
    // Two followers for each of 13 shards, once leaders have stopped moving.
    await_eq("the figures", (12, 26), async || {
        let text = served.get("/metrics").1;
        let count = |start| text.lines().filter(|line| line.starts_with(start)).count();
        (count(r#"kafka_topic_partition_leader{topic="orders""#), count("kohort_replica_lag_entries{"))
    })
    .await;
}
