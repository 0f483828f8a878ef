//! The usual form of each request, to send as it is or to adjust with its `with_*` methods. Nothing here does I/O.

mod log;
mod offsets;
mod topics;
mod transactions;

pub use log::*;
pub use offsets::*;
pub use topics::*;
pub use transactions::*;
use uuid::Uuid;

const TIMEOUT_MS: i32 = crate::PATIENCE.as_millis() as i32;

/// A topic by name and by id: a request carries whichever its version has room for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: String,
    pub id: Uuid,
}

impl Topic {
    /// Serves up to Produce v12, Fetch v12, OffsetCommit v9 and OffsetFetch v9.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), id: Uuid::nil() }
    }
}
