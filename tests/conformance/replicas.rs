//! ElectLeaders, the reassignment APIs and DescribeQuorum, while every broker is up.

use list_partition_reassignments_request::ListPartitionReassignmentsTopics;

use crate::support::*;

#[test]
fn every_version_finds_no_election_needed() {
    let client = Client::start();
    let name = client.topic(1).name;
    for version in versions::<ElectLeadersRequest>() {
        for kind in [PREFERRED, UNCLEAN].into_iter().filter(|&kind| version > 0 || kind == PREFERRED) {
            let error = |topic, partition| elected(client.call(version, &elect_leaders(kind, topic, &[partition])));
            assert_eq!(error(&name, 0), ELECTION_NOT_NEEDED);
            assert_eq!([error(&name, 1), error(&name, -1), error("no-such-topic", 0)], [UNKNOWN_TOPIC_OR_PARTITION; 3]);
        }
    }
}

#[test]
fn an_election_for_all_partitions_leaves_out_those_that_need_none() {
    let client = Client::start();
    let name = client.topic(2).name;
    let reply = client.ask(&ElectLeadersRequest::default().with_topic_partitions(None));
    let own = reply.replica_election_results.iter().filter(|result| result.topic.as_str() == name);
    assert_eq!((reply.error_code, own.flat_map(|result| &result.partition_result).count()), (NONE, 0));
}

#[test]
fn an_unknown_kind_of_election_is_invalid() {
    let client = Client::start();
    assert_eq!(client.ask(&elect_leaders(9, &client.topic(1).name, &[0])).error_code, INVALID_REQUEST);
}

#[test]
fn every_version_accepts_the_current_replicas_and_refuses_impossible_ones() {
    let client = Client::start();
    let (name, replicas) = (client.topic(1).name, client.replicas());
    let before = client.metadata(&name);
    for version in versions::<AlterPartitionReassignmentsRequest>() {
        for (request, error) in [
            (reassign(&name, 0, Some(&replicas)), NONE),
            (reassign(&name, 0, None), NO_REASSIGNMENT_IN_PROGRESS),
            (reassign(&name, 0, Some(&[])), INVALID_REPLICA_ASSIGNMENT),
            (reassign(&name, 0, Some(&[replicas[0]; 2])), INVALID_REPLICA_ASSIGNMENT),
            (reassign(&name, 0, Some(&[BrokerId(99)])), INVALID_REPLICA_ASSIGNMENT),
            (reassign(&name, 1, Some(&replicas)), UNKNOWN_TOPIC_OR_PARTITION),
            (reassign("no-such-topic", 0, Some(&replicas)), UNKNOWN_TOPIC_OR_PARTITION),
        ] {
            assert_eq!(reassigned(client.call(version, &request)), error, "{request:?}");
        }
    }
    client.catch_up();
    assert_eq!(client.metadata(&name), before);
}

#[test]
fn no_reassignment_is_listed_while_nothing_moves() {
    let client = Client::start();
    let named =
        |name| ListPartitionReassignmentsTopics::default().with_name(text(name)).with_partition_indexes(vec![0]);
    for topics in [None, Some(vec![named(client.topic(1).name), named(unique("topic"))])] {
        let reply = client.ask(&ListPartitionReassignmentsRequest::default().with_topics(topics));
        assert_eq!((reply.error_code, reply.topics), (NONE, vec![]));
    }
}

#[test]
fn every_version_describes_the_quorum_through_every_broker() {
    let client = Client::start();
    let (brokers, first) = (ids_of(&client.brokers()), client.quorum());
    client.topic(1);
    for asked in client.on_each() {
        for version in versions::<DescribeQuorumRequest>() {
            let reply = asked.call(version, &describe_quorum(METADATA_TOPIC, 0));
            let topic = only(reply.topics);
            assert_eq!((reply.error_code, topic.topic_name.as_str()), (NONE, METADATA_TOPIC));
            let quorum = only(topic.partitions);
            assert_eq!((quorum.error_code, quorum.partition_index), (NONE, 0));
            assert!(quorum.leader_epoch >= first.leader_epoch && quorum.high_watermark > first.high_watermark);
            let leader = quorum.current_voters.iter().find(|voter| voter.replica_id == quorum.leader_id).unwrap();
            assert!(leader.log_end_offset >= quorum.high_watermark);
            assert_eq!((leader.last_caught_up_timestamp - now_ms()).abs() < HOUR_MS, version >= 1);
            let nodes = sorted(quorum.current_voters.iter().chain(&quorum.observers).map(|node| node.replica_id));
            assert!(brokers.iter().all(|broker| nodes.contains(broker)), "{quorum:?}");
            let voters = sorted(quorum.current_voters.iter().map(|voter| voter.replica_id).filter(|_| version >= 2));
            assert_eq!(sorted(reply.nodes.iter().map(|node| node.node_id)), voters);
        }
    }
}

#[test]
fn only_the_metadata_partition_has_a_quorum() {
    let client = Client::start();
    for (topic, partition) in [(METADATA_TOPIC, 1), (&client.topic(1).name, 0)] {
        let reply = client.ask(&describe_quorum(topic, partition));
        assert_eq!(
            (reply.error_code, only(only(reply.topics).partitions).error_code),
            (NONE, UNKNOWN_TOPIC_OR_PARTITION)
        );
    }
}
