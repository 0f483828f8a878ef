//! What admin requests do with a list that names something twice.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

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
