use foldhash::HashSet;
use kafka_protocol::messages::list_transactions_response::TransactionState;
use kafka_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse};
use kohort_groups::CompiledRegex;
use kohort_transactions::{State, Transaction};

use crate::access::{Operation, Resource};
use crate::clock::wall_ms;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{self, ErrorCode, ResponseError};

/// Kafka knows these too. No transaction is ever listed in them.
const OTHER_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];

pub async fn handle(call: Call<'_>, request: ListTransactionsRequest) -> Response<ListTransactionsResponse> {
    let is_known = |name: &str| OTHER_STATES.contains(&name) || State::ALL.iter().any(|state| state.name() == name);
    let unknown = request.state_filters.iter().filter(|name| !is_known(name)).cloned().collect();
    let response = ListTransactionsResponse::default();
    Response(match list(&call, request).await {
        Ok(rows) => response.with_unknown_state_filters(unknown).with_transaction_states(rows),
        Err(error) => response.with_error_code(error.code()),
    })
}

async fn list(call: &Call<'_>, request: ListTransactionsRequest) -> Result<Vec<TransactionState>, ResponseError> {
    let ListTransactionsRequest { state_filters: states, duration_filter: duration_ms, .. } = request;
    let is_listed = State::ALL.map(|state| states.is_empty() || states.iter().any(|name| name == state.name()));
    let (producers, now_ms): (HashSet<_>, _) = (request.producer_id_filters.iter().map(|id| id.0).collect(), wall_ms());
    let admits = |transaction: &Transaction| {
        is_listed[transaction.state as usize]
            && (producers.is_empty() || producers.contains(&transaction.producer.id))
            && (duration_ms < 0 || now_ms - transaction.started_wall_ms > duration_ms)
    };
    let mut rows = call
        .broker
        .list_transactions(|id, transaction| {
            admits(transaction).then(|| {
                TransactionState::default()
                    .with_transactional_id(wire::text(id).into())
                    .with_producer_id(transaction.producer.id.into())
                    .with_transaction_state(transaction.state.name().into())
            })
        })
        .await?;
    rows.retain(|row| call.may(Operation::Describe, Resource::TransactionalId, &row.transactional_id));
    let Some(pattern) = request.transactional_id_pattern.filter(|pattern| !pattern.is_empty()) else { return Ok(rows) };
    let matched = tokio::task::spawn_blocking(move || {
        let matches = CompiledRegex::matcher(&pattern)?;
        Some(rows.into_iter().filter(|row| matches(&row.transactional_id)).collect())
    });
    matched.await.ok().flatten().ok_or(ResponseError::InvalidRegularExpression)
}

impl Request for ListTransactionsRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(ListTransactionsResponse::default().with_error_code(error.code))
    }
}
