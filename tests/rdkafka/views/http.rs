//! The listener, the JSON API, and who may read it.

use std::net::TcpListener;
use std::process::Command;

use kohort_tests::TestBroker;
use kohort_tests::http::agent;
use kohort_tests::process::BrokerProcess;
use kohort_views::{Cluster, GroupList, History, RecordList, Topic, TopicList};
use rdkafka::ClientConfig;
use rdkafka::admin::AdminOptions;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::FutureRecord;
use serde_json::Value;

use super::{Served, escaped, get, offset_list, serve};
use crate::fixture::{partitions, records};

pub const HOSTILE: &str = "<b>a/b?c#d%2F\"'\\ \n\u{1b}[31m é";

pub fn commit_as(broker: &TestBroker, group: &str, topic: &str, offsets: &[(i32, i64)]) {
    let mut config = ClientConfig::new();
    let consumer: BaseConsumer =
        config.set("bootstrap.servers", broker.bootstrap()).set("group.id", group).create().unwrap();
    consumer.commit(&offset_list(topic, offsets), CommitMode::Sync).unwrap();
}

#[tokio::test]
async fn any_group_id_can_be_listed_searched_and_named() {
    let served = Served::start(&["--nodes", "3"]);
    let topic = served.topic(4).await;
    served.produce(&records(&partitions(&topic, 0..4), 0..3)).await;
    let ids = ["-", "..", HOSTILE, "a/history", "plain"];
    ids.iter().for_each(|id| commit_as(&served.broker, id, &topic, &[(0, 1), (1, 1), (2, 1), (3, 1)]));

    let list: GroupList = served.json("groups").unwrap();
    assert_eq!(
        list.groups.iter().map(|group| (&*group.id, group.lag)).collect::<Vec<_>>(),
        ids.map(|id| (id, Some(8)))
    );
    assert_eq!((list.total, list.healthy, list.is_partial), (5, 5, false));
    let page: GroupList = served.json("groups?search=A%2F&offset=1&limit=5").unwrap();
    assert_eq!((page.total, &*page.groups[0].id, page.groups.len()), (2, "a/history", 1));
    assert_eq!(served.json::<GroupList>("groups?health=critical").unwrap().total, 0);
    for id in ids {
        assert_eq!(served.json::<Value>(&format!("groups/{}", escaped(id))).unwrap()["id"], id);
        assert_eq!(served.json::<History>(&format!("groups/-/history?id={}", escaped(id))).unwrap().group, id);
    }
    let cluster: Cluster = served.json("cluster").unwrap();
    assert_eq!(cluster.nodes.iter().map(|node| node.groups.unwrap()).sum::<usize>(), 5);
    assert_eq!(cluster.nodes.iter().map(|node| node.id).collect::<Vec<_>>(), [1, 2, 3]);
}

#[tokio::test]
async fn topics_show_their_latest_records() {
    let served = Served::start(&["--nodes", "3"]);
    let (topic, producer) = (served.topic(3).await, served.producer(&[("compression.type", "zstd")]));
    let long = "x".repeat(5000);
    for (number, value) in (0..).zip([&b"oldest"[..], b"old", b"\xff<i>", long.as_bytes()]) {
        let headers = OwnedHeaders::new().insert(Header { key: "trace", value: Some("7") });
        let record = FutureRecord::<(), _>::to(&topic).partition(number % 3).payload(value).headers(headers);
        let now_ms = kohort_tests::records::now_ms();
        producer.send_result(record.timestamp(now_ms + i64::from(number) * 1000)).unwrap().await.unwrap().unwrap();
    }

    let RecordList { records } = served.json(&format!("topics/{topic}/records?limit=3")).unwrap();
    let values = records.iter().map(|record| record.value.as_ref().unwrap());
    let shown: Vec<_> = values.map(|value| (&*value.text, value.size_bytes, value.is_cut)).collect();
    assert_eq!(shown, [(&long[..4096], 5000, true), ("\u{fffd}<i>", 4, false), ("old", 3, false)]);
    assert_eq!((&records[0].key, records[0].offset, &*records[0].headers[0].key), (&None, 1, "trace"));
    assert_eq!(served.json::<RecordList>(&format!("topics/{topic}/records?partition=1")).unwrap().records.len(), 1);

    served.admin.delete_records(&offset_list(&topic, &[(0, 1)]), &AdminOptions::new()).await.unwrap();
    let described: Topic = served.json(&format!("topics/{topic}")).unwrap();
    let bounds =
        described.partitions.iter().map(|it| (it.start_offset.unwrap(), it.end_offset.unwrap(), it.replicas.len()));
    assert_eq!(bounds.collect::<Vec<_>>(), [(1, 2, 3), (0, 1, 3), (0, 1, 3)]);
    let TopicList { topics, total } = served.json("topics?search=TOPIC-").unwrap();
    assert_eq!((total, topics[0].partitions, topics[0].records), (1, 3, 3));
}

#[tokio::test]
async fn a_bad_request_gets_its_reason() {
    let served = Served::start(&["--topic", "orders:1"]);
    for (path, status, reason) in [
        ("groups/nobody", 404, r#"there is no group \"nobody\""#),
        ("groups/nobody/history", 404, "there is no group"),
        ("groups/%FF", 400, "UTF-8"),
        ("groups?limit=-1", 400, "limit"),
        ("groups?health=fine", 400, "`healthy`, `warning`, `critical`"),
        ("groups?serch=a", 400, "unknown field `serch`, expected one of `search`"),
        ("topics?limt=1", 400, "unknown field `limt`"),
        ("topics/orders/records?offset=1", 400, "unknown field `offset`"),
        ("groups/-/history?group=a", 400, "expected `id`"),
        ("cluster?verbose", 400, "unknown field `verbose`"),
        ("topics/none", 404, "there is no topic"),
        ("topics/orders/records?partition=1", 404, "has no partition 1"),
        ("topics/orders/records?limit=501", 400, "500 at most"),
        ("nothing", 404, "openapi.json"),
    ] {
        let (got, body) = served.get(&format!("/api/v1/{path}"));
        assert!(got == status && body.starts_with(r#"{"error":"#) && body.contains(reason), "{path}: {got} {body}");
    }
    let deleted = agent().delete(format!("{}/api/v1/topics/orders", served.process.url())).call();
    assert_eq!(deleted.unwrap().status(), 405);
}

#[tokio::test]
async fn the_description_names_routes_that_answer_and_types_that_it_has() {
    let served = Served::start(&["--topic", "same:1"]);
    commit_as(&served.broker, "same", "same", &[(0, 0)]);
    let (_, text) = served.get("/api/v1/openapi.json");
    let description: Value = serde_json::from_str(&text).unwrap();
    let paths = description["paths"].as_object().unwrap();
    assert!(paths.contains_key("/api/v1/groups/{id}/history"));
    for (path, methods) in paths {
        let (status, body) = served.get(&path.replace("{id}", "same").replace("{name}", "same"));
        let name =
            methods["get"]["responses"]["200"]["content"]["application/json"]["schema"]["$ref"].as_str().unwrap();
        let fields = description.pointer(&name[1..]).unwrap()["properties"].as_object().unwrap();
        let reply: Value = serde_json::from_str(&body).unwrap();
        assert!(status == 200 && reply.as_object().unwrap().keys().eq(fields.keys()), "{path}: {body}");
    }
    for name in text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(description.pointer(name).is_some(), "{name}");
    }
}

#[tokio::test]
async fn pages_on_other_origins_are_kept_out() {
    let served = Served::start(&["--override", "kohort.http.allowed.hosts=Kafka.Example.org"]);
    let url = served.process.url();
    let status = |headers: &[(&str, &str)]| get(&format!("{url}/api/v1/groups"), headers).0;
    for host in ["localhost:9308", "LOCALHOST", "127.0.0.1", "[::1]:1", "a.localhost", "kafka.example.org:443"] {
        assert_eq!(status(&[("host", host)]), 200, "{host}");
    }
    for host in ["rebound.example", "localhost.rebound.example:9308", "127.0.0.1.rebound.example", "intranet"] {
        assert_eq!(status(&[("host", host)]), 403, "{host}");
    }
    assert_eq!(status(&[("origin", url)]), 200);
    for origin in ["http://other.example", "http://127.0.0.1:1", "null"] {
        assert_eq!(status(&[("origin", origin)]), 403, "{origin}");
    }
    assert_eq!(status(&[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "script")]), 403);
    assert_eq!(status(&[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")]), 200, "a link");
    let reply = agent().get(format!("{url}/metrics")).call().unwrap();
    assert!(reply.headers().keys().all(|name| !name.as_str().starts_with("access-control")));
}

#[test]
fn an_address_that_was_set_must_be_free() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let setting = format!("kohort.http.listener={}", taken.local_addr().unwrap());
    for (setting, reason) in [(&*setting, "cannot listen there"), ("kohort.http.listener=9308", "HOST:PORT")] {
        let output = serve(&["--override", setting]).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains("kohort.http.listener") && said.contains(reason), "{said}");
    }
}

#[test]
fn a_broker_starts_though_the_default_address_is_taken() {
    let log = tempfile::NamedTempFile::new().unwrap();
    // Whoever else has the address or lets go of it, these two cannot both have it.
    let _both = [(); 2].map(|()| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kohort-under-test"));
        command.args(["serve", "--ephemeral", "--override", "listeners=PLAINTEXT://127.0.0.1:0"]);
        BrokerProcess::start(command.stderr(log.as_file().try_clone().unwrap()))
    });
    let said = std::fs::read_to_string(log.path()).unwrap();
    assert!(said.contains("metrics are off: cannot listen on 127.0.0.1:9308"), "{said}");
}
