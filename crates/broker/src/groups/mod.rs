//! Hosts for the group coordinators: one for each partition of `__consumer_offsets`.

mod clients;
mod config;
mod history;
mod staging;
mod tenant;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use history::HISTORY_ID;
use kafka_protocol::messages::TopicName;
use kohort_cluster::Reign;
use kohort_groups::Config;
use kohort_log::ShardId;
use kohort_settings::{Settings, keys};
use kohort_views::Cause;
use parking_lot::Mutex;
pub use tenant::Waiter;

use crate::metadata::{Catalog, OFFSETS_TOPIC};

pub type Host = crate::host::Host<tenant::Groups>;

#[derive(Default)]
pub struct TopicChanges {
    pub created_or_grown: Vec<TopicName>,
    pub deleted: Vec<TopicName>,
    pub has_new_acls: bool,
}

/// What all the hosts have in common.
pub struct Shared {
    config: Arc<Config>,
    rebalances: Mutex<BTreeMap<Cause, u64>>,
    evictions: Mutex<BTreeMap<Cause, u64>>,
}

pub struct Coordinators {
    /// Set before the first client is served.
    hosts: OnceLock<Vec<Arc<Host>>>,
    shared: Arc<Shared>,
    pub serves_consumer_protocol: bool,
    holds_replies: bool,
}

impl Coordinators {
    pub fn new(settings: &Settings) -> Self {
        let protocols = settings.get(keys::GROUP_COORDINATOR_REBALANCE_PROTOCOLS);
        Self {
            hosts: OnceLock::new(),
            shared: Arc::new(Shared {
                config: Arc::new(config::from(settings)),
                rebalances: Mutex::default(),
                evictions: Mutex::default(),
            }),
            serves_consumer_protocol: protocols.iter().any(|name| name.eq_ignore_ascii_case("consumer")),
            holds_replies: settings.get(keys::KOHORT_HEARTBEAT_HOLD),
        }
    }

    /// Makes a host for each partition, once the topic is known.
    pub fn place(&self, catalog: &Arc<Catalog>) {
        let offsets = catalog.topic(OFFSETS_TOPIC).expect("it has been declared, and cannot be deleted");
        let host = |(shard, partition)| Host::new(catalog.clone(), self.shared.clone(), shard, partition);
        self.hosts.get_or_init(|| offsets.places().map(host).collect());
    }

    /// Loads the shard's coordinators. Clients are sent here only after that, so the first request finds its own ready.
    pub async fn load(&self, reign: &Arc<Reign>) -> kohort_log::Result<()> {
        for host in self.all().iter().filter(|host| host.shard == reign.shard) {
            host.take_office(reign).await?;
        }
        Ok(())
    }

    pub fn of(&self, group_id: &str) -> &Arc<Host> {
        &self.all()[kohort_groups::partition_for(group_id, self.all().len() as i32) as usize]
    }

    pub fn all(&self) -> &[Arc<Host>] {
        self.hosts.get().map_or(&[], Vec::as_slice)
    }

    /// Of the coordinators that are loaded here.
    pub fn group_count(&self) -> usize {
        let mut count = 0;
        self.all().iter().for_each(|host| host.tell(|machine, _| count += machine.group_count()));
        count
    }

    /// The rebalances that have ended on this node since it started.
    pub fn rebalance_counts(&self) -> Vec<(Cause, u64)> {
        let counts = self.shared.rebalances.lock();
        Cause::ALL.map(|cause| (cause, counts.get(&cause).copied().unwrap_or(0))).into()
    }

    /// The members that have lost their places on this node since it started.
    pub fn eviction_counts(&self) -> Vec<(Cause, u64)> {
        use Cause::*;
        let counts = self.shared.evictions.lock();
        let causes = [
            SessionTimeout,
            PollTimeout,
            RebalanceTimeout,
            SyncTimeout,
            ConnectionClosed,
            MemberRemoved,
            GroupTooLarge,
        ];
        causes.map(|cause| (cause, counts.get(&cause).copied().unwrap_or(0))).into()
    }

    pub fn topics_changed(&self, changes: &TopicChanges) {
        let [live, deleted] = [&changes.created_or_grown, &changes.deleted]
            .map(|names| names.iter().map(|name| name.as_str()).collect::<Vec<_>>());
        for host in self.all().iter().filter(|_| !live.is_empty() || !deleted.is_empty() || changes.has_new_acls) {
            host.tell(|machine, step| machine.topics_changed(step, &live, &deleted));
        }
    }

    /// Answers the parked requests of the shard's groups, and all later ones, with NOT_COORDINATOR.
    pub fn resign(&self, shard: ShardId) {
        self.all().iter().filter(|host| host.shard == shard).for_each(|host| host.resign());
    }
}
