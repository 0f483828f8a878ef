//! The settings of one listener or one client.

use std::collections::BTreeMap;
use std::io::Read;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

/// Far above a store with every public authority in it.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Not `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Config(BTreeMap<String, String>);

#[derive(Clone, Copy, Default)]
pub struct Protocol {
    pub has_tls: bool,
    pub has_sasl: bool,
}

/// A variable's name cannot tell these three apart without tricks that people forget.
fn plain_name(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace(['_', '-'], ".")
}

impl<Name: AsRef<str>, Value: AsRef<str>> FromIterator<(Name, Value)> for Config {
    fn from_iter<T: IntoIterator<Item = (Name, Value)>>(settings: T) -> Self {
        Self::default().with(settings)
    }
}

impl Config {
    /// With these in place of any settings of the same names.
    pub fn with(mut self, settings: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let tidy = |name: &str, value: &str| (plain_name(name), value.trim().to_owned());
        self.0.extend(settings.into_iter().map(|(name, value)| tidy(name.as_ref(), value.as_ref())));
        self
    }

    /// The settings that apply under a prefix such as `listener.name.internal`: those that have it come first.
    pub fn under(&self, prefix: &str) -> Self {
        let prefix = plain_name(prefix) + ".";
        self.clone().with(self.0.iter().filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?, value))))
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(name);
        self
    }

    /// An empty value counts as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_even_empty(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn get_even_empty(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    pub(crate) fn is(&self, name: &str, word: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case(word))
    }

    pub fn number<T: FromStr>(&self, name: &str, default: T) -> Result<T> {
        self.get(name)
            .map_or(Some(default), |text| text.parse().ok())
            .with_context(|| format!("{name} is not a number"))
    }

    /// Fails if the setting names a Java class other than these of Kafka's own, which Kohort stands in for.
    pub fn check_class(&self, name: &str, known: &[&str]) -> Result<()> {
        let is_known = |class: &str| {
            let (package, short) = class.rsplit_once('.').unwrap_or(("", class));
            (package.is_empty() || package.starts_with("org.apache.kafka.")) && known.contains(&short)
        };
        ensure!(self.get(name).is_none_or(is_known), "Kohort cannot run the Java class in {name}");
        Ok(())
    }

    /// The file that a setting names, if it is set.
    pub(crate) fn file(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.get(name).map(|path| read_file(path).with_context(|| format!("cannot read {name}"))).transpose()
    }

    pub fn protocol(&self) -> Result<Protocol> {
        let (has_tls, has_sasl) = match &*self.get("security.protocol").unwrap_or("PLAINTEXT").to_ascii_uppercase() {
            "PLAINTEXT" => (false, false),
            "SSL" => (true, false),
            "SASL_PLAINTEXT" => (false, true),
            "SASL_SSL" => (true, true),
            _ => bail!("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"),
        };
        Ok(Protocol { has_tls, has_sasl })
    }
}

pub(crate) fn read_file(path: &str) -> Result<Vec<u8>> {
    // Such as a key that was pasted in place of its path, or a line that runs on into a password.
    ensure!(
        !path.contains(['=', '\n']) && !path.contains("-----") || std::fs::exists(path)?,
        "it is not a file's path"
    );
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    ensure!(
        read.with_context(|| format!("{path:?}"))? as u64 <= MAX_FILE_BYTES,
        "{path:?} is over {MAX_FILE_BYTES} bytes"
    );
    Ok(bytes)
}
