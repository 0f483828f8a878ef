//! The settings of TLS and SASL. Any of them may be a secret, so they are kept apart from the table, where nothing
//! describes or prints them.

use std::collections::BTreeMap;
use std::fmt;

use crate::sources::Assignment;
use crate::{Origin, Settings};

const JAAS_FILE: &str = "java.security.auth.login.config";
const PREFIXES: [&str; 3] = ["ssl.", "sasl.", "listener.name."];
const NAMES: [&str; 3] = [JAAS_FILE, "kohort.add.scram", "principal.builder.class"];

#[derive(Clone, Default)]
pub(crate) struct Hidden(pub BTreeMap<String, String>);

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

pub(crate) fn is_setting(name: &str) -> bool {
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Kafka's containers name their JAAS file among Java's options.
pub(crate) fn jaas_file(variable: &str, value: &str) -> Option<Assignment> {
    let options = ["KAFKA_OPTS", "EXTRA_ARGS"].contains(&variable).then(|| value.split_whitespace())?;
    let path = options.rev().find_map(|option| {
        option.trim_matches(['"', '\'']).strip_prefix("-D")?.strip_prefix(JAAS_FILE)?.strip_prefix('=')
    })?;
    // A second `=` tells Java to read no other file.
    let value = path.trim_start_matches(['=', '"', '\'']).to_owned();
    Some(Assignment { name: JAAS_FILE.to_owned(), value, origin: Origin::Variable(variable.to_owned()) })
}

impl Settings {
    /// Each setting of TLS and SASL, secrets and all, with any listener's prefix still on its name.
    pub fn security(&self) -> impl Iterator<Item = (&str, &str)> {
        self.security.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
