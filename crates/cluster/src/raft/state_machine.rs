//! A shard's partitions, as openraft's state machine.
//!
//! A snapshot is never built ahead: the shard itself is one, and is described at the moment that a transfer starts.

use std::io;

use futures_util::{Stream, TryStreamExt};
use kohort_log::{Payload, Staged};
use openraft::RaftSnapshotBuilder;
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf};

use super::*;

/// What was received. `None` stands for the shard as it is.
pub(crate) type Contents = Option<Staged>;
pub(crate) type Snapshot = SnapshotOf<Types, Contents>;

#[derive(Clone)]
pub(crate) struct StateMachine(pub Storage);

pub(super) fn received(staged: Staged) -> io::Result<Snapshot> {
    let last_membership = stored_membership(staged.membership())?;
    let meta = SnapshotMetaOf::<Types> { last_log_id: staged.applied().map(raft_id), last_membership };
    Ok(Snapshot { meta, snapshot: Some(staged) })
}

impl RaftSnapshotBuilder<Types> for StateMachine {
    type SnapshotData = Contents;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let (last_log_id, last_membership) = self.applied_state().await?;
        Ok(Snapshot { meta: SnapshotMetaOf::<Types> { last_log_id, last_membership }, snapshot: None })
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Contents;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<RaftLogId>, StoredMembership)> {
        self.0.journal.store.with_replica(self.0.shard, |replica| {
            Ok((replica.applied.map(raft_id), stored_membership(replica.membership.as_ref())?))
        })
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let Storage { journal, shard, changed } = &self.0;
        while let Some((entry, responder)) = entries.try_next().await? {
            let (entry, mut results) = (plain_entry(entry), Vec::new());
            let keep = |applied: &[_]| results.extend(responder.as_ref().map(|_| applied.to_vec()));
            crate::copying(entry.bytes.len(), || journal.store.apply(*shard, &entry, keep))
                .map_err(io::Error::other)?;
            if let Some(responder) = responder {
                responder.send(results);
            }
            if entry.payload != Payload::Proposals {
                changed.notify_one();
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, contents: Contents) -> io::Result<()> {
        let Storage { journal, shard, changed } = self.0.clone();
        let staged = contents.ok_or_else(|| io::Error::other("the snapshot was not received"))?;
        let install = move || {
            journal.store.install(shard, staged);
            journal.store.checkpoint()
        };
        tokio::task::spawn_blocking(install).await?.map_err(|_| io::Error::other("the data directory is closed"))?;
        changed.notify_one();
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(Some(self.build_snapshot().await?).filter(|snapshot| snapshot.meta.last_log_id.is_some()))
    }
}
