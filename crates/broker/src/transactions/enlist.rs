//! Before a transactional write: its coordinator must know of the partition, or no marker would ever come.

use std::sync::Arc;

use kafka_protocol::error::ParseResponseErrorCode;
use kohort_log::{Fence, Partition};
use kohort_transactions::{Producer, Protocol};
use serde::{Deserialize, Serialize};

use super::Call;
use crate::broker::Broker;
use crate::wire::ResponseError;

#[derive(Serialize, Deserialize)]
pub struct Enlistment {
    transactional_id: String,
    producer: (i64, i16),
    /// Under the old protocol the client has added the partitions, and they are only verified.
    adds: bool,
    partitions: Vec<(String, i32)>,
    /// The coordinator must know the topics that the caller does, to send markers to the right ones.
    metadata_offset: i64,
}

impl Broker {
    /// For each partition, with its topic's name: the `markers` of [`kohort_log::Command::AppendInTransaction`].
    /// A partition that is outside the transaction gets TRANSACTION_ABORTABLE.
    pub async fn enlist(
        self: &Arc<Self>,
        id: &str,
        producer: Producer,
        protocol: Protocol,
        partitions: &[(&str, &Partition)],
    ) -> Vec<Result<u32, ResponseError>> {
        let fence = |at: usize| partitions[at].1.fence(producer.id);
        let mut outcomes = vec![Err(ResponseError::ConcurrentTransactions); partitions.len()];
        let mut undecided: Vec<_> = (0..partitions.len()).collect();
        // A marker that arrives meanwhile is the last transaction's or this one's, and only asking again tells which.
        for _ in 0..3 {
            let mut asked: Vec<(usize, Fence)> = Vec::new();
            for at in undecided.drain(..) {
                match fence(at) {
                    open if open.is_open && open.epoch == producer.epoch => outcomes[at] = Ok(open.markers),
                    before => asked.push((at, before)),
                }
            }
            if asked.is_empty() {
                break;
            }
            let enlistment = Enlistment {
                transactional_id: id.to_owned(),
                producer: (producer.id, producer.epoch),
                adds: protocol == Protocol::V2,
                partitions: asked
                    .iter()
                    .map(|&(at, _)| (partitions[at].0.to_owned(), partitions[at].1.id().index))
                    .collect(),
                metadata_offset: self.catalog.offset(),
            };
            for ((at, before), code) in asked.into_iter().zip(self.ask_coordinator(enlistment).await) {
                match code.err() {
                    Some(ResponseError::ProducerFenced) => outcomes[at] = Err(ResponseError::InvalidProducerEpoch),
                    Some(error) => outcomes[at] = Err(error),
                    None if fence(at).markers == before.markers => outcomes[at] = Ok(before.markers),
                    None => undecided.push(at),
                }
            }
        }
        outcomes
    }

    async fn ask_coordinator(self: &Arc<Self>, enlistment: Enlistment) -> Vec<i16> {
        let unavailable = vec![ResponseError::CoordinatorNotAvailable.code(); enlistment.partitions.len()];
        let Ok(host) = self.transaction_host(&enlistment.transactional_id).await else { return unavailable };
        match self.shards.view().shard(host.shard).leader {
            Some(node) if node != self.shards.node_id => {
                Box::pin(self.call_leader(node, &[host.shard], Call::Enlist(enlistment))).await.unwrap_or(unavailable)
            }
            _ => self.enlist_here(&enlistment).await,
        }
    }

    pub(super) async fn enlist_here(self: &Arc<Self>, enlistment: &Enlistment) -> Vec<i16> {
        let Enlistment { transactional_id: id, producer, adds, partitions, metadata_offset } = enlistment;
        if self.catalog.offset() < *metadata_offset {
            self.reach_metadata(*metadata_offset).await;
        }
        let producer = Producer { id: producer.0, epoch: producer.1 };
        let named = || partitions.iter().map(|(topic, index)| (topic.as_str(), *index));
        let included = self.transact_before(id, true, |ids, step, _| match adds {
            true => ids
                .add(step, id, producer, Protocol::V2, named())
                .map(|added| added.map(|()| vec![true; partitions.len()])),
            false => ids.verify(id, producer, named()),
        });
        match included.await {
            Ok(included) => {
                included.iter().map(|&is| if is { 0 } else { ResponseError::TransactionAbortable.code() }).collect()
            }
            Err(error) => vec![error.code(); partitions.len()],
        }
    }
}
