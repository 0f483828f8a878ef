//! Gathers settings from their three layers: flags over variables over the file.

mod slips;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::PathBuf;

use self::slips::{is_blank, unknown, well_formed};
use crate::problem::{Origin, Problem};
use crate::settings::{Given, Settings};
use crate::value::Case;
use crate::{Resource, checks, cluster, file, keys, listeners, security, table, topics};

/// What follows `KAFKA_` in the variables that Kafka's scripts and images keep for themselves.
#[rustfmt::skip]
const NOT_SETTINGS: &[&str] = &[
    "VERSION", "HOME", "OPTS", "HEAP_OPTS", "JMX_OPTS", "JMX_HOSTNAME", "JVM_PERFORMANCE_OPTS", "GC_LOG_OPTS",
    "LOG4J_OPTS", "LOG4J_ROOT_LOGLEVEL", "LOG4J_LOGGERS", "TOOLS_LOG4J_LOGLEVEL",
];

/// Past this many, unknown names are still reported, but not compared with every known one.
const MAX_SUGGESTIONS: usize = 100;

/// One `name=value`, as it was written.
#[derive(Clone)]
pub(crate) struct Assignment {
    pub name: String,
    pub value: String,
    pub origin: Origin,
}

/// Where settings come from. The order of the calls matters only within a layer, where the last value wins.
#[derive(Clone, Default)]
pub struct Sources {
    /// A container's, and those that suit tests: below the file.
    pub(crate) defaults: Vec<Assignment>,
    pub(crate) file: Option<PathBuf>,
    pub(crate) variables: Vec<Assignment>,
    pub(crate) flags: Vec<Assignment>,
    pub(crate) port: Option<u16>,
    data_dir: Option<PathBuf>,
}

impl Sources {
    pub fn new() -> Self {
        Self::default()
    }

    /// A `server.properties`, which [`load`](Self::load) reads.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.file = Some(path.into());
        self
    }

    /// Takes the `KAFKA_*` and `KOHORT_*` variables out of an environment such as `std::env::vars_os()`.
    pub fn variables(mut self, all: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        for (variable, value) in all {
            let variable = variable.as_ref().to_string_lossy();
            self.variables.extend(security::jaas_file(&variable, &value.as_ref().to_string_lossy()));
            let dotted = |name: &str| name.replace('_', ".").replace("...", "-").replace("..", "_");
            // Other variables of Kohort's are for its other commands.
            let is_ours = |name: &String| table::find(Resource::Broker, name).is_some() || security::is_setting(name);
            let ours = || variable.starts_with("KOHORT_").then(|| dotted(&variable).to_ascii_lowercase());
            let kafkas = variable.strip_prefix("KAFKA_").filter(|rest| !NOT_SETTINGS.contains(rest));
            if let Some(name) = kafkas.map(dotted).or_else(|| ours().filter(is_ours)) {
                self.variables.push(Assignment {
                    name,
                    value: value.as_ref().to_string_lossy().into_owned(),
                    origin: Origin::Variable(variable.into_owned()),
                });
            }
        }
        self
    }

    /// A setting from the program that embeds the broker.
    pub fn set(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.flag(name.into(), value.into(), "set in code")
    }

    /// A default in place of the table's, which every layer overrides.
    pub fn fallback(mut self, name: &str, value: &str) -> Self {
        self.defaults.push(Assignment { name: name.into(), value: value.into(), origin: Origin::Flag("a default") });
        self
    }

    /// A setting from `--override name=value`.
    pub fn override_flag(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.flag(name.into(), value.into(), "--override")
    }

    /// A setting from a flag of its own, which errors then name.
    pub fn flag(mut self, name: String, value: String, flag: &'static str) -> Self {
        self.flags.push(Assignment { name, value, origin: Origin::Flag(flag) });
        self
    }

    /// Moves the first client listener to this port, and its advertised port too if the two were equal.
    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// The data directory, whatever `log.dirs` and `log.dir` say.
    pub fn data_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.data_dir = Some(path.into());
        self
    }

    /// Reads and checks everything. What does not stop the start is in [`Settings::warnings`].
    pub fn load(&self) -> Result<Settings, Problem> {
        let from_file = self.file.as_deref().map(file::read).transpose()?.unwrap_or_default();
        let (mut latest, mut warnings, mut hidden) = (BTreeMap::new(), Vec::new(), BTreeMap::new());
        let mut zookeeper = None;
        for assignment in self.defaults.iter().chain(&from_file).chain(&self.variables).chain(&self.flags) {
            let name = assignment.name.trim_matches(is_blank).to_ascii_lowercase();
            if name == "zookeeper.connect" {
                zookeeper = Some(Given { text: assignment.value.trim().to_owned(), origin: assignment.origin.clone() });
            }
            if security::is_setting(&name) {
                // Two spellings of a name must be one entry, or the lower layer's could win.
                hidden.insert(name.replace(['_', '-'], "."), assignment.value.trim_matches(is_blank).to_owned());
            }
            if let Some(row) = table::find(Resource::Broker, &name) {
                latest.insert(row.name, (row, assignment));
            } else if !(table::is_ignored(&name)
                || security::is_setting(&name)
                || name.is_empty() && assignment.value.trim().is_empty())
            {
                warnings.push(unknown(&name, assignment, warnings.len() < MAX_SUGGESTIONS)?);
            }
        }

        // Only the winning value is checked, so that a flag can get past a file's mistake.
        let mut given = BTreeMap::new();
        for (name, (row, Assignment { value, origin, .. })) in latest {
            let value = value.trim_matches(is_blank);
            let text = well_formed(name, value, origin).and_then(|()| row.parse(name, value, Case::Any));
            given.insert(name, Given { text: text.map_err(|why| Problem::new(origin, why))?, origin: origin.clone() });
        }
        if let Some(path) = &self.data_dir {
            let text = path.to_string_lossy().into_owned();
            given.insert(keys::LOG_DIRS.name(), Given { text, origin: Origin::Flag("--data-dir") });
        }
        drop_outranked_synonyms(&mut given, &mut warnings);
        unite_ids(&mut given)?;

        let mut settings = Settings::new(given, warnings);
        settings.security.0 = hidden;
        settings.data_dir = checks::data_dir(&settings, self.data_dir.as_deref())?;
        checks::at_start(&settings)?;
        (settings.zookeeper, settings.topics) = (zookeeper, topics::read(&settings)?);
        let cluster = cluster::read(&settings)?;
        listeners::resolve(&mut settings, self.port)?;
        settings.cluster = cluster.map(|cluster| cluster::add_listeners(&settings, cluster)).transpose()?;
        Ok(settings)
    }
}

/// Kafka prefers `log.retention.ms` to `log.retention.hours` wherever each was set. Here the layer comes first.
fn drop_outranked_synonyms(given: &mut BTreeMap<&'static str, Given>, warnings: &mut Vec<Problem>) {
    for row in table::rows().filter(|row| row.fallback.is_some()) {
        let layer = |name| given.get(name).map(|given: &Given| given.origin.layer());
        if let Some(winner) = row.chain().find(|synonym| layer(synonym.name) > layer(row.name))
            && let Some(loser) = given.remove(row.name)
        {
            let message = format!("{} gives way to {} from {}", row.name, winner.name, given[winner.name].origin);
            warnings.push(Problem::new(&loser.origin, message));
        }
    }
}

/// `node.id` and `broker.id` are one setting.
fn unite_ids(given: &mut BTreeMap<&'static str, Given>) -> Result<(), Problem> {
    let names = [keys::NODE_ID.name(), keys::BROKER_ID.name()];
    let [node, broker] = names.map(|name| given.remove(name).filter(|id| id.text != "-1"));
    if let (Some(node), Some(broker)) = (&node, &broker)
        && node.text != broker.text
        && node.origin.layer() == broker.origin.layer()
    {
        let message = format!("broker.id is {}, but must equal node.id, {} ({})", broker.text, node.text, node.origin);
        return Err(Problem::new(&broker.origin, message));
    }
    if let Some(id) = broker.into_iter().chain(node).max_by_key(|id| id.origin.layer()) {
        given.extend(names.map(|name| (name, id.clone())));
    }
    Ok(())
}
