//! The values that the flags of several commands take.

use std::time::Duration;

use clap::error::{ContextKind, ContextValue, Error};

/// Reads `NAME:PARTITIONS`.
pub fn parse_topic(text: &str) -> Result<(String, i32), String> {
    let (name, partitions) = text.rsplit_once(':').ok_or("write it as NAME:PARTITIONS, such as orders:6")?;
    match partitions.trim().parse() {
        Ok(partitions @ 1..) => Ok((name.trim().to_owned(), partitions)),
        _ => Err("the number of partitions must be a whole number from 1 to 1000000".to_owned()),
    }
}

pub fn parse_addresses(text: &str) -> Result<String, &'static str> {
    let has_port = |address: &str| address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let mut addresses = text.split(',').map(str::trim).filter(|address| !address.is_empty()).peekable();
    if text.starts_with("http") && text.contains("://") {
        Err("that is a URL, and a broker's address is HOST:PORT")
    } else if addresses.peek().is_some() && addresses.all(has_port) {
        Ok(text.to_owned())
    } else {
        Err("write it as HOST:PORT, such as localhost:9092")
    }
}

/// Reads `KEY=VALUE`.
pub fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().filter(|seconds| (0.001..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0")
}

/// Keeps a mistyped secret out of the message that refuses it.
pub fn hide_secrets(mut error: Error) -> Error {
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg] {
        if let Some(ContextValue::String(text)) = error.get(kind)
            && let Some((name, _)) = text.split_once(['=', ':', ' ']).filter(|_| !text.starts_with("--"))
            && kohort_settings::may_hold_secret(&format!("{text}="))
        {
            error.insert(kind, ContextValue::String(format!("{name} [hidden]")));
        }
    }
    error
}
