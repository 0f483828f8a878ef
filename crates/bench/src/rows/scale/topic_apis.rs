//! The APIs that name topics and partitions, for any number of them.

use anyhow::{Result, ensure};
use kafka_protocol::messages::*;
use kohort_client::text;

use super::world::{Form, World};
use crate::wire::records::{self, Batch};
use crate::wire::{self, PATIENCE};

pub const PARTITIONS_EACH: i32 = 10;
pub const TIMEOUT_MS: i32 = PATIENCE.as_millis() as i32;
/// Within the 10,000 partitions that one request may add.
const TOPICS_PER_REQUEST: usize = 500;
const TOPIC_RESOURCE: i8 = 2;
/// Of two records, so that an offset of 1 leaves a lag.
const BATCH_BYTES: usize = 300;

/// Topics of [`PARTITIONS_EACH`].
pub struct Topics(pub Vec<String>);

impl Topics {
    pub fn numbered(stem: &str, count: usize) -> Self {
        Self((0..count).map(|number| format!("{stem}-{number}")).collect())
    }

    /// A request's rows, from each topic's name and its partitions' rows.
    pub fn rows<P, T>(&self, partition: impl Fn(i32) -> P, topic: impl Fn(TopicName, Vec<P>) -> T) -> Vec<T> {
        self.names(|name| topic(name, (0..PARTITIONS_EACH).map(&partition).collect()))
    }

    pub fn names<T>(&self, topic: impl Fn(TopicName) -> T) -> Vec<T> {
        self.0.iter().map(|name| topic(text(name))).collect()
    }

    pub fn in_requests(&self) -> impl Iterator<Item = Self> {
        self.0.chunks(TOPICS_PER_REQUEST).map(|names| Self(names.to_vec()))
    }

    pub fn one_by_one(&self) -> impl Iterator<Item = Self> {
        self.0.iter().map(|name| Self(vec![name.clone()]))
    }

    pub fn create(&self) -> CreateTopicsRequest {
        let topic = create_topics_request::CreatableTopic::default().with_num_partitions(PARTITIONS_EACH);
        let topics = self.names(|name| topic.clone().with_name(name).with_replication_factor(1));
        CreateTopicsRequest::default().with_topics(topics).with_timeout_ms(TIMEOUT_MS)
    }

    pub fn delete(&self) -> DeleteTopicsRequest {
        DeleteTopicsRequest::default().with_topic_names(self.names(|name| name)).with_timeout_ms(TIMEOUT_MS)
    }

    pub fn produce(&self) -> Result<ProduceRequest> {
        use produce_request::*;
        let records = PartitionProduceData::default().with_records(Some(Batch::random(BATCH_BYTES)?.bytes));
        let topics = self.rows(
            |index| records.clone().with_index(index),
            |name, rows| TopicProduceData::default().with_name(name).with_partition_data(rows),
        );
        Ok(ProduceRequest::default().with_acks(-1).with_timeout_ms(TIMEOUT_MS).with_topic_data(topics))
    }

    pub fn list_offsets(&self, timestamp: i64) -> ListOffsetsRequest {
        use list_offsets_request::*;
        let topics = self.rows(
            |index| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(timestamp),
            |name, rows| ListOffsetsTopic::default().with_name(name).with_partitions(rows),
        );
        ListOffsetsRequest::default().with_replica_id((-1).into()).with_topics(topics)
    }

    /// Kafka makes a topic's files after it has answered.
    pub async fn create_in_bulk(&self, world: &mut World<'_, '_>) -> Result<()> {
        for topics in self.in_requests() {
            wire::call(&mut world.admin, &topics.create()).await?;
        }
        let latest = self.list_offsets(-1);
        wire::when_ready(async || wire::call(&mut world.admin, &latest).await).await.map(drop)
    }
}

/// Leaves each partition with one record, at offset 1.
pub async fn records(world: &mut World<'_, '_>, scope: &str, topics: &Topics) -> Result<()> {
    world.call(scope, &topics.produce()?).await?;
    let fetch = |offset| {
        let rows = topics.names(|name| records::fetch_topic(&name, 0..PARTITIONS_EACH, offset));
        FetchRequest::default().with_max_bytes(i32::MAX).with_topics(rows)
    };
    let reply = world.read(scope, &fetch(0)).await?;
    let fetched = reply.responses.iter().flat_map(|topic| &topic.partitions);
    let count = fetched.filter(|partition| partition.records.as_ref().is_some_and(|it| !it.is_empty())).count();
    ensure!(count == topics.0.len() * PARTITIONS_EACH as usize, "only {count} partitions gave records");

    let session_id =
        world.call(&format!("{scope}, opening a session"), &fetch(2).with_session_epoch(0)).await?.session_id;
    let form = std::mem::replace(&mut world.form, Form::One);
    for epoch in 1..=30 {
        let request = FetchRequest::default().with_session_id(session_id).with_session_epoch(epoch);
        world.call(&format!("in an idle session {scope}"), &request).await?;
    }
    world.form = form;
    wire::call(&mut world.admin, &FetchRequest::default().with_session_id(session_id)).await?;

    world.read(scope, &topics.list_offsets(-1)).await?;
    world.read(&format!("{scope}, by time"), &topics.list_offsets(1)).await?;
    let rows = topics.rows(
        |index| offset_for_leader_epoch_request::OffsetForLeaderPartition::default().with_partition(index),
        |name, rows| {
            offset_for_leader_epoch_request::OffsetForLeaderTopic::default().with_topic(name).with_partitions(rows)
        },
    );
    world.read(scope, &OffsetForLeaderEpochRequest::default().with_topics(rows)).await?;
    let topic = describe_producers_request::TopicRequest::default();
    let rows = topics.rows(|index| index, |name, rows| topic.clone().with_name(name).with_partition_indexes(rows));
    world.read(scope, &DescribeProducersRequest::default().with_topics(rows)).await?;
    let rows = topics.rows(
        |index| delete_records_request::DeleteRecordsPartition::default().with_partition_index(index).with_offset(1),
        |name, rows| delete_records_request::DeleteRecordsTopic::default().with_name(name).with_partitions(rows),
    );
    world.call(scope, &DeleteRecordsRequest::default().with_topics(rows).with_timeout_ms(TIMEOUT_MS)).await.map(drop)
}

pub async fn placement(world: &mut World<'_, '_>, scope: &str, topics: &Topics) -> Result<()> {
    let rows = topics.names(|name| metadata_request::MetadataRequestTopic::default().with_name(Some(name)));
    world.read(scope, &MetadataRequest::default().with_topics(Some(rows))).await?;
    let topic = describe_log_dirs_request::DescribableLogDirTopic::default();
    let rows = topics.rows(|index| index, |name, rows| topic.clone().with_topic(name).with_partitions(rows));
    world.read(scope, &DescribeLogDirsRequest::default().with_topics(Some(rows))).await?;
    let topic = elect_leaders_request::TopicPartitions::default();
    let rows = topics.rows(|index| index, |name, rows| topic.clone().with_topic(name).with_partitions(rows));
    world.read(scope, &ElectLeadersRequest::default().with_topic_partitions(Some(rows))).await?;
    let topic = list_partition_reassignments_request::ListPartitionReassignmentsTopics::default();
    let rows = topics.rows(|index| index, |name, rows| topic.clone().with_name(name).with_partition_indexes(rows));
    world.read(scope, &ListPartitionReassignmentsRequest::default().with_topics(Some(rows))).await?;

    use alter_partition_reassignments_request::*;
    let rows = topics.rows(
        |index| ReassignablePartition::default().with_partition_index(index).with_replicas(None),
        |name, rows| ReassignableTopic::default().with_name(name).with_partitions(rows),
    );
    world.read(scope, &AlterPartitionReassignmentsRequest::default().with_topics(rows)).await.map(drop)
}

pub async fn configs(world: &mut World<'_, '_>, scope: &str, topics: &Topics) -> Result<()> {
    let resource = describe_configs_request::DescribeConfigsResource::default().with_resource_type(TOPIC_RESOURCE);
    let rows = topics.names(|name| resource.clone().with_resource_name(name.0).with_configuration_keys(None));
    world.read(scope, &DescribeConfigsRequest::default().with_resources(rows)).await?;

    let config = alter_configs_request::AlterableConfig::default().with_name(text("retention.ms"));
    let resource = alter_configs_request::AlterConfigsResource::default().with_resource_type(TOPIC_RESOURCE);
    let resource = resource.with_configs(vec![config.with_value(Some(text("86400000")))]);
    let rows = topics.names(|name| resource.clone().with_resource_name(name.0));
    world.call(scope, &AlterConfigsRequest::default().with_resources(rows)).await?;

    use incremental_alter_configs_request::*;
    let config = AlterableConfig::default().with_name(text("segment.ms")).with_value(Some(text("86400000")));
    let resource = AlterConfigsResource::default().with_resource_type(TOPIC_RESOURCE).with_configs(vec![config]);
    let rows = topics.names(|name| resource.clone().with_resource_name(name.0));
    world.call(scope, &IncrementalAlterConfigsRequest::default().with_resources(rows)).await.map(drop)
}

/// One transaction over all the partitions, and then an operator's abort on each.
pub async fn transaction(world: &mut World<'_, '_>, scope: &str, topics: &Topics) -> Result<()> {
    let name = wire::unique_name();
    let id: TransactionalId = text(&name);
    let find = FindCoordinatorRequest::default().with_key(text(&name)).with_key_type(1);
    wire::when_ready(async || wire::call(&mut world.admin, &find).await).await?;
    let form = std::mem::replace(&mut world.form, Form::One);
    let init = InitProducerIdRequest::default().with_transactional_id(Some(id.clone()));
    let InitProducerIdResponse { producer_id, producer_epoch, .. } =
        world.call("of one", &init.with_transaction_timeout_ms(TIMEOUT_MS)).await?;
    let add = AddOffsetsToTxnRequest::default().with_transactional_id(id.clone()).with_group_id(text(&name));
    world.call("of one", &add.with_producer_id(producer_id).with_producer_epoch(producer_epoch)).await?;
    world.form = form;

    let topic = add_partitions_to_txn_request::AddPartitionsToTxnTopic::default();
    let add = AddPartitionsToTxnRequest::default()
        .with_v3_and_below_transactional_id(id.clone())
        .with_v3_and_below_producer_id(producer_id)
        .with_v3_and_below_producer_epoch(producer_epoch)
        .with_v3_and_below_topics(
            topics.rows(|it| it, |name, rows| topic.clone().with_name(name).with_partitions(rows)),
        );
    world.call(scope, &add).await?;
    let rows = topics.rows(
        |index| txn_offset_commit_request::TxnOffsetCommitRequestPartition::default().with_partition_index(index),
        |name, rows| {
            txn_offset_commit_request::TxnOffsetCommitRequestTopic::default().with_name(name).with_partitions(rows)
        },
    );
    let commit = TxnOffsetCommitRequest::default().with_transactional_id(id.clone()).with_group_id(text(&name));
    world
        .call(scope, &commit.with_producer_id(producer_id).with_producer_epoch(producer_epoch).with_topics(rows))
        .await?;
    world.read(scope, &DescribeTransactionsRequest::default().with_transactional_ids(vec![id.clone()])).await?;
    let end = EndTxnRequest::default().with_transactional_id(id).with_producer_id(producer_id);
    let ended = world.call(scope, &end.with_producer_epoch(producer_epoch)).await?;

    use write_txn_markers_request::*;
    let topic = WritableTxnMarkerTopic::default();
    let marker = WritableTxnMarker::default()
        .with_producer_id(ended.producer_id)
        .with_producer_epoch(ended.producer_epoch + 1)
        .with_coordinator_epoch(i32::MAX)
        .with_topics(topics.rows(|it| it, |name, rows| topic.clone().with_name(name).with_partition_indexes(rows)));
    world.call(scope, &WriteTxnMarkersRequest::default().with_markers(vec![marker])).await.map(drop)
}
