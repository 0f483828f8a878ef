use kafka_protocol::messages::describe_transactions_response::{TopicData, TransactionState};
use kafka_protocol::messages::{DescribeTransactionsRequest, DescribeTransactionsResponse, TopicName};

use crate::access::{Operation, Resource};
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{ErrorCode, Hangup, ListReply, ResponseError};

pub async fn handle(call: Call<'_>, request: DescribeTransactionsRequest) -> Result<ListReply, Hangup> {
    let ids = request.transactional_ids;
    let mut reply = ListReply::new::<DescribeTransactionsResponse>(call.correlation_id, call.version, ids.len());
    for id in ids {
        let row = describe(&call, &id)
            .await
            .unwrap_or_else(|error| TransactionState::default().with_error_code(error.code()));
        reply.push(row.with_transactional_id(id)).await?;
    }
    Ok(reply)
}

async fn describe(call: &Call<'_>, id: &str) -> Result<TransactionState, ResponseError> {
    call.require(Operation::Describe, Resource::TransactionalId, id).map_err(|error| error.kind())?;
    let found = call.broker.transact(id, |ids, _, _| ids.read(id, |found| Ok(found.cloned()))).await?;
    let transaction = found.ok_or(ResponseError::TransactionalIdNotFound)?;
    let shown =
        transaction.partitions.into_iter().filter(|(topic, _)| call.may(Operation::Describe, Resource::Topic, topic));
    let topics = shown.map(|(topic, partitions)| {
        TopicData::default().with_topic(TopicName(topic.into())).with_partitions(partitions.into_iter().collect())
    });
    Ok(TransactionState::default()
        .with_transaction_state(transaction.state.name().into())
        .with_transaction_timeout_ms(transaction.timeout_ms)
        .with_transaction_start_time_ms(transaction.started_wall_ms)
        .with_producer_id(transaction.producer.id.into())
        .with_producer_epoch(transaction.producer.epoch)
        .with_topics(topics.collect()))
}

impl Request for DescribeTransactionsRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = TransactionState::default().with_error_code(error.code);
        let rows = self.transactional_ids.into_iter().map(|id| row.clone().with_transactional_id(id));
        Response(DescribeTransactionsResponse::default().with_transaction_states(rows.collect()))
    }
}
