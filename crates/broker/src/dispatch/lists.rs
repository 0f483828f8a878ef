//! What admin requests do with their lists.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use kafka_protocol::messages::TopicName;

use crate::metadata::{Catalog, Topic};
use crate::transactions::Place;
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

/// The partitions that a request names and that exist, or all of them if its list is null. They are in order.
pub fn selected<'a>(
    catalog: &Catalog,
    topics: Option<impl Iterator<Item = (&'a TopicName, &'a Vec<i32>)>>,
) -> Vec<(Arc<Topic>, Vec<Place>)> {
    let Some(topics) = topics else {
        return catalog.topics().into_iter().map(|topic| (topic.clone(), topic.places().collect())).collect();
    };
    let mut named = BTreeMap::<_, BTreeSet<_>>::new();
    topics.for_each(|(name, indexes)| named.entry(name).or_default().extend(indexes));
    let find = |(name, indexes): (&TopicName, BTreeSet<i32>)| {
        let topic = catalog.topic(name)?;
        let places = indexes.into_iter().filter_map(|index| topic.place(index)).collect();
        Some((topic, places))
    };
    named.into_iter().filter_map(find).collect()
}
