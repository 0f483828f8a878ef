//! In-sync sets, elections, reassignments and the quorum, as a node goes and returns.

use crate::fixture::*;

/// The leader and the in-sync set of partition 0.
fn state(client: &Client, topic: &Topic) -> (NodeId, Vec<NodeId>) {
    let partition = client.metadata(&topic.name).partitions.remove(0);
    (partition.leader_id.0, sorted(numbers(&partition.isr_nodes)))
}

fn offer(client: &Client, topic: &Topic, acks: i16) -> i16 {
    produced(client.ask(&produce(topic, [(0, Batch::of(["a"]).encode())]).with_acks(acks))).error_code
}

#[test]
fn min_insync_replicas_refuses_acks_all_while_too_few_are_in_sync() {
    let mut cluster = started(&[Both; 3]);
    let client = client(&cluster, 1);
    let topics = ["1", "2", "3", "4"].map(|min| client.topic_with(&[("min.insync.replicas", min)]));
    let errors = |acks| topics.each_ref().map(|topic| offer(&client, topic, acks));
    assert_eq!(errors(-1), [NONE; 4]);

    cluster.kill(3);
    topics.iter().for_each(|topic| until((1, vec![1, 2]), || state(&client, topic)));
    assert_eq!(errors(-1), [NONE, NONE, NOT_ENOUGH_REPLICAS, NOT_ENOUGH_REPLICAS]);
    assert_eq!(errors(1), [NONE; 4]);
    assert_eq!(topics.each_ref().map(|topic| client.bounds(topic).1), [3, 3, 2, 2]);

    cluster.start(&[3]);
    settle(&cluster, 1);
    assert_eq!(errors(-1), [NONE; 4]);
}

#[test]
fn metadata_follows_a_leader_that_goes_and_returns() {
    let mut cluster = started(&[Both; 3]);
    let (client, third) = (client(&cluster, 1), client(&cluster, 3));
    let topic = third.topic(1);
    let partition = || client.metadata(&topic.name).partitions.remove(0);
    let first = partition();
    third.write(&topic, 0, &Batch::of(["a"]));

    cluster.kill(3);
    until(true, || matches!(state(&client, &topic), (1 | 2, in_sync) if in_sync == [1, 2]));
    until([1, 2], || numbers(&ids_of(&client.brokers())));
    let second = partition();
    assert_eq!((&second.replica_nodes, numbers(&second.offline_replicas)), (&first.replica_nodes, vec![3]));
    client.on_leader(&topic, 0).write(&topic, 0, &Batch::of(["b"]));
    let named = client.ask(&metadata(&[])).controller_id;
    assert!([1, 2].contains(&named.0), "{named:?}");

    cluster.start(&[3]);
    settle(&cluster, 1);
    assert_eq!(state(&client, &topic), (3, vec![1, 2, 3]));
    let (third, last) = (client.on_leader(&topic, 0), partition());
    assert!(first.leader_epoch < second.leader_epoch && second.leader_epoch < last.leader_epoch);
    third.write(&topic, 0, &Batch::of(["c"]));
    let epochs: Vec<_> = third.read(&topic, 0, 0).iter().map(|batch| batch.leader_epoch).collect();
    assert_eq!(epochs, [first.leader_epoch, second.leader_epoch, last.leader_epoch]);
    let mut stale = fetch(&topic, &[(0, 0)]);
    stale.topics[0].partitions[0].current_leader_epoch = second.leader_epoch;
    assert_eq!(fetched(third.ask(&stale)).error_code, FENCED_LEADER_EPOCH);
}

#[test]
fn a_preferred_election_needs_the_preferred_leader_and_an_unclean_one_never_elects() {
    // With a controller of its own, node 1 can tell that the others are down and it is not itself cut off.
    let mut cluster = started(&[Broker, Broker, Broker, Controller]);
    let (client, topic) = (client(&cluster, 1), client(&cluster, 3).topic(1));
    let elect = |kind| elected(client.ask(&elect_leaders(kind, &topic.name, &[0])));
    cluster.kill(3);
    until(true, || matches!(state(&client, &topic), (1 | 2, in_sync) if in_sync == [1, 2]));
    assert_eq!([elect(PREFERRED), elect(UNCLEAN)], [PREFERRED_LEADER_NOT_AVAILABLE, ELECTION_NOT_NEEDED]);

    cluster.start(&[3]);
    // A replica can be in sync before this broker hears that it serves.
    until(true, || {
        let partition = client.metadata(&topic.name).partitions.remove(0);
        sorted(numbers(&partition.isr_nodes)) == [1, 2, 3] && partition.offline_replicas.is_empty()
    });
    // The leader also moves back by itself.
    let error = elect(PREFERRED);
    assert!([NONE, ELECTION_NOT_NEEDED].contains(&error), "{error}");
    assert_eq!(state(&client, &topic).0, 3);

    cluster.kill(2);
    cluster.kill(3);
    until(-1, || state(&client, &topic).0);
    assert_eq!([elect(PREFERRED), elect(UNCLEAN)], [PREFERRED_LEADER_NOT_AVAILABLE, ELIGIBLE_LEADERS_NOT_AVAILABLE]);
    assert_eq!(client.metadata(&topic.name).partitions[0].error_code, LEADER_NOT_AVAILABLE);
}

#[test]
fn a_partition_cannot_be_reassigned_apart_from_its_shard() {
    let cluster = started(&[Both; 4]);
    let client = client(&cluster, 2);
    let name = client.topic(1).name;
    let before = client.metadata(&name);
    let current = &before.partitions[0].replica_nodes;
    let spare = ids_of(&client.brokers()).into_iter().find(|id| !current.contains(id)).unwrap();
    let reordered = [current[1], current[0], current[2]];
    for replicas in [&current[..2], &reordered, &[current[0], current[1], spare], &[current, &[spare][..]].concat()] {
        let refused = only(only(client.ask(&reassign(&name, 0, Some(replicas))).responses).partitions);
        assert_eq!(refused.error_code, INVALID_REPLICA_ASSIGNMENT);
        assert_mentions(&refused.error_message.unwrap(), &["Add or remove a node"]);
    }
    assert_eq!(reassigned(client.ask(&reassign(&name, 0, Some(current)))), NONE);
    assert_eq!(client.metadata(&name), before);
}

#[test]
fn the_quorum_has_the_controllers_as_voters_and_shows_who_is_behind() {
    let mut cluster = started(&[Both, Both, Controller, Broker]);
    let client = client(&cluster, 4);
    let first = client.quorum();
    let ids = |nodes: &[describe_quorum_response::ReplicaState]| sorted(nodes.iter().map(|node| node.replica_id.0));
    assert_eq!((ids(&first.current_voters), ids(&first.observers)), (vec![1, 2, 3], vec![4]));
    assert_eq!(Some(first.leader_id.0), cluster.status(4).unwrap().shards[0].leader);

    let gone = first.leader_id;
    cluster.kill(gone.0);
    placed_topic(&client, 1, &[]);
    let second = client.quorum();
    assert!(second.leader_id != gone && second.leader_epoch > first.leader_epoch, "{second:?}");
    let behind = second.current_voters.iter().find(|voter| voter.replica_id == gone).unwrap();
    assert!(behind.log_end_offset < second.high_watermark, "{second:?}");
}

#[test]
fn a_node_on_an_old_copy_of_its_directory_is_sent_what_it_has_forgotten() {
    let mut cluster = started(&[Both; 3]);
    let mut data = Data::write(&client(&cluster, 1));
    let (dir, copy) = (cluster.data_dir(3), cluster.dir().join("copy"));
    cluster.kill(3);
    assert!(std::process::Command::new("cp").arg("-R").args([&dir, &copy]).status().unwrap().success());
    cluster.start(&[3]);
    data.check_and_extend(&client(&cluster, 1));

    cluster.kill(3);
    cluster.wipe(3);
    std::fs::rename(copy, dir).unwrap();
    // In an election, the copy could vote for a replica that lacks the last writes.
    cluster.await_status(1, "new leaders", |status| {
        status.shards.iter().all(|shard| shard.leader.is_some_and(|leader| leader != 3))
    });
    cluster.start(&[3]);
    // It takes its share of the shards back, and so serves a third of the data.
    settle(&cluster, 1);
    data.check_and_extend(&client(&cluster, 3));
}
