//! Making a change real: it is stored, new partitions are opened, it is published, and old partitions are dropped.
//!
//! In that order, no client hears of a partition that it cannot write to. After a crash in between, the next start
//! brings the partitions in line with what was stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::messages::TopicName;
use kohort_log::batch::Builder;
use kohort_log::{Command, ShardId};
use kohort_settings::{Overrides, keys};
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::change::{Books, Change};
use super::records::{self, Key, StoredTopic};
use super::topic::collision_key;
use super::{Catalog, Owner, Topic};
use crate::broker::Broker;
use crate::shards::WriteError;
use crate::wire::{ErrorCode, ResponseError};
use crate::{clock, shards};

impl Broker {
    /// Drafts a change with `draft` and, unless that is all that is wanted, commits it. Returns what `draft` did and
    /// whether it took effect.
    pub async fn change_metadata<T>(
        self: &Arc<Self>,
        timeout_ms: i32,
        validate_only: bool,
        draft: impl FnOnce(&mut Change) -> T,
    ) -> Result<T, ErrorCode> {
        let deadline = shards::deadline(timeout_ms);
        let timed_out = || ErrorCode::new(ResponseError::RequestTimedOut, "The change was not stored in time.");
        let mut change = timeout_at(deadline, self.catalog.begin()).await.map_err(|_| timed_out())?;
        let drafted = draft(&mut change);
        if validate_only || change.is_empty() || self.commit(change, deadline).await {
            Ok(drafted)
        } else {
            Err(timed_out())
        }
    }

    async fn commit(self: &Arc<Self>, change: Change, deadline: Instant) -> bool {
        let broker = self.clone();
        // In a task of its own, so that a client that goes away cannot leave it half done.
        let committed = tokio::spawn(async move {
            let changed = change.commit().await?;
            broker.coordinators.topics_changed(&changed);
            Ok::<_, WriteError>(())
        });
        matches!(timeout_at(deadline, committed).await, Ok(Ok(Ok(()))))
    }
}

impl Change {
    /// Returns the names of the topics that were created, grown or deleted.
    pub(super) async fn commit(mut self) -> Result<Vec<TopicName>, WriteError> {
        let catalog = &*self.catalog;
        self.store().await?;
        let books = &mut *self.books;
        books.next_producer_id = self.next_producer_id.unwrap_or(books.next_producer_id);
        if catalog.publish_configs(books, self.configs) {
            // A broker's configs are the defaults of every topic.
            let settings = catalog.settings();
            for topic in catalog.topics() {
                self.topics.entry(topic.id).or_insert(Some(topic));
            }
            for topic in self.topics.values_mut().flatten().map(Arc::make_mut) {
                topic.config = settings.topic_config(&topic.overrides);
            }
        }
        catalog.propose_all(self.topics.values().flatten().flat_map(|topic| catalog.openings(topic))).await?;

        let (mut changed, mut deleted) = (Vec::new(), Vec::new());
        for (id, topic) in self.topics {
            match (catalog.publish(books, id, topic.clone()), topic) {
                (Some(old), None) => {
                    tracing::info!("deleted topic {}", old.name.as_str());
                    changed.push(old.name.clone());
                    deleted.push(old);
                }
                (old, Some(new)) if old.as_ref().is_none_or(|old| old.shards.len() != new.shards.len()) => {
                    let verb = if old.is_some() { "grew" } else { "created" };
                    if !new.is_internal() {
                        tracing::info!("{verb} topic {}: partitions {}", new.name.as_str(), new.shards.len());
                    }
                    changed.push(new.name.clone());
                }
                _ => {}
            }
        }
        let places = deleted.iter().flat_map(|topic| topic.places());
        catalog.propose_all(places.map(|(shard, partition)| (shard, Command::Drop { partition }))).await?;
        Ok(changed)
    }

    async fn store(&self) -> Result<(), WriteError> {
        let mut batch = Builder::default();
        for (&id, topic) in &self.topics {
            let stored = topic.as_ref().map(|topic| StoredTopic {
                name: topic.name.to_string(),
                shards: topic.shards.clone(),
                overrides: topic.overrides.clone(),
            });
            records::put(&mut batch, &Key::Topic(id), stored.as_ref());
        }
        for (owner, overrides) in &self.configs {
            records::put(&mut batch, &Key::Configs(owner.clone()), Some(overrides).filter(|kept| !kept.is_empty()));
        }
        if let Some(next) = &self.next_producer_id {
            records::put(&mut batch, &Key::ProducerIds, Some(next));
        }
        let partition = records::PARTITION;
        let append = Command::Append { partition, batch: batch.finish(clock::wall_ms()) };
        let commands = [Command::Open { partition, rolling: records::ROLLING }, append];
        match self.catalog.shards.propose(ShardId::METADATA, &commands).applied().await?[..] {
            [Ok(_)] => Ok(()),
            _ => Err(WriteError::Refused),
        }
    }
}

impl Catalog {
    /// The commands that bring a topic's partitions in line with it.
    pub(super) fn openings(&self, topic: &Topic) -> impl Iterator<Item = (ShardId, Command<'static>)> {
        let rolling = topic.rolling();
        let places = topic.places();
        places
            .filter(move |&(shard, id)| {
                self.shards.get(shard).partition(id).is_none_or(|open| open.rolling() != rolling)
            })
            .map(move |(shard, partition)| (shard, Command::Open { partition, rolling }))
    }

    /// Proposes one entry for each shard that has commands, and waits for all of them.
    pub(super) fn propose_all<I: Iterator<Item = (ShardId, Command<'static>)>>(
        &self,
        commands: I,
    ) -> impl Future<Output = Result<(), WriteError>> + use<I> {
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        commands.for_each(|(shard, command)| entries.entry(shard).or_default().push(command));
        let proposals: Vec<_> = entries.iter().map(|(&shard, commands)| self.shards.propose(shard, commands)).collect();
        async {
            for proposal in proposals {
                proposal.applied().await?;
            }
            Ok(())
        }
    }

    /// Shows readers a topic, or that it is gone. Returns what they saw before.
    pub(super) fn publish(&self, books: &mut Books, id: Uuid, topic: Option<Arc<Topic>>) -> Option<Arc<Topic>> {
        let old = match topic {
            Some(topic) => {
                books.partitions += topic.shards.len();
                books.names.insert(collision_key(&topic.name), topic.clone());
                // By id first, since a client that has seen the name goes on to use the id.
                let old = self.by_id.insert(id, topic.clone());
                self.by_name.insert(topic.name.0.clone().into_bytes(), topic);
                old?
            }
            None => {
                let (_, old) = self.by_id.remove(&id)?;
                books.names.remove(&collision_key(&old.name));
                self.by_name.remove(old.name.as_bytes());
                old
            }
        };
        books.partitions -= old.shards.len();
        Some(old)
    }

    /// Returns whether the broker's settings changed.
    pub(super) fn publish_configs(&self, books: &mut Books, configs: BTreeMap<Owner, Overrides>) -> bool {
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
            *self.settings.write() = Arc::new(settings.with_broker_overrides(of(node), of(Owner::ClusterDefault)));
        }
        settings_changed
    }
}
