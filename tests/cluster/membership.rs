//! `kohort cluster`: status, adding and removing nodes, and growing from a single node.

use crate::fixture::*;

fn node_ids(status: &Status) -> Vec<NodeId> {
    sorted(status.nodes.iter().map(|node| node.id))
}

#[test]
fn status_agrees_with_metadata_and_shows_a_node_that_is_down() {
    let mut cluster = started(&[Both; 3]);
    let client = client(&cluster, 1);
    let status = cluster.status(2).unwrap();
    assert_eq!((&status.cluster_id, node_ids(&status)), (&cluster_id(&client), vec![1, 2, 3]));
    assert!(status.shards.iter().map(|shard| shard.id).eq(0..=12));
    let partitions = client.metadata(&placed_topic(&client, PARTITIONS, &[]).name).partitions;
    assert_eq!(
        sorted(status.shards[1..].iter().map(|shard| (shard.leader, shard.term, shard.replicas.clone()))),
        sorted(partitions.iter().map(|it| (Some(it.leader_id.0), it.leader_epoch as u64, numbers(&it.replica_nodes))))
    );

    cluster.kill(3);
    cluster.await_status(1, "node 3 to be down", |status| status.nodes[2].state == "down");
    let table = cluster.command(1, &["status"]);
    assert_mentions(&table, &[&status.cluster_id]);
    assert!(table.lines().any(|line| line.contains(&status.nodes[2].address) && line.contains("down")), "{table}");
    assert_mentions(&refusal(&cluster, 3, &["status"]), &[&cluster.address(3)]);

    cluster.kill(2);
    let status = cluster.await_status(1, "node 2 to be down", |status| status.nodes[1].state == "down");
    assert_eq!((status.led_by(2), status.led_by(3)), (0, 0));
    assert!(status.shards.iter().all(|shard| shard.in_sync.iter().all(|id| *id == 1)), "{status:?}");
    let file = cluster.dir().join("client.properties");
    std::fs::write(&file, format!("bootstrap.servers={}", cluster.address(1))).unwrap();
    let mut command = std::process::Command::new(BINARY);
    let table = command.args(["cluster", "status", "--command-config"]).arg(file).output().unwrap().stdout;
    assert_mentions(&String::from_utf8(table).unwrap(), &[&status.cluster_id, "shards have no leader"]);
}

#[test]
fn a_voter_that_comes_back_at_another_address_is_told_why_it_is_not_reached() {
    let mut cluster = started(&[Both; 3]);
    cluster.kill(3);
    cluster.wipe(3);
    let (old, port) = (cluster.peer_address(3), kohort_tests::cluster::Port::reserve());
    let voters = format!("1@{},2@{},3@{}", cluster.peer_address(1), cluster.peer_address(2), port.address());
    let listeners = format!("PLAINTEXT://{},CONTROLLER://{}", cluster.address(3), port.address());
    cluster.set("controller.quorum.voters", &voters).set("listeners", &listeners).spawn(3);
    cluster.await_log(1, &format!("node 3 is running, but cannot be reached at {old}, its address in controller"));
    assert_mentions(&cluster.log(1), &[&port.address()]);
}

#[test]
fn a_new_controller_waits_until_it_is_added_and_a_new_broker_joins_by_itself() {
    let mut cluster = started(&[Both; 3]);
    let mut data = Data::write(&client(&cluster, 1));
    let fourth = cluster.add(Both);
    cluster.spawn(fourth);
    cluster.await_log(fourth, "add-node 4");
    cluster.await_status(1, "node 4 to wait", |status| status.nodes.last().unwrap().state == "waiting");
    assert_eq!(client(&cluster, 1).brokers().len(), 3);

    cluster.command(2, &["add-node", "4"]);
    let status = cluster.status(2).unwrap();
    assert_eq!(status.shards[1..].iter().filter(|shard| shard.replicas.contains(&4)).count(), 9);
    assert_eq!(sorted(status.shards[0].replicas.clone()), [1, 2, 3, 4]);
    cluster.await_ready(fourth);
    assert_eq!(settle(&cluster, 1).led_by(4), 3);
    data.check_and_extend(&client(&cluster, 4));

    let fifth = cluster.add(Broker);
    cluster.start(&[fifth]);
    cluster.await_status(1, "node 5 to lead", |status| status.led_by(5) >= 2 && status.is_balanced());
    settle(&cluster, 1);
    data.check_and_extend(&client(&cluster, 5));
}

#[test]
fn a_node_is_removed_alive_or_dead_and_can_be_added_again() {
    let mut cluster = started(&[Both; 5]);
    let mut data = Data::write(&client(&cluster, 1));
    let mut remove = |cluster: &Cluster, id: NodeId, via| {
        cluster.command(via, &["remove-node", &id.to_string()]);
        let status = cluster.await_status(1, "the shards to be in place", |status| {
            status.shards[1..].iter().all(|shard| shard.leader == Some(shard.replicas[0]) && shard.in_sync.len() == 3)
        });
        assert!(status.shards.iter().all(|shard| !shard.replicas.contains(&id)), "{status:?}");
        until(false, || ids_of(&client(cluster, 1).brokers()).contains(&BrokerId(id)));
        data.check_and_extend(&client(cluster, 1));
    };
    cluster.kill(5);
    remove(&cluster, 5, 1);
    remove(&cluster, 2, 2);
    assert_eq!(cluster.exit_status(2), None);

    cluster.command(1, &["add-node", "2"]);
    assert_eq!(settle(&cluster, 1).led_by(2), 3);
    data.check_and_extend(&client(&cluster, 2));
}

#[test]
fn a_node_is_added_while_another_that_is_to_take_shards_is_down() {
    let mut cluster = started(&[Both; 4]);
    cluster.kill(4);
    // Among five brokers shard 9 belongs on node 4, and among four it does not.
    let fifth = cluster.add(Broker);
    cluster.start(&[fifth]);
    assert_mentions(&cluster.command(1, &["add-node", "5"]), &["start or remove those: 4", "Node 5 is a member"]);

    cluster.start(&[4]);
    cluster.await_status(1, "node 4 to take shard 9", |status| status.shards[9].replicas == [4, 5, 1]);
}

#[test]
fn a_change_that_cannot_be_made_is_refused_with_the_reason() {
    let cluster = started(&[Controller, Broker]);
    assert_mentions(&refusal(&cluster, 2, &["add-node", "7"]), &["node 7"]);
    assert_mentions(&refusal(&cluster, 2, &["remove-node", "7"]), &["node 7"]);
    assert_mentions(&refusal(&cluster, 2, &["remove-node", "1"]), &["controller"]);
    assert_mentions(&refusal(&cluster, 1, &["remove-node", "2"]), &["broker"]);
    // A command that was cut short can be run again.
    cluster.command(1, &["add-node", "2"]);
    assert_eq!(node_ids(&settle(&cluster, 1)), [1, 2]);
    Data::write(&client(&cluster, 2));
}

#[test]
fn partitions_are_listed_as_reassigned_while_their_shard_moves() {
    let mut cluster = started(&[Both; 3]);
    let client = client(&cluster, 1);
    let topic = placed_topic(&client, PARTITIONS, &[]);
    let moves = || {
        let topics = client.ask(&ListPartitionReassignmentsRequest::default()).topics;
        topics.into_iter().filter(|found| found.name.as_str() == topic.name).flat_map(|found| found.partitions)
    };
    // With no room on its disk, the newcomer cannot finish copying.
    let fourth = cluster.add(Broker);
    let mut full = cluster.serve_command(fourth);
    full.arg(format!("--override=kohort.disk.reserve.bytes={}", i64::MAX));
    (0..PARTITIONS).for_each(|index| _ = client.on_leader(&topic, index).write(&topic, index, &Batch::of(["a"])));
    cluster.spawn_as(fourth, full);
    until(true, || moves().any(|partition| partition.adding_replicas == [4]));
    assert!(
        moves().all(|it| it.adding_replicas.iter().chain(&it.removing_replicas).all(|id| it.replicas.contains(id)))
    );

    cluster.kill(fourth);
    cluster.start(&[fourth]);
    until(0, || moves().count());
    assert_eq!(settle(&cluster, 1).led_by(4), 3);
}

#[test]
fn a_single_nodes_data_grows_into_a_cluster() {
    for founder in [1, 3] {
        let mut cluster = Cluster::new(BINARY, &[Both; 3]);
        let single = serve(&cluster.data_dir(founder), &[&format!("--override=node.id={founder}")]);
        let mut data = Data::write(&client_of(&single));
        assert!(single.terminate().success());

        cluster.start_all();
        cluster.await_status(1, "three replicas", |status| status.shards.iter().all(|it| it.in_sync.len() == 3));
        settle(&cluster, 1);
        data.check_and_extend(&client(&cluster, 2));
        // The others have all of it.
        cluster.kill(founder);
        cluster.wipe(founder);
        cluster.await_status(2, "new leaders", |status| {
            status.shards.iter().all(|shard| shard.leader.is_some_and(|leader| leader != founder))
        });
        data.check_and_extend(&client(&cluster, 2));
    }
}

#[test]
fn two_single_nodes_are_not_merged() {
    let mut cluster = Cluster::new(BINARY, &[Both; 3]);
    let alone = |cluster: &Cluster, id| serve(&cluster.data_dir(id), &[&format!("--override=node.id={id}")]);
    let data = [1, 2].map(|id| Data::write(&client_of(&alone(&cluster, id))));
    cluster.ids().into_iter().for_each(|id| cluster.spawn(id));
    let refused =
        kohort_tests::wait_for("a refusal", || [1, 2].into_iter().find(|&id| cluster.exit_status(id).is_some()));
    assert_eq!(cluster.await_exit(refused).code(), Some(1));
    let mut data = data.into_iter().nth(refused as usize - 1).unwrap();
    data.check_and_extend(&client_of(&alone(&cluster, refused)));
}

#[test]
fn a_new_node_needs_to_know_of_only_one_voter_and_not_the_leader() {
    let mut cluster = started(&[Both; 3]);
    let follower = cluster.status(1).unwrap().shards[0].leader.unwrap() % 3 + 1;
    cluster.set_voters(&[follower]);
    let fourth = cluster.add(Broker);
    cluster.start(&[fourth]);
    cluster.await_status(1, "node 4 to lead", |status| status.led_by(fourth) == 3);
}

#[test]
fn a_lone_voter_takes_on_nodes_one_at_a_time() {
    let mut cluster = Cluster::new(BINARY, &[Both]);
    cluster.set("kohort.cluster", "true").start_all();
    let mut data = Data::write(&client(&cluster, 1));
    for replicas in [2, 3] {
        let id = cluster.add(Both);
        cluster.spawn(id);
        cluster.await_status(1, "the node to wait", |status| status.nodes.len() == replicas);
        cluster.command(1, &["add-node", &id.to_string()]);
        assert!(settle(&cluster, 1).shards.iter().all(|shard| shard.in_sync.len() == replicas));
        data.check_and_extend(&client(&cluster, id));
    }
    // Their files still name node 1 alone, but they know better.
    cluster.stop(&[1, 2, 3]);
    cluster.start(&[2, 3]);
    data.check_and_extend(&client(&cluster, 2));
}
