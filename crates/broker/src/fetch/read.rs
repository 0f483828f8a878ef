//! Reads one partition for a fetch. Whatever has to wait for the disk does so on another thread.

use std::sync::Arc;

use kohort_log::disk::Wait;
use kohort_log::{Bounds, FileRange, Partition, Read, ReadError, ReadLimit};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::readable::Readable;
use super::session::{Key, Slot, TopicKey};
use crate::dispatch::Call;
use crate::wire::{ErrorCode, ResponseError};

/// Further readers wait for the disk when they get there.
const MAX_READS_AHEAD: usize = 8;

/// Why a partition was not read.
pub enum Unread {
    Error(i16),
    /// An error, with the leader that the consumer should turn to.
    Moved {
        code: i16,
        leader: i32,
        epoch: i32,
    },
    /// The consumer holds records that the log does not. The two agree up to the end of this epoch.
    Diverged {
        epoch: i32,
        end_offset: i64,
        bounds: Bounds,
        stable_offset: i64,
    },
}

impl<E: Into<ErrorCode>> From<E> for Unread {
    fn from(error: E) -> Self {
        Self::Error(error.into().code)
    }
}

/// How partitions are read at the fetch's isolation level.
pub(super) type Reader = fn(&Partition, i64, ReadLimit) -> Result<Read, ReadError>;

/// Keeps the disk at work while a consumer of old records is busy with those that it has.
pub struct ReadAhead {
    turns: Arc<Semaphore>,
}

impl Default for ReadAhead {
    fn default() -> Self {
        Self { turns: Arc::new(Semaphore::new(MAX_READS_AHEAD)) }
    }
}

impl ReadAhead {
    fn start(&self, range: FileRange) {
        if let Ok(turn) = self.turns.clone().try_acquire_owned() {
            // A fault shows again when the consumer gets there.
            spawn_blocking(move || drop((range.warm(Wait::Yes), turn)));
        }
    }
}

/// The partition that a slot stands for, if this caller may read it here and now.
pub(super) async fn resolve(
    call: &Call<'_>,
    (name, index): &Key,
    slot: &mut Slot,
    readable: &mut Readable,
) -> Result<Arc<Partition>, Unread> {
    let catalog = &call.broker.catalog;
    let topic = match name {
        TopicKey::Name(name) => catalog.topic(name).ok_or(ResponseError::UnknownTopicOrPartition),
        TopicKey::Id(id) => catalog.topic_by_id(*id).ok_or_else(|| match &slot.topic {
            None => ResponseError::UnknownTopicId,
            Some(deleted) if catalog.topic(&deleted.name).is_some() => ResponseError::InconsistentTopicId,
            Some(_) => ResponseError::UnknownTopicOrPartition,
        }),
    };
    readable.check(call, name, topic.as_deref().ok())?;
    let topic = slot.topic.insert(topic?);
    call.unspoiled(&topic.name)?;
    let leader = call.broker.leader(Some(topic), *index, slot.leader_epoch).await?;
    if slot.last_fetched_epoch >= 0 {
        let (epoch, end_offset) =
            leader.end_of_epoch(slot.last_fetched_epoch).ok_or(ResponseError::OffsetOutOfRange)?;
        let bounds = leader.partition.bounds();
        if slot.offset >= bounds.start && (epoch < slot.last_fetched_epoch || end_offset < slot.offset) {
            return Err(Unread::Diverged {
                epoch,
                end_offset,
                bounds,
                stable_offset: leader.partition.stable_offset(),
            });
        }
    }
    Ok(leader.partition)
}

pub(super) async fn read(
    call: &Call<'_>,
    partition: &Arc<Partition>,
    offset: i64,
    limit: ReadLimit,
    reader: Reader,
) -> Result<Read, Unread> {
    let mut read = reader(partition, offset, limit);
    if let Err(ReadError::Cold) = read {
        let partition = partition.clone();
        let waited = spawn_blocking(move || reader(&partition, offset, ReadLimit { wait: Wait::Yes, ..limit }));
        read = waited.await.unwrap_or(read);
    }
    if let Some(range) = read.as_mut().ok().and_then(|read| read.cold_ahead.take()) {
        call.broker.read_ahead.start(range);
    }
    read.map_err(|error| match error {
        ReadError::OutOfRange => ResponseError::OffsetOutOfRange.into(),
        ReadError::Dropped => ResponseError::UnknownTopicOrPartition.into(),
        ReadError::Cold => ResponseError::KafkaStorageError.into(),
        ReadError::Storage(error) => error.into(),
    })
}
