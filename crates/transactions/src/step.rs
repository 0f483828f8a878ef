//! What a host hands to a step, and what it gets back.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use kohort_machine::{Records, Time};

use crate::{Partitions, Producer};

pub struct Step<'a> {
    pub now: Time,
    pub output: &'a mut Output,
}

/// What steps leave for the host to do.
#[derive(Default)]
pub struct Output {
    pub records: Records,
    /// Whether `records` are to be written now. Until then they only say that markers are in, which can wait for a
    /// write that somebody needs.
    pub is_due: bool,
    /// The number of the last write: 1, 2, 3... since the coordinator was loaded.
    pub write: u64,
    pub decisions: Vec<Decision>,
}

impl Output {
    pub fn clear(&mut self) {
        self.records.clear();
        self.is_due = false;
    }

    /// Has the records written, and returns the number of that write.
    pub(crate) fn flush(&mut self) -> u64 {
        self.write += u64::from(!std::mem::replace(&mut self.is_due, true));
        self.write
    }
}

/// A transaction whose outcome is settled, and whose partitions are to get markers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub transactional_id: Arc<str>,
    /// As the markers name it.
    pub producer: Producer,
    pub is_commit: bool,
    pub partitions: Partitions,
    pub after_write: u64,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// EndTxn.
    Asked,
    /// Another producer took the transactional id.
    Fenced,
    TimedOut,
    /// It was made before this load, so some of its markers may be there.
    Loaded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Error(ResponseError),
    /// The last transaction is getting its markers. Ask again when they are in.
    Ending,
    /// Ask again, with a producer id that has never been used.
    NeedsProducerId,
}

impl From<ResponseError> for Refusal {
    fn from(error: ResponseError) -> Self {
        Self::Error(error)
    }
}
