//! The table of APIs. Every other file here is one API: its `handle`, which turns the request into the response, and
//! its [`Request`](crate::dispatch::Request), which says how to refuse it. To add one, write that file and its row.
//!
//! `cargo fmt` does not follow modules that a macro declares: use `cargo fmt -- crates/broker/src/api/{*,*/mod}.rs`.

use kafka_protocol::messages::ApiKey;

pub use self::api_versions::unsupported as unsupported_api_versions;
pub use self::fetch::is_of_session;
pub use self::produce::RefusedStarts;
use crate::access::{Operation, Resource};
use crate::dispatch::{self, Api, NameReader, Pace, name_in};

macro_rules! table {
    ($($key:ident $min:literal..=$max:literal $pace:ident $file:ident
       [$($operation:ident $resource:ident $(($name:ident))?),*];)*) => {
        $(mod $file;)*

        /// Feeds both dispatch and ApiVersions, so that what is advertised is what is served.
        pub static TABLE: &[Api] = &[$(Api {
            key: ApiKey::$key,
            name: stringify!($key),
            versions: $min..=$max,
            pace: Pace::$pace,
            rule: &[$((Operation::$operation, Resource::$resource)),*],
            names: NameReader::of(&$file::handle),
            serve: |call, body| dispatch::serve(call, body, $file::handle, |_call, _request| {
                $(if let Some(name) = name_in!(_request $resource $($name)?) {
                    _call.require(Operation::$operation, Resource::$resource, name)?;
                })*
                Ok(())
            }),
        }),*];
    };
}

// Each row has the key, the versions, the `Pace`, the file, and the ACLs that a caller needs (see `dispatch/rule.rs`).
// The versions are Kafka 4.4's, since old clients guess a broker's release from them.
table! {
    Produce                     0..=13 Pipelined produce [Write Topic(each), Write TransactionalId(each)];
    Fetch                       4..=18 Parks     fetch [Read Topic(each), ClusterAction Cluster(each)];
    ListOffsets                 1..=11 InTurn    list_offsets [Describe Topic(each)];
    Metadata                    0..=13 InTurn    metadata
        [Describe Topic(each), Create Topic(each), Create Cluster(each)];
    OffsetCommit                2..=10 Pipelined offset_commit [Read Group(group_id), Read Topic(each)];
    OffsetFetch                 1..=10 InTurn    offset_fetch [Describe Group(each), Describe Topic(each)];
    FindCoordinator             0..=6  InTurn    find_coordinator
        [Describe Group(each), Describe TransactionalId(each)];
    JoinGroup                   0..=9  Parks     join_group [Read Group(group_id)];
    Heartbeat                   0..=4  Parks     heartbeat [Read Group(group_id)];
    LeaveGroup                  0..=5  InTurn    leave_group [Read Group(group_id)];
    SyncGroup                   0..=5  Parks     sync_group [Read Group(group_id)];
    DescribeGroups              0..=6  InTurn    describe_groups [Describe Group(each)];
    ListGroups                  0..=5  InTurn    list_groups [Describe Group(each), Describe Cluster(each)];
    SaslHandshake               0..=1  InTurn    sasl_handshake [];
    ApiVersions                 0..=5  InTurn    api_versions [];
    CreateTopics                2..=7  InTurn    create_topics
        [Create Topic(each), Create Cluster(each), DescribeConfigs Topic(each)];
    DeleteTopics                1..=6  InTurn    delete_topics
        [Delete Topic(each), Describe Topic(each), Delete Cluster(each)];
    DeleteRecords               0..=2  InTurn    delete_records [Delete Topic(each)];
    InitProducerId              0..=5  InTurn    init_producer_id
        [Write TransactionalId(each), IdempotentWrite Cluster(each), Write Topic(each)];
    OffsetForLeaderEpoch        2..=4  InTurn    offset_for_leader_epoch
        [Describe Topic(each), ClusterAction Cluster(each)];
    AddPartitionsToTxn          0..=5  InTurn    add_partitions_to_txn
        [Write TransactionalId(each), Write Topic(each), ClusterAction Cluster(each)];
    AddOffsetsToTxn             0..=4  InTurn    add_offsets_to_txn
        [Write TransactionalId(transactional_id), Read Group(group_id)];
    EndTxn                      0..=5  InTurn    end_txn [Write TransactionalId(transactional_id)];
    WriteTxnMarkers             1..=2  InTurn    write_txn_markers [Alter Cluster(each), ClusterAction Cluster(each)];
    TxnOffsetCommit             0..=6  InTurn    txn_offset_commit
        [Write TransactionalId(transactional_id), Read Group(group_id), Read Topic(each)];
    DescribeAcls                1..=3  InTurn    describe_acls [Describe Cluster];
    CreateAcls                  1..=3  InTurn    create_acls [Alter Cluster];
    DeleteAcls                  1..=3  InTurn    delete_acls [Alter Cluster];
    DescribeConfigs             1..=4  InTurn    describe_configs
        [DescribeConfigs Topic(each), DescribeConfigs Group(each), DescribeConfigs Cluster(each)];
    AlterConfigs                0..=2  InTurn    alter_configs
        [AlterConfigs Topic(each), AlterConfigs Group(each), AlterConfigs Cluster(each)];
    DescribeLogDirs             1..=5  InTurn    describe_log_dirs [Describe Cluster];
    SaslAuthenticate            0..=2  InTurn    sasl_authenticate [];
    CreatePartitions            0..=3  InTurn    create_partitions [Alter Topic(each)];
    DeleteGroups                0..=3  InTurn    delete_groups [Delete Group(each)];
    ElectLeaders                0..=2  InTurn    elect_leaders [Alter Cluster];
    IncrementalAlterConfigs     0..=1  InTurn    incremental_alter_configs
        [AlterConfigs Topic(each), AlterConfigs Group(each), AlterConfigs Cluster(each)];
    AlterPartitionReassignments 0..=1  InTurn    alter_partition_reassignments [Alter Cluster];
    ListPartitionReassignments  0..=0  InTurn    list_partition_reassignments [Describe Cluster];
    OffsetDelete                0..=0  InTurn    offset_delete [Delete Group(group_id), Read Topic(each)];
    DescribeClientQuotas        0..=1  InTurn    describe_client_quotas [DescribeConfigs Cluster];
    DescribeUserScramCredentials 0..=0 InTurn    describe_user_scram_credentials [Describe Cluster];
    AlterUserScramCredentials   0..=0  InTurn    alter_user_scram_credentials [Alter Cluster];
    DescribeQuorum              0..=2  InTurn    describe_quorum [Describe Cluster];
    UpdateFeatures              0..=2  InTurn    update_features [Alter Cluster];
    DescribeCluster             0..=2  InTurn    describe_cluster [];
    DescribeProducers           0..=0  InTurn    describe_producers [Read Topic(each)];
    DescribeTransactions        0..=0  InTurn    describe_transactions
        [Describe TransactionalId(each), Describe Topic(each)];
    ListTransactions            0..=2  InTurn    list_transactions [Describe TransactionalId(each)];
    ConsumerGroupHeartbeat      0..=1  InTurn    consumer_group_heartbeat [Read Group(group_id), Describe Topic(each)];
    ConsumerGroupDescribe       0..=1  InTurn    consumer_group_describe [Describe Group(each), Describe Topic(each)];
    ListConfigResources         0..=1  InTurn    list_config_resources [DescribeConfigs Cluster];
    DescribeTopicPartitions     0..=0  InTurn    describe_topic_partitions [Describe Topic(each)];
}
