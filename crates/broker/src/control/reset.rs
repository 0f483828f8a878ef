//! Emptying a cluster between tests. Producer ids go on counting, since a producer may outlive the reset.

use std::sync::Arc;

use kohort_log::ShardId;
use kohort_views::control::Failure;

use super::causes::{Cause, away};
use crate::broker::Broker;

const TIMEOUT_MS: i32 = 30_000;

impl Broker {
    pub(super) async fn reset(self: &Arc<Self>, declared: &[(String, i32)]) -> Result<(), Failure> {
        // Topics go first, or their going would be the first event in a group's new history.
        let cleared = self.change_metadata(TIMEOUT_MS, false, |change| change.clear()).await;
        cleared.map_err(|_| Failure::Unavailable("the controllers have no leader".to_owned()))?;
        for shard in self.shards.store.data_shards() {
            self.cause_at_leader(shard, Cause::Reset(shard)).await?;
        }
        self.declare(declared).await.map_err(|error| Failure::Conflict(error.to_string()))
    }

    pub(super) async fn reset_coordinators(self: &Arc<Self>, shard: ShardId) -> Result<(), Failure> {
        self.forget_transactions(shard).await.map_err(away)?;
        let hosts = self.coordinators.all().iter().filter(|host| host.shard == shard);
        // All steps are taken before any is awaited, so that they share a write.
        for emptied in hosts.map(|host| host.ask(|groups, step| groups.force_empty(step))).collect::<Vec<_>>() {
            emptied.await.map_err(away)?;
        }
        Ok(())
    }
}
