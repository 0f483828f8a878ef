//! From an open data directory to a broker that clients can use.

use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::{NodeState, View};
use kohort_log::ShardId;
use kohort_security::sasl::scram::{Credential, Hash};
use tokio::sync::watch;

use crate::Error;
use crate::broker::Broker;
use crate::shards::housekeeping;

const FIRST_REMINDER: Duration = Duration::from_secs(3);
const REMINDER: Duration = Duration::from_secs(15);

/// Holds the broker once it may answer clients.
pub type Gate = watch::Sender<Option<Arc<Broker>>>;

pub struct Boot {
    pub broker: Arc<Broker>,
    pub gate: Gate,
    pub topics: Vec<(String, i32)>,
    pub first_users: Vec<(String, Hash, Credential)>,
    pub is_broker: bool,
    pub is_alone: bool,
}

impl Boot {
    /// Returns once every shard has a leader, and this node's replicas are in sync.
    pub async fn run(self) -> Result<(), Error> {
        tokio::select! {
            biased;
            outcome = self.bring_up() => outcome,
            () = self.remind() => Ok(()),
        }
    }

    async fn bring_up(&self) -> Result<(), Error> {
        let broker = &self.broker;
        tokio::spawn(broker.clone().answer_calls());
        tokio::spawn(broker.clone().control_metadata());
        tokio::spawn(broker.clone().follow_metadata());
        broker.sync_metadata().await;
        broker.add_first_users(&self.first_users).await?;
        housekeeping::start(broker);
        let (me, mut views) = (broker.shards.node_id, broker.shards.views());
        if self.is_broker {
            broker.declare(&self.topics).await?;
            broker.coordinators.place(&broker.catalog);
            broker.shards.store.data_shards().for_each(|shard| _ = tokio::spawn(broker.clone().lead(shard)));
            broker.shards.announce_serving();
            let _ = views.wait_for(|view| view.node(me).is_some_and(|node| node.is_serving)).await;
            for shard in broker.shards.store.data_shards().filter(|_| self.is_alone) {
                broker.leadership.served(shard).await;
            }
            self.gate.send_replace(Some(broker.clone()));
        }
        let _ = views.wait_for(|view| self.awaited(view).is_none()).await;
        Ok(())
    }

    /// What the cluster has yet to do before this node is ready.
    fn awaited(&self, view: &View) -> Option<String> {
        let me = self.broker.shards.node_id;
        let shards =
            || (0u16..).zip(&view.shards).filter(|(id, _)| self.is_broker || ShardId(*id) == ShardId::METADATA);
        let leaderless: Vec<_> = shards().filter(|(_, shard)| shard.leader.is_none()).map(|(id, _)| id).collect();
        let behind: Vec<_> = shards().filter(|(_, shard)| shard.is_behind(me)).map(|(id, _)| id).collect();
        let down: Vec<_> =
            view.nodes.iter().filter(|node| node.state == NodeState::Down).map(|node| node.profile.id).collect();
        if view.shard(ShardId::METADATA).leader.is_none() {
            Some(format!("the controllers have no leader, and nodes {down:?} are down"))
        } else if view.node(me).is_none_or(|node| node.state == NodeState::Waiting) {
            Some(match view.shards.iter().any(|shard| shard.in_sync.contains(&me)) {
                true => format!("another running node has node.id {me}: give this one an id of its own"),
                false if view.shards.iter().any(|shard| shard.joining.contains(&me)) => {
                    "this node was let in, but has not been sent the metadata. If this goes on, the other nodes cannot \
                     reach it, and their logs say why"
                        .to_owned()
                }
                false => format!("this node is not a member: run `kohort cluster add-node {me}`"),
            })
        } else if !leaderless.is_empty() {
            Some(format!("shards {leaderless:?} have no leader, and nodes {down:?} are down"))
        } else {
            (!behind.is_empty()).then(|| format!("catching up on shards {behind:?}"))
        }
    }

    async fn remind(&self) {
        tokio::time::sleep(FIRST_REMINDER).await;
        loop {
            self.awaited(&self.broker.shards.view())
                .inspect(|reason| tracing::info!("waiting for the cluster: {reason}"));
            tokio::time::sleep(REMINDER).await;
        }
    }
}
