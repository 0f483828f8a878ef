//! What admin requests do with their lists.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use kafka_protocol::messages::TopicName;

use crate::wire::{ErrorCode, ResponseError};

/// The first item with each key, in order.
pub fn distinct<T, K: Hash + Eq>(mut items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut seen = HashSet::default();
    items.retain(|item| seen.insert(key(item)));
    items
}

/// Tells which keys of a list are there more than once. Kafka refuses every mention of those.
pub struct Repeats<K>(HashMap<K, usize>);

impl<K: Hash + Eq> Repeats<K> {
    pub fn count(keys: impl Iterator<Item = K>) -> Self {
        let mut counts = HashMap::default();
        keys.for_each(|key| *counts.entry(key).or_default() += 1);
        Self(counts)
    }

    pub fn check(&self, key: &K) -> Result<(), ErrorCode> {
        match self.0.get(key) {
            Some(2..) => Err(ErrorCode::new(ResponseError::InvalidRequest, "The request names this more than once.")),
            _ => Ok(()),
        }
    }
}

/// One outcome for each of `count` items, given what became of the change that they were drafted in.
pub fn outcomes<T>(change: Result<Vec<Result<T, ErrorCode>>, ErrorCode>, count: usize) -> Vec<Result<T, ErrorCode>> {
    change.unwrap_or_else(|error| (0..count).map(|_| Err(error.clone())).collect())
}

/// The partitions that a request names, or all of them if its list is null.
pub struct Selection<'a>(Option<HashSet<(&'a str, i32)>>);

impl<'a> Selection<'a> {
    pub fn new(topics: Option<impl Iterator<Item = (&'a TopicName, &'a Vec<i32>)>>) -> Self {
        Self(topics.map(|topics| {
            topics.flat_map(|(name, indexes)| indexes.iter().map(|&index| (name.as_str(), index))).collect()
        }))
    }

    pub fn has(&self, topic: &str, index: i32) -> bool {
        self.0.as_ref().is_none_or(|named| named.contains(&(topic, index)))
    }
}
