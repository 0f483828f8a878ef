//! A cluster in one process: `--nodes` and the library's `nodes`.

use std::process::Command;

use kohort_tests::TestBroker;
use kohort_tests::process::BrokerProcess;

use crate::fixture::*;

#[test]
fn the_nodes_flag_runs_a_cluster_that_keeps_its_data() {
    let dir = tempfile::tempdir().unwrap();
    let process = serve(dir.path(), &["--nodes=3", "--topic=orders:6"]);
    let client = client_of(&process);
    assert_eq!(sorted(client.brokers().iter().map(address_of)), client.bootstrap());
    let partitions = client.metadata("orders").partitions;
    assert_eq!(counts(&[1, 2, 3], partitions.iter().map(|partition| partition.leader_id)), [2; 3]);
    assert!(partitions.iter().all(|partition| partition.isr_nodes.len() == 3));
    let mut data = Data::write(&client);
    assert!(process.terminate().success());
    assert!((1..=3).all(|id| dir.path().join(format!("node-{id}")).is_dir()));

    // Each start takes other ports, and the second ends in SIGKILL.
    for _ in 0..2 {
        data.check_and_extend(&client_of(&serve(dir.path(), &["--nodes=3", "--topic=orders:6"])));
    }
}

#[test]
fn a_change_to_a_topic_is_logged_once_for_all_the_nodes() {
    let dir = tempfile::tempdir().unwrap();
    let log = dir.path().join("log");
    let mut command = Command::new(BINARY);
    command.env_clear().args(["serve", "--port=0", "--nodes=3", "--data-dir"]).arg(dir.path().join("data"));
    let process = BrokerProcess::start(command.stderr(std::fs::File::create(&log).unwrap()));
    let client = client_of(&process);
    let topic = client.create("orders", 1, &[]);
    client.grow(&topic, 2);
    client.delete(&topic);
    assert!(process.terminate().success());
    let log = std::fs::read_to_string(log).unwrap();
    let counts = ["created", "grew", "deleted"].map(|verb| log.matches(&format!("{verb} topic orders")).count());
    assert_eq!(counts, [1; 3], "{log}");
}

#[test]
fn the_nodes_flag_refuses_what_it_cannot_run() {
    let dir = tempfile::tempdir().unwrap();
    let refusal = |arguments: &[&str]| {
        let mut command = Command::new(BINARY);
        let output =
            command.args(["serve", "--port=0", "--data-dir"]).arg(dir.path()).args(arguments).output().unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    for count in ["--nodes=0", "--nodes=1000"] {
        assert_mentions(&refusal(&[count]), &["from 1 to 16"]);
    }
    assert_mentions(&refusal(&["--nodes=3", "--override=node.id=2"]), &["--nodes", "node.id"]);
    assert_mentions(&refusal(&["--nodes=3", "--topic=a b:1"]), &["a b"]);
}

#[test]
fn the_library_runs_a_cluster_and_stops_all_of_it() {
    let cluster = kohort::Broker::builder().nodes(3).topic("orders", 3).start().unwrap();
    let client = Client::of(TestBroker::at(cluster.bootstrap_servers()));
    assert_eq!(numbers(&ids_of(&client.brokers())), [1, 2, 3]);
    assert!(client.on_each().iter().all(|broker| broker.metadata("orders").partitions.len() == 3));
    Data::write(&client).check_and_extend(&client);
    let sockets = client.on_each();
    cluster.stop().unwrap();
    assert!(sockets.iter().all(|socket| socket.receive_frame().is_none()));
}
