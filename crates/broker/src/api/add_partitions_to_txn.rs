use kafka_protocol::messages::add_partitions_to_txn_request::{AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction};
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
use kohort_transactions::{Producer, Protocol};

use crate::access::{CLUSTER, Operation, Resource};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

/// From here on the request is one that Kafka's brokers send each other, for any number of transactions.
const BROKERS_VERSION: i16 = 4;

pub async fn handle(call: Call<'_>, request: AddPartitionsToTxnRequest) -> Response<AddPartitionsToTxnResponse> {
    let mut response = AddPartitionsToTxnResponse::default();
    if call.version < BROKERS_VERSION {
        let transaction = AddPartitionsToTxnTransaction::default()
            .with_transactional_id(request.v3_and_below_transactional_id)
            .with_producer_id(request.v3_and_below_producer_id)
            .with_producer_epoch(request.v3_and_below_producer_epoch)
            .with_topics(request.v3_and_below_topics);
        return Response(response.with_results_by_topic_v3_and_below(add(&call, &transaction).await));
    }
    if let Err(error) = call.require(Operation::ClusterAction, Resource::Cluster, CLUSTER) {
        return Response(response.with_error_code(error.code));
    }
    for transaction in request.transactions {
        let result = AddPartitionsToTxnResult::default().with_topic_results(add(&call, &transaction).await);
        response.results_by_transaction.push(result.with_transactional_id(transaction.transactional_id));
    }
    Response(response)
}

async fn add(call: &Call<'_>, transaction: &AddPartitionsToTxnTransaction) -> Vec<AddPartitionsToTxnTopicResult> {
    let AddPartitionsToTxnTransaction { transactional_id: id, topics, verify_only, .. } = transaction;
    let require = |resource, name| match call.version {
        BROKERS_VERSION.. => Ok(()),
        _ => call.require(Operation::Write, resource, name).map_err(|error| error.kind()),
    };
    if let Err(error) = require(Resource::TransactionalId, id) {
        return results(topics, std::iter::repeat(error.code()));
    }
    let checks = topics.iter().flat_map(|wanted| {
        let topic = call.broker.catalog.topic(&wanted.name);
        let allowed = match topic.as_ref().is_some_and(|topic| topic.is_internal()) && call.version < BROKERS_VERSION {
            true => Err(ResponseError::TopicAuthorizationFailed),
            false => require(Resource::Topic, &wanted.name),
        };
        let place = move |&index| topic.as_ref().and_then(|topic| topic.place(index));
        wanted
            .partitions
            .iter()
            .map(place)
            .map(move |place| allowed.and(place.ok_or(ResponseError::UnknownTopicOrPartition)))
    });
    let faults: Vec<_> = checks.map(Result::err).collect();
    if faults.iter().any(Option::is_some) {
        return results(
            topics,
            faults.iter().map(|fault| fault.unwrap_or(ResponseError::OperationNotAttempted).code()),
        );
    }
    let producer = Producer { id: *transaction.producer_id, epoch: transaction.producer_epoch };
    let protocol = if call.version >= BROKERS_VERSION { Protocol::V2 } else { Protocol::Old };
    let named = || topics.iter().flat_map(|topic| topic.partitions.iter().map(|&index| (topic.name.as_str(), index)));
    let included = match verify_only {
        true => call.broker.transact(id, |ids, _, _| ids.verify(id, producer, named())).await,
        false => call.broker.add_to_transaction(id, producer, protocol, named).await.map(|()| vec![true; faults.len()]),
    };
    match included {
        Ok(included) => {
            results(topics, included.iter().map(|&is| if is { 0 } else { ResponseError::TransactionAbortable.code() }))
        }
        Err(error) => results(topics, std::iter::repeat(fenced_since(2, call.version, error).code())),
    }
}

/// `codes` has one for each partition.
fn results(
    topics: &[AddPartitionsToTxnTopic],
    mut codes: impl Iterator<Item = i16>,
) -> Vec<AddPartitionsToTxnTopicResult> {
    let row = |(index, code)| {
        AddPartitionsToTxnPartitionResult::default().with_partition_index(index).with_partition_error_code(code)
    };
    let result = |topic: &AddPartitionsToTxnTopic| {
        let rows = topic.partitions.iter().copied().zip(&mut codes).map(row).collect();
        AddPartitionsToTxnTopicResult::default().with_name(topic.name.clone()).with_results_by_partition(rows)
    };
    topics.iter().map(result).collect()
}

/// Versions before `first` know a fenced producer by an older error.
pub fn fenced_since(first: i16, version: i16, error: ResponseError) -> ResponseError {
    if error == ResponseError::ProducerFenced && version < first { ResponseError::InvalidProducerEpoch } else { error }
}

impl Request for AddPartitionsToTxnRequest {
    const TOPICS: Namer<Self> =
        Some(|request, names| request.v3_and_below_topics.iter().for_each(|topic| names.topic(&topic.name)));

    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond {
        let response = AddPartitionsToTxnResponse::default();
        Response(match version {
            BROKERS_VERSION.. => response.with_error_code(error.code),
            _ => response
                .with_results_by_topic_v3_and_below(results(&self.v3_and_below_topics, std::iter::repeat(error.code))),
        })
    }
}
