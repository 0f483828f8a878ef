//! From a decision to a marker on each of its partitions.
//!
//! A partition takes each decision once, so a marker whose fate is unknown is simply sent again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use kohort_log::{Command, Marker, Origin, PartitionId, ShardId};
use kohort_machine::Reply;
use kohort_transactions::{Cause, Decision, Partitions};
use tokio::time::timeout;

use super::{Call, Host};
use crate::broker::Broker;
use crate::host::{Tenant, Written};
use crate::shards::writes::{self, Proposal};
use crate::wire::ResponseError;

const FIRST_RETRY: Duration = Duration::from_millis(5);
const LAST_RETRY: Duration = Duration::from_millis(250);

pub type Place = (ShardId, PartitionId);

/// Writes the markers, and then tells the load that made the decision. It gives up only when that load is gone.
pub(super) fn carry_out(broker: Arc<Broker>, host: Arc<Host>, written: Arc<Written>, serial: u64, decision: Decision) {
    let Decision { transactional_id: id, producer, is_commit, mut partitions, after_write, cause } = decision;
    match cause {
        Cause::TimedOut => tracing::warn!("aborting the transaction of {id:?}: it timed out"),
        Cause::Fenced => tracing::info!("aborting the transaction of {id:?}: its producer was fenced"),
        Cause::Asked | Cause::Loaded => {}
    }
    let (coordinator_epoch, origin) =
        (written.reign.term, Origin::Coordinator { serial, is_resent: cause == Cause::Loaded });
    let marker =
        Marker { producer_id: producer.id, producer_epoch: producer.epoch, is_commit, coordinator_epoch, origin };
    let mut work = Box::pin(async move {
        // On a single node the markers follow the decision in the journal, and cannot outlive it.
        if !written.reign.is_alone() && written.wait_for(after_write, 0, Duration::MAX).await.is_err() {
            return;
        }
        let (mut pause, mut views) = (FIRST_RETRY, broker.shards.views());
        while !broker.try_marking(marker, &mut partitions).await {
            let _ = timeout(pause, views.changed()).await;
            pause = LAST_RETRY.min(pause * 2);
            if written.reign.is_over() || written.has_failed() {
                return;
            }
        }
        // A later load has markers of its own on their way, which must be in before the next transaction begins.
        drop(host.ask_tenant(|ids, current, now| {
            if Arc::ptr_eq(current, &written) {
                ids.step(now, &host.catalog, |machine, step| machine.markers_written(step, &id));
            }
            Reply::at_once(())
        }));
        host.setup.completed.notify_waiters();
    });
    // The first poll proposes what it can, in time for the decision's own sync.
    if work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        tokio::spawn(work);
    }
}

impl Broker {
    /// Takes the partitions that got the marker out of `left`, and returns whether that was all.
    async fn try_marking(self: &Arc<Self>, marker: Marker, left: &mut Partitions) -> bool {
        if left.keys().any(|name| self.catalog.topic(name).is_none()) {
            // Only a node that is up to date may take a topic for deleted.
            self.sync_metadata().await;
        }
        let (view, mut by_leader) = (self.shards.view(), BTreeMap::<_, (Vec<_>, Vec<Place>)>::new());
        for (name, indexes) in std::mem::take(left) {
            let Some(topic) = self.catalog.topic(&name) else { continue };
            for place in indexes.into_iter().filter_map(|index| topic.place(index)) {
                let (names, places) =
                    by_leader.entry(view.shard(place.0).leader.unwrap_or(self.shards.node_id)).or_default();
                names.push(topic.name.clone());
                places.push(place);
            }
        }
        let own = by_leader.remove(&self.shards.node_id).unwrap_or_default();
        let here = self.mark_here(marker, &own.1);
        let elsewhere = by_leader.into_iter().map(|(node, (names, places))| async move {
            let shards: Vec<_> = places.iter().map(|place| place.0).collect::<BTreeSet<_>>().into_iter().collect();
            let codes = self.call_leader::<Vec<i16>>(node, &shards, Call::Mark(marker, places.clone())).await;
            ((names, places), codes.unwrap_or_default())
        });
        let (codes, elsewhere) = tokio::join!(here, futures_util::future::join_all(elsewhere));
        for ((names, places), codes) in elsewhere.into_iter().chain([(own, codes)]) {
            for at in (0..places.len()).filter(|&at| codes.get(at) != Some(&0)) {
                left.entry(names[at].to_string()).or_default().insert(places[at].1.index);
            }
        }
        left.is_empty()
    }

    /// Proposes a marker at once, for partitions that this node leads. Gives an error code for each.
    pub fn mark_here(&self, marker: Marker, places: &[Place]) -> impl Future<Output = Vec<i16>> + use<> {
        let mut codes = vec![ResponseError::NotLeaderOrFollower.code(); places.len()];
        let (mut of_groups, mut by_shard) = (Vec::new(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new());
        for (at, &(shard, partition)) in places.iter().enumerate() {
            match self.coordinators.all().get(partition.index as usize).filter(|host| host.partition == partition) {
                Some(host) => of_groups.push((at, host.mark(marker))),
                None => {
                    let (rows, commands) = by_shard.entry(shard).or_default();
                    rows.push(at);
                    commands.push(Command::Mark { partition, marker });
                }
            }
        }
        let propose = |(shard, (rows, commands)): (_, (Vec<usize>, Vec<_>))| {
            Some((rows, Proposal::new(&*self.leadership.reign(shard)?, &commands)))
        };
        let (proposals, deadline): (Vec<_>, _) =
            (by_shard.into_iter().filter_map(propose).collect(), writes::deadline(0));
        let code = |result: Result<_, _>| result.err().map_or(0, |refusal| writes::error_for(refusal).code());
        async move {
            for (rows, proposal) in proposals {
                let results = proposal.applied_by(deadline).await.unwrap_or_default();
                rows.into_iter().zip(results).for_each(|(at, result)| codes[at] = code(result.map(drop)));
            }
            for (at, marked) in of_groups {
                codes[at] = marked.await.map_or(codes[at], code);
            }
            codes
        }
    }
}
