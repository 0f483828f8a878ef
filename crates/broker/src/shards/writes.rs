//! Waiting for a proposal, which ends as applied, refused or in doubt.

use std::time::Duration;

use kohort_cluster::Reign;
use kohort_log::{AppendError, AppendResult, Command, Refused};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use crate::clock;
use crate::wire::ResponseError;

/// A client's timeout can be 0, which on Kafka still allows for the leader's own write.
const MIN_WRITE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub enum WriteError {
    Refused,
    /// In doubt, as the reign ended first.
    Deposed,
    /// In doubt, as time ran out.
    TimedOut,
}

impl From<WriteError> for ResponseError {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Refused | WriteError::Deposed => Self::NotLeaderOrFollower,
            WriteError::TimedOut => Self::RequestTimedOut,
        }
    }
}

pub fn error_for(refusal: AppendError) -> ResponseError {
    match refusal {
        AppendError::UnknownPartition => ResponseError::UnknownTopicOrPartition,
        AppendError::NotABatch | AppendError::Overtaken => ResponseError::CorruptMessage,
        AppendError::OutOfOrderSequence { .. } => ResponseError::OutOfOrderSequenceNumber,
        AppendError::StaleProducerEpoch { .. } => ResponseError::InvalidProducerEpoch,
        AppendError::StaleCoordinatorEpoch => ResponseError::TransactionCoordinatorFenced,
        AppendError::TransactionEnded | AppendError::TransactionOpen => ResponseError::InvalidTxnState,
        // Every producer sends the batch again after this one.
        AppendError::ProducerExpired => ResponseError::NotEnoughReplicas,
    }
}

/// Commands on their way. They keep their place in the shard's log whether or not anyone waits for them.
pub struct Proposal(Result<oneshot::Receiver<Vec<AppendResult>>, Refused>);

impl Proposal {
    pub fn new(reign: &Reign, commands: &[Command]) -> Self {
        let (sender, receiver) = oneshot::channel();
        let done = Box::new(move |results: &[AppendResult]| _ = sender.send(results.to_vec()));
        Self(reign.propose(clock::wall_ms(), commands, done).map(|()| receiver))
    }

    /// The result of each append.
    pub async fn applied(self) -> Result<Vec<AppendResult>, WriteError> {
        self.0.map_err(|Refused| WriteError::Refused)?.await.map_err(|_| WriteError::Deposed)
    }

    pub async fn applied_by(self, deadline: Instant) -> Result<Vec<AppendResult>, WriteError> {
        timeout_at(deadline, self.applied()).await.unwrap_or(Err(WriteError::TimedOut))
    }
}

/// When to give up on a write that a client allows `timeout_ms`.
pub fn deadline(timeout_ms: i32) -> Instant {
    Instant::now() + clock::millis(timeout_ms).max(MIN_WRITE_TIMEOUT)
}
