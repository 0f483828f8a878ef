//! The groups and topics that a request names. They are read only for a test's control.

use uuid::Uuid;

use super::{Call, Request};
use crate::broker::Broker;
use crate::wire::{Rationed, resource_types};

/// Each name once, in order.
#[derive(Default)]
pub struct Names {
    pub groups: Vec<String>,
    pub topics: Vec<String>,
}

/// Tells the collector of one kind of name in a request. `None` if it has no such names.
pub type Namer<R> = Option<fn(&R, &mut Collector)>;

pub struct Collector<'a> {
    pub broker: &'a Broker,
    names: Names,
}

impl Collector<'_> {
    pub fn group(&mut self, id: &str) {
        self.names.groups.extend((!id.is_empty()).then(|| id.to_owned()));
    }

    pub fn topic(&mut self, name: &str) {
        self.names.topics.extend((!name.is_empty()).then(|| name.to_owned()));
    }

    /// Later versions give an id in place of the name.
    pub fn topic_or_id(&mut self, name: &str, id: Uuid) {
        let known = self.broker.catalog.topic_by_id(id);
        self.topic(known.as_ref().map_or(name, |topic| topic.name.as_str()));
    }

    pub fn group_resource(&mut self, kind: i8, name: &str) {
        if kind == resource_types::GROUP {
            self.group(name);
        }
    }

    pub fn topic_resource(&mut self, kind: i8, name: &str) {
        if kind == resource_types::TOPIC {
            self.topic(name);
        }
    }
}

/// An API's [`Namer`]s, without the type of its request.
pub struct NameReader {
    pub has_groups: bool,
    pub has_topics: bool,
    collect: fn(Rationed, i16, &mut Collector),
}

impl NameReader {
    /// For the request that `_handle` takes.
    pub const fn of<'a, R: Request, Handling>(_handle: &impl FnOnce(Call<'a>, R) -> Handling) -> Self {
        Self { has_groups: R::GROUPS.is_some(), has_topics: R::TOPICS.is_some(), collect: collect::<R> }
    }
}

/// A request that cannot be read names nothing, and is refused when it is served.
fn collect<R: Request>(body: Rationed, version: i16, collector: &mut Collector) {
    if (R::GROUPS.is_some() || R::TOPICS.is_some())
        && let Ok(request) = R::read(body, version)
    {
        [R::GROUPS, R::TOPICS].into_iter().flatten().for_each(|namer| namer(&request, collector));
    }
}

impl Call<'_> {
    pub fn names(&self, body: Rationed) -> Names {
        let mut collector = Collector { broker: self.broker, names: Names::default() };
        (self.api.names.collect)(body, self.version, &mut collector);
        for names in [&mut collector.names.groups, &mut collector.names.topics] {
            names.sort_unstable();
            names.dedup();
            names.shrink_to_fit();
        }
        collector.names
    }
}
