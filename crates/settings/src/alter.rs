//! The configs of CreateTopics, AlterConfigs and IncrementalAlterConfigs. Each call gives the resource's whole new
//! overrides for the broker to store, or refuses all of the changes.

use std::collections::{BTreeMap, HashSet};

use crate::Refusal::{InvalidConfig, InvalidRequest};
use crate::problem::quoted;
use crate::value::{Case, MAX_VALUE_BYTES, items, join_distinct};
use crate::{Kind, Overrides, Refusal, Resource, Settings, checks, table};

/// The most configs in one request for a resource, and the most stored on one. The table has fewer rows.
pub(crate) const MAX_CONFIGS: usize = 1000;
/// The longest name of a broker config that is not in the table.
pub(crate) const MAX_NAME_BYTES: usize = 255;

/// A step of IncrementalAlterConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Set,
    Delete,
    Append,
    Subtract,
}

impl TryFrom<i8> for Operation {
    type Error = Refusal;

    fn try_from(code: i8) -> Result<Self, Refusal> {
        let all = [Self::Set, Self::Delete, Self::Append, Self::Subtract];
        let known = usize::try_from(code).ok().and_then(|index| all.get(index).copied());
        known.ok_or_else(|| InvalidRequest(format!("Unknown config operation {code}")))
    }
}

impl Settings {
    /// CreateTopics. Unlike the other two, it lets a name repeat, and calls a null value an invalid config.
    pub fn new_topic<'a>(
        &self,
        configs: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<Overrides, Refusal> {
        let last_of_each: BTreeMap<_, _> = configs.into_iter().collect();
        self.replace(Resource::Topic, last_of_each).map_err(|refusal| InvalidConfig(refusal.to_string()))
    }

    /// AlterConfigs: every override that is not named goes.
    pub fn replace<'a>(
        &self,
        resource: Resource,
        configs: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<Overrides, Refusal> {
        self.alter(resource, &Overrides::new(), configs.into_iter().map(|(name, value)| (name, Operation::Set, value)))
    }

    /// IncrementalAlterConfigs, on a resource whose overrides are `current`.
    pub fn alter<'a>(
        &self,
        resource: Resource,
        current: &Overrides,
        changes: impl IntoIterator<Item = (&'a str, Operation, Option<&'a str>)>,
    ) -> Result<Overrides, Refusal> {
        let changes: Vec<_> = changes.into_iter().take(MAX_CONFIGS + 1).collect();
        within_count(changes.len())?;
        let mut names = HashSet::new();
        for &(name, operation, value) in &changes {
            if !names.insert(name) {
                return Err(InvalidRequest(format!("Config {} is named twice", quoted(name))));
            }
            if value.is_none() && operation != Operation::Delete {
                return Err(InvalidRequest(format!("Config {} needs a value, not null", quoted(name))));
            }
        }

        let mut next = current.clone();
        for (name, operation, value) in changes {
            let value = value.unwrap_or_default();
            let text = match operation {
                Operation::Delete => {
                    next.remove(name);
                    continue;
                }
                _ if value.len() > MAX_VALUE_BYTES => {
                    return Err(InvalidConfig(format!(
                        "The value of {} is over {MAX_VALUE_BYTES} bytes",
                        quoted(name)
                    )));
                }
                Operation::Set => value.to_owned(),
                Operation::Append => join_distinct(items(list(resource, current, name)?).chain(items(value))),
                Operation::Subtract => {
                    let unwanted: HashSet<_> = items(value).collect();
                    join_distinct(items(list(resource, current, name)?).filter(|item| !unwanted.contains(item)))
                }
            };
            next.insert(name.to_owned(), checked(self, resource, name, &text)?);
        }
        within_count(next.len())?;
        self.check_together(resource, &next)?;
        Ok(next)
    }

    fn check_together(&self, resource: Resource, next: &Overrides) -> Result<(), Refusal> {
        let broker = |node, cluster| {
            let altered = self.with_broker_overrides(node, cluster);
            checks::topic_defaults(&altered)
                .and(altered.altered_listeners().map(drop))
                .map_err(|problem| InvalidRequest(problem.message))
        };
        match resource {
            Resource::Broker => broker(next, &self.cluster_overrides),
            // The default must also hold once this broker's own overrides are gone.
            Resource::ClusterDefault => broker(&self.node_overrides, next).and(broker(&Overrides::new(), next)),
            Resource::Group => checks::group_timers(self, next).map_err(|(key, why)| {
                let value = self.overridden(resource, next, key);
                InvalidConfig(format!("Cannot use {value} for {}: {why}", key.row().group_name.unwrap_or_default()))
            }),
            Resource::Topic if next.get("remote.storage.enable").is_some_and(|enable| enable == "true") => {
                Err(InvalidConfig("Cannot use true for remote.storage.enable: Kohort has no tiered storage".to_owned()))
            }
            Resource::Topic => {
                let config = self.topic_config(next);
                let (min, max) = (config.min_compaction_lag_ms, config.max_compaction_lag_ms);
                if min <= max {
                    return Ok(());
                }
                Err(InvalidConfig(format!("min.compaction.lag.ms ({min}) is over max.compaction.lag.ms ({max})")))
            }
        }
    }
}

fn within_count(count: usize) -> Result<(), Refusal> {
    if count <= MAX_CONFIGS { Ok(()) } else { Err(InvalidConfig(format!("The limit is {MAX_CONFIGS} configs"))) }
}

/// The list that APPEND and SUBTRACT start from. As on Kafka, that is the table's default, not the broker's value.
fn list<'a>(resource: Resource, current: &'a Overrides, name: &str) -> Result<&'a str, Refusal> {
    let Some(row) = table::find(resource, name).filter(|row| row.kind == Kind::List) else {
        return Err(InvalidConfig(format!("Cannot append to or subtract from {}: it is not a list", quoted(name))));
    };
    Ok(current.get(name).map(String::as_str).or(row.default).unwrap_or_default())
}

/// The text to store for one config.
fn checked(settings: &Settings, resource: Resource, name: &str, text: &str) -> Result<String, Refusal> {
    let row = table::find(resource, name);
    if !resource.is_broker() {
        let Some(row) = row else {
            let kind = if resource == Resource::Topic { "topic" } else { "group" };
            let hint = table::suggestion(resource, name);
            return Err(InvalidConfig(format!("Unknown {kind} config {}{hint}", quoted(name))));
        };
        return row.parse(name, text, Case::Exact).map_err(InvalidConfig);
    }
    // For a broker, Kafka calls even a bad value an invalid request.
    match row {
        Some(row) if row.dynamic || resource == Resource::Broker && settings.may_alter_advertised(name) => {
            row.parse(name, text, Case::Exact).map_err(InvalidRequest)
        }
        // The value can never be read back and may be a secret, so only the name is kept.
        None if !table::is_ignored(name) && name.len() <= MAX_NAME_BYTES => Ok(String::new()),
        _ => Err(InvalidRequest(format!("{} cannot be changed while the broker runs", quoted(name)))),
    }
}
