//! Fetch sessions between their requests (KIP-227).

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use kohort_settings::{Settings, keys};
use parking_lot::Mutex;

use super::{Session, TopicKey};
use crate::wire::ResponseError;

/// A session that has not been used for this long gives way to a new one, as on Kafka.
const STALE: Duration = Duration::from_secs(120);
/// The most partitions in all sessions. One takes about 300 bytes.
const MAX_PARTITIONS: usize = 1_000_000;

pub struct Sessions {
    max_sessions: usize,
    max_bytes: usize,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    entries: HashMap<i32, Entry>,
    partitions: usize,
}

struct Entry {
    /// `None` while a request has it.
    session: Option<Session>,
    next_epoch: i32,
    by_id: bool,
    partitions: usize,
    last_used: Instant,
}

impl Cache {
    fn remove(&mut self, id: i32) -> Option<Entry> {
        self.entries.remove(&id).inspect(|entry| self.partitions -= entry.partitions)
    }
}

impl Sessions {
    pub fn new(settings: &Settings) -> Self {
        Self {
            max_sessions: settings.get(keys::MAX_INCREMENTAL_FETCH_SESSION_CACHE_SLOTS) as usize,
            max_bytes: settings.get(keys::FETCH_MAX_BYTES) as usize,
            cache: Mutex::default(),
        }
    }

    /// `fetch.max.bytes`
    pub fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// The topics of a session that is between requests.
    pub fn topics(&self, id: i32) -> HashSet<TopicKey> {
        let cache = self.cache.lock();
        let session = cache.entries.get(&id).and_then(|entry| entry.session.as_ref());
        session.iter().flat_map(|session| session.slots.keys()).map(|(topic, _)| topic.clone()).collect()
    }

    pub fn close(&self, id: i32) {
        let _dropped_outside_the_lock = self.cache.lock().remove(id);
    }

    /// Keeps a new session and returns its id, or 0 if there is no room for it.
    pub fn open(&self, session: Session, by_id: bool) -> i32 {
        let partitions = session.partition_count();
        let mut stale = Vec::new();
        let mut cache = self.cache.lock();
        let Cache { entries, partitions: held } = &mut *cache;
        let fits = |sessions: usize, held: usize| sessions < self.max_sessions && held + partitions <= MAX_PARTITIONS;
        if !fits(entries.len(), *held) {
            let now = Instant::now();
            stale.extend(entries.extract_if(|_, entry| now - entry.last_used > STALE));
            *held -= stale.iter().map(|(_, entry)| entry.partitions).sum::<usize>();
        }
        if partitions == 0 || !fits(entries.len(), *held) {
            return 0;
        }
        let ids = &mut std::iter::repeat_with(|| fastrand::i32(1..));
        let id = ids.find(|id| !entries.contains_key(id)).expect("the iterator is endless");
        *held += partitions;
        entries
            .insert(id, Entry { session: Some(session), next_epoch: 1, by_id, partitions, last_used: Instant::now() });
        id
    }

    /// Lends a session to a request. If that request's connection closes, the client has to open another.
    pub fn take(&self, id: i32, epoch: i32, by_id: bool) -> Result<Session, ResponseError> {
        let mut cache = self.cache.lock();
        let entry = cache.entries.get_mut(&id).ok_or(ResponseError::FetchSessionIdNotFound)?;
        if entry.next_epoch != epoch {
            return Err(ResponseError::InvalidFetchSessionEpoch);
        }
        if entry.by_id != by_id {
            return Err(ResponseError::FetchSessionTopicIdError);
        }
        entry.last_used = Instant::now();
        entry.session.take().ok_or(ResponseError::InvalidFetchSessionEpoch)
    }

    /// Takes a session back and returns its id, or 0 if it ends here because it is empty or has outgrown the cache.
    pub fn put_back(&self, id: i32, session: Session) -> i32 {
        let mut cache = self.cache.lock();
        let partitions = session.partition_count();
        let Some(entry) = cache.remove(id).filter(|_| partitions > 0) else { return 0 };
        if cache.partitions + partitions > MAX_PARTITIONS {
            return 0;
        }
        cache.partitions += partitions;
        let next_epoch = entry.next_epoch.checked_add(1).unwrap_or(1);
        cache.entries.insert(id, Entry { session: Some(session), next_epoch, partitions, ..entry });
        id
    }
}
