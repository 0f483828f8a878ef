//! Which security protocol each listener speaks.

use std::collections::HashMap;

use super::is_controller_name;
use crate::keys::{CONTROLLER_LISTENER_NAMES, LISTENER_SECURITY_PROTOCOL_MAP, LISTENERS};
use crate::problem::{Problem, quoted};
use crate::value::items;
use crate::{Key, Settings};

const PROTOCOLS: [&str; 4] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

impl Settings {
    /// `PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`, for a listener's name in upper case.
    pub fn protocol_of(&self, listener: &str) -> Result<&'static str, Problem> {
        Ok(protocols(self, LISTENERS, [listener])?[0])
    }
}

/// The listeners' names are in upper case.
pub(crate) fn protocols<'a>(
    settings: &Settings,
    key: Key<Vec<String>>,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<&'static str>, Problem> {
    let known = |word: &str| PROTOCOLS.into_iter().find(|protocol| *protocol == word);
    let map_key = LISTENER_SECURITY_PROTOCOL_MAP;
    let map_text = settings.get(map_key).to_ascii_uppercase();
    let map = items(&map_text)
        .map(|item| item.split_once(':').map(|(name, protocol)| (name.trim(), protocol.trim())))
        .map(|pair| pair.and_then(|(name, protocol)| Some((name, known(protocol)?))))
        .collect::<Option<Vec<_>>>()
        .ok_or_else(|| {
            settings.problem(map_key, format!("each item must be NAME: and one of {}", PROTOCOLS.join(", ")))
        })?;
    let mut protocols = HashMap::new();
    for (name, protocol) in map {
        if protocols.insert(name, protocol).is_some_and(|other| other != protocol) {
            return Err(settings.problem(map_key, format!("{} has two protocols", quoted(name))));
        }
    }

    let protocol = |name: &str| {
        let unmapped = known(name).or(is_controller_name(settings, name).then_some("PLAINTEXT"));
        protocols.get(name).copied().or(unmapped).ok_or_else(|| {
            let (map, controllers) = (map_key.name(), CONTROLLER_LISTENER_NAMES.name());
            settings.problem(
                key,
                format!("{name} has no protocol; add {name}:PLAINTEXT to {map}, or {name} to {controllers}"),
            )
        })
    };
    names.into_iter().map(protocol).collect()
}
