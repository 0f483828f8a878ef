//! The catalog at a start: read from its partition, with the partitions and the declared topics brought in line.

use std::collections::BTreeMap;
use std::sync::Arc;

use kohort_log::Command;
use kohort_settings::{Overrides, Settings, keys};
use parking_lot::RwLock;

use super::records::{Key, StoredTopic};
use super::{Catalog, OFFSETS_TOPIC, Topic};
use crate::Error;
use crate::shards::Shards;

impl Catalog {
    pub async fn load(
        shards: Arc<Shards>,
        settings: &Settings,
        declared: &[(String, i32)],
    ) -> Result<Arc<Self>, Error> {
        let (by_name, by_id, groups, books) = Default::default();
        let catalog = Self { shards, by_name, by_id, groups, settings: RwLock::new(Arc::new(settings.clone())), books };
        let catalog = Arc::new(catalog);
        catalog.read().await?;
        catalog.align_partitions().await?;
        catalog.declare(declared).await?;
        Ok(catalog)
    }

    async fn read(&self) -> Result<(), Error> {
        let books = &mut *self.books.lock().await;
        let Some(partition) = self.partition() else { return Ok(()) };
        let (mut topics, mut configs) = (BTreeMap::<_, Option<StoredTopic>>::new(), BTreeMap::new());
        partition.scan(|_, record| {
            match (postcard::from_bytes(record.key.unwrap_or_default())?, record.value) {
                (Key::Topic(id), value) => _ = topics.insert(id, value.map(postcard::from_bytes).transpose()?),
                (Key::Configs(owner), None) => _ = configs.remove(&owner),
                (Key::Configs(owner), Some(value)) => _ = configs.insert(owner, postcard::from_bytes(value)?),
                (Key::ProducerIds, value) => books.next_producer_id = postcard::from_bytes(value.unwrap_or_default())?,
            }
            Ok::<_, postcard::Error>(())
        })?;
        self.publish_configs(books, configs);
        let settings = self.settings();
        for (id, stored) in topics {
            let Some(StoredTopic { name, shards, overrides }) = stored else { continue };
            let config = settings.topic_config(&overrides);
            let name = kafka_protocol::messages::TopicName(name.into());
            self.publish(books, id, Some(Arc::new(Topic { id, name, shards, overrides, config })));
        }
        Ok(())
    }

    /// Finishes what a crash cut short, and applies settings that changed while the broker was down.
    async fn align_partitions(&self) -> Result<(), Error> {
        let topics = self.topics();
        let orphans = self.shards.store.data_shards().flat_map(|shard| {
            let ids = self.shards.get(shard).partitions().into_iter().map(|partition| partition.id());
            ids.filter(|id| !self.by_id.contains_key(&id.topic))
                .map(move |partition| (shard, Command::Drop { partition }))
        });
        Ok(self.propose_all(topics.iter().flat_map(|topic| self.openings(topic)).chain(orphans)).await?)
    }

    async fn declare(self: &Arc<Self>, declared: &[(String, i32)]) -> Result<(), Error> {
        let settings = self.settings();
        let mut change = self.begin().await;
        change.allowance = usize::MAX;
        let refused = |name: &str, error: crate::wire::ErrorCode| Error::Topic {
            name: name.to_owned(),
            reason: error.message.unwrap_or_default().to_string(),
        };

        let wanted = keys::OFFSETS_TOPIC_NUM_PARTITIONS;
        match self.topic(OFFSETS_TOPIC).map(|topic| topic.partition_count()) {
            None => {
                let segment_bytes = settings.get(keys::OFFSETS_TOPIC_SEGMENT_BYTES).to_string();
                let configs = [
                    ("cleanup.policy", "compact"),
                    ("compression.type", "producer"),
                    ("segment.bytes", &segment_bytes),
                ];
                let overrides = configs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
                let created = change.create_topic(OFFSETS_TOPIC, Some(settings.get(wanted)), Some(1), overrides);
                created.map_err(|error| refused(OFFSETS_TOPIC, error))?;
            }
            Some(kept) if kept != settings.get(wanted) && settings.is_set(wanted) => {
                tracing::warn!("{}", settings.problem(wanted, format!("{OFFSETS_TOPIC} keeps its {kept} partitions")));
            }
            Some(_) => {}
        }

        // A name that is declared twice takes its last count.
        for (name, partitions) in declared.iter().map(|(name, count)| (name, *count)).collect::<BTreeMap<_, _>>() {
            let outcome = match self.topic(name) {
                None => change.create_topic(name, Some(partitions), Some(1), Overrides::new()),
                Some(topic) if topic.partition_count() < partitions => change.grow_topic(&topic, partitions),
                Some(topic) => {
                    if topic.partition_count() > partitions {
                        tracing::warn!("topic {name} keeps its {} partitions", topic.partition_count());
                    }
                    Ok(topic)
                }
            };
            outcome.map_err(|error| refused(name, error))?;
        }
        if !change.is_empty() {
            change.commit().await?;
        }
        Ok(())
    }
}
