//! All that is known of one transactional id.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;

use crate::Refusal;

/// No producer is given a later epoch, so that there is always one more to fence it with.
pub(crate) const LAST_EPOCH: i16 = i16::MAX - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
}

impl Producer {
    pub(crate) fn first_of(id: Option<i64>) -> Result<Self, Refusal> {
        id.map(|id| Self { id, epoch: 0 }).ok_or(Refusal::NeedsProducerId)
    }
}

/// By topic name.
pub type Partitions = BTreeMap<String, BTreeSet<i32>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// The client adds partitions itself, and keeps its epoch from one transaction to the next.
    Old,
    /// KIP-890: writes add their partitions, and each transaction has an epoch of its own.
    V2,
}

/// Numbered as in Kafka's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Empty,
    Ongoing,
    PrepareCommit,
    PrepareAbort,
    CompleteCommit,
    CompleteAbort,
}

impl State {
    pub const ALL: [Self; 6] = [
        Self::Empty,
        Self::Ongoing,
        Self::PrepareCommit,
        Self::PrepareAbort,
        Self::CompleteCommit,
        Self::CompleteAbort,
    ];

    /// Kafka's name for it.
    pub fn name(self) -> &'static str {
        ["Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort"][self as usize]
    }

    pub fn is_ending(self) -> bool {
        matches!(self, Self::PrepareCommit | Self::PrepareAbort)
    }

    /// Whether the last transaction was decided to commit, if it has been decided.
    pub(crate) fn is_commit(self) -> Option<bool> {
        match self {
            Self::Empty | Self::Ongoing => None,
            Self::PrepareCommit | Self::CompleteCommit => Some(true),
            Self::PrepareAbort | Self::CompleteAbort => Some(false),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub producer: Producer,
    pub timeout_ms: i32,
    pub state: State,
    pub partitions: Partitions,
    /// -1 until the producer's first transaction.
    pub started_wall_ms: i64,
    pub(crate) updated_wall_ms: i64,
    pub(crate) protocol: Protocol,
    /// The producer id whose epochs ran out.
    pub(crate) previous_id: Option<i64>,
    /// The one that takes over when the markers are in.
    pub(crate) next_id: Option<i64>,
    /// The producer may still have the epoch before this one: it asked for this one, and may have missed the reply.
    pub(crate) may_lag: bool,
}

impl Transaction {
    pub(crate) fn new(producer: Producer, timeout_ms: i32) -> Self {
        Self {
            producer,
            timeout_ms,
            state: State::Empty,
            partitions: Partitions::new(),
            started_wall_ms: -1,
            updated_wall_ms: -1,
            protocol: Protocol::Old,
            previous_id: None,
            next_id: None,
            may_lag: false,
        }
    }

    pub fn includes(&self, topic: &str, partition: i32) -> bool {
        self.partitions.get(topic).is_some_and(|partitions| partitions.contains(&partition))
    }

    pub(crate) fn check(&self, claimed: Producer) -> Result<(), ResponseError> {
        if claimed.id != self.producer.id {
            Err(ResponseError::InvalidProducerIdMapping)
        } else if claimed.epoch != self.producer.epoch || claimed.epoch > LAST_EPOCH {
            Err(ResponseError::ProducerFenced)
        } else {
            Ok(())
        }
    }

    /// Whether `claimed` is one step behind, and may not know it.
    pub(crate) fn is_lagging(&self, claimed: Producer) -> bool {
        let before = match self.producer {
            Producer { epoch: 0, .. } => self.previous_id.map(|id| Producer { id, epoch: LAST_EPOCH }),
            Producer { id, epoch } => Some(Producer { id, epoch: epoch - 1 }),
        };
        self.may_lag && before == Some(claimed)
    }

    /// Goes on under a new producer id.
    pub(crate) fn rotate(&mut self, producer: Producer) {
        self.previous_id = Some(std::mem::replace(&mut self.producer, producer).id);
    }
}
