//! Flags, variables and files, what the command prints, and where it keeps its data.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

pub use kohort_tests::assert_mentions;
use kohort_tests::process::BrokerProcess;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::server::{Server, client_of, log_in, refusal, serve_in};
use crate::support::*;

const ANY_PORT: [&str; 2] = ["--port", "0"];

fn names_in(dir: &Path) -> Vec<String> {
    sorted(dir.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()))
}

#[test]
fn by_default_it_prints_one_line_listens_on_loopback_and_keeps_its_data_nearby() {
    for signal in [Signal::TERM, Signal::INT] {
        let dir = TempDir::new().unwrap();
        let broker = BrokerProcess::start(serve_in(dir.path()).args(ANY_PORT));
        assert!(broker.bootstrap().starts_with("127.0.0.1:"));
        let client = client_of(&broker);
        assert_eq!(client.config(BROKER, "1", "group.initial.rebalance.delay.ms").value, Some(text("0")));
        assert_eq!(client.group().commit(&client.topic(1), 0), NONE);
        broker.signal(signal);
        let (status, printed) = broker.wait();
        assert_eq!((status.code(), printed.as_str()), (Some(0), ""));
        assert_eq!(names_in(dir.path()), ["kohort-data", "log"]);
        assert_mentions(&log_in(dir.path()), &["/kohort-data\"", "syncs each write"]);
    }
}

#[test]
fn flags_override_variables_which_override_the_file() {
    let dir = TempDir::new().unwrap();
    // As Windows editors save it.
    let file = "\u{feff}num.partitions = 2 \r\ngroup.max.size=2\r\nmessage.max.bytes=2\r\nlog.dirs=from-file\r\n";
    fs::write(dir.path().join("server.properties"), file).unwrap();
    let broker = BrokerProcess::start(
        serve_in(dir.path())
            .envs([
                ("KAFKA_GROUP_MAX_SIZE", "3"),
                ("KAFKA_MESSAGE_MAX_BYTES", "3"),
                ("KAFKA_LOG_DIRS", "from-variable"),
            ])
            .args(["server.properties", "--override", "message.max.bytes=4", "--data-dir", "from-flag"])
            .args(ANY_PORT),
    );
    let client = client_of(&broker);
    let values = ["num.partitions", "group.max.size", "message.max.bytes"].map(|key| client.config(BROKER, "1", key));
    assert_eq!(values.map(|config| config.value.unwrap().to_string()), ["2", "3", "4"]);
    assert_eq!(names_in(dir.path()), ["from-flag", "log", "server.properties"]);
}

#[test]
fn declared_topics_are_created_and_grown_but_never_shrunk_or_emptied() {
    let dir = TempDir::new().unwrap();
    for (run, (flag, expected)) in (0..).zip([("orders:2", 2), ("orders:6", 6), ("orders:3", 6)]) {
        let broker =
            BrokerProcess::start(serve_in(dir.path()).args(ANY_PORT).args(["--topic", flag, "--topic", "b:1"]));
        let client = client_of(&broker);
        let [orders, other] = ["orders", "b"].map(|name| client.metadata(name));
        assert_eq!((orders.partitions.len(), other.partitions.len()), (expected, 1));
        assert_eq!(client.write(&Topic { name: "orders".into(), id: orders.topic_id }, 0, &Batch::of(["a"])), run);
    }
}

#[test]
fn an_unknown_key_warns_and_suggests_the_nearest() {
    assert_mentions(&Server::start(&["num.partitons=3"]).log(), &["WARN", "num.partitons", "num.partitions"]);
}

#[test]
fn a_bad_value_stops_the_start_and_says_where_it_was_set() {
    let dir = TempDir::new().unwrap();
    let serve = || {
        let mut command = serve_in(dir.path());
        command.args(ANY_PORT);
        command
    };
    fs::write(dir.path().join("bad.properties"), "# A comment\nnum.partitions=many\n").unwrap();
    assert_mentions(&refusal(serve().arg("bad.properties")), &["num.partitions", "many", "bad.properties"]);
    assert_mentions(&refusal(serve().env("KAFKA_NUM_PARTITIONS", "0")), &["num.partitions", "KAFKA_NUM_PARTITIONS"]);
    assert_mentions(&refusal(serve().args(["--override", "kohort.fsync=maybe"])), &["kohort.fsync", "--override"]);
    assert_mentions(&refusal(serve().arg("missing.properties")), &["missing.properties"]);
    assert_mentions(&refusal(serve().args(["--override", "num.partitions"])), &["KEY=VALUE"]);
    assert_mentions(&refusal(serve().args(["--override", "=3"])), &["KEY=VALUE"]);
    assert_mentions(&refusal(serve().args(["--topic", "orders"])), &["NAME:PARTITIONS"]);
    assert_mentions(&refusal(serve().args(["--ephemeral", "--data-dir", "data"])), &["--ephemeral", "--data-dir"]);
    assert_mentions(&refusal(serve().args(["--ephemeral", "--topic", "a/b:1"])), &["a/b"]);
    assert_eq!(names_in(dir.path()), ["bad.properties", "log"]);
}

#[test]
fn a_request_for_another_authorizer_or_half_a_cluster_stops_the_start() {
    let dir = TempDir::new().unwrap();
    for (key, value) in [
        ("authorizer.class.name", "com.example.Authorizer"),
        ("controller.quorum.voters", "1@127.0.0.1:21597,2@127.0.0.1:21598,3@127.0.0.1:21599"),
    ] {
        let setting = format!("{key}={value}");
        assert_mentions(&refusal(serve_in(dir.path()).args(ANY_PORT).args(["--override", &setting])), &[key]);
    }
}

#[test]
fn a_port_or_directory_that_is_taken_stops_the_start() {
    let dir = TempDir::new().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert_mentions(&refusal(serve_in(dir.path()).args(["--port", &port])), &["cannot listen", &port]);
    assert_eq!(names_in(dir.path()), ["log"]);

    let server = Server::start(&[]);
    assert_mentions(&refusal(&mut server.command()), &["kohort-data", "another Kohort is using it"]);
    assert_mentions(
        &refusal(serve_in(dir.path()).args(ANY_PORT).args(["--data-dir", "log"])),
        &["log", "data directory"],
    );
}

#[test]
fn damage_stops_the_start_and_names_the_file() {
    let mut server = Server::start(&[]);
    let topic = server.client().topic(1);
    server.client().write(&topic, 0, &Batch::of(["precious"]));
    server.stop();
    let segments = server.data_dir().join("segments");
    let name = names_in(&segments).into_iter().find(|name| name.starts_with(&topic.id.simple().to_string())).unwrap();
    let mut bytes = fs::read(segments.join(&name)).unwrap();
    bytes[HEADER_BYTES + 8] ^= 1;
    fs::write(segments.join(&name), bytes).unwrap();
    assert_mentions(&refusal(&mut server.command()), &[&name, "damaged"]);
}

#[test]
fn an_ephemeral_broker_leaves_nothing_and_never_touches_log_dirs() {
    let (dir, temporary) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut command = serve_in(dir.path());
    command.env("TMPDIR", temporary.path()).env("KAFKA_LOG_DIRS", "a").args(["--override", "log.dirs=b"]);
    let broker = BrokerProcess::start(command.arg("--ephemeral").args(ANY_PORT));
    let client = client_of(&broker);
    client.write(&client.topic(1), 0, &Batch::of([vec![0; 500_000]]));
    assert_eq!(names_in(temporary.path()).len(), 1);
    assert!(broker.terminate().success());
    assert_eq!((names_in(temporary.path()), names_in(dir.path())), (vec![], vec!["log".to_owned()]));
}

#[test]
#[cfg(target_os = "linux")]
fn an_ephemeral_broker_leaves_nothing_when_its_terminal_closes() {
    let dir = TempDir::new().unwrap();
    let terminal = fs::File::options().write(true).open("/dev/ptmx").unwrap();
    let mut command = serve_in(dir.path());
    let broker =
        BrokerProcess::start(command.env("TMPDIR", dir.path()).stderr(terminal).arg("--ephemeral").args(ANY_PORT));
    assert_eq!(names_in(dir.path()).len(), 2);
    broker.signal(Signal::HUP);
    assert!(broker.wait().0.success());
    assert_eq!(names_in(dir.path()), ["log"]);
}

#[test]
fn the_log_says_why_a_producer_from_before_record_batches_is_refused() {
    let mut server = Server::start(&[]);
    let client = server.client();
    // The header of a Produce v2.
    client.send_bytes(&[0, 0, 0, 10, 0, 0, 0, 2, 0, 0, 0, 1, 0xff, 0xff]);
    assert!(client.receive_frame().is_none());
    server.stop();
    assert_mentions(&server.log(), &["Produce v2", "0.11"]);
}

#[test]
fn each_listener_gives_out_its_own_advertised_address() {
    let dir = TempDir::new().unwrap();
    let broker = BrokerProcess::start(serve_in(dir.path()).envs([
        ("KAFKA_LISTENERS", "INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0"),
        ("KAFKA_ADVERTISED_LISTENERS", "INSIDE://localhost:0,OUTSIDE://kohort.invalid:9"),
        ("KAFKA_LISTENER_SECURITY_PROTOCOL_MAP", "INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT"),
    ]));
    let node = only(client_of(&broker).ask(&metadata(&[])).brokers);
    assert_eq!((node.host.as_str(), format!("localhost:{}", node.port).as_str()), ("localhost", broker.bootstrap()));
}

#[test]
fn a_log_line_is_one_line_of_text_or_json_whatever_a_client_calls_itself() {
    for format in ["text", "json"] {
        let dir = TempDir::new().unwrap();
        let mut command = serve_in(dir.path());
        command.env("KAFKA_KOHORT_LOG_FORMAT", format).args(["--override", "no.such.key=1"]);
        let broker = BrokerProcess::start(command.args(ANY_PORT));
        let group = client_of(&broker).group_named("odd\nforged \"\u{1b}[31m".to_owned());
        group.stable([group.instance("instance").protocol_type("odd\nforged")]);
        assert!(broker.terminate().success());

        let log = log_in(dir.path());
        assert_mentions(&log, &["no.such.key", "odd"]);
        assert!(!log.contains('\u{1b}') && !log.contains("\nforged"), "{log}");
        for line in log.lines().filter(|_| format == "json") {
            let event: serde_json::Value = serde_json::from_str(line).unwrap();
            assert!(["timestamp", "level", "message"].iter().all(|field| event[field].is_string()), "{line}");
        }
    }
}
