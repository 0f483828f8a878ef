//! A client's properties file, as `--command-config` names one.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use kohort_client::{Options, Security};

/// A client's settings, under Kafka's names. Not `Debug`, since it holds secrets.
#[derive(Default)]
pub struct Properties(pub BTreeMap<String, String>);

impl Properties {
    pub fn read(file: Option<&Path>, overrides: &[(String, String)]) -> Result<Self> {
        let mut all = BTreeMap::from_iter(file.map(kohort_settings::read_properties).transpose()?.unwrap_or_default());
        all.extend(overrides.iter().cloned());
        Ok(Self(all))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name).map(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn duration(&self, name: &str) -> Result<Option<Duration>> {
        let parse =
            |text: &str| text.parse::<u32>().map_err(|_| anyhow::anyhow!("{name} is not a number of milliseconds"));
        Ok(self.get(name).map(parse).transpose()?.map(|ms| Duration::from_millis(ms.into())))
    }

    pub fn options(&self, bootstrap: &str) -> Result<Options> {
        let security = Security::from_properties(&self.0)?;
        Ok(Options { security, ..Options::new(bootstrap, self.get("client.id").unwrap_or("kohort")) })
    }
}
