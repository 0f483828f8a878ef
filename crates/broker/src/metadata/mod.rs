//! Topics, configs, ACLs and producer ids. They are records in the metadata shard, which every node follows into memory.
//!
//! Any node drafts a change on what it has read, and the shard's leader appends it if nothing has come since.

mod acls;
mod advertised;
mod align;
mod change;
mod commit;
mod declare;
mod follow;
mod producer_ids;
mod records;
mod scram_users;
mod topic;

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::Arc;

pub use acls::MAX_CHANGED_ACLS;
pub use advertised::ADVERTISED_LOG_TARGET;
use bytes::Bytes;
pub use change::Change;
pub use commit::Call;
use dashmap::DashMap;
use foldhash::fast::RandomState;
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use kohort_cluster::Shards;
use kohort_log::{Partition, ShardId};
use kohort_settings::{GroupConfig, Overrides, Settings};
use parking_lot::{Mutex, RwLock};
pub use producer_ids::ProducerIds;
pub use records::{Owner, stored_topic};
use tokio::sync::watch;
pub use topic::{MAX_NAME_BYTES, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Topic, check_name, random_id};
use uuid::Uuid;

use crate::access::{Authorizer, Operation, Resource};

pub struct Catalog {
    pub shards: Arc<Shards>,
    pub authorizer: Authorizer,
    pub scram_users: scram_users::ScramUsers,
    by_name: DashMap<Bytes, Arc<Topic>, RandomState>,
    in_order: RwLock<BTreeMap<StrBytes, Arc<Topic>>>,
    by_id: DashMap<Uuid, Arc<Topic>, RandomState>,
    groups: DashMap<String, (Overrides, GroupConfig), RandomState>,
    /// With the broker configs that were altered since the start.
    settings: RwLock<Arc<Settings>>,
    /// Held while records are taken in, and while a change is drafted.
    books: Mutex<follow::Books>,
    /// The offset of the next record to take in.
    offset: watch::Sender<i64>,
    /// How many proposals to open and drop partitions are on their way.
    aligning: watch::Sender<usize>,
    /// This node's changes take turns, or they would only overtake each other.
    changing: tokio::sync::Mutex<()>,
}

impl Catalog {
    pub fn new(shards: Arc<Shards>, settings: &Settings) -> Arc<Self> {
        let (by_name, in_order, by_id, groups, books, offset, aligning, changing) = Default::default();
        let authorizer = Authorizer::new(settings);
        let settings = RwLock::new(Arc::new(settings.clone()));
        Arc::new(Self {
            shards,
            authorizer,
            scram_users: Default::default(),
            by_name,
            in_order,
            by_id,
            groups,
            settings,
            books,
            offset,
            aligning,
            changing,
        })
    }

    pub fn offset(&self) -> i64 {
        *self.offset.borrow()
    }

    pub fn topic(&self, name: &str) -> Option<Arc<Topic>> {
        self.by_name.get(name.as_bytes()).map(|topic| topic.clone())
    }

    pub fn topic_by_id(&self, id: Uuid) -> Option<Arc<Topic>> {
        self.by_id.get(&id).map(|topic| topic.clone())
    }

    /// Every topic, in order of name.
    pub fn topics(&self) -> Vec<Arc<Topic>> {
        self.in_order.read().values().cloned().collect()
    }

    /// The first `count` names from `first` on that are wanted, in order.
    pub fn names_from(&self, first: &str, count: usize, is_wanted: impl Fn(&str) -> bool) -> Vec<TopicName> {
        let in_order = self.in_order.read();
        let later = in_order.range::<[u8], _>((Bound::Included(first.as_bytes()), Bound::Unbounded));
        later.map(|(_, topic)| &topic.name).filter(|name| is_wanted(name)).take(count).cloned().collect()
    }

    /// How many topics are wanted, and those of them whose places in order of name are in `page`.
    pub fn page(&self, page: Range<usize>, is_wanted: impl Fn(&str) -> bool) -> (usize, Vec<Arc<Topic>>) {
        let (mut total, mut topics) = (0, Vec::new());
        for (_, topic) in self.in_order.read().iter().filter(|(name, _)| is_wanted(name)) {
            topics.extend(page.contains(&total).then(|| topic.clone()));
            total += 1;
        }
        (total, topics)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read().clone()
    }

    pub fn group_overrides(&self, group_id: &str) -> Overrides {
        self.groups.get(group_id).map(|group| group.0.clone()).unwrap_or_default()
    }

    pub fn configured_groups(&self) -> Vec<String> {
        self.groups.iter().map(|group| group.key().clone()).collect()
    }

    /// Where all this is stored.
    pub fn partition(&self) -> Option<Arc<Partition>> {
        self.shards.store.shard(ShardId::METADATA).partition(records::PARTITION)
    }
}

impl kohort_groups::Metadata for Catalog {
    fn topic(&self, name: &str) -> Option<kohort_groups::Topic> {
        let topic = self.by_name.get(name.as_bytes())?;
        Some(kohort_groups::Topic { id: topic.id, partitions: topic.partition_count() })
    }

    fn topic_name(&self, id: Uuid) -> Option<StrBytes> {
        self.by_id.get(&id).map(|topic| topic.name.0.clone())
    }

    fn topic_created_at_ms(&self, name: &str) -> Option<i64> {
        self.by_name.get(name.as_bytes()).map(|topic| topic.created_at_ms)
    }

    fn for_each_topic_name(&self, visit: &mut dyn FnMut(&str)) {
        // `visit` may look topics up, which must not happen under the map's lock.
        let names: Vec<_> = self.by_name.iter().map(|topic| topic.name.clone()).collect();
        names.iter().for_each(|name| visit(name));
    }

    fn may_describe(&self, principal: &str, client_host: &str, topic: &str) -> bool {
        let access =
            client_host.trim_start_matches('/').parse().map(|address| self.authorizer.access(principal, address));
        access.is_ok_and(|access| access.may(Operation::Describe, Resource::Topic, topic))
    }

    fn tells_hosts_apart(&self) -> bool {
        self.authorizer.is_on && self.authorizer.acls().topic_acls_with_hosts > 0
    }

    fn group_config(&self, group_id: &str) -> kohort_groups::GroupConfig {
        self.groups.get(group_id).map_or_else(Default::default, |group| kohort_groups::GroupConfig {
            session_timeout_ms: Some(group.1.session_timeout_ms),
            heartbeat_interval_ms: group.1.heartbeat_interval_ms,
        })
    }
}
