//! What can be waited for.
//!
//! The fields of an [`Until`] are those of its JSON, for the broker to read. Rust tests use its methods.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Filter;

/// A condition to wait for. All the parts that are given must hold at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[must_use]
#[non_exhaustive]
pub struct Until {
    /// The group that `members`, `committed` and `caught_up` are about.
    #[doc(hidden)]
    pub group: Option<String>,
    /// It is stable with this many members, and not between the two rounds of a cooperative rebalance.
    #[doc(hidden)]
    pub members: Option<usize>,
    /// It has committed this offset, or a later one.
    #[doc(hidden)]
    pub committed: Option<Offset>,
    /// It has committed past every record of the topics that it reads.
    #[doc(hidden)]
    pub caught_up: bool,
    /// Requests that match have arrived.
    #[doc(hidden)]
    pub seen: Option<Filter>,
    /// How many of them, 1 unless given.
    #[doc(hidden)]
    pub count: Option<usize>,
    /// 30,000 unless given.
    #[doc(hidden)]
    pub timeout_ms: Option<u64>,
}

/// An offset of a partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Offset {
    /// The topic's name.
    pub topic: String,
    /// The partition's number.
    pub partition: i32,
    /// That of the next record to read.
    pub offset: i64,
}

impl Until {
    /// The group is stable with this many members, and not between the two rounds of a cooperative rebalance.
    pub fn stable(group: impl Into<String>, members: usize) -> Self {
        Self { group: Some(group.into()), members: Some(members), ..Self::default() }
    }

    /// The group has committed this offset, or a later one.
    pub fn committed(group: impl Into<String>, topic: impl Into<String>, partition: i32, offset: i64) -> Self {
        let committed = Some(Offset { topic: topic.into(), partition, offset });
        Self { group: Some(group.into()), committed, ..Self::default() }
    }

    /// The group has committed past every record of the topics that it reads.
    pub fn caught_up(group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), caught_up: true, ..Self::default() }
    }

    /// This many requests that match have arrived, counting from the start or the last reset.
    pub fn seen(filter: Filter, count: usize) -> Self {
        Self { seen: Some(filter), count: Some(count), ..Self::default() }
    }

    /// Gives up after this long, and not after 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_ms: Some(super::millis(timeout)), ..self }
    }
}
