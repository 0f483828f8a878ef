//! The variables of wurstmeister's and Bitnami's images that name a command or a file in place of a value.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};

use crate::Error;

type Variables = BTreeMap<OsString, OsString>;

/// Each command's variable, and the one that gets what it prints.
const COMMANDS: [(&str, &str); 5] = [
    ("BROKER_ID_COMMAND", "KAFKA_BROKER_ID"),
    ("KAFKA_BROKER_ID_COMMAND", "KAFKA_BROKER_ID"),
    ("KAFKA_NODE_ID_COMMAND", "KAFKA_NODE_ID"),
    ("KAFKA_CONTROLLER_QUORUM_VOTERS_COMMAND", "KAFKA_CONTROLLER_QUORUM_VOTERS"),
    ("RACK_COMMAND", "KAFKA_BROKER_RACK"),
];

/// What these print takes the place of `_{NAME}` in other variables.
const PLACEHOLDERS: [&str; 2] = ["HOSTNAME_COMMAND", "PORT_COMMAND"];

/// Each may instead be in a file, which a variable with `_FILE` added names.
const SECRETS: [&str; 4] = [
    "KAFKA_CLIENT_PASSWORDS",
    "KAFKA_INTER_BROKER_PASSWORD",
    "KAFKA_CONTROLLER_PASSWORD",
    "KAFKA_CERTIFICATE_PASSWORD",
];

pub fn expand(mut variables: Variables) -> Result<Variables, Error> {
    for (name, target) in COMMANDS {
        if let Some(printed) = run(&mut variables, name)? {
            variables.entry(target.into()).or_insert(printed.into());
        }
    }
    for name in PLACEHOLDERS {
        let Some(printed) = run(&mut variables, name)? else { continue };
        for value in variables.values_mut() {
            if let Some(text) = value.to_str() {
                *value = text.replace(&format!("_{{{name}}}"), &printed).into();
            }
        }
        if name == PLACEHOLDERS[0] && !variables.contains_key(OsStr::new("KAFKA_LISTENERS")) {
            variables.entry("KAFKA_ADVERTISED_HOST_NAME".into()).or_insert(printed.into());
        }
    }
    for name in SECRETS {
        if let Some(path) = take(&mut variables, &format!("{name}_FILE")) {
            let bytes = std::fs::read(&path)
                .map_err(|error| Error::new(format!("cannot read {path:?}, which {name}_FILE names: {error}")))?;
            variables.insert(name.into(), encoding_rs::UTF_8.decode(&bytes).0.into_owned().into());
        }
    }
    Ok(variables)
}

fn take(variables: &mut Variables, name: &str) -> Option<OsString> {
    variables.remove(OsStr::new(name)).filter(|value| !value.is_empty())
}

fn run(variables: &mut Variables, name: &str) -> Result<Option<String>, Error> {
    let Some(command) = take(variables, name) else { return Ok(None) };
    let output = Command::new("bash").arg("-c").arg(command).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| Error::new(format!("cannot run {name}: {error}")))?;
    match String::from_utf8_lossy(&output.stdout).trim() {
        "" => Err(Error::new(format!("{name} printed nothing, and ended with {}", output.status))),
        printed => Ok(Some(printed.to_owned())),
    }
}
