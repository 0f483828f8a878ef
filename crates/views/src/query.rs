//! What may be asked for, and why there may be no answer.

use serde::{Deserialize, Serialize};

use crate::{GroupList, GroupSummary, Health};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GroupQuery {
    /// Only those whose id or one of whose topics holds this text, in any letter case.
    pub search: Option<String>,
    pub health: Option<Health>,
    /// How many to skip.
    pub offset: Option<usize>,
    /// The most to give. By default, all.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TopicQuery {
    /// Only those whose name holds this text, in any letter case.
    pub search: Option<String>,
    /// How many to skip.
    pub offset: Option<usize>,
    /// The most to give. By default, all.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RecordQuery {
    /// By default, every partition.
    pub partition: Option<i32>,
    /// The most to give: 50 by default, and never more than 500.
    pub limit: Option<usize>,
}

/// Each with a sentence for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoView {
    BadQuery(String),
    Denied(String),
    NotFound(String),
    /// Asking again may help.
    Unavailable(String),
}

impl std::fmt::Display for NoView {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (Self::BadQuery(why) | Self::Denied(why) | Self::NotFound(why) | Self::Unavailable(why)) = self;
        formatter.write_str(why)
    }
}

impl std::error::Error for NoView {}

impl GroupQuery {
    pub fn page<'a>(&self, all: impl IntoIterator<Item = &'a GroupSummary>, is_partial: bool) -> GroupList {
        let matches = matcher(self.search.as_deref());
        let is_found = |group: &&GroupSummary| matches(&group.id) || group.topics.iter().any(|topic| matches(topic));
        let mut found: Vec<_> = all.into_iter().filter(is_found).collect();
        // A group that has just moved may be in two nodes' surveys.
        found.sort_unstable_by_key(|group| &group.id);
        found.dedup_by_key(|group| &group.id);
        found.sort_by_key(|group| std::cmp::Reverse(group.health));
        let count = |health| found.iter().filter(|group| group.health == health).count();
        let [healthy, warning, critical] = [Health::Healthy, Health::Warning, Health::Critical].map(count);
        found.retain(|group| self.health.is_none_or(|health| group.health == health));
        let page = found.iter().skip(self.offset.unwrap_or(0)).take(self.limit.unwrap_or(usize::MAX));
        let groups = page.map(|&group| group.clone()).collect();
        GroupList { groups, total: found.len(), healthy, warning, critical, is_partial }
    }
}

/// Whether a name holds the text that was searched for, in any letter case.
pub fn matcher(search: Option<&str>) -> impl Fn(&str) -> bool + use<> {
    let search = search.unwrap_or_default().trim().to_lowercase();
    move |name| search.is_empty() || name.to_lowercase().contains(&search)
}
