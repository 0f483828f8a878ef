//! Reads a session's due partitions, and waits for records if there are too few.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::FetchRequest;
use kohort_log::disk::Wait;
use kohort_log::{Partition, Read, ReadLimit};
use tokio::time::{Instant, sleep_until};

use super::read::{Reader, Unread, read, resolve};
use super::session::{Key, Session};
use crate::clock::millis;
use crate::dispatch::Call;

/// A fetch that has some records but not `min_bytes` looks again this often at most, since each look reads them anew.
const REREAD_PAUSE: Duration = Duration::from_millis(5);
/// Within this time, others' replies have left or those who do not read them have been closed.
const MEMORY_WAIT: Duration = Duration::from_secs(2);
/// While memory for replies is short, a fetch stops once it has copied this much.
const SPARING_BYTES: usize = 16 << 10;

/// One partition of a reply.
pub struct Fetched {
    pub key: Key,
    pub read: Result<Read, Unread>,
}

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
        call.client.await_reply_memory(MEMORY_WAIT).await;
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
    let mut counted = call.client.reply_memory();
    while let Some(key) = session.due.pop_front() {
        let Some(slot) = session.slots.get_mut(&key) else { continue };
        let limit = ReadLimit { max_bytes: slot.max_bytes.min(left_bytes), at_least_one, wait: Wait::No };
        let outcome = match resolve(call, &key, slot, &mut session.readable).await {
            Ok(partition) => read(call, &partition, slot.offset, limit, reader).await.map(|read| (partition, read)),
            Err(error) => Err(error),
        };
        if let Ok((_, read)) = &outcome {
            // A batch that did not fit still uses up its share, as on Kafka, so that not every partition is tried.
            let spent = if read.bytes() == 0 && read.has_more { limit.max_bytes } else { read.bytes() };
            left_bytes = left_bytes.saturating_sub(spent);
            at_least_one &= read.bytes() == 0;
            // Ranges of files cost no memory. The rest comes with the next fetch.
            memory_bytes += read.memory.len();
            if memory_bytes >= SPARING_BYTES {
                counted.iter_mut().for_each(|part| part.set(memory_bytes));
                if call.client.is_short_of_reply_memory(memory_bytes) {
                    left_bytes = 0;
                }
            }
        }
        looked.push(Looked { key, outcome });
    }
    looked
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
