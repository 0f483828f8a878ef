//! What one node asks of another about transactions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kohort_log::{Marker, ShardId, encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Enlistment, Place};
use crate::broker::Broker;

/// Every call may be made twice, so one that is lost on the way is simply given up.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// A view does without a name rather than wait for it.
const NAME_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub enum Call {
    /// Of a transaction's coordinator. The answer is an error code for each partition.
    Enlist(Enlistment),
    /// Of the partitions' leader. Likewise.
    Mark(Marker, Vec<Place>),
    /// Of any node: the transactional ids that it coordinates, of these producers.
    Name(BTreeSet<i64>),
}

impl Broker {
    pub async fn answer_transactions(self: &Arc<Self>, call: Call) -> Vec<u8> {
        match call {
            Call::Enlist(enlistment) => encode(&self.enlist_here(&enlistment).await),
            Call::Mark(marker, places) => encode(&self.mark_here(marker, &places).await),
            Call::Name(producer_ids) => {
                let named = self.list_transactions(|id, transaction| {
                    let producer_id = transaction.producer.id;
                    producer_ids.contains(&producer_id).then(|| (producer_id, id.to_owned()))
                });
                encode(&named.await.unwrap_or_default())
            }
        }
    }

    /// By producer id, as far as their coordinators answer.
    pub async fn transactional_ids(self: &Arc<Self>, producer_ids: BTreeSet<i64>) -> BTreeMap<i64, String> {
        let Some(hosts) = (!producer_ids.is_empty()).then(|| self.transaction_hosts()).flatten() else {
            return BTreeMap::new();
        };
        let view = self.shards.view();
        let nodes: BTreeSet<_> = hosts.iter().filter_map(|host| view.shard(host.shard).leader).collect();
        let call = crate::calls::Call::Transactions(Call::Name(producer_ids));
        let ask = |node| tokio::time::timeout(NAME_TIMEOUT, self.call::<Vec<(i64, String)>>(node, &call));
        futures_util::future::join_all(nodes.into_iter().map(ask))
            .await
            .into_iter()
            .flatten()
            .flatten()
            .flatten()
            .collect()
    }

    /// Calls `node`, and gives up if it does not lead all of `shards`, or stops doing so.
    pub(super) async fn call_leader<Answer: DeserializeOwned>(
        &self,
        node: i32,
        shards: &[ShardId],
        call: Call,
    ) -> Option<Answer> {
        let (call, mut views) = (crate::calls::Call::Transactions(call), self.shards.views());
        let is_deposed =
            |view: &Arc<kohort_cluster::View>| shards.iter().any(|&shard| view.shard(shard).leader != Some(node));
        tokio::select! {
            biased;
            _ = async { views.wait_for(is_deposed).await.is_ok() } => None,
            answer = tokio::time::timeout(CALL_TIMEOUT, self.call(node, &call)) => answer.ok()?.ok(),
        }
    }
}
