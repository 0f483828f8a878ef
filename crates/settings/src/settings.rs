//! The broker's settings, checked and ready to read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::problem::{Origin, Problem, quoted_value};
use crate::table::{self, ACTED_ON, Key, Row};
use crate::value::{Case, Typed};
use crate::{ClusterSettings, DeclaredTopic, Listener, Overrides, Resource, keys};

/// A value given at the start.
#[derive(Clone, Debug)]
pub(crate) struct Given {
    pub text: String,
    pub origin: Origin,
}

/// What [`Sources::load`](crate::Sources::load) found, and any broker configs altered since.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) given: BTreeMap<&'static str, Given>,
    pub(crate) node_overrides: Overrides,
    pub(crate) cluster_overrides: Overrides,
    /// The value in force for each row of `ACTED_ON`, so that reading one takes no search.
    in_force: Vec<Option<Cow<'static, str>>>,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) cluster: Option<ClusterSettings>,
    pub(crate) zookeeper: Option<Given>,
    pub(crate) topics: Vec<DeclaredTopic>,
    pub(crate) data_dir: PathBuf,
    pub(crate) security: crate::security::Hidden,
    pub(crate) warnings: Vec<Problem>,
}

impl Settings {
    pub(crate) fn new(given: BTreeMap<&'static str, Given>, warnings: Vec<Problem>) -> Self {
        let mut settings = Self {
            given,
            node_overrides: Overrides::new(),
            cluster_overrides: Overrides::new(),
            in_force: Vec::new(),
            listeners: Vec::new(),
            cluster: None,
            zookeeper: None,
            topics: Vec::new(),
            data_dir: PathBuf::new(),
            security: Default::default(),
            warnings,
        };
        settings.refresh();
        settings
    }

    /// These settings under the stored overrides of this broker and of the cluster default, in place of earlier ones.
    pub fn with_broker_overrides(&self, node: &Overrides, cluster: &Overrides) -> Self {
        // Another release may have stored what this one does not allow.
        let usable = |stored: &Overrides| {
            let allowed = |name, text| {
                table::find(Resource::Broker, name).is_none_or(|row| {
                    (row.dynamic || self.may_alter_advertised(name))
                        && row.parse(name, text, Case::Exact).is_ok_and(|usual| usual == text)
                })
            };
            stored
                .iter()
                .filter(|(name, text)| allowed(name, text))
                .map(|(name, text)| (name.clone(), text.clone()))
                .collect()
        };
        let mut settings = Self { node_overrides: usable(node), cluster_overrides: usable(cluster), ..self.clone() };
        settings.refresh();
        settings
    }

    /// The value in force, after synonyms and defaults. It costs an index and the parsing of a short string.
    pub fn get<T: Typed>(&self, key: Key<T>) -> T {
        T::read(self.text(key)).expect("values are checked against the table before they are kept")
    }

    /// Whether anyone set this very key, even to its default.
    pub fn is_set<T>(&self, key: Key<T>) -> bool {
        self.explicit(key.name()).is_some()
    }

    /// Where the key was set at the start.
    pub fn origin<T>(&self, key: Key<T>) -> &Origin {
        self.origin_of(key.row())
    }

    /// A complaint about a key, which names it, its value and where it was set. `why` follows a colon.
    pub fn problem<T>(&self, key: Key<T>, why: impl AsRef<str>) -> Problem {
        self.problem_with(key.row(), why.as_ref())
    }

    /// The listeners for clients, in the order given. A broker has at least one, and a node that is only a
    /// controller has none.
    pub fn listeners(&self) -> &[Listener] {
        &self.listeners
    }

    /// Has each listener that asked for any free port take the one that it was advertised with, for a restart.
    pub fn pin_ports(&mut self, advertised_ports: &[u16]) {
        for (listener, &port) in self.listeners.iter_mut().zip(advertised_ports) {
            if listener.bind_port == 0 && listener.advertised_port.is_none() {
                listener.bind_port = port;
            }
        }
    }

    /// `None` if `controller.quorum.voters` is empty.
    pub fn cluster(&self) -> Option<&ClusterSettings> {
        self.cluster.as_ref()
    }

    /// The principals in `super.users`.
    pub fn super_users(&self) -> Vec<String> {
        let listed = self.get(crate::keys::SUPER_USERS).unwrap_or_default();
        listed.split(';').map(str::trim).filter(|principal| !principal.is_empty()).map(str::to_owned).collect()
    }

    /// `kohort.topics`
    pub fn declared_topics(&self) -> &[DeclaredTopic] {
        &self.topics
    }

    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// The hosts in `max.connections.per.ip.overrides`, and their limits.
    pub fn connection_overrides(&self) -> Vec<(String, usize)> {
        crate::checks::connection_overrides(self).unwrap_or_default()
    }

    /// `queued.max.request.bytes` as it applies: always a limit, and never below `socket.request.max.bytes`.
    pub fn request_memory_bytes(&self) -> usize {
        let key = keys::QUEUED_MAX_REQUEST_BYTES;
        let bytes = Some(self.get(key)).filter(|bytes| *bytes > 0).or_else(|| i64::read(key.row().default));
        let bytes = bytes.unwrap_or_default().max(self.get(keys::SOCKET_REQUEST_MAX_BYTES).into());
        usize::try_from(bytes).unwrap_or(usize::MAX)
    }

    /// For the caller to log.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    pub(crate) fn text<T>(&self, key: Key<T>) -> Option<&str> {
        self.in_force[key.index].as_deref()
    }

    pub(crate) fn give<T>(&mut self, key: Key<T>, text: String, origin: Origin) {
        self.given.insert(key.name(), Given { text, origin });
        self.in_force[key.index] = self.resolve(key.row());
    }

    pub(crate) fn problem_with(&self, row: &'static Row, why: &str) -> Problem {
        let row = row.chain().find(|synonym| self.explicit(synonym.name).is_some()).unwrap_or(row);
        let value = quoted_value(&self.resolve(row).unwrap_or_default());
        Problem::new(self.origin_of(row), format!("Cannot use {value} for {}: {why}", row.name))
    }

    /// The value in force for any row.
    pub(crate) fn resolve(&self, row: &'static Row) -> Option<Cow<'static, str>> {
        if let Some(text) = self.explicit(row.name).filter(|_| row.on_broker) {
            return Some(text.to_owned().into());
        }
        let Some((synonym, scale)) = row.fallback else { return row.default.map(Cow::Borrowed) };
        let text = self.resolve(table::find(Resource::Broker, synonym)?)?;
        Some(match text.parse::<i64>() {
            // -1 means no limit, in any unit.
            Ok(number) if number > 0 && scale > 1 => number.saturating_mul(scale).to_string().into(),
            _ => text,
        })
    }

    fn explicit(&self, name: &str) -> Option<&str> {
        let altered = self.node_overrides.get(name).or_else(|| self.cluster_overrides.get(name));
        altered.or_else(|| self.given.get(name).map(|given| &given.text)).map(String::as_str)
    }

    fn origin_of(&self, row: &'static Row) -> &Origin {
        row.chain().find_map(|synonym| self.given.get(synonym.name)).map_or(&Origin::Default, |given| &given.origin)
    }

    fn refresh(&mut self) {
        self.in_force = ACTED_ON.iter().map(|row| self.resolve(row)).collect();
    }
}
