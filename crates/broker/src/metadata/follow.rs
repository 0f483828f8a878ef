//! Taking the metadata partition's records into memory, as they are applied.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kafka_protocol::messages::TopicName;
use kohort_cluster::Reign;
use kohort_log::{PartitionId, ShardId, Watcher};
use kohort_settings::{Overrides, keys};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::records::{Latest, StoredTopic};
use super::topic::collision_key;
use super::{Catalog, Owner, Topic};
use crate::access::{Acl, Resource};
use crate::broker::Broker;
use crate::groups::TopicChanges;

/// A partition that does not exist yet cannot be watched.
const POLL: Duration = Duration::from_millis(20);

/// What only changes need to know.
#[derive(Default)]
pub(super) struct Books {
    pub partitions: usize,
    /// Topics by their [`collision_key`].
    pub names: HashMap<String, Arc<Topic>>,
    /// Of the cluster default and of brokers.
    pub broker_overrides: BTreeMap<Owner, Overrides>,
    pub next_producer_id: i64,
    /// The data shards whose partitions this node keeps in line with the topics.
    pub reigns: BTreeMap<ShardId, Arc<Reign>>,
    rewrites: u64,
}

struct Bell(Notify);

impl Watcher for Bell {
    fn changed(&self, _: PartitionId) {
        self.0.notify_one();
    }
}

impl Broker {
    pub async fn follow_metadata(self: Arc<Self>) {
        let bell = Arc::new(Bell(Notify::new()));
        loop {
            let Some(partition) = self.catalog.partition() else {
                sleep(POLL).await;
                continue;
            };
            let seen = partition.bounds();
            self.catch_up();
            partition.watch(seen, &(bell.clone() as Arc<dyn Watcher>));
            bell.0.notified().await;
        }
    }

    /// Waits until the records before `offset` have been taken in.
    pub async fn reach_metadata(&self, offset: i64) {
        let mut offsets = self.catalog.offset.subscribe();
        loop {
            self.catch_up();
            if *offsets.borrow_and_update() >= offset {
                return;
            }
            let _ = timeout(POLL / 10, offsets.changed()).await;
        }
    }

    fn catch_up(&self) {
        match self.catalog.take_in() {
            Ok(changed) => self.coordinators.topics_changed(&changed),
            Err(error) => self.fail(error),
        }
    }
}

impl Catalog {
    fn take_in(&self) -> kohort_log::Result<TopicChanges> {
        let books = &mut *self.books.lock();
        let Some(partition) = self.partition() else { return Ok(TopicChanges::default()) };
        let (offset, rewrites) = (self.offset(), partition.rewrites());
        let is_rewritten = rewrites != books.rewrites;
        if partition.bounds().end == offset && !is_rewritten {
            return Ok(TopicChanges::default());
        }
        let mut latest = Latest::read(&partition, if is_rewritten { 0 } else { offset })?;
        if partition.rewrites() != rewrites {
            // It is read anew when the watcher hears of that.
            return Ok(TopicChanges::default());
        }
        books.rewrites = rewrites;
        if is_rewritten {
            // What the snapshot does not name was deleted.
            self.by_id.iter().for_each(|topic| _ = latest.topics.entry(topic.id).or_default());
            let owners =
                self.configured_groups().into_iter().map(Owner::Group).chain(books.broker_overrides.keys().cloned());
            owners.for_each(|owner| _ = latest.configs.entry(owner).or_default());
            self.authorizer.acls().all().for_each(|acl| _ = latest.acls.entry(Acl::clone(acl)).or_default());
        }
        books.next_producer_id = latest.next_producer_id.unwrap_or(books.next_producer_id);
        // Before the topics, so that none is seen without the ACLs that came ahead of it.
        let has_new_acls = self.authorizer.is_on && latest.acls.keys().any(|acl| acl.resource == Resource::Topic);
        self.authorizer.apply(latest.acls);
        self.scram_users.apply(latest.scram_users, is_rewritten);
        // A broker's configs are the defaults of every topic.
        let all = if self.publish_configs(books, latest.configs) { self.topics() } else { Vec::new() };
        let settings = self.settings();
        let mut topics: BTreeMap<_, _> = all.iter().map(|topic| (topic.id, Some(Topic::clone(topic)))).collect();
        topics.values_mut().flatten().for_each(|topic| topic.config = settings.topic_config(&topic.overrides));
        topics.extend(latest.topics.into_iter().map(|(id, stored)| {
            let live = |StoredTopic { name, shards, overrides, created_at_ms }| Topic {
                id,
                created_at_ms,
                name: TopicName(name.into()),
                shards,
                config: settings.topic_config(&overrides),
                overrides,
            };
            (id, stored.map(live))
        }));
        let changed = self.publish_topics(books, topics);
        self.offset.send_replace(latest.end);
        Ok(TopicChanges { has_new_acls, ..changed })
    }

    fn publish_topics(&self, books: &mut Books, topics: BTreeMap<Uuid, Option<Topic>>) -> TopicChanges {
        // Deletions go first, since a new topic may have the name of one.
        let (deleted, live): (Vec<_>, Vec<_>) = topics.into_iter().partition(|(_, topic)| topic.is_none());
        let deleted: Vec<_> = deleted.into_iter().filter_map(|(id, _)| self.publish(books, id, None)).collect();
        let live: Vec<_> = live.into_iter().filter_map(|(_, topic)| topic.map(Arc::new)).collect();
        self.align_changes(books, &live, &deleted);
        let mut created_or_grown = Vec::new();
        for topic in live {
            if self
                .publish(books, topic.id, Some(topic.clone()))
                .is_none_or(|old| old.shards.len() != topic.shards.len())
            {
                created_or_grown.push(topic.name.clone());
            }
        }
        let deleted = deleted.iter().map(|topic| topic.name.clone()).collect();
        TopicChanges { created_or_grown, deleted, has_new_acls: false }
    }

    /// Shows readers a topic, or that it is gone. Returns what they saw before.
    fn publish(&self, books: &mut Books, id: Uuid, topic: Option<Arc<Topic>>) -> Option<Arc<Topic>> {
        let old = match topic {
            Some(topic) => {
                books.partitions += topic.shards.len();
                books.names.insert(collision_key(&topic.name), topic.clone());
                // By id first, since a client that has seen the name goes on to use the id.
                let old = self.by_id.insert(id, topic.clone());
                self.by_name.insert(topic.name.0.clone().into_bytes(), topic.clone());
                self.in_order.write().insert(topic.name.0.clone(), topic);
                old?
            }
            None => {
                let (_, old) = self.by_id.remove(&id)?;
                books.names.remove(&collision_key(&old.name));
                self.in_order.write().remove(old.name.as_bytes());
                self.by_name.remove(old.name.as_bytes());
                old
            }
        };
        books.partitions -= old.shards.len();
        Some(old)
    }

    /// Returns whether the broker's settings changed.
    fn publish_configs(&self, books: &mut Books, configs: BTreeMap<Owner, Overrides>) -> bool {
        let settings = self.settings();
        let mut settings_changed = false;
        for (owner, overrides) in configs {
            match owner {
                Owner::Group(id) if overrides.is_empty() => _ = self.groups.remove(&id),
                Owner::Group(id) => {
                    let config = settings.group_config(&overrides);
                    self.groups.insert(id, (overrides, config));
                }
                owner => {
                    books.broker_overrides.insert(owner, overrides);
                    settings_changed = true;
                }
            }
        }
        if settings_changed {
            let none = Overrides::new();
            let of = |owner| books.broker_overrides.get(&owner).unwrap_or(&none);
            let node = Owner::Broker(settings.get(keys::NODE_ID));
            let altered = settings.with_broker_overrides(of(node), of(Owner::ClusterDefault));
            super::advertised::follow(&self.shards, &altered);
            *self.settings.write() = Arc::new(altered);
        }
        settings_changed
    }
}
