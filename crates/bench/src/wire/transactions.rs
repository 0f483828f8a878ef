//! A producer that speaks transactions v2 to a single node, as the Java client does.

use anyhow::Result;
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::*;
use kohort_client::{Connection, text};

use super::offsets::Committed;
use super::records::{self, Batch};
use super::{Api, call, checked, unique_name, when_ready};

/// How many records a transaction writes to each partition.
pub const RECORDS: [i64; 4] = [3, 3, 2, 2];
/// The first at which a write adds its partition to the transaction.
const PRODUCE_VERSION: i16 = 12;
const TRANSACTION_KEY: i8 = 1;
const TIMEOUT_MS: i32 = 60_000;

pub struct Transactor {
    connection: Connection,
    /// Its group has the name of its transactional id, and counts its transactions.
    pub committed: Committed,
    topic: String,
    value: Bytes,
    producer_id: ProducerId,
    epoch: i16,
}

impl Transactor {
    pub async fn start(mut connection: Connection, topic: &str) -> Result<Self> {
        let id = unique_name();
        let find = FindCoordinatorRequest::default().with_key(text(&id)).with_key_type(TRANSACTION_KEY);
        when_ready(async || call(&mut connection, &find).await).await?;
        let init = InitProducerIdRequest::default().with_transactional_id(Some(text(&id)));
        let init = init.with_transaction_timeout_ms(TIMEOUT_MS);
        let reply = when_ready(async || call(&mut connection, &init).await).await?;
        Ok(Self {
            connection,
            committed: Committed { group: id, partitions: 1, offset: 0 },
            topic: topic.to_owned(),
            value: records::random_bytes(records::VALUE_BYTES),
            producer_id: reply.producer_id,
            epoch: reply.producer_epoch,
        })
    }

    /// Writes the records in one request, then the offset.
    pub async fn write(&mut self) -> Result<()> {
        let partition = |(index, count)| {
            let entries = (0..count).map(|_| (None, self.value.clone()));
            let batch = Batch::written_by(Some((self.producer_id.0, self.epoch)), entries)?;
            Ok(PartitionProduceData::default().with_index(index).with_records(Some(batch.bytes)))
        };
        let partitions = (0..).zip(RECORDS).map(partition).collect::<Result<_>>()?;
        let topic = TopicProduceData::default().with_name(text(&self.topic)).with_partition_data(partitions);
        let produce = ProduceRequest::default().with_transactional_id(Some(text(&self.committed.group)));
        let produce = produce.with_acks(-1).with_timeout_ms(TIMEOUT_MS).with_topic_data(vec![topic]);
        self.in_turn(PRODUCE_VERSION, &produce).await?;

        self.committed.offset += 1;
        let partitions = vec![TxnOffsetCommitRequestPartition::default().with_committed_offset(self.committed.offset)];
        let topic = TxnOffsetCommitRequestTopic::default().with_name(text(&self.topic)).with_partitions(partitions);
        let commit = TxnOffsetCommitRequest::default()
            .with_transactional_id(text(&self.committed.group))
            .with_group_id(text(&self.committed.group))
            .with_producer_id(self.producer_id)
            .with_producer_epoch(self.epoch)
            .with_topics(vec![topic]);
        self.in_turn(TxnOffsetCommitRequest::VERSION, &commit).await.map(drop)
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.end(true).await
    }

    pub async fn abort(&mut self) -> Result<()> {
        self.committed.offset -= 1;
        self.end(false).await
    }

    async fn end(&mut self, commits: bool) -> Result<()> {
        let end = EndTxnRequest::default().with_transactional_id(text(&self.committed.group)).with_committed(commits);
        let end = end.with_producer_id(self.producer_id).with_producer_epoch(self.epoch);
        let reply = self.in_turn(EndTxnRequest::VERSION, &end).await?;
        (self.producer_id, self.epoch) = (reply.producer_id, reply.producer_epoch);
        Ok(())
    }

    /// Asks again at once while the last transaction is still ending, where a real client would back off.
    async fn in_turn<R: Api>(&mut self, version: i16, request: &R) -> Result<R::Response> {
        loop {
            match checked::<R>(self.connection.call(version, request).await?) {
                Err(error) if error.downcast_ref() == Some(&ResponseError::ConcurrentTransactions) => {}
                outcome => return outcome,
            }
        }
    }
}
