//! Hosts for the group coordinators: one for each partition of `__consumer_offsets`.

mod alarm;
mod clients;
mod config;
mod host;
mod written;

use std::sync::Arc;
use std::thread;

pub use host::Host;
use kafka_protocol::messages::TopicName;
use kohort_settings::keys;

use crate::metadata::Catalog;
use crate::shards::Shards;

/// Below this, loading is over before a thread has started.
const PARALLEL_LOAD_BYTES: u64 = 1 << 20;

pub struct Coordinators {
    hosts: Vec<Arc<Host>>,
    pub serves_consumer_protocol: bool,
    holds_replies: bool,
    evicts_on_disconnect: bool,
}

impl Coordinators {
    /// Loads every coordinator, so that the first request finds its own ready.
    pub fn load(shards: &Arc<Shards>, catalog: &Arc<Catalog>) -> kohort_log::Result<Self> {
        let settings = catalog.settings();
        let config = Arc::new(config::from(&settings));
        let offsets = catalog.offsets_topic();
        let host = |(shard, partition)| Host::new(shards.clone(), catalog.clone(), config.clone(), shard, partition);
        let hosts: Vec<_> = offsets.places().map(host).collect();

        let is_large = hosts.iter().map(|host| host.stored_bytes()).sum::<u64>() > PARALLEL_LOAD_BYTES;
        let threads = if is_large { thread::available_parallelism().map_or(1, usize::from) } else { 1 };
        let load_share = |share: usize| hosts.iter().skip(share).step_by(threads).try_for_each(|host| host.load());
        thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|share| scope.spawn(move || load_share(share))).collect();
            load_share(0)?;
            others
                .into_iter()
                .try_for_each(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        hosts.iter().for_each(|host| _ = tokio::spawn(alarm::keep_time(host.clone())));
        Ok(Self {
            hosts,
            serves_consumer_protocol: settings
                .get(keys::GROUP_COORDINATOR_REBALANCE_PROTOCOLS)
                .iter()
                .any(|name| name.eq_ignore_ascii_case("consumer")),
            holds_replies: settings.get(keys::KOHORT_HEARTBEAT_HOLD),
            evicts_on_disconnect: config.disconnect_grace_ms.is_some(),
        })
    }

    pub fn of(&self, group_id: &str) -> &Arc<Host> {
        &self.hosts[kohort_groups::partition_for(group_id, self.hosts.len() as i32) as usize]
    }

    pub fn all(&self) -> &[Arc<Host>] {
        &self.hosts
    }

    pub fn topics_changed(&self, names: &[TopicName]) {
        let names: Vec<_> = names.iter().map(|name| name.as_str()).collect();
        for host in self.hosts.iter().filter(|_| !names.is_empty()) {
            host.tell(|machine, step| machine.topics_changed(step, &names));
        }
    }

    /// Answers parked requests, and all later ones, with NOT_COORDINATOR.
    pub fn resign(&self) {
        self.hosts.iter().for_each(|host| host.resign());
    }
}
