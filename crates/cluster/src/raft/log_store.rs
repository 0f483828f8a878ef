//! A shard's vote and Raft log, in the store.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};

use kohort_log::{Done, LogEntry, Refused};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use tokio::sync::oneshot;

use super::*;

/// An append message carries entries up to this size, and always one.
const MESSAGE_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub(crate) struct LogStore(pub Storage);

fn closed(_: Refused) -> io::Error {
    io::Error::other("the data directory is closed")
}

impl LogStore {
    fn read(&self, indexes: std::ops::Range<u64>, max_bytes: usize) -> io::Result<Vec<RaftEntry>> {
        self.0.journal.store.with_replica(self.0.shard, |replica| {
            let mut bytes = 0;
            let fits = |entry: &&LogEntry| {
                let before = bytes;
                bytes += entry.bytes.len();
                before == 0 || bytes <= max_bytes
            };
            replica.entries(indexes).take_while(fits).cloned().map(raft_entry).collect()
        })
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<RaftEntry>> {
        let start = match range.start_bound() {
            Bound::Included(&index) => index,
            Bound::Excluded(&index) => index.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => index.saturating_add(1),
            Bound::Excluded(&index) => index,
            Bound::Unbounded => u64::MAX,
        };
        self.read(start..end, usize::MAX)
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<RaftEntry>> {
        self.read(start..end, MESSAGE_BYTES)
    }

    async fn read_vote(&mut self) -> io::Result<Option<RaftVote>> {
        let vote = self.0.journal.store.with_replica(self.0.shard, |replica| replica.vote.clone());
        vote.map(|vote| Ok(decode::<Vote>(&vote)?.into())).transpose()
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        Ok(self.0.journal.store.with_replica(self.0.shard, |replica| LogState {
            last_purged_log_id: replica.purged.map(raft_id),
            last_log_id: replica.last_id().map(raft_id),
        }))
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &RaftVote) -> io::Result<()> {
        let Storage { journal, shard, changed } = &self.0;
        let (done, saved) = oneshot::channel();
        journal.store.save_vote(*shard, encode(&Vote::from(vote)), Box::new(|_| _ = done.send(()))).map_err(closed)?;
        journal.commit_soon();
        saved.await.map_err(|_| closed(Refused))?;
        changed.notify_one();
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = RaftEntry, IntoIter: Send> + Send,
    {
        let Storage { journal, shard, .. } = &self.0;
        let (mut entries, mut callback) = (entries.into_iter().peekable(), Some(callback));
        while let Some(entry) = entries.next() {
            let done: Done = match callback.take_if(|_| entries.peek().is_none()) {
                Some(callback) => journal.watched(move || callback.io_completed(Ok(()))),
                None => Box::new(|_| {}),
            };
            let entry = plain_entry(entry);
            crate::copying(entry.bytes.len(), || journal.store.append(*shard, entry, done)).map_err(closed)?;
        }
        journal.commit_soon();
        callback.into_iter().for_each(|callback| callback.io_completed(Ok(())));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<RaftLogId>) -> io::Result<()> {
        self.0.journal.store.truncate(self.0.shard, last.map_or(0, |last| last.index + 1)).map_err(closed)?;
        self.0.journal.commit_soon();
        Ok(())
    }

    async fn purge(&mut self, last: RaftLogId) -> io::Result<()> {
        self.0.journal.store.purge(self.0.shard, plain_id(last));
        Ok(())
    }
}
