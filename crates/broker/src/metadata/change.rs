//! A change to the metadata while it is drafted: each step is checked against the catalog and the steps before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use kafka_protocol::messages::BrokerId;
use kohort_cluster::View;
use kohort_log::ShardId;
use kohort_settings::{Overrides, keys};
use uuid::Uuid;

use super::follow::Books;
use super::topic::{RESERVED_NAMES, collision_key};
use super::{Catalog, Owner, Topic, check_name, random_id};
use crate::access::Acl;
use crate::wire::{self, ErrorCode, ResponseError};

/// The most partitions that one request may add, as on Kafka.
pub const MAX_NEW_PARTITIONS: usize = 10_000;
/// The most partitions in all. An empty one takes about half a kilobyte of memory.
const MAX_PARTITIONS: usize = 1_000_000;
/// The most groups with configs of their own.
const MAX_CONFIGURED_GROUPS: usize = 100_000;

/// Dropping it changes nothing, which is how `validate_only` works.
pub struct Change<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) books: &'a Books,
    view: Arc<View>,
    /// `None` deletes the topic.
    pub(super) topics: BTreeMap<Uuid, Option<Arc<Topic>>>,
    pub(super) configs: BTreeMap<Owner, Overrides>,
    pub(super) next_producer_id: Option<i64>,
    pub(super) scram_users: super::scram_users::Changes,
    /// `false` deletes the ACL.
    pub(super) acls: BTreeMap<Acl, bool>,
    /// How many ACLs the filters so far have selected, with repeats.
    pub(super) listed_acls: usize,
    new_names: HashMap<String, Arc<Topic>>,
    new_partitions: usize,
    /// The most for `new_partitions`.
    pub(super) allowance: usize,
}

impl<'a> Change<'a> {
    pub(super) fn new(catalog: &'a Catalog, books: &'a Books) -> Self {
        Self {
            catalog,
            books,
            view: catalog.shards.view(),
            topics: BTreeMap::new(),
            configs: BTreeMap::new(),
            next_producer_id: None,
            scram_users: BTreeMap::new(),
            acls: BTreeMap::new(),
            listed_acls: 0,
            new_names: HashMap::default(),
            new_partitions: 0,
            allowance: MAX_NEW_PARTITIONS,
        }
    }

    /// Whether a topic of this name could be created.
    pub fn check_new_name(&self, name: &str) -> Result<(), ErrorCode> {
        check_name(name)?;
        if RESERVED_NAMES.contains(&collision_key(name).as_str()) && self.catalog.topic(name).is_none() {
            return Err(ErrorCode::new(ResponseError::InvalidRequest, format!("The name {name} is reserved.")));
        }
        let key = collision_key(name);
        match self.books.names.get(&key).or(self.new_names.get(&key)).map(|topic| topic.name.as_str()) {
            None => Ok(()),
            Some(taken) if taken == name => {
                Err(ErrorCode::new(ResponseError::TopicAlreadyExists, format!("Topic '{name}' already exists.")))
            }
            Some(taken) => Err(ErrorCode::new(
                ResponseError::InvalidTopicException,
                format!("Topic '{name}' collides with '{taken}': names may not differ only in '.' and '_'."),
            )),
        }
    }

    /// `None` stands for the broker's default. `assignments` are empty, or name the replicas of each partition.
    pub fn create_topic(
        &mut self,
        name: &str,
        partitions: Option<i32>,
        replication_factor: Option<i32>,
        overrides: Overrides,
        assignments: &[&[BrokerId]],
    ) -> Result<Arc<Topic>, ErrorCode> {
        self.check_new_name(name)?;
        let settings = self.catalog.settings();
        let partitions = partitions.unwrap_or_else(|| settings.get(keys::NUM_PARTITIONS));
        let factor = replication_factor.unwrap_or_else(|| settings.get(keys::DEFAULT_REPLICATION_FACTOR));
        // A smaller factor is raised: every partition has the replicas of its shard.
        let brokers = self.view.brokers().count().max(1);
        if factor < 1 || factor as usize > brokers && !settings.get(keys::KOHORT_ANY_REPLICATION_FACTOR) {
            let message = format!(
                "The replication factor must be from 1 to the number of brokers, {brokers}, and {factor} is not."
            );
            return Err(ErrorCode::new(ResponseError::InvalidReplicationFactor, message));
        }
        self.add_topic(name, partitions, overrides, assignments)
    }

    /// For a coordinator's topic, which no client may create.
    pub fn create_internal_topic(
        &mut self,
        name: &str,
        partitions: i32,
        compression: &str,
        segment_bytes: impl ToString,
    ) -> Result<Arc<Topic>, ErrorCode> {
        let segment_bytes = segment_bytes.to_string();
        let configs =
            [("cleanup.policy", "compact"), ("compression.type", compression), ("segment.bytes", &segment_bytes)];
        self.add_topic(name, partitions, configs.map(|(name, value)| (name.to_owned(), value.to_owned())).into(), &[])
    }

    fn add_topic(
        &mut self,
        name: &str,
        partitions: i32,
        overrides: Overrides,
        assignments: &[&[BrokerId]],
    ) -> Result<Arc<Topic>, ErrorCode> {
        let config = self.catalog.settings().topic_config(&overrides);
        let (name_kept, created_at_ms) = (wire::text(name).into(), crate::clock::wall_ms());
        let empty = Topic { id: random_id(), name: name_kept, created_at_ms, shards: Vec::new(), overrides, config };
        let topic = self.grow_topic(&empty, partitions, assignments)?;
        self.new_names.insert(collision_key(name), topic.clone());
        Ok(topic)
    }

    pub fn grow_topic(
        &mut self,
        topic: &Topic,
        partitions: i32,
        assignments: &[&[BrokerId]],
    ) -> Result<Arc<Topic>, ErrorCode> {
        let held = topic.partition_count();
        if partitions <= held {
            let message = format!("The number of partitions must be more than {held}, and {partitions} is not.");
            return Err(ErrorCode::new(ResponseError::InvalidPartitions, message));
        }
        if topic.is_internal() && held > 0 {
            return Err(ErrorCode::new(
                ResponseError::InvalidPartitions,
                "Growing this topic would lose its coordinators' state.",
            ));
        }
        let (first, added) = (self.books.partitions + self.new_partitions, (partitions - held) as usize);
        if self.new_partitions + added > self.allowance || first + added > MAX_PARTITIONS {
            let message = format!("A request may add {MAX_NEW_PARTITIONS} partitions, up to {MAX_PARTITIONS} in all.");
            return Err(ErrorCode::new(ResponseError::PolicyViolation, message));
        }
        assignments.iter().try_for_each(|replicas| self.check_replicas(replicas, assignments[0].len()))?;
        self.check_room()?;
        self.new_partitions += added;
        let mut topic = topic.clone();
        topic
            .shards
            .extend((0..added).map(|at| self.shard_for(first + at, assignments.get(at).map(|replicas| *replicas[0]))));
        Ok(self.put(topic))
    }

    /// Each partition goes to the shard after the last one's, so that small topics spread too. One that was assigned
    /// takes its turn among the shards that its first replica prefers to lead.
    fn shard_for(&self, turn: usize, leader: Option<i32>) -> ShardId {
        let data_shards = self.view.shards.len() - 1;
        let preferred =
            |shard: &usize| leader.is_some() && self.view.shards[*shard].replicas.first() == leader.as_ref();
        let choices: Vec<_> = (1..=data_shards).filter(preferred).collect();
        ShardId(if choices.is_empty() { 1 + turn % data_shards } else { choices[turn % choices.len()] } as u16)
    }

    fn check_replicas(&self, replicas: &[BrokerId], count: usize) -> Result<(), ErrorCode> {
        let named = self.view.brokers().filter(|broker| replicas.contains(&broker.profile.id.into())).count();
        if named == replicas.len() && named == count && named > 0 {
            return Ok(());
        }
        let brokers: Vec<_> = self.view.brokers().map(|broker| broker.profile.id).collect();
        let message = format!("Each partition must name the same number of different brokers, from {brokers:?}.");
        Err(ErrorCode::new(ResponseError::InvalidReplicaAssignment, message))
    }

    pub fn delete_topic(&mut self, topic: &Topic) -> Result<(), ErrorCode> {
        if topic.is_internal() {
            return Err(ErrorCode::new(
                ResponseError::InvalidRequest,
                "Deleting this topic would lose its coordinators' state.",
            ));
        }
        self.topics.insert(topic.id, None);
        Ok(())
    }

    /// Deletes every topic but the internal ones, and every config of a broker or a group.
    pub fn clear(&mut self) {
        self.topics
            .extend(self.catalog.topics().iter().filter(|topic| !topic.is_internal()).map(|topic| (topic.id, None)));
        let groups = self.catalog.configured_groups().into_iter().map(Owner::Group);
        self.configs
            .extend(groups.chain(self.books.broker_overrides.keys().cloned()).map(|owner| (owner, Overrides::new())));
    }

    pub fn configure_topic(&mut self, topic: &Topic, overrides: Overrides) -> Result<(), ErrorCode> {
        let config = self.catalog.settings().topic_config(&overrides);
        if topic.is_internal() && (config.delete || !config.compact) {
            let message = "This topic must keep cleanup.policy=compact, or its coordinators would lose their state.";
            return Err(ErrorCode::new(ResponseError::InvalidConfig, message));
        }
        self.put(Topic { overrides, config, ..topic.clone() });
        Ok(())
    }

    pub fn overrides(&self, owner: &Owner) -> Overrides {
        match owner {
            Owner::Group(id) => self.catalog.group_overrides(id),
            _ => self.books.broker_overrides.get(owner).cloned().unwrap_or_default(),
        }
    }

    pub fn configure(&mut self, owner: Owner, overrides: Overrides) -> Result<(), ErrorCode> {
        let is_new_group = matches!(&owner, Owner::Group(id) if !self.catalog.groups.contains_key(id));
        if is_new_group && self.catalog.groups.len() + self.configs.len() >= MAX_CONFIGURED_GROUPS {
            let message = format!("At most {MAX_CONFIGURED_GROUPS} groups may have configs of their own.");
            return Err(ErrorCode::new(ResponseError::PolicyViolation, message));
        }
        self.configs.insert(owner, overrides);
        Ok(())
    }

    fn put(&mut self, topic: Topic) -> Arc<Topic> {
        let topic = Arc::new(topic);
        self.topics.insert(topic.id, Some(topic.clone()));
        topic
    }

    /// Topics declared at the start are let through, so that a broker on a full disk still starts.
    fn check_room(&self) -> Result<(), ErrorCode> {
        if self.allowance > MAX_NEW_PARTITIONS || self.catalog.shards.store.has_room_for(0) {
            return Ok(());
        }
        Err(ErrorCode::new(ResponseError::KafkaStorageError, "The broker's disk is full."))
    }
}
