//! What the two pure coordinators share: time as an argument, replies that wait for a write, and records in Kafka's
//! encoding.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! It must not know groups, transactions, tokio, files, sockets or clocks.

pub mod codec;
mod records;

pub use records::{BadRecord, Record, Records};

#[derive(Clone, Copy, Debug)]
pub struct Time {
    /// For deadlines. It never falls; its origin is the host's choice.
    pub monotonic_ms: u64,
    /// Since the Unix epoch, for records and their expiry.
    pub wall_ms: i64,
}

/// A response, and the write that must be committed before it leaves.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Reply<T> {
    /// 0 if there is nothing to wait for.
    pub after_write: u64,
    pub response: T,
}

impl<T> Reply<T> {
    pub fn at_once(response: T) -> Self {
        Self { after_write: 0, response }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Reply<U> {
        Reply { after_write: self.after_write, response: change(self.response) }
    }
}

/// The coordinator of a group or a transactional id, as Kafka places it: by Java's hash of the id.
pub fn partition_for(id: &str, partition_count: i32) -> i32 {
    let hash = id.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % partition_count
}
