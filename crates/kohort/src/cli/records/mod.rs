//! `kohort produce` and `kohort consume`, and what they share with Kafka's console tools.

pub mod consume;
pub mod feed;
pub mod follow;
pub mod produce;

use anyhow::{Context, Result};
use kohort_client::{Codec, GroupProtocol};
use regex::Regex;

/// A shell makes a tab hard to type.
fn parse_separator(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("it cannot be empty") } else { Ok(text.replace("\\t", "\t")) }
}

pub fn parse_codec(name: &str) -> Result<Codec, &'static str> {
    let found = Codec::ALL.into_iter().find(|codec| format!("{codec:?}").eq_ignore_ascii_case(name.trim()));
    found.ok_or("the codecs are none, gzip, snappy, lz4 and zstd")
}

pub fn parse_protocol(name: &str) -> Result<GroupProtocol, &'static str> {
    match &*name.to_lowercase() {
        "classic" => Ok(GroupProtocol::Classic),
        "consumer" => Ok(GroupProtocol::Consumer),
        _ => Err("the group protocols are classic and consumer"),
    }
}

/// Kafka matches a topic's whole name.
pub fn whole_name(pattern: &str) -> Result<Regex> {
    Regex::new(&format!("^(?:{pattern})$")).ok().with_context(|| format!("{pattern:?} is not a regular expression"))
}
