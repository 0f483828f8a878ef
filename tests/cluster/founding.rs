//! Roles, start orders, and nodes that do not belong.

use crate::fixture::*;

#[test]
fn nodes_start_in_any_order_and_again_as_the_same_cluster() {
    for order in [[1, 2, 3], [3, 2, 1], [2, 1, 3]] {
        let mut cluster = Cluster::new(BINARY, &[Both; 3]);
        let start = |cluster: &mut Cluster| {
            for id in order {
                cluster.spawn(id);
                kohort_tests::wait_for("the node to listen", || std::net::TcpStream::connect(cluster.address(id)).ok());
            }
            order.into_iter().for_each(|id| cluster.await_ready(id));
            settle(cluster, 1);
        };
        start(&mut cluster);
        let mut data = Data::write(&client(&cluster, 1));
        cluster.stop(&order);
        start(&mut cluster);
        data.check_and_extend(&client(&cluster, 2));
    }
}

#[test]
fn a_node_says_whom_it_waits_for() {
    let mut cluster = Cluster::new(BINARY, &[Both; 3]);
    cluster.spawn(1);
    cluster.spawn(2);
    cluster.await_log(1, &cluster.peer_address(3));
    assert!(!cluster.log(1).contains("Kohort is ready"));
    cluster.stop(&[1, 2]);
    cluster.start_all();
}

#[test]
fn controllers_and_brokers_may_be_separate_nodes() {
    let mut cluster = started(&[Controller, Controller, Controller, Broker, Broker, Broker]);
    cluster.await_log(1, &format!("Kohort is ready: controller={}", cluster.address(1)));
    let client = client(&cluster, 4);
    assert_eq!(numbers(&ids_of(&client.brokers())), [4, 5, 6]);
    assert!(ids_of(&client.brokers()).contains(&client.ask(&metadata(&[])).controller_id));
    let status = cluster.status(1).unwrap();
    assert!(status.nodes.iter().all(|node| node.controller == (node.id <= 3) && node.broker != node.controller));
    assert!(status.shards[1..].iter().all(|shard| sorted(shard.replicas.clone()) == [4, 5, 6]));
    let on_a_controller = assign(new_topic("t", 1, &[]), &[(0, &[BrokerId(1)])]);
    assert_eq!(only(client.ask(&create_topics([on_a_controller])).topics).error_code, INVALID_REPLICA_ASSIGNMENT);

    let mut data = Data::write(&client);
    cluster.kill(status.shards[0].leader.unwrap());
    data.check_and_extend(&client);
    Data::write(&client);
}

#[test]
fn one_controller_and_one_broker_are_a_cluster() {
    let mut cluster = started(&[Controller, Broker]);
    let mut data = Data::write(&client(&cluster, 2));
    cluster.stop(&[1, 2]);
    cluster.start(&[2, 1]);
    data.check_and_extend(&client(&cluster, 2));
}

#[test]
fn a_node_with_another_clusters_data_is_refused_and_keeps_it() {
    let (mut ours, mut theirs) = (started(&[Both; 3]), started(&[Both; 3]));
    let (mut our_data, mut their_data) = (Data::write(&client(&ours, 1)), Data::write(&client(&theirs, 1)));
    let ids = [&ours, &theirs].map(|cluster| cluster_id(&client(cluster, 1)));
    let swap = |a: &Cluster, b: &Cluster| {
        let spare = a.dir().join("spare");
        for (from, to) in [(a.data_dir(3), spare.clone()), (b.data_dir(3), a.data_dir(3)), (spare, b.data_dir(3))] {
            std::fs::rename(from, to).unwrap();
        }
    };
    ours.stop(&[3]);
    theirs.stop(&[3]);
    swap(&ours, &theirs);
    ours.spawn(3);
    assert_eq!(ours.await_exit(3).code(), Some(1));
    assert_mentions(&ours.log(3), &[&ids[0], &ids[1]]);

    swap(&ours, &theirs);
    for (cluster, data) in [(&mut ours, &mut our_data), (&mut theirs, &mut their_data)] {
        cluster.start(&[3]);
        settle(cluster, 1);
        data.check_and_extend(&client(cluster, 3));
    }
}

#[test]
fn a_nodes_data_is_refused_under_another_id_or_without_its_cluster() {
    let mut cluster = started(&[Both; 3]);
    let mut data = Data::write(&client(&cluster, 1));
    cluster.stop(&[2, 3]);
    let mut as_another = cluster.serve_command(2);
    as_another.arg("--override=node.id=3");
    let mut alone = std::process::Command::new(BINARY);
    alone.args(["serve", "--port=0", "--override=node.id=2", "--data-dir"]).arg(cluster.data_dir(2));
    for (command, named) in [(as_another, "node.id"), (alone, "controller.quorum.voters")] {
        cluster.spawn_as(2, command);
        assert_eq!(cluster.await_exit(2).code(), Some(1));
        assert_mentions(&cluster.log(2), &[named]);
    }
    cluster.start(&[2, 3]);
    settle(&cluster, 1);
    data.check_and_extend(&client(&cluster, 2));
}

#[test]
fn a_second_node_with_a_live_nodes_id_does_not_take_its_place() {
    let mut cluster = started(&[Both, Both, Both, Broker]);
    let mut data = Data::write(&client(&cluster, 1));
    let twin = cluster.add(Broker);
    let mut command = cluster.serve_command(twin);
    command.arg("--override=node.id=4");
    cluster.spawn_as(twin, command);
    cluster.await_log(twin, "another running node has node.id 4");
    assert_eq!(client(&cluster, 1).on(BrokerId(4)).address(), cluster.address(4));
    data.check_and_extend(&client(&cluster, 4));
}
