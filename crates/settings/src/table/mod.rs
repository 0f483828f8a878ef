//! The table of settings. A row holds a broker setting together with the topic or group config that overrides it.

mod inert;
pub mod keys;

use std::marker::PhantomData;

pub(crate) use inert::{IGNORED, INERT};
pub(crate) use keys::ACTED_ON;

use crate::Resource;
use crate::value::{Kind, Valid};

/// A setting that Kohort acts on, read as a `T` by [`Settings::get`](crate::Settings::get).
pub struct Key<T> {
    pub(crate) index: usize,
    read_as: PhantomData<fn() -> T>,
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

impl<T> Key<T> {
    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub(crate) fn row(self) -> &'static Row {
        &ACTED_ON[self.index]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub name: &'static str,
    /// False if `name` is only a topic or group config.
    pub on_broker: bool,
    pub topic_name: Option<&'static str>,
    pub group_name: Option<&'static str>,
    pub kind: Kind,
    pub default: Option<&'static str>,
    pub valid: Valid,
    /// The synonym that applies when this setting has no value, and how many of our units make one of its.
    pub fallback: Option<(&'static str, i64)>,
    /// Whether the broker setting can be altered while running. Topic and group configs always can.
    pub dynamic: bool,
    /// Described only when set.
    pub unlisted: bool,
    /// Empty if the setting has no effect.
    pub doc: &'static str,
}

const fn row(name: &'static str) -> Row {
    Row {
        name,
        on_broker: true,
        topic_name: None,
        group_name: None,
        kind: Kind::String,
        default: None,
        valid: Valid::Any,
        fallback: None,
        dynamic: false,
        unlisted: false,
        doc: "",
    }
}

impl Row {
    const fn default(self, text: &'static str) -> Self {
        Self { default: Some(text), ..self }
    }

    const fn min(self, min: i64) -> Self {
        self.between(min, i64::MAX)
    }

    const fn between(self, min: i64, max: i64) -> Self {
        Self { valid: Valid::Range(min, max), ..self }
    }

    const fn one_of(self, words: &'static [&'static str]) -> Self {
        Self { valid: Valid::OneOf(words), ..self }
    }

    const fn custom(self, allowed: &'static str, usual: fn(&str) -> Option<&str>) -> Self {
        Self { valid: Valid::Custom(allowed, usual), ..self }
    }

    const fn or(self, synonym: &'static str, scale: i64) -> Self {
        Self { fallback: Some((synonym, scale)), ..self }
    }

    const fn dynamic(self) -> Self {
        Self { dynamic: true, ..self }
    }

    const fn unlisted(self) -> Self {
        Self { unlisted: true, ..self }
    }

    /// Whatever a topic can override, the broker can change while running.
    const fn topic(self, name: &'static str) -> Self {
        Self { topic_name: Some(name), ..self.dynamic() }
    }

    const fn group(self, name: &'static str) -> Self {
        Self { group_name: Some(name), ..self }
    }

    const fn topic_only(self) -> Self {
        Self { on_broker: false, ..self.topic(self.name) }
    }

    const fn group_only(self) -> Self {
        Self { on_broker: false, ..self.group(self.name) }
    }

    /// What this row is called on a resource of that kind, if it applies there.
    pub fn name_on(&self, resource: Resource) -> Option<&'static str> {
        match resource {
            Resource::Topic => self.topic_name,
            Resource::Group => self.group_name,
            Resource::Broker | Resource::ClusterDefault => self.on_broker.then_some(self.name),
        }
    }

    /// This row, then each synonym that it falls back to.
    pub fn chain(&'static self) -> impl Iterator<Item = &'static Self> {
        std::iter::successors(Some(self), |row| find(Resource::Broker, row.fallback?.0))
    }

    pub fn documentation(&self) -> &'static str {
        if self.doc.is_empty() { "Accepted for Kafka's sake. It has no effect on Kohort." } else { self.doc.trim() }
    }
}

pub(crate) fn rows() -> impl Iterator<Item = &'static Row> {
    ACTED_ON.iter().chain(INERT)
}

pub(crate) fn find(resource: Resource, name: &str) -> Option<&'static Row> {
    rows().find(|row| row.name_on(resource) == Some(name))
}

/// Whether `name` is one of Kafka's that is accepted at the start and not kept.
pub(crate) fn is_ignored(name: &str) -> bool {
    IGNORED.iter().any(|pattern| pattern.strip_suffix('*').map_or(name == *pattern, |prefix| name.starts_with(prefix)))
}

/// The end of a message about an unknown name: what was probably meant, if anything is close.
pub(crate) fn suggestion(resource: Resource, unknown: &str) -> String {
    const MAX_COMPARED_BYTES: usize = 100;
    if unknown.len() > MAX_COMPARED_BYTES {
        return String::new();
    }
    let unknown = unknown.to_ascii_lowercase().replace(['_', '-'], ".");
    let unknown = unknown.trim_start_matches("kafka.").trim_start_matches("cfg.");
    let likeness = |name: &str| strsim::normalized_levenshtein(unknown, name);
    rows()
        .filter_map(|row| {
            // People also use a topic's name for the broker's setting, and the other way round.
            let names = [Some(row.name), row.topic_name, row.group_name].into_iter().flatten();
            Some((row.name_on(resource)?, names.map(likeness).fold(0.0, f64::max)))
        })
        .filter(|(_, likeness)| *likeness >= 0.6)
        .min_by(|a, b| b.1.total_cmp(&a.1))
        .map_or_else(String::new, |(name, _)| format!("; did you mean {name}?"))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::value::Case;

    #[test]
    fn defaults_are_valid_and_in_their_usual_spelling() {
        for (row, default) in rows().filter_map(|row| Some((row, row.default?))) {
            assert_eq!(row.parse(row.name, default, Case::Exact).as_deref(), Ok(default));
        }
    }

    #[test]
    fn names_are_unique_and_in_lower_case() {
        for resource in [Resource::Topic, Resource::Broker, Resource::Group] {
            let mut seen = HashSet::new();
            for name in rows().filter_map(|row| row.name_on(resource)) {
                assert!(seen.insert(name) && name == name.to_lowercase(), "{name}");
            }
        }
    }

    #[test]
    fn synonyms_and_unavailable_settings_are_in_the_table() {
        let synonyms = rows().filter_map(|row| Some(row.fallback?.0));
        for name in synonyms.chain(crate::checks::UNAVAILABLE.iter().map(|(name, _)| *name)) {
            assert!(find(Resource::Broker, name).is_some(), "{name}");
        }
    }

    #[test]
    fn every_key_can_be_read_when_nothing_is_set() {
        keys::read_all(&crate::Sources::new().load().unwrap());
    }
}
