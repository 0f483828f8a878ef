//! DescribeConfigs.

use std::borrow::Cow;

use crate::table::{self, Row};
use crate::{Kind, Overrides, Resource, Settings};

/// Where a value comes from. `source as i8` is the code in DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum Source {
    Topic = 1,
    DynamicBroker = 2,
    DynamicDefaultBroker = 3,
    /// The file, a variable or a flag.
    StaticBroker = 4,
    Default = 5,
    Group = 8,
}

/// One config of one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: Cow<'static, str>,
    pub value: Option<String>,
    pub source: Source,
    pub read_only: bool,
    pub sensitive: bool,
    pub kind: Kind,
    pub documentation: Option<&'static str>,
    /// Every value that could apply, the one in force first.
    pub synonyms: Vec<Synonym>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: Cow<'static, str>,
    pub value: Option<String>,
    pub source: Source,
}

fn synonym(name: &'static str, value: Option<impl Into<String>>, source: Source) -> Option<Synonym> {
    Some(Synonym { name: name.into(), value: Some(value?.into()), source })
}

impl Settings {
    /// A resource's configs, sorted by name. No `names` means all of them, and unknown ones are skipped.
    ///
    /// `overrides` are a topic's or a group's. A broker's come from [`Settings::with_broker_overrides`].
    pub fn describe(&self, resource: Resource, overrides: &Overrides, names: &[&str]) -> Vec<Entry> {
        let wanted = |name: &str| names.is_empty() || names.contains(&name);
        let mut entries: Vec<Entry> = table::rows()
            .filter_map(|row| self.entry(resource, overrides, row, row.name_on(resource).filter(|name| wanted(name))?))
            .collect();
        let node = (resource == Resource::Broker).then_some((&self.node_overrides, Source::DynamicBroker));
        let cluster = resource.is_broker().then_some((&self.cluster_overrides, Source::DynamicDefaultBroker));
        for (stored, source) in node.into_iter().chain(cluster) {
            let unknown = stored.keys().filter(|name| wanted(name) && table::find(resource, name).is_none());
            entries.extend(unknown.map(|name| unknown_entry(name, source)));
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|later, first| later.name == first.name);
        entries
    }

    fn entry(&self, resource: Resource, overrides: &Overrides, row: &'static Row, name: &'static str) -> Option<Entry> {
        let own = match resource {
            Resource::Topic => synonym(name, overrides.get(name), Source::Topic),
            Resource::Group => synonym(name, overrides.get(name), Source::Group),
            Resource::ClusterDefault => {
                Some(synonym(name, self.cluster_overrides.get(name), Source::DynamicDefaultBroker)?)
            }
            Resource::Broker => None,
        };
        let value = own.as_ref().and_then(|own| own.value.clone());
        let mut synonyms = Vec::from_iter(own);
        match resource {
            Resource::ClusterDefault => {}
            // Kafka lists a chain only if its first link has a value, even when a later one is in force.
            _ if row.on_broker && self.layers(row).next().is_some() => {
                synonyms.extend(row.chain().flat_map(|link| self.layers(link)));
            }
            Resource::Group => synonyms.extend(synonym(name, row.default, Source::Default)),
            Resource::Topic | Resource::Broker => {}
        }
        let source = synonyms.first().map_or(Source::Default, |first| first.source);
        let value = match resource {
            Resource::Broker => synonyms.first().and_then(|first| first.value.clone()),
            _ => value.or_else(|| self.resolve(row).map(Cow::into_owned)),
        };
        (!row.unlisted || source != Source::Default).then(|| Entry {
            name: name.into(),
            value,
            source,
            read_only: resource.is_broker() && !row.dynamic,
            sensitive: false,
            kind: row.kind,
            documentation: Some(row.documentation()),
            synonyms,
        })
    }

    /// The values that one broker setting has, strongest first.
    fn layers(&self, row: &'static Row) -> impl Iterator<Item = Synonym> {
        let name = row.name;
        [
            synonym(name, self.node_overrides.get(name), Source::DynamicBroker),
            synonym(name, self.cluster_overrides.get(name), Source::DynamicDefaultBroker),
            synonym(name, self.given.get(name).map(|given| &given.text), Source::StaticBroker),
            synonym(name, row.default, Source::Default),
        ]
        .into_iter()
        .flatten()
    }
}

/// Kafka lets any name be set on a broker, and treats those that it does not know as secrets.
fn unknown_entry(name: &str, source: Source) -> Entry {
    Entry {
        name: name.to_owned().into(),
        value: None,
        source,
        read_only: true,
        sensitive: true,
        kind: Kind::Unknown,
        documentation: None,
        synonyms: vec![Synonym { name: name.to_owned().into(), value: None, source }],
    }
}
