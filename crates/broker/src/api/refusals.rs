//! Each API's reply when the whole request is refused with one error, in the shape that Kafka gives it.

use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;
use kohort_groups::{Refuse, offset_fetch_groups, offset_fetch_response};

use super::{Respond, Response, add_partitions_to_txn, txn_offset_commit, write_txn_markers};
use crate::wire::{ErrorCode, Hangup, ResponseError};

/// Every request in the table has one.
pub trait Refusal {
    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond;
}

/// A reply's struct with these fields. `, ..error` adds the error's code, and `, ...error` its message too.
macro_rules! reply {
    ($type:ty { $($field:ident: $value:expr),* } $(, ..$coded:ident)? $(, ...$told:ident)?) => {{
        #[allow(unused_mut)]
        let mut reply = <$type>::default();
        $(reply.$field = $value;)*
        $(reply.error_code = $coded.code;)?
        $((reply.error_code, reply.error_message) = ($told.code, $told.message.clone());)?
        reply
    }};
}

macro_rules! refusals {
    ($($type:ident |$request:pat_param, $version:pat_param, $error:pat_param| $reply:expr;)*) => {$(
        impl Refusal for $type {
            fn refusal(self, $version: i16, $error: ErrorCode) -> impl Respond {
                let $request = self;
                Response($reply)
            }
        }
    )*};
}

fn each<T, Row>(items: impl IntoIterator<Item = T>, row: impl FnMut(T) -> Row) -> Vec<Row> {
    items.into_iter().map(row).collect()
}

impl Refusal for ProduceRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        use produce_response::{PartitionProduceResponse as Partition, TopicProduceResponse as Topic};
        if self.acks == 0 {
            return Err(Hangup::because(format_args!("its Produce with acks=0 failed with error {}", error.code)));
        }
        let topics = each(self.topic_data, |topic| {
            let rows = each(topic.partition_data, |p| reply!(Partition { index: p.index, base_offset: -1 }, ...error));
            reply!(Topic { name: topic.name, topic_id: topic.topic_id, partition_responses: rows })
        });
        Ok(Response(reply!(ProduceResponse { responses: topics })))
    }
}

refusals! {
    FetchRequest |request, version, error| {
        use fetch_response::{FetchableTopicResponse as Topic, PartitionData as Partition};
        let topics = each(request.topics, |topic| {
            let rows = each(topic.partitions, |p| {
                reply!(Partition { partition_index: p.partition, high_watermark: -1 }, ..error)
            });
            reply!(Topic { topic: topic.topic, topic_id: topic.topic_id, partitions: rows })
        });
        // Clients look for the errors of partitions only if the reply has none of its own.
        use ResponseError::{FetchSessionIdNotFound, FetchSessionTopicIdError, InvalidFetchSessionEpoch};
        let of_session = [FetchSessionIdNotFound, InvalidFetchSessionEpoch, FetchSessionTopicIdError];
        match version >= 7 && of_session.contains(&error.kind()) {
            true => reply!(FetchResponse {}, ..error),
            false => reply!(FetchResponse { responses: topics }),
        }
    };
    ListOffsetsRequest |request, _, error| {
        use list_offsets_response::{ListOffsetsPartitionResponse as Partition, ListOffsetsTopicResponse as Topic};
        let row = |index| reply!(Partition { partition_index: index }, ..error);
        let topics = each(request.topics, |t| {
            reply!(Topic { name: t.name, partitions: each(t.partitions, |p| row(p.partition_index)) })
        });
        reply!(ListOffsetsResponse { topics: topics })
    };
    MetadataRequest |request, _, error| {
        use metadata_response::MetadataResponseTopic as Topic;
        let topics = request.topics.into_iter().flatten();
        let topics = each(topics, |t| {
            reply!(Topic { name: Some(t.name.unwrap_or_default()), topic_id: t.topic_id }, ..error)
        });
        reply!(MetadataResponse { topics: topics }, ..error)
    };
    OffsetCommitRequest |request, version, error| request.refuse(version, error.kind());
    OffsetFetchRequest |request, version, error| {
        let groups = each(offset_fetch_groups(request, version), |group| group.refuse(version, error.kind()));
        offset_fetch_response(groups, version)
    };
    FindCoordinatorRequest |request, version, error| {
        use find_coordinator_response::Coordinator;
        let rows = each(request.coordinator_keys, |key| {
            reply!(Coordinator { key: key, node_id: BrokerId(-1), port: -1 }, ...error)
        });
        match version {
            4.. => reply!(FindCoordinatorResponse { coordinators: rows }),
            _ => reply!(FindCoordinatorResponse { node_id: BrokerId(-1), port: -1 }, ...error),
        }
    };
    JoinGroupRequest |request, version, error| request.with_member_id(StrBytes::new()).refuse(version, error.kind());
    HeartbeatRequest |_, _, error| reply!(HeartbeatResponse {}, ..error);
    LeaveGroupRequest |request, version, error| request.refuse(version, error.kind());
    SyncGroupRequest |request, version, error| request.refuse(version, error.kind());
    ListGroupsRequest |request, version, error| request.refuse(version, error.kind());
    OffsetDeleteRequest |request, version, error| request.refuse(version, error.kind());
    ConsumerGroupHeartbeatRequest |request, version, error| request.refuse(version, error.kind());
    DescribeGroupsRequest |request, version, error| {
        reply!(DescribeGroupsResponse { groups: each(request.groups, |id| id.refuse(version, error.kind())) })
    };
    ConsumerGroupDescribeRequest |request, version, error| {
        reply!(ConsumerGroupDescribeResponse { groups: each(request.group_ids, |id| id.refuse(version, error.kind())) })
    };
    DeleteGroupsRequest |request, version, error| {
        reply!(DeleteGroupsResponse { results: each(request.groups_names, |id| id.refuse(version, error.kind())) })
    };
    ApiVersionsRequest |_, _, error| reply!(ApiVersionsResponse {}, ..error);
    CreateTopicsRequest |request, _, error| {
        use create_topics_response::CreatableTopicResult as Topic;
        reply!(CreateTopicsResponse { topics: each(request.topics, |t| reply!(Topic { name: t.name }, ...error)) })
    };
    DeleteTopicsRequest |request, _, error| {
        use delete_topics_response::DeletableTopicResult as Topic;
        let mut topics = each(request.topic_names, |name| reply!(Topic { name: Some(name) }, ...error));
        topics.extend(each(request.topics, |t| reply!(Topic { name: t.name, topic_id: t.topic_id }, ...error)));
        reply!(DeleteTopicsResponse { responses: topics })
    };
    DeleteRecordsRequest |request, _, error| {
        use delete_records_response::{DeleteRecordsPartitionResult as Partition, DeleteRecordsTopicResult as Topic};
        let row = |index| reply!(Partition { partition_index: index, low_watermark: -1 }, ..error);
        let topics = each(request.topics, |t| {
            reply!(Topic { name: t.name, partitions: each(t.partitions, |p| row(p.partition_index)) })
        });
        reply!(DeleteRecordsResponse { topics: topics })
    };
    InitProducerIdRequest |_, _, error| reply!(InitProducerIdResponse { producer_epoch: -1 }, ..error);
    AddPartitionsToTxnRequest |request, version, error| match version {
        add_partitions_to_txn::BROKERS_VERSION.. => reply!(AddPartitionsToTxnResponse {}, ..error),
        _ => {
            let topics = add_partitions_to_txn::results(&request.v3_and_below_topics, std::iter::repeat(error.code));
            reply!(AddPartitionsToTxnResponse { results_by_topic_v3_and_below: topics })
        }
    };
    AddOffsetsToTxnRequest |_, _, error| reply!(AddOffsetsToTxnResponse {}, ..error);
    EndTxnRequest |_, _, error| reply!(EndTxnResponse {}, ..error);
    WriteTxnMarkersRequest |request, _, error| {
        let markers = each(request.markers, |marker| write_txn_markers::result(marker, std::iter::repeat(error.code)));
        reply!(WriteTxnMarkersResponse { markers: markers })
    };
    TxnOffsetCommitRequest |request, version, error| {
        txn_offset_commit::respond(txn_offset_commit::plain(request).refuse(version, error.kind()), version)
    };
    DescribeProducersRequest |request, _, error| {
        use describe_producers_response::{PartitionResponse as Partition, TopicResponse as Topic};
        let row = |index| reply!(Partition { partition_index: index }, ...error);
        let topics = each(request.topics, |t| {
            reply!(Topic { name: t.name, partitions: each(t.partition_indexes, row) })
        });
        reply!(DescribeProducersResponse { topics: topics })
    };
    DescribeTransactionsRequest |request, _, error| {
        use describe_transactions_response::TransactionState as Row;
        let rows = each(request.transactional_ids, |id| reply!(Row { transactional_id: id }, ..error));
        reply!(DescribeTransactionsResponse { transaction_states: rows })
    };
    ListTransactionsRequest |_, _, error| reply!(ListTransactionsResponse {}, ..error);
    OffsetForLeaderEpochRequest |request, _, error| {
        use offset_for_leader_epoch_response::{EpochEndOffset as Partition, OffsetForLeaderTopicResult as Topic};
        let row = |index| reply!(Partition { partition: index }, ..error);
        let topics = each(request.topics, |t| {
            reply!(Topic { topic: t.topic, partitions: each(t.partitions, |p| row(p.partition)) })
        });
        reply!(OffsetForLeaderEpochResponse { topics: topics })
    };
    DescribeAclsRequest |_, _, error| reply!(DescribeAclsResponse {}, ...error);
    CreateAclsRequest |request, _, error| {
        use create_acls_response::AclCreationResult as Row;
        reply!(CreateAclsResponse { results: each(request.creations, |_| reply!(Row {}, ...error)) })
    };
    DeleteAclsRequest |request, _, error| {
        use delete_acls_response::DeleteAclsFilterResult as Row;
        reply!(DeleteAclsResponse { filter_results: each(request.filters, |_| reply!(Row {}, ...error)) })
    };
    DescribeConfigsRequest |request, _, error| {
        use describe_configs_response::DescribeConfigsResult as Row;
        let rows = each(request.resources, |r| {
            reply!(Row { resource_type: r.resource_type, resource_name: r.resource_name }, ...error)
        });
        reply!(DescribeConfigsResponse { results: rows })
    };
    AlterConfigsRequest |request, _, error| {
        use alter_configs_response::AlterConfigsResourceResponse as Row;
        let rows = each(request.resources, |r| {
            reply!(Row { resource_type: r.resource_type, resource_name: r.resource_name }, ...error)
        });
        reply!(AlterConfigsResponse { responses: rows })
    };
    IncrementalAlterConfigsRequest |request, _, error| {
        use incremental_alter_configs_response::AlterConfigsResourceResponse as Row;
        let rows = each(request.resources, |r| {
            reply!(Row { resource_type: r.resource_type, resource_name: r.resource_name }, ...error)
        });
        reply!(IncrementalAlterConfigsResponse { responses: rows })
    };
    DescribeLogDirsRequest |_, _, error| reply!(DescribeLogDirsResponse {}, ..error);
    CreatePartitionsRequest |request, _, error| {
        use create_partitions_response::CreatePartitionsTopicResult as Topic;
        reply!(CreatePartitionsResponse { results: each(request.topics, |t| reply!(Topic { name: t.name }, ...error)) })
    };
    ElectLeadersRequest |request, version, error| {
        use elect_leaders_response::{PartitionResult as Partition, ReplicaElectionResult as Topic};
        let topics = each(request.topic_partitions.into_iter().flatten(), |t| {
            let rows = each(t.partitions, |id| reply!(Partition { partition_id: id }, ...error));
            reply!(Topic { topic: t.topic, partition_result: rows })
        });
        let code = if version > 0 { error.code } else { 0 };
        reply!(ElectLeadersResponse { replica_election_results: topics, error_code: code })
    };
    AlterPartitionReassignmentsRequest |request, _, error| {
        use alter_partition_reassignments_response::ReassignablePartitionResponse as Partition;
        use alter_partition_reassignments_response::ReassignableTopicResponse as Topic;
        let row = |index| reply!(Partition { partition_index: index }, ...error);
        let topics = each(request.topics, |t| {
            reply!(Topic { name: t.name, partitions: each(t.partitions, |p| row(p.partition_index)) })
        });
        reply!(AlterPartitionReassignmentsResponse { responses: topics }, ...error)
    };
    ListPartitionReassignmentsRequest |request, _, error| {
        use list_partition_reassignments_response::OngoingPartitionReassignment as Partition;
        use list_partition_reassignments_response::OngoingTopicReassignment as Topic;
        let topics = each(request.topics.into_iter().flatten(), |t| {
            let rows = each(t.partition_indexes, |index| reply!(Partition { partition_index: index }));
            reply!(Topic { name: t.name, partitions: rows })
        });
        reply!(ListPartitionReassignmentsResponse { topics: topics }, ...error)
    };
    SaslHandshakeRequest |_, _, error| reply!(SaslHandshakeResponse {}, ..error);
    SaslAuthenticateRequest |_, _, error| reply!(SaslAuthenticateResponse {}, ...error);
    DescribeUserScramCredentialsRequest |request, _, error| {
        use describe_user_scram_credentials_response::DescribeUserScramCredentialsResult as Row;
        let rows = each(request.users.into_iter().flatten(), |user| reply!(Row { user: user.name }, ...error));
        reply!(DescribeUserScramCredentialsResponse { results: rows }, ...error)
    };
    AlterUserScramCredentialsRequest |request, _, error| {
        use alter_user_scram_credentials_response::AlterUserScramCredentialsResult as Row;
        let deleted = request.deletions.into_iter().map(|it| it.name);
        let users = deleted.chain(request.upsertions.into_iter().map(|it| it.name));
        let rows = each(std::collections::BTreeSet::from_iter(users), |user| reply!(Row { user: user }, ...error));
        reply!(AlterUserScramCredentialsResponse { results: rows })
    };
    DescribeQuorumRequest |_, _, error| reply!(DescribeQuorumResponse {}, ...error);
    DescribeClusterRequest |_, _, error| reply!(DescribeClusterResponse {}, ...error);
    ListConfigResourcesRequest |_, _, error| reply!(ListConfigResourcesResponse {}, ..error);
    DescribeTopicPartitionsRequest |request, _, error| {
        use describe_topic_partitions_response::DescribeTopicPartitionsResponseTopic as Topic;
        let topics = each(request.topics, |t| reply!(Topic { name: Some(t.name) }, ..error));
        reply!(DescribeTopicPartitionsResponse { topics: topics })
    };
    DescribeClientQuotasRequest |_, _, error| reply!(DescribeClientQuotasResponse { entries: None }, ...error);
    UpdateFeaturesRequest |_, _, error| reply!(UpdateFeaturesResponse {}, ...error);
}
