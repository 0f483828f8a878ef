//! Electing leaders, reassigning partitions and describing the quorum.

use alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use describe_quorum_request::{PartitionData, TopicData};
use elect_leaders_request::TopicPartitions;

use super::*;

pub const PREFERRED: i8 = 0;
pub const UNCLEAN: i8 = 1;
pub const METADATA_TOPIC: &str = "__cluster_metadata";

pub fn elect_leaders(kind: i8, topic: &str, partitions: &[i32]) -> ElectLeadersRequest {
    let topic = TopicPartitions::default().with_topic(text(topic)).with_partitions(partitions.to_vec());
    ElectLeadersRequest::default().with_election_type(kind).with_topic_partitions(Some(vec![topic]))
}

/// No replicas cancels a reassignment.
pub fn reassign(topic: &str, partition: i32, replicas: Option<&[BrokerId]>) -> AlterPartitionReassignmentsRequest {
    let partition =
        ReassignablePartition::default().with_partition_index(partition).with_replicas(replicas.map(<[_]>::to_vec));
    let topic = ReassignableTopic::default().with_name(text(topic)).with_partitions(vec![partition]);
    AlterPartitionReassignmentsRequest::default().with_topics(vec![topic])
}

pub fn describe_quorum(topic: &str, partition: i32) -> DescribeQuorumRequest {
    let partitions = vec![PartitionData::default().with_partition_index(partition)];
    DescribeQuorumRequest::default()
        .with_topics(vec![TopicData::default().with_topic_name(text(topic)).with_partitions(partitions)])
}

/// The error of the one partition of a reply.
pub fn elected(reply: ElectLeadersResponse) -> i16 {
    assert_eq!(reply.error_code, NONE);
    only(only(reply.replica_election_results).partition_result).error_code
}

pub fn reassigned(reply: AlterPartitionReassignmentsResponse) -> i16 {
    assert_eq!(reply.error_code, NONE);
    only(only(reply.responses).partitions).error_code
}

impl Client {
    pub fn quorum(&self) -> describe_quorum_response::PartitionData {
        only(only(self.ask(&describe_quorum(METADATA_TOPIC, 0)).topics).partitions)
    }
}
