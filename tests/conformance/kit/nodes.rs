//! Nodes that stop, crash and come back, and the defaults that suit tests.

use std::net::TcpStream;

use kohort::{Broker, Rule, Until};
use kohort_tests::TestBroker;
use kohort_tests::cluster::Port;

use super::assert_fails;
use crate::support::*;

#[test]
fn records_offsets_and_rules_outlast_a_crash_and_a_restart_on_the_same_ports() {
    for nodes in [1, 3] {
        // A free port could go to another test in the moment between a node's crash and the kit's holding it.
        let ports = Port::reserve_run(nodes);
        let first = Client::of(TestBroker::of(Broker::builder().nodes(nodes.into()).port(ports[0].number)));
        let (kohort, topic, id) = (first.kohort(), first.topic(1), first.group().id);
        first.write(&topic, 0, &Batch::of(["a"]));
        assert_eq!(first.group_named(id.clone()).commit(&topic, 1), NONE);
        for crashes in [true, false] {
            kohort.inject(Rule::error("INVALID_REQUEST").api("ListGroups")).unwrap();
            if crashes {
                kohort.crash().unwrap();
                assert_eq!(first.receive_frame(), None);
                assert!(first.bootstrap().iter().all(|address| TcpStream::connect(address).is_err()));
                assert_fails(kohort.group(&id), &["no node is running"]);
            }
            kohort.restart().unwrap();
            assert_eq!(first.another().ask(&ListGroupsRequest::default()).error_code, INVALID_REQUEST);
            kohort.wait(Until::committed(&id, &topic.name, 0, 1)).unwrap();
            until(Some(1), || kohort.topic(&topic.name).ok()?.partitions[0].end_offset);
        }
    }
}

#[test]
fn a_cluster_goes_on_without_a_node_and_takes_it_back() {
    let client = Client::of(TestBroker::of(Broker::builder().nodes(3)));
    let (kohort, topic, group) = (client.kohort(), client.topic(1), client.group());
    assert_eq!(group.commit(&topic, 5), NONE);
    let coordinator = || kohort.group(&group.id).ok().map(|group| group.coordinator);
    for end in [Broker::stop_node, Broker::crash_node] {
        let node = kohort_tests::wait_for("a coordinator", coordinator);
        end(kohort, node).unwrap();
        kohort.wait(Until::committed(&group.id, &topic.name, 0, 5)).unwrap();
        assert_ne!(coordinator(), Some(node));
        kohort.start_node(node).unwrap();
    }
    assert_fails(kohort.stop_node(4), &["node 4", "[1, 2, 3]"]);

    // One node alone cannot be ready, so its start does not wait for that.
    kohort.crash().unwrap();
    kohort.start_node(2).unwrap();
    kohort.reset().unwrap();
    assert!(client.bootstrap().iter().all(|address| TcpStream::connect(address).is_ok()));
}

#[test]
fn a_coordinator_moves_with_its_members_and_offsets() {
    let client = Client::of(TestBroker::of(Broker::builder().nodes(3)));
    let (kohort, topic, group) = (client.kohort(), client.topic(1), client.group());
    let [mut member] = group.stable([group.member()]);
    assert_eq!(member.commit(&topic, 5), NONE);
    let first = group.client.node_id().0;
    let second = kohort.move_coordinator(&group.id, None).unwrap();
    assert_ne!(second, first);
    assert_eq!(member.heartbeat(), NOT_COORDINATOR);
    for to in [second, 6 - first - second, first] {
        assert_eq!(kohort.move_coordinator(&group.id, Some(to)).unwrap(), to);
        member.client = client.on(BrokerId(to));
        assert_eq!((member.heartbeat(), member.commit(&topic, 6)), (NONE, NONE));
    }
    assert_fails(kohort.move_coordinator(&group.id, Some(9)), &["only nodes"]);
    assert_fails(Broker::start().unwrap().move_coordinator("g", None), &["single node", "--nodes 3"]);
}

#[test]
fn by_default_any_replication_factor_and_short_sessions_are_accepted() {
    let builder = Broker::builder().set("default.replication.factor", 3).set("min.insync.replicas", 2);
    let client = Client::of(TestBroker::of(builder.set("group.consumer.session.timeout.ms", 300)));
    let create =
        |factor| only(client.ask(&create_topics([new_topic("t", 1, &[]).with_replication_factor(factor)])).topics);
    assert_eq!([0, 5].map(|factor| create(factor).error_code), [INVALID_REPLICATION_FACTOR, NONE]);
    client.write(&client.topic(1), 0, &Batch::of(["a"]));
    assert_eq!(client.group().member().version(3).session(10).join().error_code, NONE);
    assert!(client.group().consumer(&[]).join().heartbeat_interval_ms <= 100);
}
