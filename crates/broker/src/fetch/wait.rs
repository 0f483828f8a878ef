//! Reads a session's due partitions, and waits for records if there are too few.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::FetchRequest;
use kohort_log::disk::Wait;
use kohort_log::{Bounds, Partition, Read, ReadError, ReadLimit};
use tokio::time::{Instant, sleep_until};

use super::readable::Readable;
use super::session::{Key, Session, Slot, TopicKey};
use crate::clock::millis;
use crate::dispatch::Call;
use crate::wire::{ErrorCode, ResponseError};

/// A fetch that has some records but not `min_bytes` looks again this often at most, since each look reads them anew.
const REREAD_PAUSE: Duration = Duration::from_millis(5);
/// Within this many of those pauses, others' replies have left or those who do not read them have been closed.
const MEMORY_PAUSES: usize = 400;
/// While memory for replies is short, a fetch stops once it has copied this much.
const SPARING_BYTES: usize = 16 << 10;

/// One partition of a reply.
pub struct Fetched {
    pub key: Key,
    pub read: Result<Read, Unread>,
}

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
type Reader = fn(&Partition, i64, ReadLimit) -> Result<Read, ReadError>;

struct Looked {
    key: Key,
    outcome: Result<(Arc<Partition>, Read), Unread>,
}

/// `is_kept` says whether the session outlives this fetch.
pub async fn fetch(call: &Call<'_>, session: &mut Session, request: FetchRequest, is_kept: bool) -> Vec<Fetched> {
    let deadline = call.client.startup.deadline(Instant::now(), millis(request.max_wait_ms));
    let max_bytes = (request.max_bytes.max(0) as usize).min(call.broker.fetch_sessions.max_bytes());
    let min_bytes = (request.min_bytes.max(0) as usize).min(call.broker.fetch_sessions.max_bytes());
    let mut is_last_look = request.max_wait_ms <= 0;
    let reader = if request.isolation_level == 1 { Partition::read_committed } else { Partition::read };
    session.update(request, call.version >= 13);
    if call.spoiled.is_some() {
        session.make_all_due();
    }
    loop {
        let mut pauses = 0..MEMORY_PAUSES;
        while call.client.is_out_of_reply_memory() && pauses.next().is_some() {
            tokio::time::sleep(REREAD_PAUSE).await;
        }
        let looked = look(call, session, max_bytes, reader).await;
        let bytes: usize = looked.iter().flat_map(|looked| &looked.outcome).map(|(_, read)| read.bytes()).sum();
        // Waiting would not add to a partition that has more than fits.
        let is_final = |looked: &Looked| looked.outcome.as_ref().map_or(true, |(_, read)| read.has_more);
        if is_last_look || bytes >= min_bytes || session.slots.is_empty() || looked.iter().any(is_final) {
            return report(session, looked, is_kept);
        }
        for Looked { key, outcome } in looked {
            let (Some(slot), Ok((partition, read))) = (session.slots.get_mut(&key), outcome) else { continue };
            slot.watch(&key, &session.bells, &partition, read.bounds);
            slot.is_due = read.bytes() > 0 || slot.reported != Some(read.bounds);
            if slot.is_due {
                session.due.push_back(key);
            }
        }
        if bytes > 0 {
            sleep_until(deadline.min(Instant::now() + REREAD_PAUSE)).await;
        }
        is_last_look = tokio::select! {
            biased;
            () = call.client.stopping() => true,
            () = session.bells.ringing.notified() => Instant::now() >= deadline,
            () = sleep_until(deadline) => true,
        };
    }
}

/// Takes every due slot off the list, and reads it.
async fn look(call: &Call<'_>, session: &mut Session, max_bytes: usize, reader: Reader) -> Vec<Looked> {
    session.answer_bells();
    session.follow_acls(call);
    let mut looked = Vec::with_capacity(session.due.len());
    let (mut left_bytes, mut memory_bytes, mut at_least_one) = (max_bytes, 0, true);
    while let Some(key) = session.due.pop_front() {
        let Some(slot) = session.slots.get_mut(&key) else { continue };
        let limit = ReadLimit { max_bytes: slot.max_bytes.min(left_bytes), at_least_one, wait: Wait::No };
        let outcome = match resolve(call, &key, slot, &mut session.readable).await {
            Ok(partition) => read(&partition, slot.offset, limit, reader).await.map(|read| (partition, read)),
            Err(error) => Err(error),
        };
        if let Ok((_, read)) = &outcome {
            // A batch that did not fit still uses up its share, as on Kafka, so that not every partition is tried.
            let spent = if read.bytes() == 0 && read.has_more { limit.max_bytes } else { read.bytes() };
            left_bytes = left_bytes.saturating_sub(spent);
            at_least_one &= read.bytes() == 0;
            // Ranges of files cost no memory. The rest comes with the next fetch.
            memory_bytes += read.memory.len();
            if memory_bytes >= SPARING_BYTES && call.client.is_short_of_reply_memory() {
                left_bytes = 0;
            }
        }
        looked.push(Looked { key, outcome });
    }
    looked
}

async fn resolve(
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

async fn read(partition: &Arc<Partition>, offset: i64, limit: ReadLimit, reader: Reader) -> Result<Read, Unread> {
    let mut read = reader(partition, offset, limit);
    if let Err(ReadError::Cold) = read {
        let partition = partition.clone();
        let waited =
            tokio::task::spawn_blocking(move || reader(&partition, offset, ReadLimit { wait: Wait::Yes, ..limit }));
        read = waited.await.unwrap_or(read);
    }
    read.map_err(|error| match error {
        ReadError::OutOfRange => ResponseError::OffsetOutOfRange.into(),
        ReadError::Dropped => ResponseError::UnknownTopicOrPartition.into(),
        ReadError::Cold => ResponseError::KafkaStorageError.into(),
        ReadError::Storage(error) => error.into(),
    })
}

/// Keeps what the consumer does not know yet, and leaves the session ready for its next fetch.
fn report(session: &mut Session, looked: Vec<Looked>, is_kept: bool) -> Vec<Fetched> {
    let (mut fetched, mut served) = (Vec::with_capacity(looked.len()), Vec::new());
    for Looked { key, outcome } in looked {
        let mut is_news = true;
        if let Some(slot) = session.slots.get_mut(&key).filter(|_| is_kept) {
            let bounds = outcome.as_ref().ok().map(|(_, read)| read.bounds);
            is_news = std::mem::replace(&mut slot.reported, bounds) != bounds || bounds.is_none();
            match &outcome {
                // To the back, or a tight `max_bytes` would starve the others.
                Ok((_, read)) if read.bytes() > 0 => {
                    is_news = true;
                    served.push(key.clone());
                }
                Ok((partition, read)) if !read.has_more => {
                    slot.is_due = false;
                    slot.watch(&key, &session.bells, partition, read.bounds);
                }
                _ => session.due.push_back(key.clone()),
            }
        }
        if is_news {
            fetched.push(Fetched { key, read: outcome.map(|(_, read)| read) });
        }
    }
    session.due.extend(served);
    fetched
}
