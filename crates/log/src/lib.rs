//! Storage: record batches, partitions, the journal, recovery and compaction.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! A [`Store`] is a data directory with a fixed number of shards. A shard is an ordered log of entries, each an
//! atomic list of [`Command`]s. [`Store::propose`] queues an entry, the journal commits it, and only then is it
//! applied to the shard's [`Partition`]s, where readers can see it.
//!
//! In a cluster each shard also keeps a [`Replica`] of its Raft log, and others say when an entry is committed.
//!
//! This crate must not know groups, consensus, topic names, the request protocol or tokio.

pub mod batch;
mod behind;
mod checkpoint;
mod cleaner;
mod directory;
pub mod disk;
mod entry;
mod error;
mod journal;
mod latencies;
mod partition;
mod replica;
mod shard;
mod snapshot;
mod store;
mod volume;

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

pub use cleaner::{Compaction, Retention, Trigger};
pub use directory::{Identity, check_format};
pub use entry::{
    AppendError, AppendResult, Appended, Command, Marker, Origin, PartitionId, Rolling, Sequencing, encode_proposal,
};
pub use error::{Error, Result};
pub use latencies::Latencies;
pub use partition::{
    Aborted, Backlog, Bounds, Fence, FileRange, Found, Open, Partition, ProducerState, Read, ReadError, ReadLimit,
    Watcher,
};
pub use replica::{LogEntry, LogId, Payload, Replica};
pub use shard::Shard;
pub use snapshot::{Staged, read_message, write_message};
pub use store::{Done, Options, Refused, ShardId, Store};

/// The form of all that is stored or sent between nodes, records apart.
pub fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("writing to memory cannot fail")
}

/// The reverse of [`encode`]. Bytes left over are an error, since they would be fields that this release drops.
pub fn decode<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> postcard::Result<T> {
    match postcard::take_from_bytes(bytes)? {
        (value, []) => Ok(value),
        _ => Err(postcard::Error::DeserializeBadEncoding),
    }
}

/// Queues `item` without keeping it alive. Whenever the queue is full, it first forgets the items that are gone.
fn push_weak<T>(queue: &mut VecDeque<Weak<T>>, item: &Arc<T>) {
    if queue.len() == queue.capacity() {
        queue.retain(|item| item.strong_count() > 0);
        queue.reserve(queue.len());
    }
    queue.push_back(Arc::downgrade(item));
}
