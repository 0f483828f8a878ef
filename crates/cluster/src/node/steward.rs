//! A node's one loop: it looks at every shard, takes the next step for those that it leads, and publishes what it sees.

use std::sync::Arc;
use std::time::Duration;

use kohort_log::ShardId;
use openraft::ServerState;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::leader::Leader;
use super::roster::Roster;
use super::{Node, founding};
use crate::journal::Watchdog;
use crate::peers::Claim;
use crate::raft::{Metrics, Raft};
use crate::{Error, NodeState, ShardView, View};

const TICK: Duration = Duration::from_millis(200);
/// openraft publishes its state a moment after the event that woke us, so a few quick looks follow each.
const QUICK_TICK: Duration = Duration::from_millis(3);
const QUICK_TICKS: u32 = 4;
/// A Raft log keeps this much of what every follower has, in case another node comes to lead it.
const KEPT_BYTES: usize = 256 << 10;
/// And this much for a follower that is behind, which then needs no snapshot.
const KEPT_FOR_FOLLOWER_BYTES: usize = 16 << 20;
/// A replica is erased only after its leader has left it alone for this long.
const ABANDONED: Duration = Duration::from_secs(3);

pub(super) struct Steward {
    node: Arc<Node>,
    leaders: Vec<Option<Leader>>,
    /// The one founding or erasing under way.
    chore: Option<JoinHandle<Result<(), Error>>>,
    started: Instant,
    watchdog: Watchdog,
}

impl Steward {
    /// Returns only with a fault that the node cannot go on after.
    pub async fn run(node: Arc<Node>) -> Error {
        let leaders = node.shards.ids().map(|_| None).collect();
        let mut steward = Self { node, leaders, chore: None, started: Instant::now(), watchdog: Watchdog::default() };
        let mut quick_ticks = 0;
        loop {
            if let Err(error) = steward.tend().await {
                return error;
            }
            let pause = if quick_ticks < QUICK_TICKS { QUICK_TICK * (1 << quick_ticks) } else { TICK };
            let is_woken = timeout(pause, steward.node.peers.changed.notified()).await.is_ok();
            quick_ticks = if is_woken { 0 } else { quick_ticks.saturating_add(1) };
        }
    }

    async fn tend(&mut self) -> Result<(), Error> {
        if let Some(chore) = self.chore.take_if(|chore| chore.is_finished()) {
            chore.await??;
        }
        let node = self.node.clone();
        let Some(roster) = node.roster() else { return Ok(()) };
        founding::check_cluster(node.shards.store.identity(), &node.peers.voters, &roster.heard)?;
        // Only the leader can let a new node in, and it need not be among that node's voters.
        let leaders = roster.running.values().filter_map(|status| status.controller.clone());
        let members = roster.current.iter().map(|(id, (_, member))| (*id, member.address.clone()));
        node.peers.know(leaders.chain(members).collect());
        let has_joined = roster.member(roster.me).is_some();
        if has_joined {
            node.change_file(|file| file.has_joined = true)?;
        }

        let (mut claims, mut leaderless) = (Vec::new(), Vec::new());
        for shard in node.shards.ids() {
            let Some((raft, metrics)) = node.observe(shard)? else {
                self.leaders[usize::from(shard.0)] = None;
                continue;
            };
            claims.extend(self.lead(shard, &raft, &metrics, &roster));
            self.trim(shard, &raft, &metrics).await;
            self.erase_if_moved(shard, &metrics, &roster);
            if roster.claim(shard).is_none() {
                leaderless.push((
                    shard,
                    node.shards.store.with_replica(shard, |replica| replica.last_id()),
                    metrics.current_term,
                ));
            }
        }
        self.found_data(&roster);
        let controller = roster.claimant(ShardId::METADATA).map(|(by, _)| (by.node.id, by.profile.address.clone()));
        let cannot_write = self.watchdog.is_hung(&node.journal) || !node.shards.store.has_room_for(0);
        node.peers.change_own(|own| {
            (own.claims, own.leaderless, own.controller) = (claims, leaderless, controller);
            own.cannot_write = cannot_write;
            own.has_joined |= has_joined;
            own.reaches_controller = roster.reaches_controller();
        });
        self.publish(&roster);
        Ok(())
    }

    fn lead(&mut self, shard: ShardId, raft: &Raft, metrics: &Metrics, roster: &Roster) -> Option<Claim> {
        let slot = &mut self.leaders[usize::from(shard.0)];
        let is_leader = metrics.state == ServerState::Leader;
        slot.take_if(|leader| !is_leader || leader.term != metrics.current_term);
        let leader = is_leader.then(|| slot.get_or_insert_with(|| Leader::new(shard, metrics.current_term)));
        let claim = leader.and_then(|leader| leader.tend(&self.node, raft, metrics, roster));
        let reign = slot.as_ref().and_then(Leader::reign).cloned();
        self.node.shards.reigns[usize::from(shard.0)].send_if_modified(|published| {
            let is_same = published.as_ref().map(Arc::as_ptr) == reign.as_ref().map(Arc::as_ptr);
            *published = reign;
            !is_same
        });
        claim
    }

    async fn trim(&self, shard: ShardId, raft: &Raft, metrics: &Metrics) {
        let slowest = metrics.replication.iter().flatten().map(|(_, matched)| matched.map(|id| id.index)).min();
        let last = self.node.shards.store.with_replica(shard, |replica| {
            let surplus = replica.last_beyond(KEPT_BYTES)?;
            slowest.map_or(Some(surplus), |slowest| {
                slowest.min(Some(surplus)).max(replica.last_beyond(KEPT_FOR_FOLLOWER_BYTES))
            })
        });
        let Some(last) = last.filter(|&last| metrics.purged.is_none_or(|purged| purged.index < last)) else { return };
        // openraft purges only what a snapshot covers. A failure shows in the metrics.
        let _ = raft.trigger().purge_log(last).await;
        if metrics.snapshot.is_none_or(|snapshot| snapshot.index < last) {
            let _ = raft.trigger().snapshot().await;
        }
    }

    fn erase_if_moved(&mut self, shard: ShardId, metrics: &Metrics, roster: &Roster) {
        let is_elsewhere =
            |claim: &Claim| claim.view.term as u64 >= metrics.current_term && !claim.members.contains(&roster.me);
        let silence = metrics.last_leader_contact.map_or(self.started.elapsed(), crate::raft::age);
        if self.chore.is_none()
            && shard != ShardId::METADATA
            && metrics.last_applied.is_some()
            && silence > ABANDONED
            && roster.claim(shard).is_some_and(is_elsewhere)
            && !roster.target(shard).contains(&roster.me)
        {
            tracing::info!("shard {} has moved to other nodes, and its data here is removed", shard.0);
            let node = self.node.clone();
            self.chore = Some(tokio::spawn(async move { node.erase(shard).await }));
        }
    }

    /// Once the metadata shard serves, the list has all the voters, so the data shards start with all their replicas.
    fn found_data(&mut self, roster: &Roster) {
        let store = &self.node.shards.store;
        let is_committed = |claim: &Claim| claim.view.leader.is_some() && claim.members.contains(&roster.me);
        if self.chore.is_some()
            || roster.member(roster.me).is_none_or(|member| !member.founds_data)
            || !roster.claim(ShardId::METADATA).is_some_and(is_committed)
            || !self.node.is_applied_founder()
        {
            return;
        }
        let unfounded: Vec<_> =
            store.data_shards().filter(|&shard| !store.with_replica(shard, |replica| replica.is_used())).collect();
        if !unfounded.is_empty() {
            let node = self.node.clone();
            self.chore = Some(tokio::spawn(async move { node.refound(unfounded, 0).await }));
        }
    }

    fn publish(&self, roster: &Roster) {
        let (last, nodes) = (self.node.shards.view(), roster.nodes());
        let is_isolated = roster.is_isolated();
        let is_serving = |id: &i32| nodes.iter().any(|node| node.profile.id == *id && node.is_serving);
        let shard = |(shard, last): (ShardId, &ShardView)| {
            // The highest term is kept, so that clients never see an epoch fall.
            let mut view = match roster.claim(shard).filter(|claim| claim.view.term >= last.term) {
                Some(claim) => {
                    // The leader may still mean the former self of a node that has lost its disk.
                    let is_meant =
                        |id: &i32| roster.current.get(id).is_none_or(|(node, _)| claim.members.contains(node));
                    let in_sync = claim.view.in_sync.iter().copied().filter(is_meant).collect();
                    ShardView { in_sync, ..claim.view.clone() }
                }
                None => {
                    ShardView { leader: last.leader.filter(|&id| is_isolated && id != roster.me.id), ..last.clone() }
                }
            };
            view.leader = view.leader.filter(|id| shard == ShardId::METADATA || is_serving(id));
            view
        };
        let shards = self.node.shards.ids().zip(&last.shards).map(shard).collect();
        let view = View { cluster_id: last.cluster_id.clone(), nodes, shards };
        if view != *last {
            log_changes(&last, &view, roster.me.id);
            self.node.shards.view.send_replace(Arc::new(view));
        }
    }
}

fn log_changes(last: &View, view: &View, me: i32) {
    for node in &view.nodes {
        let id = node.profile.id;
        match (last.node(id).map(|last| last.state), node.state) {
            (Some(NodeState::Up | NodeState::Leaving), NodeState::Waiting) if id == me => {
                tracing::warn!("this node is no longer a member: stop it, or run `kohort cluster add-node {id}`");
            }
            (Some(before), now) if before != now && id != me => {
                tracing::info!("node {id} is {}", format!("{now:?}").to_lowercase())
            }
            _ => {}
        }
    }
    let led = |view: &View| {
        (0..).zip(&view.shards).filter(|(_, shard)| shard.leader == Some(me)).map(|(id, _)| id).collect::<Vec<u16>>()
    };
    if led(last) != led(view) {
        tracing::info!("node {me} leads shards {:?}", led(view));
    }
}
