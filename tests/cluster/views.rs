//! Each node's HTTP side, when the nodes are processes of their own.

use kohort_tests::http::{get, sum, view};
use kohort_tests::wait_for;
use kohort_views::{Group, GroupList};

use crate::fixture::*;

#[test]
fn any_node_answers_for_the_cluster_and_metrics_count_nothing_twice() {
    let mut cluster = started(&[Both, Both, Controller, Broker]);
    settle(&cluster, 1);
    let client = client(&cluster, 1);
    let topic = placed_topic(&client, PARTITIONS, &[]);
    (0..PARTITIONS).for_each(|partition| _ = store(&client, &topic, partition, &Batch::of(["a", "b", "c"])));
    (0..9).for_each(|number| commit(&client, &format!("group-{number}"), &topic, 1));
    let urls: Vec<_> = cluster.ids().into_iter().map(|id| cluster.process(id).url().to_owned()).collect();
    let scrape = |url: &String, query| get(&format!("{url}/metrics{query}"), &[]).1;
    let (partitions, ends) = ["partitions", "partition_current_offset"]
        .map(|name| format!(r#"kafka_topic_{name}{{topic="{}""#, topic.name))
        .into();
    let figures =
        |text: &str| ["kafka_brokers", &partitions, &ends, "kafka_consumergroup_lag{"].map(|it| sum(text, it));
    let lags = |url: &String| Some(view::<GroupList>(url, "groups")?.groups.iter().map(|group| group.lag).collect());

    // A busy machine can make leaders change at any time.
    let expected = [3.0, 12.0, 36.0, 18.0];
    wait_for("the sums", || {
        (figures(&urls.iter().map(|url| scrape(url, "")).collect::<String>()) == expected).then_some(())
    });
    for url in &urls {
        wait_for("one node's whole", || (figures(&scrape(url, "?scope=cluster")) == expected).then_some(()));
        wait_for("the list", || lags(url).filter(|lags: &Vec<_>| *lags == [Some(2); 9]));
        wait_for("a group", || view(url, "groups/group-0").filter(|group: &Group| group.lag == Some(2)));
        wait_for("readiness", || (get(&format!("{url}/readyz"), &[]).0 == 200).then_some(()));
    }

    cluster.kill(1);
    wait_for("the list", || lags(&urls[1]).filter(|lags: &Vec<_>| *lags == [Some(2); 9]));
    cluster.kill(3);
    let (_, why) =
        wait_for("no quorum", || Some(get(&format!("{}/readyz", urls[1]), &[])).filter(|(status, _)| *status == 503));
    assert!(why.starts_with(r#"{"error":"#), "{why}");
    assert_eq!(get(&format!("{}/healthz", urls[1]), &[]).0, 200);
}
