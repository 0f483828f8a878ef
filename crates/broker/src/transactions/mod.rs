//! Hosts for the transaction coordinators: one for each partition of `__transaction_state`.
//!
//! That topic is created for the first transactional producer. Until then there are no hosts, and nothing runs.

mod calls;
mod enlist;
mod markers;
mod requests;
mod tenant;

use std::sync::{Arc, OnceLock};

pub use calls::Call;
pub use enlist::Enlistment;
use kohort_cluster::{Reign, Shards};
use kohort_log::ShardId;
use kohort_settings::keys;
use kohort_transactions::Config;
pub use markers::Place;
use tenant::Setup;
use tokio::sync::Mutex;

use crate::broker::Broker;
use crate::metadata::{Change, TRANSACTIONS_TOPIC};
use crate::wire::ResponseError;

pub type Host = crate::host::Host<tenant::Ids>;

pub struct Transactions {
    hosts: OnceLock<Vec<Arc<Host>>>,
    /// For each shard, the reign in which its coordinators were loaded. It stays locked while they load.
    offices: Vec<Mutex<Option<Arc<Reign>>>>,
}

impl Transactions {
    pub fn new(shards: &Shards) -> Self {
        Self { hosts: OnceLock::new(), offices: shards.ids().map(|_| Mutex::default()).collect() }
    }

    /// Those of other nodes too, which answer NOT_COORDINATOR.
    pub fn all(&self) -> &[Arc<Host>] {
        self.hosts.get().map_or(&[], Vec::as_slice)
    }

    pub async fn resign(&self, shard: ShardId) {
        let mut office = self.offices[usize::from(shard.0)].lock().await;
        *office = None;
        self.all().iter().filter(|host| host.shard == shard).for_each(|host| host.resign());
    }
}

impl Broker {
    /// `None` while there is no topic.
    fn transaction_hosts(self: &Arc<Self>) -> Option<&[Arc<Host>]> {
        if let Some(hosts) = self.transactions.hosts.get() {
            return Some(hosts);
        }
        let (topic, settings) = (self.catalog.topic(TRANSACTIONS_TOPIC)?, self.catalog.settings());
        let config = Config {
            max_timeout_ms: settings.get(keys::TRANSACTION_MAX_TIMEOUT_MS),
            id_expiration_ms: settings.get(keys::TRANSACTIONAL_ID_EXPIRATION_MS),
            ..Config::default()
        };
        let host = |(shard, partition)| Host::new(self.catalog.clone(), Setup::new(self, config), shard, partition);
        Some(self.transactions.hosts.get_or_init(|| topic.places().map(host).collect()))
    }

    /// Loads the shard's coordinators, unless that has been done in this reign. Returns false if the broker has failed.
    pub async fn load_transactions(self: &Arc<Self>, reign: &Arc<Reign>) -> bool {
        let at = usize::from(reign.shard.0);
        let is_done = |office: &Option<Arc<Reign>>, reign: &Arc<Reign>| {
            office.as_ref().is_some_and(|held| Arc::ptr_eq(held, reign)) || reign.is_over()
        };
        if self.transaction_hosts().is_none() || is_done(&*self.transactions.offices[at].lock().await, reign) {
            return true;
        }
        let (broker, reign) = (self.clone(), reign.clone());
        // In a task of its own, so that a request that is dropped leaves nothing half loaded.
        let loading = tokio::spawn(async move {
            broker.catalog.aligned().await;
            let mut office = broker.transactions.offices[at].lock().await;
            if !is_done(&office, &reign) {
                for host in broker.transactions.all().iter().filter(|host| host.shard == reign.shard) {
                    host.take_office(&reign).await.map_err(|error| broker.fail(error)).ok()?;
                }
                *office = Some(reign);
            }
            Some(())
        });
        matches!(loading.await, Ok(Some(())))
    }

    /// The host of a transactional id, wherever its shard is led. It is loaded if that is here.
    pub async fn transaction_host(self: &Arc<Self>, id: &str) -> Result<&Arc<Host>, ResponseError> {
        if self.transaction_hosts().is_none() {
            Box::pin(self.create_transactions_topic()).await;
        }
        let hosts = self.transaction_hosts().ok_or(ResponseError::CoordinatorNotAvailable)?;
        let host = &hosts[kohort_machine::partition_for(id, hosts.len() as i32) as usize];
        if let Some(reign) = self.leadership.reign(host.shard) {
            self.load_transactions(&reign).await;
        }
        Ok(host)
    }

    async fn create_transactions_topic(self: &Arc<Self>) {
        let settings = self.catalog.settings();
        let segment_bytes = settings.get(keys::TRANSACTION_STATE_LOG_SEGMENT_BYTES);
        let partitions = settings.get(keys::TRANSACTION_STATE_LOG_NUM_PARTITIONS);
        let create = |change: &mut Change| match self.catalog.topic(TRANSACTIONS_TOPIC) {
            None => change.create_internal_topic(TRANSACTIONS_TOPIC, partitions, "uncompressed", segment_bytes).err(),
            Some(_) => None,
        };
        if let Ok(Some(error)) = self.change_metadata(0, false, create).await {
            tracing::warn!("cannot create {TRANSACTIONS_TOPIC}: {}", error.message.unwrap_or_default());
        }
    }
}
