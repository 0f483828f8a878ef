//! Roles, voters and the listeners for other nodes.

use std::path::Path;

use kohort_settings::{ClusterSettings, Sources, keys};

use crate::listeners::{show, shown};
use crate::{assert_mentions, assert_refused, load, load_with};

const NODE: &str = "node.id=2
    process.roles=broker,controller
    controller.quorum.voters=1@a:9093, 2@b:19093, 3@[fd00::3]:9093
    controller.listener.names=C
    listeners=PLAINTEXT://0.0.0.0:9092,C://:9093
    advertised.listeners=PLAINTEXT://b:9092\n";
const BROKER: &str = "node.id=4\nprocess.roles=broker\nlisteners=PLAINTEXT://d:9092\nadvertised.listeners=\n";
const CONTROLLER: &str = "process.roles=controller\nlisteners=C://:9093\n";

/// `NODE`, with these lines over it.
#[track_caller]
fn cluster(lines: &str) -> ClusterSettings {
    load(format!("{NODE}{lines}")).cluster().unwrap().clone()
}

#[track_caller]
fn refused(lines: &str, parts: &[&str]) {
    assert_refused(format!("{NODE}{lines}"), parts);
}

#[test]
fn a_node_with_both_roles() {
    let node = cluster("");
    assert!(node.voters.values().eq(["a:9093", "b:19093", "[fd00::3]:9093"]) && node.voters.keys().eq(&[1, 2, 3]));
    assert_eq!((node.is_broker, node.is_controller, node.is_alone), (true, true, false));
    assert_eq!(show(&node.controller_listener.unwrap()), "C *:9093 as b:19093");
    assert_eq!(node.inter_broker_listener, Some(0));
    assert_eq!(shown(&load(NODE)), ["PLAINTEXT 0.0.0.0:9092 as b:9092"]);
}

#[test]
fn a_controller_serves_no_clients() {
    let node = cluster(CONTROLLER);
    assert_eq!((node.is_broker, node.is_controller, node.inter_broker_listener), (false, true, None));
    assert_eq!(load(format!("{NODE}{CONTROLLER}")).listeners(), []);
    refused("process.roles=controller", &["serves no clients", "PLAINTEXT"]);
    assert_mentions(load_with(format!("{NODE}{CONTROLLER}"), Sources::new().port(1)).unwrap_err(), &["--port"]);
}

#[test]
fn a_controller_that_is_no_voter_advertises_its_listener() {
    let node = cluster("node.id=4\nadvertised.listeners=PLAINTEXT://d:9092,C://d:1");
    assert_eq!(show(&node.controller_listener.unwrap()), "C *:9093 as d:1");
}

#[test]
fn a_broker_is_reached_on_its_inter_broker_listener() {
    assert_eq!(cluster(BROKER).controller_listener, None);
    let two = "listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT\nlisteners=A://d:1,B://d:2\n";
    let index = |lines| cluster(&format!("{BROKER}{two}{lines}")).inter_broker_listener;
    assert_eq!(index("inter.broker.listener.name=b"), Some(1));
    assert_eq!(index("listeners=A://d:1,PLAINTEXT://d:2"), Some(1));
    assert_eq!(index("listeners=B://d:2"), Some(0));
    refused(&format!("{BROKER}{two}"), &["set inter.broker.listener.name"]);
    refused("inter.broker.listener.name=C", &["not in controller.listener.names", "line 7"]);
}

#[test]
fn the_only_voter_is_alone_unless_it_expects_others() {
    assert_eq!(load("").cluster(), None);
    let only = "controller.quorum.voters=2@b:9093\n";
    assert!(cluster(only).is_alone);
    assert!(cluster("controller.quorum.voters=2@:0\nlisteners=PLAINTEXT://:1,C://localhost:1").is_alone);
    for line in ["kohort.cluster=true", "node.id=3", CONTROLLER] {
        assert!(!cluster(&format!("{only}{line}")).is_alone, "{line}");
    }
}

#[test]
fn mistakes_are_named() {
    for line in ["process.roles=broker", "process.roles=controller", "kohort.cluster=true"] {
        assert_refused(line, &["needs controller.quorum.voters", "line 1"]);
    }
    assert_refused(NODE.replace("node.id=2", ""), &["node.id of its own"]);
    assert_refused(NODE.replace("process.roles=broker,controller", ""), &["needs process.roles"]);
    for (voters, why) in [
        ("b:9093", "id@host:port"),
        ("-1@b:9093", "id@host:port"),
        ("2@b:1,2@c:1", "two voters have id 2"),
        ("2@b:1,3@B:1", "two voters have the address"),
        ("2@b:1,3@0.0.0.0:1", "cannot connect to voter 3"),
        ("2@b:1,3@c:0", "cannot connect to voter 3"),
    ] {
        refused(&format!("controller.quorum.voters={voters}"), &[why, "line 7"]);
    }
    refused("process.roles=broker", &["node 2 is not a controller"]);
    refused("node.id=4\nprocess.roles=broker", &["C is a controller listener"]);
    refused("listeners=PLAINTEXT://:9092", &["add \"C://:19093\" to listeners"]);
    refused("listeners=PLAINTEXT://:9092\ncontroller.listener.names=", &["controller.listener.names=CONTROLLER"]);
    refused("listeners=PLAINTEXT://:9092,C://:9092", &["two listeners have port 9092"]);
    for role in ["", BROKER, CONTROLLER] {
        refused(&format!("{role}listener.security.protocol.map=C:TLS"), &["SASL_SSL"]);
    }
}

#[test]
fn loopback_is_refused_where_other_machines_must_connect() {
    refused("listeners=PLAINTEXT://:9092,C://localhost:9093", &["voter 1 is not on loopback", "C://:9093"]);
    refused(&format!("{BROKER}listeners=PLAINTEXT://127.0.0.1:9092"), &["cannot reach PLAINTEXT"]);
    refused(&format!("{BROKER}advertised.listeners=PLAINTEXT://localhost:1"), &["advertised as localhost"]);
    assert!(cluster("listeners=PLAINTEXT://localhost:9092,C://:9093").is_broker);
}

#[test]
fn a_dynamic_quorum_is_refused_with_the_line_to_write() {
    let own =
        "listeners=PLAINTEXT://k:9092,C://:9093\ncontroller.listener.names=C\ncontroller.quorum.bootstrap.servers";
    assert_refused(format!("{own}=k:9093,l:9093"), &["controller.quorum.voters=1@k:9093,2@l:9093", "line 3"]);
    assert_refused(format!("{own}=localhost:9094"), &["controller.quorum.voters=1@localhost:9094"]);
    assert_eq!(load(format!("{own}=k:9093")).cluster(), None);
    assert_eq!(cluster("controller.quorum.bootstrap.servers=a:9093,b:19093"), cluster(""));
}

#[test]
fn the_example_is_one_cluster() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config/cluster");
    let nodes = [1, 2, 3].map(|id| Sources::new().file(examples.join(format!("node-{id}.properties"))).load().unwrap());
    for (node, id) in nodes.iter().zip(1..) {
        assert_eq!((node.get(keys::NODE_ID), node.warnings()), (id, &[][..]));
        let ClusterSettings { voters, controller_listener, .. } = node.cluster().unwrap();
        assert_eq!(*voters, nodes[0].cluster().unwrap().voters);
        assert_eq!(voters[&id], format!("127.0.0.1:{}", controller_listener.as_ref().unwrap().bind_port));
    }
}

#[test]
fn local_nodes_take_the_next_ports_and_directories_of_their_own() {
    let third = |sources: Sources| sources.local_node(3, &[11, 12, 13]).and_then(|sources| sources.load());
    let node = third(Sources::new()).unwrap();
    assert_eq!(shown(&node), ["PLAINTEXT 127.0.0.1:9094 as 127.0.0.1:9094"]);
    assert_eq!((node.get(keys::NODE_ID), node.data_dir()), (3, Path::new("./kohort-data/node-3")));
    let ClusterSettings { voters, controller_listener, .. } = node.cluster().unwrap();
    assert!(voters.values().eq(["127.0.0.1:11", "127.0.0.1:12", "127.0.0.1:13"]));
    assert_eq!(show(controller_listener.as_ref().unwrap()), "CONTROLLER 127.0.0.1:13 as 127.0.0.1:13");

    assert_eq!(shown(&third(Sources::new().port(0)).unwrap()), ["PLAINTEXT 127.0.0.1:0 as 127.0.0.1:bound"]);
    let advertised = Sources::new().variables([("KAFKA_ADVERTISED_LISTENERS", "PLAINTEXT://k:1")]).port(7);
    assert_eq!(shown(&third(advertised).unwrap()), ["PLAINTEXT 0.0.0.0:9 as k:9"]);

    assert_mentions(third(Sources::new().port(65534)).unwrap_err(), &["port 65536"]);
    assert_mentions(third(Sources::new().set("broker.id", "1")).unwrap_err(), &["node.id", "--nodes"]);
    let close = Sources::new().set("listeners", "A://:7,PLAINTEXT://:5");
    let close = close.set("listener.security.protocol.map", "A:PLAINTEXT");
    assert_mentions(third(close).unwrap_err(), &["3 ports from 5 up, and 7"]);
}
