//! Transactional batches go into the log only once their coordinator knows of their partitions.

use kafka_protocol::messages::{ProduceResponse, TransactionalId};
use kohort_log::Sequencing;
use kohort_log::batch::Header;
use kohort_transactions::{Producer, Protocol};

use super::{Call, Write, refuse};
use crate::wire::{ErrorCode, ResponseError};

const ABORTABLE_VERSION: i16 = 11;
const V2_VERSION: i16 = 12;

impl Write {
    /// Of a transactional batch.
    pub fn producer(&self) -> Option<Producer> {
        let header = Header::parse(&self.batch).filter(|header| header.is_transactional())?;
        Some(Producer { id: header.producer_id(), epoch: header.producer_epoch() })
    }
}

/// Returns the writes that may go ahead. The others get their errors in `response`.
pub(super) async fn enlist(
    call: &Call<'_>,
    id: Option<TransactionalId>,
    writes: Vec<Write>,
    response: &mut ProduceResponse,
) -> Vec<Write> {
    let protocol = if call.version >= V2_VERSION { Protocol::V2 } else { Protocol::Old };
    let (writes, mut admitted): (Vec<_>, Vec<_>) = writes.into_iter().partition(|write| write.producer().is_some());
    let Some(producer) = writes.first().and_then(Write::producer) else { return admitted };
    let outcomes = match id {
        None => vec![Err(ResponseError::TransactionalIdAuthorizationFailed); writes.len()],
        Some(_) if writes.iter().any(|write| write.producer() != Some(producer)) => {
            vec![Err(ResponseError::InvalidProducerIdMapping); writes.len()]
        }
        Some(id) => {
            let name = |write: &Write| response.responses[write.row.topic].name.as_str();
            let partitions: Vec<_> = writes.iter().map(|write| (name(write), &*write.leader.partition)).collect();
            call.broker.enlist(&id, producer, protocol, &partitions).await
        }
    };
    for (write, outcome) in writes.into_iter().zip(outcomes) {
        match outcome {
            Ok(markers) => {
                let sequencing = if protocol == Protocol::V2 { Sequencing::Strict } else { write.sequencing };
                admitted.push(Write { markers: Some(markers), sequencing, ..write });
            }
            Err(error) => {
                let row = &mut response.responses[write.row.topic].partition_responses[write.row.partition];
                refuse(row, for_producer(error, call.version));
            }
        }
    }
    admitted
}

fn for_producer(error: ResponseError, version: i16) -> ErrorCode {
    use ResponseError::*;
    match error {
        TransactionAbortable => {
            let error = if version >= ABORTABLE_VERSION { error } else { InvalidTxnState };
            ErrorCode::new(error, "The partition has not been added to the producer's transaction.")
        }
        ConcurrentTransactions if version >= V2_VERSION => error.into(),
        // Producers expect no coordinator's errors here, and try again after this one.
        ConcurrentTransactions | CoordinatorLoadInProgress | CoordinatorNotAvailable | NotCoordinator => {
            ErrorCode::new(NotEnoughReplicas, format!("The transaction's coordinator is not ready: {error}."))
        }
        _ => error.into(),
    }
}
