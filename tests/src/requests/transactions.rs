//! Requests of a transactional producer.

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::*;
use kohort_client::text;

use super::{Topic, batches, find_coordinators, produce};
use crate::records::{Batch, CONTROL, Record, TRANSACTIONAL};

/// A transactional id, with the producer id and epoch that were given for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transactional {
    pub id: String,
    pub producer_id: i64,
    pub epoch: i16,
}

/// Serves from v4.
pub fn find_transaction_coordinator(id: &str) -> FindCoordinatorRequest {
    find_coordinators(&[id]).with_key_type(1)
}

pub fn init_transactions(id: &str, timeout_ms: i32) -> InitProducerIdRequest {
    InitProducerIdRequest::default().with_transactional_id(Some(text(id))).with_transaction_timeout_ms(timeout_ms)
}

pub fn describe_transaction(id: &str) -> DescribeTransactionsRequest {
    DescribeTransactionsRequest::default().with_transactional_ids(vec![text(id)])
}

/// What a `read_committed` consumer takes from one partition of a Fetch reply, by Kafka's rules for clients.
pub fn committed_records(reply: &fetch_response::PartitionData) -> Vec<Record> {
    let mut ahead = reply.aborted_transactions.clone().unwrap_or_default();
    let (mut skipped, mut records) = (Vec::new(), Vec::new());
    for batch in batches(reply) {
        skipped.extend(ahead.extract_if(.., |it| it.first_offset < batch.next_offset()).map(|it| it.producer_id.0));
        if batch.flags & CONTROL != 0 {
            let aborts = batch.records.iter().any(|marker| marker.key.as_deref() == Some(&[0; 4]));
            skipped.retain(|&id| !aborts || id != batch.producer_id);
        } else if batch.flags & TRANSACTIONAL == 0 || !skipped.contains(&batch.producer_id) {
            records.extend(batch.records);
        }
    }
    records
}

impl Transactional {
    /// Serves up to v3.
    pub fn add_partitions(&self, topic: &Topic, partitions: &[i32]) -> AddPartitionsToTxnRequest {
        let topic =
            AddPartitionsToTxnTopic::default().with_name(text(&topic.name)).with_partitions(partitions.to_vec());
        AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(text(&self.id))
            .with_v3_and_below_producer_id(self.producer_id.into())
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(vec![topic])
    }

    pub fn add_offsets(&self, group: &str) -> AddOffsetsToTxnRequest {
        let request =
            AddOffsetsToTxnRequest::default().with_transactional_id(text(&self.id)).with_group_id(text(group));
        request.with_producer_id(self.producer_id.into()).with_producer_epoch(self.epoch)
    }

    pub fn produce(&self, topic: &Topic, partition: i32, sequence: i32, batch: Batch) -> ProduceRequest {
        let batch = Batch { flags: TRANSACTIONAL, ..batch.sequenced(self.producer_id, self.epoch, sequence) };
        produce(topic, [(partition, batch.encode())]).with_transactional_id(Some(text(&self.id)))
    }

    /// For partition 0, from outside the group.
    pub fn commit_offset(&self, group: &str, topic: &Topic, offset: i64) -> TxnOffsetCommitRequest {
        let partitions = vec![TxnOffsetCommitRequestPartition::default().with_committed_offset(offset)];
        let topic = TxnOffsetCommitRequestTopic::default().with_name(text(&topic.name)).with_topic_id(topic.id);
        let request = TxnOffsetCommitRequest::default().with_topics(vec![topic.with_partitions(partitions)]);
        let request = request.with_transactional_id(text(&self.id)).with_group_id(text(group));
        request.with_producer_id(self.producer_id.into()).with_producer_epoch(self.epoch)
    }

    pub fn end(&self, is_commit: bool) -> EndTxnRequest {
        let request = EndTxnRequest::default().with_transactional_id(text(&self.id)).with_committed(is_commit);
        request.with_producer_id(self.producer_id.into()).with_producer_epoch(self.epoch)
    }
}
