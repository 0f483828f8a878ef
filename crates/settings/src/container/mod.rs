//! What Kafka's container images make of their variables and mounts: Apache's, Confluent's, Bitnami's and
//! wurstmeister's. Their files must work as they are, so one set of rules covers all four.

mod addresses;
mod mounts;
mod secrets;

use std::path::Path;

use crate::keys::*;
use crate::sources::Assignment;
use crate::{Origin, Problem, Sources, file};

/// Apache's image has this one unless it is given another.
const DEFAULT_CLUSTER_ID: &str = "5L6g3nShT-eMCtK--X86sw";

/// Variables for the images' scripts that ask nothing of Kohort.
#[rustfmt::skip]
const FOR_SCRIPTS: &[&str] = &[
    "enable.kraft", "skip.kraft.storage.init", "client.listener.name", "data.dirs", "debug", "security.protocol",
    "max.request.size", "max.partition.fetch.bytes", "schema.registry.url",
];

/// Compose makes a variable empty where its own is missing, and the images take these as unset then.
#[rustfmt::skip]
const UNSET_IF_EMPTY: &[&str] = &[
    "listeners", "advertised.listeners", "listener.security.protocol.map", "log.dirs", "log.dir", "node.id",
    "broker.id", "cluster.id",
];

/// The sources of a broker in a container, on their way to being plain settings.
struct Container<'a> {
    root: &'a Path,
    sources: Sources,
    from_file: Vec<Assignment>,
    is_bitnami: bool,
}

impl Sources {
    /// Adds the images' own variables, their files under `root`, and their defaults. It comes after the calls that
    /// set anything. `variable` reads one whose name does not start with `KAFKA_`.
    pub fn in_container(mut self, root: &Path, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Problem> {
        self.file = self.file.take().or_else(|| mounts::settings_file(root));
        let from_file = self.file.as_deref().map(file::read).transpose()?.unwrap_or_default();
        if let Some(value) = variable("CLUSTER_ID") {
            let origin = Origin::Variable("CLUSTER_ID".to_owned());
            self.variables.insert(0, Assignment { name: CLUSTER_ID.name().to_owned(), value, origin });
        }
        let is_bitnami = variable("ALLOW_PLAINTEXT_LISTENER").is_some();
        let mut container = Container { root, sources: self, from_file, is_bitnami };
        container.tidy_variables();
        container.topics();
        container.addresses()?;
        container.secrets()?;
        container.default(KOHORT_HTTP_LISTENER.name(), "0.0.0.0:9308");
        container.default(CLUSTER_ID.name(), DEFAULT_CLUSTER_ID);
        if container.value(LOG_DIR.name()).is_none() {
            container.default(LOG_DIRS.name(), mounts::data_dir(root).to_string_lossy());
        }
        Ok(container.sources)
    }
}

impl Container<'_> {
    fn tidy_variables(&mut self) {
        let variables = &mut self.sources.variables;
        variables.iter_mut().for_each(|variable| variable.name.make_ascii_lowercase());
        // The later of two wins, and Bitnami's prefix is the more deliberate.
        variables.sort_by_key(|variable| variable.name.starts_with("cfg."));
        for Assignment { name, .. } in variables.iter_mut() {
            if let Some(rest) = name.strip_prefix("cfg.") {
                self.is_bitnami = true;
                *name = rest.replace(".sasl.ssl.", ".sasl_ssl.").replace(".sasl.plaintext.", ".sasl_plaintext.");
            } else if name == "kraft.cluster.id" {
                *name = CLUSTER_ID.name().to_owned();
            }
        }
        variables.retain(|Assignment { name, value, .. }| {
            // Kubernetes describes a service named kafka in variables such as KAFKA_PORT=tcp://10.0.0.1:9092.
            let is_link = value.starts_with("tcp://") || name.starts_with("port.") || name.starts_with("service.");
            let is_unset = value.trim().is_empty() && UNSET_IF_EMPTY.contains(&name.as_str());
            !(is_link || is_unset || FOR_SCRIPTS.contains(&name.as_str()))
        });
    }

    /// wurstmeister's list has the form of ours, but a separator of the user's choice, so that a policy can be a list.
    fn topics(&mut self) {
        let separator = self.take_exact("create.topics.separator").map(|separator| separator.value);
        let Some(theirs) = self.take("create.topics") else { return };
        let separator = match separator.as_deref() {
            None | Some("") => ",",
            // How its manual writes a newline.
            Some(r"$'\n'") => "\n",
            Some(separator) => separator,
        };
        let items = theirs.value.split(|character| separator.contains(character));
        let items = items.map(|item| item.trim().replace(',', "+")).chain(self.value(KOHORT_TOPICS.name()));
        let value = items.filter(|item| !item.is_empty()).collect::<Vec<_>>().join(",");
        self.set(KOHORT_TOPICS.name(), value, &theirs.origin);
    }

    /// The value that will win for a setting, unless it is blank.
    fn value(&self, name: &str) -> Option<String> {
        let Sources { defaults, variables, flags, .. } = &self.sources;
        let mut all = defaults.iter().chain(&self.from_file).chain(variables).chain(flags);
        let last = all.rfind(|given| given.name.trim().eq_ignore_ascii_case(name))?;
        Some(last.value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// Removes a variable that is no setting, and gives it unless it is blank.
    fn take(&mut self, name: &str) -> Option<Assignment> {
        let taken = self.take_exact(name)?;
        Some(Assignment { value: taken.value.trim().to_owned(), ..taken }).filter(|taken| !taken.value.is_empty())
    }

    fn take_exact(&mut self, name: &str) -> Option<Assignment> {
        self.sources.variables.extract_if(.., |variable| variable.name == name).last()
    }

    /// Gives a setting the value that the variable at `origin` stands for.
    fn set(&mut self, name: &str, value: impl Into<String>, origin: &Origin) {
        self.sources.variables.push(Assignment { name: name.to_owned(), value: value.into(), origin: origin.clone() });
    }

    /// Gives a setting a value below every other layer.
    fn default(&mut self, name: &str, value: impl Into<String>) {
        self.sources.defaults.push(Assignment { name: name.to_owned(), value: value.into(), origin: Origin::Default });
    }
}
