//! What is wrong with a setting, and where it was set.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// Where a value was set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    File {
        path: Arc<Path>,
        line: Option<usize>,
    },
    Variable(String),
    /// A command-line flag or a builder call, in words: `--port`.
    Flag(&'static str),
}

impl Origin {
    /// A higher layer beats a lower one.
    pub(crate) fn layer(&self) -> u8 {
        match self {
            Self::Default => 0,
            Self::File { .. } => 1,
            Self::Variable(_) => 2,
            Self::Flag(_) => 3,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("the default"),
            Self::File { path, line: None } => write!(f, "{}", path.display()),
            Self::File { path, line: Some(line) } => write!(f, "{}, line {line}", path.display()),
            Self::Variable(name) => write!(f, "variable {}", name.escape_debug()),
            Self::Flag(flag) => f.write_str(flag),
        }
    }
}

/// An error that stops the start, or a warning. It prints as one line, with no secret in it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} ({origin})")]
pub struct Problem {
    pub message: String,
    pub origin: Origin,
}

impl Problem {
    pub(crate) fn new(origin: &Origin, message: impl Into<String>) -> Self {
        Self { message: message.into(), origin: origin.clone() }
    }
}

/// Someone's text, made fit for a message: quoted, escaped and short.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 200;
    let shown: String = text.chars().take(MAX_CHARS).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}

/// Like [`quoted`], for a value. A stray backslash can join a line that holds a secret to any other.
pub(crate) fn quoted_value(value: &str) -> String {
    if may_hold_secret(value) { "[hidden]".to_owned() } else { quoted(value) }
}

/// Whether it looks like a secret setting with its value.
pub fn may_hold_secret(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    lower.contains('=') && ["password", "passphrase", "secret", "jaas", ".key"].iter().any(|word| lower.contains(word))
}

/// Like [`may_hold_secret`], but only a name before a `=` counts, since a certificate's subject may have any word.
pub(crate) fn assigns_secret(value: &str) -> bool {
    value.split_inclusive('=').any(|part| {
        let name = part.trim_end_matches(['=', ' ']).rsplit([',', ';', '+', ' ']).next().unwrap_or_default();
        part.ends_with('=') && may_hold_secret(&format!("{name}="))
    })
}
