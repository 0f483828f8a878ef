//! The topics that a broker makes sure of at its start: `__consumer_offsets`, and those that its user declared.

use std::collections::BTreeMap;
use std::sync::Arc;

use kohort_settings::{Overrides, Settings, keys};

use super::{Change, OFFSETS_TOPIC};
use crate::Error;
use crate::broker::Broker;
use crate::wire::ErrorCode;

impl Broker {
    pub async fn declare(self: &Arc<Self>, declared: &[(String, i32)]) -> Result<(), Error> {
        let settings = self.catalog.settings();
        // A name that is declared twice takes its last count.
        let counts = settings.declared_topics().iter().map(|topic| (topic.name.as_str(), topic.partitions));
        let declared: BTreeMap<_, _> =
            counts.chain(declared.iter().map(|(name, count)| (name.as_str(), *count))).collect();
        let mut draft = |change: &mut Change| {
            change.allowance = usize::MAX;
            let drafted = draft(change, &settings, &declared);
            if drafted.is_err() {
                change.topics.clear();
            }
            drafted
        };
        loop {
            // The draft finds what is there, so a change that is in doubt can be made again.
            if let Ok(drafted) = self.change_metadata(0, false, &mut draft).await {
                drafted?;
                break;
            }
        }
        self.sync_metadata().await;

        let kept = |name: &str| self.catalog.topic(name).map_or(0, |topic| topic.partition_count());
        let wanted = keys::OFFSETS_TOPIC_NUM_PARTITIONS;
        if kept(OFFSETS_TOPIC) != settings.get(wanted) && settings.is_set(wanted) {
            tracing::warn!(
                "{}",
                settings.problem(wanted, format!("{OFFSETS_TOPIC} keeps its {} partitions", kept(OFFSETS_TOPIC)))
            );
        }
        for (name, _) in declared.into_iter().filter(|&(name, count)| kept(name) > count) {
            tracing::warn!("topic {name} keeps its {} partitions", kept(name));
        }
        Ok(())
    }
}

fn draft(change: &mut Change, settings: &Settings, declared: &BTreeMap<&str, i32>) -> Result<(), Error> {
    let refused = |name: &str, error: ErrorCode| Error::Topic {
        name: name.to_owned(),
        reason: error.message.unwrap_or_default().to_string(),
    };
    if change.catalog.topic(OFFSETS_TOPIC).is_none() {
        let partitions = settings.get(keys::OFFSETS_TOPIC_NUM_PARTITIONS);
        change
            .create_internal_topic(
                OFFSETS_TOPIC,
                partitions,
                "producer",
                settings.get(keys::OFFSETS_TOPIC_SEGMENT_BYTES),
            )
            .map_err(|error| refused(OFFSETS_TOPIC, error))?;
    }
    let configs: BTreeMap<_, _> =
        settings.declared_topics().iter().map(|topic| (&*topic.name, &topic.overrides)).collect();
    for (&name, &partitions) in declared {
        let overrides = configs.get(name).map_or_else(Overrides::new, |&overrides| overrides.clone());
        let outcome = match change.catalog.topic(name) {
            None => change.create_topic(name, Some(partitions), Some(1), overrides, &[]),
            Some(topic) if topic.partition_count() < partitions => change.grow_topic(&topic, partitions, &[]),
            Some(topic) => Ok(topic),
        };
        outcome.map_err(|error| refused(name, error))?;
    }
    Ok(())
}
