//! How a cluster writes to a store: entries are journaled first, and applied when it says that they are committed.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::mpsc;

use bytes::Bytes;

use super::{Done, Refused, ShardId, Store};
use crate::entry::{self, AppendResult, JournalRecord};
use crate::error::{Error, Result};
use crate::replica::{LogEntry, LogId, Payload, Replica, ReplicaChange};

impl Store {
    pub fn with_replica<T>(&self, shard: ShardId, read: impl FnOnce(&Replica) -> T) -> T {
        read(&self.shard(shard).replica.lock())
    }

    /// Whether a follower must refuse entries.
    pub fn is_exhausted(&self) -> bool {
        self.shared.volume.is_exhausted()
    }

    /// `done` is called once the vote is synced, after the next [`Store::commit`].
    pub fn save_vote(&self, shard: ShardId, vote: Bytes, done: Done) -> std::result::Result<(), Refused> {
        let replica = &mut *self.shard(shard).replica.lock();
        self.journal(shard, replica, ReplicaChange::Vote(&vote), done)?;
        replica.vote = Some(vote);
        Ok(())
    }

    /// The entry can be read at once. `done` is called once it is in the journal, after the next [`Store::commit`].
    pub fn append(&self, shard: ShardId, entry: LogEntry, done: Done) -> std::result::Result<(), Refused> {
        let replica = &mut *self.shard(shard).replica.lock();
        self.journal(shard, replica, ReplicaChange::Append(entry.id, entry.payload, &entry.bytes), done)?;
        replica.push(entry);
        Ok(())
    }

    pub fn truncate(&self, shard: ShardId, from_index: u64) -> std::result::Result<(), Refused> {
        let replica = &mut *self.shard(shard).replica.lock();
        self.journal(shard, replica, ReplicaChange::Truncate(from_index), Box::new(|_| {}))?;
        replica.truncate(from_index);
        Ok(())
    }

    /// Frees memory only. The journal is trimmed by checkpoints, as on a single node.
    pub fn purge(&self, shard: ShardId, last: LogId) {
        self.shard(shard).replica.lock().purge(last);
    }

    fn journal(
        &self,
        shard: ShardId,
        replica: &mut Replica,
        change: ReplicaChange,
        done: Done,
    ) -> std::result::Result<(), Refused> {
        let record = JournalRecord::Replica { shard: shard.0, serial: replica.serial + 1, change };
        let always_syncs = shard == ShardId::METADATA || matches!(change, ReplicaChange::Vote(_));
        let bytes = self.shared.queue.lock().push(always_syncs, done, |bytes| entry::put(&record, bytes))?;
        self.shared.volume.queued_bytes.fetch_add(bytes as i64, Relaxed);
        replica.serial += 1;
        Ok(())
    }

    /// Applies a committed entry, and shows `applied` the results of each proposal in it.
    pub fn apply(&self, id: ShardId, entry: &LogEntry, mut applied: impl FnMut(&[AppendResult])) -> Result<()> {
        let shard = self.shard(id);
        let _applying = shard.applied_index.lock();
        let (mut commands, mut results) = (Vec::new(), Vec::new());
        let mut proposals = if entry.payload == Payload::Proposals { &entry.bytes[..] } else { &[] };
        shard.term.store(entry.id.term as i32, Release);
        while !proposals.is_empty() {
            let time_ms = entry::decode_proposal(&mut proposals, &mut commands)
                .map_err(|error| Error::damaged(self.dir(), error))?;
            results.clear();
            shard.apply(entry.id.term as i32, time_ms, &commands, &mut results);
            applied(&results);
        }
        let mut replica = shard.replica.lock();
        replica.applied = Some(entry.id);
        if entry.payload == Payload::Membership {
            replica.membership = Some((entry.id, entry.bytes.clone()));
        }
        Ok(())
    }

    /// Takes all that the shard holds for committed, and starts its log anew in `term` with this vote and membership.
    /// It is how a shard is founded. Consensus must be stopped until the next [`Store::checkpoint`].
    pub fn refound(&self, id: ShardId, term: u64, vote: Bytes, membership: Bytes) -> Result<()> {
        let shard = self.shard(id);
        for entry in self.with_replica(id, Replica::unapplied).entries {
            self.apply(id, &entry, |_| {})?;
        }
        let _applying = shard.applied_index.lock();
        let replica = &mut *shard.replica.lock();
        let first = LogId { term, index: replica.last_id().map_or(0, |last| last.index + 1) };
        (replica.vote, replica.applied, replica.membership) = (Some(vote), Some(first), Some((first, membership)));
        replica.purge(first);
        shard.term.store(term as i32, Release);
        Ok(())
    }

    /// Removes the data of a shard that has moved to other nodes. Consensus must be stopped until the next
    /// [`Store::checkpoint`].
    pub fn erase(&self, id: ShardId) {
        let shard = self.shard(id);
        let _applying = shard.applied_index.lock();
        shard.partitions.write().drain().for_each(|(_, partition)| partition.drop_data());
        let replica = &mut *shard.replica.lock();
        let (serial, erased) = (replica.serial, replica.erased.max(replica.last_id()));
        *replica = Replica { serial, vote: replica.vote.take(), erased, ..Replica::default() };
    }

    /// Blocks until a checkpoint holds the shards as they are now.
    pub fn checkpoint(&self) -> std::result::Result<(), Refused> {
        let (waiter, done) = mpsc::channel();
        self.shared.ask(|chores| {
            chores.check = true;
            chores.waiters.extend((!chores.stop).then_some(waiter));
        });
        done.recv().map_err(|_| Refused)
    }
}
