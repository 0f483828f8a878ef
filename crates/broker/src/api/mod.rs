//! The APIs. Each has a row in the table below and a file whose `handle` turns its request into its response.

mod call;
mod dispatch;
mod layout;
mod lists;
mod timings;

pub use call::Call;
use dispatch::Response;
pub use dispatch::{Api, Pace, Respond, Started, find};
use kafka_protocol::messages::ApiKey;
pub use layout::Address;
pub use produce::RefusedStarts;
pub use timings::Timings;

macro_rules! table {
    ($($key:ident $min:literal..=$max:literal $pace:ident $file:ident;)*) => {
        /// Feeds both dispatch and ApiVersions, so that what is advertised is what is served.
        static TABLE: &[Api] = &[$(Api {
            key: ApiKey::$key,
            versions: $min..=$max,
            pace: Pace::$pace,
            serve: |call, body| dispatch::serve(call, body, $file::handle),
        }),*];
    };
}

mod alter_configs;
mod alter_partition_reassignments;
mod api_versions;
mod consumer_group_describe;
mod consumer_group_heartbeat;
mod create_partitions;
mod create_topics;
mod delete_groups;
mod delete_records;
mod delete_topics;
mod describe_acls;
mod describe_cluster;
mod describe_configs;
mod describe_groups;
mod describe_log_dirs;
mod describe_quorum;
mod describe_topic_partitions;
mod elect_leaders;
mod fetch;
mod find_coordinator;
mod heartbeat;
mod incremental_alter_configs;
mod init_producer_id;
mod join_group;
mod leave_group;
mod list_config_resources;
mod list_groups;
mod list_offsets;
mod list_partition_reassignments;
mod metadata;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod offset_for_leader_epoch;
mod produce;
mod sync_group;

// The ranges are Kafka 4.4's, since old clients guess a broker's release from them.
table! {
    Produce                     0..=13 Pipelined produce;
    Fetch                       4..=18 Parks     fetch;
    ListOffsets                 1..=11 InTurn    list_offsets;
    Metadata                    0..=13 InTurn    metadata;
    OffsetCommit                2..=10 Pipelined offset_commit;
    OffsetFetch                 1..=10 InTurn    offset_fetch;
    FindCoordinator             0..=6  InTurn    find_coordinator;
    JoinGroup                   0..=9  Parks     join_group;
    Heartbeat                   0..=4  Parks     heartbeat;
    LeaveGroup                  0..=5  InTurn    leave_group;
    SyncGroup                   0..=5  Parks     sync_group;
    DescribeGroups              0..=6  InTurn    describe_groups;
    ListGroups                  0..=5  InTurn    list_groups;
    ApiVersions                 0..=5  InTurn    api_versions;
    CreateTopics                2..=7  InTurn    create_topics;
    DeleteTopics                1..=6  InTurn    delete_topics;
    DeleteRecords               0..=2  InTurn    delete_records;
    InitProducerId              0..=5  InTurn    init_producer_id;
    OffsetForLeaderEpoch        2..=4  InTurn    offset_for_leader_epoch;
    DescribeAcls                1..=3  InTurn    describe_acls;
    DescribeConfigs             1..=4  InTurn    describe_configs;
    AlterConfigs                0..=2  InTurn    alter_configs;
    DescribeLogDirs             1..=5  InTurn    describe_log_dirs;
    CreatePartitions            0..=3  InTurn    create_partitions;
    DeleteGroups                0..=3  InTurn    delete_groups;
    ElectLeaders                0..=2  InTurn    elect_leaders;
    IncrementalAlterConfigs     0..=1  InTurn    incremental_alter_configs;
    AlterPartitionReassignments 0..=1  InTurn    alter_partition_reassignments;
    ListPartitionReassignments  0..=0  InTurn    list_partition_reassignments;
    OffsetDelete                0..=0  InTurn    offset_delete;
    DescribeQuorum              0..=2  InTurn    describe_quorum;
    DescribeCluster             0..=2  InTurn    describe_cluster;
    ConsumerGroupHeartbeat      0..=1  InTurn    consumer_group_heartbeat;
    ConsumerGroupDescribe       0..=1  InTurn    consumer_group_describe;
    ListConfigResources         0..=1  InTurn    list_config_resources;
    DescribeTopicPartitions     0..=0  InTurn    describe_topic_partitions;
}
