//! The test kit from outside: `--control`, `--ready-file`, `kohort wait` and `kohort exec`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use kohort_tests::TestBroker;
use kohort_tests::cluster::{Cluster, Roles};
use kohort_tests::http::agent;
use kohort_tests::process::BrokerProcess;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{BINARY, client_of, refusal, serve_in};
use crate::support::*;

fn serve(dir: &TempDir, flags: &[&str]) -> BrokerProcess {
    BrokerProcess::start(serve_in(dir.path()).env("TMPDIR", dir.path()).args(["--ephemeral", "--port=0"]).args(flags))
}

fn control_url(process: &BrokerProcess, operation: &str) -> String {
    format!("{}/api/v1/control/{operation}", process.url())
}

#[track_caller]
fn control(process: &BrokerProcess, operation: &str, body: Value, status: u16) -> Value {
    let mut response = agent().post(control_url(process, operation)).send_json(body).unwrap();
    let answer: Value = response.body_mut().read_json().unwrap();
    assert_eq!(response.status(), status, "{answer}");
    answer
}

fn control_paths(process: &BrokerProcess) -> Vec<(String, Value)> {
    let mut response = agent().get(format!("{}/api/v1/openapi.json", process.url())).call().unwrap();
    let paths = response.body_mut().read_json::<Value>().unwrap()["paths"].as_object().unwrap().clone();
    paths.into_iter().filter_map(|(path, it)| Some((path.strip_prefix("/api/v1/control/")?.to_owned(), it))).collect()
}

/// The exit code, and what it printed on stderr.
fn kohort(dir: &Path, arguments: &[&str]) -> (i32, String) {
    let output = Command::new(BINARY).env("TMPDIR", dir).env_remove("KOHORT_URL").args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn control_exists_only_when_asked_for_and_not_for_other_origins() {
    let dir = TempDir::new().unwrap();
    let plain = serve(&dir, &[]);
    assert!(control(&plain, "reset", json!({}), 404)["error"].to_string().contains("--control"));
    assert_eq!(control_paths(&plain), []);
    assert!(
        refusal(serve_in(dir.path()).args(["--port=0", "--control", "--override=kohort.http.listener=off"]))
            .contains("HTTP")
    );

    let process = serve(&dir, &["--control"]);
    let (_, inject) = control_paths(&process).into_iter().find(|(name, _)| name == "inject").unwrap();
    assert!(inject["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]["times"].is_object());
    let (client, reset) = (client_of(&process), || agent().post(control_url(&process, "reset")));
    let topic = client.topic(1);
    assert_eq!(reset().header("Origin", "https://other.example").send_empty().unwrap().status(), 403);
    assert_eq!(reset().header("Host", "other.example").send_json(json!({})).unwrap().status(), 403);
    assert_eq!(reset().content_type("text/plain").send("{}").unwrap().status(), 415);
    assert_eq!(agent().get(control_url(&process, "reset")).call().unwrap().status(), 405);
    assert_eq!(client.metadata(&topic.name).error_code, NONE);
    assert_eq!(reset().send_empty().unwrap().status(), 200);
    assert_eq!(client.metadata(&topic.name).error_code, UNKNOWN_TOPIC_OR_PARTITION);

    let guarded = serve(
        &dir,
        &["--control", "--override=authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"],
    );
    control(&guarded, "reset", json!({}), 403);
}

#[test]
fn a_test_in_any_language_injects_inspects_waits_and_restarts() {
    let dir = TempDir::new().unwrap();
    let process = serve(&dir, &["--control"]);
    let client = client_of(&process);
    let (topic, group) = (client.topic(1), client.group());
    let error = |operation, body, status| control(&process, operation, body, status)["error"].to_string();
    assert!(error("inject", json!({"api": "Commit", "delay_ms": 1}), 400).contains("OffsetCommit"));
    assert!(error("inject", json!({"clientId": "a", "delay_ms": 1}), 400).contains("client_id"));
    assert!(error("rebalance", json!({"group": "missing"}), 404).contains("missing"));
    assert!(error("move-coordinator", json!({"group": "g"}), 409).contains("--nodes"));

    control(&process, "inject", json!({"api": "OffsetCommit", "error": "NOT_COORDINATOR"}), 200);
    assert_eq!([1, 2].map(|offset| group.commit(&topic, offset)), [NOT_COORDINATOR, NONE]);
    let seen = control(&process, "requests", json!({"injected": true}), 200);
    assert_eq!(only(seen["requests"].as_array().unwrap().clone())["groups"], json!([group.id]));

    control(&process, "crash-node", json!({"node": 1}), 200);
    assert_eq!(client.receive_frame(), None);
    let committed = json!({"topic": topic.name, "partition": 0, "offset": 2});
    assert!(
        error("wait", json!({"group": group.id, "committed": committed, "timeout_ms": 0}), 504).contains("no node")
    );
    control(&process, "start-node", json!({"node": 1}), 200);
    let view = control(&process, "wait", json!({"group": group.id, "committed": committed}), 200);
    assert_eq!(view["partitions"][0]["committed_offset"], 2);
}

#[test]
fn any_process_of_a_cluster_passes_a_cause_on() {
    let mut cluster = Cluster::new(BINARY, &[Roles::Both; 3]);
    for id in cluster.ids() {
        let mut command = cluster.serve_command(id);
        command.arg("--control");
        cluster.spawn_as(id, command);
    }
    cluster.ids().into_iter().for_each(|id| cluster.await_ready(id));
    let (client, first) = (Client::of(TestBroker::at(&cluster.bootstrap())), cluster.process(1));
    let group = client.group();
    let [member] = group.stable([group.member()]);
    assert_eq!(control(first, "move-coordinator", json!({"group": group.id, "to": 2}), 200), json!({"coordinator": 2}));
    control(first, "expire-member", json!({"group": group.id, "member": member.id()}), 200);
    control(cluster.process(3), "wait", json!({"group": group.id, "members": 0}), 200);
    assert!(control(first, "stop-node", json!({"node": 2}), 409)["error"].to_string().contains("this process"));
}

#[test]
fn a_ready_file_replaces_only_an_earlier_one_and_goes_at_exit() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("ready");
    let command = || {
        let mut command = serve_in(dir.path());
        command.arg("--port=0").arg("--ready-file").arg(&path).stdout(Stdio::piped());
        command
    };
    fs::write(&path, "precious").unwrap();
    assert!(refusal(&mut command()).contains("not a ready file"));
    assert!(refusal(command().args(["--ready-file", "missing/ready"])).contains("missing/ready"));

    fs::write(&path, r#"{"bootstrap_servers": "127.0.0.1:1", "url": null, "pid": 1}"#).unwrap();
    let mut child = command().spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let written = fs::read(&path);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(child.wait().unwrap().success() && !path.exists());
    let written: Value = serde_json::from_slice(&written.unwrap()).unwrap();
    assert!(line.ends_with(written["bootstrap_servers"].as_str().unwrap()) && written["pid"] == child.id());
}

#[test]
fn a_shell_waits_for_a_broker_and_for_a_group_without_control() {
    let dir = TempDir::new().unwrap();
    let process = serve(&dir, &[]);
    let client = client_of(&process);
    let (topic, group) = (client.topic(1), client.group_named("a/b c".to_owned()));
    let wait = |arguments: &[&str]| kohort(dir.path(), &[&["wait", "--url", process.url()], arguments].concat());
    client.write(&topic, 0, &Batch::of(["a"]));
    let [member] = group.stable([group.member().subscribed(&topic)]);
    assert_eq!([wait(&[]).0, wait(&[&group.id, "--members=1"]).0, wait(&[&group.id]).0], [0, 0, 2]);
    let (code, why) = wait(&[&group.id, "--caught-up", "--timeout=0.01"]);
    assert!(code == 1 && why.contains("has records and no commit"), "{why}");
    assert_eq!(member.commit(&topic, 1), NONE);
    assert_eq!(wait(&[&group.id, "--caught-up", "--committed", &format!("{}:0:1", topic.name)]).0, 0);
    let (code, why) = kohort(dir.path(), &["wait", "--ready-file", "never-written", "--timeout=0.01"]);
    assert!(code == 1 && why.contains("never-written"), "{why}");
}

#[test]
fn exec_gives_a_command_a_broker_passes_its_end_on_and_leaves_nothing() {
    let dir = TempDir::new().unwrap();
    let exec = |script| kohort(dir.path(), &["exec", "--env", "KAFKA_HOST", "--", "sh", "-c", script, BINARY]);
    assert_eq!(exec(r#"test "$KAFKA_HOST" = "$KOHORT_BOOTSTRAP" && "$0" wait && exit 7"#), (7, String::new()));
    assert_eq!(exec("kill -KILL $$").0, 137);
    assert_eq!(kohort(dir.path(), &["exec", "--", "/no/such/command"]).0, 127);

    let script = r#"trap 'exit 3' TERM; echo "$KOHORT_BOOTSTRAP"; while kill -0 $PPID; do sleep 0.01; done"#;
    let mut command = Command::new(BINARY);
    command.env("TMPDIR", dir.path()).args(["exec", "--topic=orders:6", "--", "sh", "-c", script]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let bootstrap = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let partitions = std::panic::catch_unwind(|| Client::of(TestBroker::at(&bootstrap)).metadata("orders").partitions);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!((child.wait().unwrap().code(), partitions.unwrap().len()), (Some(3), 6));
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}
